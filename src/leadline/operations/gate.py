"""What `leadline gate` and `assert_gate` share: get a run's scores, then judge or accept them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leadline.comparison.gate.baselines import Baseline, git_revision
from leadline.comparison.gate.verdicts import Rules, Scope, Verdict, judge, problems
from leadline.comparison.scoresheets import ScoreSheet
from leadline.core.cells import file_name
from leadline.core.errors import InputError, LeadlineError
from leadline.core.running.budget import Ledger
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import take_budget, value_of, without
from leadline.operations.config.selection import Selection, select
from leadline.operations.run import warn_of_spend
from leadline.operations.running import run_missing
from leadline.tracking.inspect.reading import read_eval_log

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gate:
    words: Sequence[str]
    """Overrides, or an Inspect log and perhaps `study=`."""
    file: Path | None = None

    def check(self, rules: Rules) -> Verdict:
        if not self.path.exists():
            raise InputError(f"There is no baseline at {self.path}. Make one: add --accept to this command.")
        return judge(Baseline.read(self.path), self._sheet, rules, self._scope())

    def accept(self) -> Verdict | None:
        """Rewrite the baseline. Return how the run differs from the old one, if there was one."""
        if self._scope().cases is not None:
            raise InputError("A baseline covers every case. Leave out cases= to accept one.")
        if found := list(problems(self._sheet)):
            raise LeadlineError("\n  ".join(["This run cannot be a baseline:", *found]))
        old, new = self._old_baseline(), Baseline.of(self._sheet)
        if new != old:
            new.write(self.path, git_revision(Path.cwd()))
        return judge(old, self._sheet, Rules(), Scope()) if old else None

    @cached_property
    def study(self) -> str:
        if self._log is None:
            return str(self._selection.study.config.name)
        return value_of(self.words, "study") or self._sheet.study

    @cached_property
    def path(self) -> Path:
        return self.file or Project.find().root / "gold" / file_name(self.study) / "baseline.json"

    @cached_property
    def _log(self) -> Path | None:
        paths = [word for word in self.words if "=" not in word or Path(word).exists()]
        if paths and without(self.words, "study") != paths[:1]:
            raise InputError("Give overrides such as study=NAME, or one Inspect log with at most study=NAME.")
        return Path(paths[0]) if paths else None

    @cached_property
    def _selection(self) -> Selection:
        return select(Project.find(), self.words, running=True)

    @cached_property
    def _sheet(self) -> ScoreSheet:
        if self._log:
            return read_eval_log(self._log)
        ledger = Ledger(
            Ledger.new_path(self._selection.study.project.store.ledgers), take_budget(self.words)[0]
        )
        try:
            run_missing([self._selection], ledger)
        finally:
            warn_of_spend(ledger)
        return ScoreSheet.from_evaluation(self._selection.planned())

    def _scope(self) -> Scope:
        return Scope() if self._log else Scope(all(self._selection.filters), self._selection.options.cases)

    def _old_baseline(self) -> Baseline | None:
        try:
            return Baseline.read(self.path) if self.path.exists() else None
        except InputError as damage:
            log.warning("The old baseline is replaced unread. %s", damage)
            return None
