"""Gets a run's scores, then holds them to the gate baseline or accepts them as the new one."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from leadline.agents.http_service import is_service
from leadline.core.cases import HELD_OUT
from leadline.core.cells import DATA, file_name
from leadline.core.errors import InputError, LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.git import git_revision
from leadline.core.results import CORRECT, Result, Stage
from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Progress
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select
from leadline.operations.config.selectors import label_selectors
from leadline.operations.confirm import confirm_selections
from leadline.operations.run import Leftover
from leadline.operations.running import Display, look_everywhere, no_display, run_missing, warn_of_spend
from leadline.report.gate import commit_message
from leadline.results.baselines import GateBaseline
from leadline.results.gating import Confirming, Rules, Scope, Verdict, changed_agents, judge, problems
from leadline.results.table import ResultsTable
from leadline.stats.confirming import ERROR_RATE
from leadline.tracking.inspect.reading import read_eval_log

CONFIRMING_SHARE = 0.2
"""Of `alpha`, where the gate may confirm. A smaller share costs only a few more trials."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Acceptance:
    baseline: Path
    commit_message: str | None
    """A suggestion that says what changed; None if the file already held this run."""


def run_gate(
    *overrides: str,
    project: Path | str = ".",
    baseline: Path | str | None = None,
    max_usd: float | None = None,
    display: Display = no_display,
    **rules: Any,
) -> Verdict:
    """Run a study's missing trials, and hold every score to the accepted ones. See `Verdict.passed`.

    Args:
        overrides: As for `run`, or the path of an Inspect log, from `project`.
        baseline: The file of accepted scores, by default the project's `gold/STUDY/baseline.json`.
        max_usd, display: As for `run`. With a budget, a stochastic gate confirms before it passes.
        rules: `no_worse`, `stochastic`, `alpha`, `tolerance` and `better`, such as `better={"mae": "lower"}`.

    Raises:
        InputError: As for `run`, or no scores have been accepted yet.
    """
    gate = GateRun(Request.parse(overrides, max_usd), baseline, Path(project), display)
    with closing(gate):
        return gate.check(Rules(**rules))


def accept_gate(
    *overrides: str,
    project: Path | str = ".",
    baseline: Path | str | None = None,
    max_usd: float | None = None,
    display: Display = no_display,
) -> Acceptance:
    """Run a study's missing trials, and accept their scores. The arguments are those of `run_gate`.

    Raises:
        InputError: As for `run`, or the overrides leave cases out.
        LeadlineError: The run is incomplete or invalid.
    """
    gate = GateRun(Request.parse(overrides, max_usd), baseline, Path(project), display)
    with closing(gate):
        verdict = gate.accept()
    unchanged = verdict and verdict.passed and not verdict.changed_agents
    return Acceptance(gate.path, None if unchanged else commit_message(gate.study, verdict))


@dataclass(frozen=True)
class GateRun:
    request: Request
    """Overrides, or an Inspect log and perhaps `study=`."""
    file: Path | str | None = None
    folder: Path = Path()
    """Any folder in the project. A log's path starts there."""
    display: Display = no_display
    _progress: list[Progress] = field(default_factory=list, init=False)
    """The last that the run showed."""

    def check(self, rules: Rules) -> Verdict:
        if not self.path.exists():
            raise InputError(f"There is no baseline at {self.path}. Make one: add --accept to this command.")
        accepted = GateBaseline.read(self.path)
        if self._log:
            return judge(accepted, self._table, rules, Scope())
        table = self._table
        references = self._selection.study.open_decisions() if rules.no_worse or rules.stochastic else ()
        # This is settled before any score is looked at, or the two shares of alpha would not hold.
        obstacles = self._obstacles(accepted, rules) if rules.stochastic and self.request.budget else {}
        cells = [cell for cell, obstacle in obstacles.items() if not obstacle]
        share = min(ERROR_RATE, rules.alpha * CONFIRMING_SHARE) if cells else 0
        verdict = judge(accepted, table, replace(rules, alpha=rules.alpha - share), self._scope(), references)
        verdict = replace(
            verdict,
            trials_run=sum(each.done + each.failed for each in self._progress),
            unconfirmed={cell: obstacle for cell, obstacle in obstacles.items() if obstacle},
        )
        if not (cells and verdict.passed):
            return verdict
        return self._confirmed(verdict, str(accepted.configuration[DATA]), cells, share)

    def accept(self) -> Verdict | None:
        """Rewrite the baseline. Return how the run differs from the old one, if there was one."""
        if self._scope().cases is not None:
            raise InputError("A baseline covers every case. Leave out cases=, tier=, tag= and held_out=.")
        if found := list(problems(self._table)):
            raise LeadlineError("\n  ".join(["This run cannot be a baseline:", *found]))
        old, new = self._old_baseline(), GateBaseline.of(self._table)
        if new != old:
            new.write(self.path, git_revision(self.folder))
        return judge(old, self._table, Rules(), Scope()) if old else None

    def close(self) -> None:
        if "_ledger" in vars(self):
            warn_of_spend(self._ledger)

    def _obstacles(self, accepted: GateBaseline, rules: Rules) -> dict[str, str]:
        """By cell: why the baseline's side cannot be run again, or nothing if it can.

        There are none at all where only the tests on stored trials apply: to other scores than `correct`, to
        an agent that cannot vary, and to a run that is the baseline's own.
        """
        run, study = GateBaseline.of(self._table), self._selection.study
        if (
            CORRECT not in (rules.better or self._table.header.headline)
            or rules.better.get(CORRECT) == "lower"
        ):
            return {}
        accepted, release = accepted.renamed_to_match(run), accepted.configuration.get(DATA)
        cells = [cell for cell in run.agents if cell in accepted.agents and cell not in run.cannot_vary]
        edited = dict.fromkeys(changed_agents(accepted, run), "its agent or settings are not the baseline's")
        if accepted.inputs.get(DATA) == run.inputs.get(DATA):
            return {cell: edited[cell] for cell in cells if cell in edited}
        obstacle = ""
        if release not in study.listed_versions():
            obstacle = f"the baseline's release {release} is no longer listed"
        elif study.at_version(str(release)).hashes().get(DATA) != accepted.inputs.get(DATA):
            obstacle = f"the release {release} is not what it was when the baseline was accepted"
        return {cell: edited.get(cell, obstacle) for cell in cells}

    def _confirmed(self, verdict: Verdict, release: str, cells: Collection[str], alpha: float) -> Verdict:
        """Buy fresh pairs for the cases that seem to have fallen, and pass only once all are cleared."""
        own = [cell for cell in self._selection.cells if cell.name in cells]
        after = replace(self._selection, cells=own, filters=[cell.labels for cell in own])
        before = after.on(after.study.at_version(release))
        found = confirm_selections(
            before, after, self._ledger, self.display, error_rate=alpha, falls_only=True
        )
        broke = found.broke + [HELD_OUT] * (found.count("broke") > len(found.broke))
        unsettled = found.count("open") + found.count("undecided")
        return replace(
            verdict,
            passed=found.settled and not broke,
            trials_run=(verdict.trials_run or 0) + found.trials,
            confirming=Confirming(release, broke, unsettled, found.trials, found.warnings),
        )

    @cached_property
    def _ledger(self) -> Ledger:
        """One for the run and for confirming, so that `max_usd` caps them together."""
        return Ledger.open(self._selection.study.project.store, self.request.budget)

    @cached_property
    def study(self) -> str:
        if self._log is None:
            return str(self._selection.study.config.name)
        return self.request.get("study") or self._table.header.study

    @cached_property
    def path(self) -> Path:
        if self.file:
            return Path(self.file)
        return Project.find(self.folder).root / "gold" / file_name(self.study) / "baseline.json"

    @cached_property
    def _log(self) -> Path | None:
        words = [each.text for each in self.request.without("study").overrides]
        paths = [word for word in words if "=" not in word or (self.folder / word).exists()]
        if paths and len(words) > 1:
            raise InputError("Give overrides such as study=NAME, or one Inspect log with at most study=NAME.")
        return self.folder / paths[0] if paths else None

    @cached_property
    def _selection(self) -> Selection:
        return select(Project.find(self.folder), self.request, running=True)

    @cached_property
    def _table(self) -> ResultsTable:
        if self._log:
            return ResultsTable.from_sheet(read_eval_log(self._log))
        outdated = _replies_of_services(self._selection)
        run_missing([self._selection], self._ledger, self._counting_display, outdated=outdated)
        evaluation = _without_outdated(self._selection.planned(), outdated)
        if left := Leftover.of([evaluation], self._ledger):
            log.warning("%s", left)
        return ResultsTable.of(evaluation)

    @contextmanager
    def _counting_display(self, study: str, ledger: Ledger) -> Iterator[Callable[[Progress], None]]:
        with self.display(study, ledger) as show:

            def count(progress: Progress) -> None:
                self._progress[:] = [progress]
                show(progress)

            yield count

    def _scope(self) -> Scope:
        if self._log:
            return Scope()
        selection = self._selection
        by_label = label_selectors(self.request) and not self.request.get("cases")
        known = selection.study.case_labels() if by_label else None
        return Scope(all(selection.filters), selection.options.cases, known)

    def _old_baseline(self) -> GateBaseline | None:
        try:
            return GateBaseline.read(self.path) if self.path.exists() else None
        except InputError as damage:
            log.warning("The old baseline is replaced unread. %s", damage)
            return None


def _replies_of_services(selection: Selection) -> set[tuple[str, int]]:
    """The key and `redo` of each stored one. No key holds what a service runs, so it is asked again."""
    cells = [cell for cell in selection.cells if is_service(cell.contestant.identity)]
    return {
        (stage.trial.key, stage.record.redo)
        for result in look_everywhere(replace(selection, cells=cells))
        for stage in result.stages
        if stage.record and stage.complete and is_service(stage.trial.contestant.identity)
    }


def _without_outdated(evaluation: Evaluation, outdated: set[tuple[str, int]]) -> Evaluation:
    """Where a service did not answer this time, its error takes the place of its earlier reply."""
    store = evaluation.study.project.store

    def current(result: Result) -> Result:
        for place, stage in enumerate(result.stages):
            if stage.record and (stage.trial.key, stage.record.redo) in outdated:
                failed = Stage(stage.trial, store.last_error(stage.trial.key))
                return Result(result.cell, (*result.stages[:place], failed))
        return result

    return Evaluation(evaluation.study, list(map(current, evaluation.results)))
