"""One `leadline run`: its jobs, under one budget, and what is left to buy."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.phrases import counted
from leadline.core.results import Result
from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Costs
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection, select_all
from leadline.operations.launching import Sweep, launch
from leadline.operations.plan import note_scored
from leadline.operations.running import Display, cap_reached, no_display, require_ready, run_missing, spending

if TYPE_CHECKING:
    from leadline.results.table import ResultsTable

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Leftover:
    trials: int
    usd: float | None
    """By what finished trials have cost; None if some of these have none to go by."""
    max_usd: float
    needed_usd: float
    """The `max_usd` that would have let the run go on, or 0 if the budget did not stop it."""

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation], ledger: Ledger) -> "Leftover | None":
        stages = {
            stage.trial.key: stage
            for each in evaluations
            for result in each.results
            for stage in result.stages
        }
        left = [
            each for each in stages.values() if each.trial.is_paid and not (each.complete or each.outdated)
        ]
        if not left:
            return None
        costs = Costs()
        for stage in stages.values():
            if stage.record:
                costs.add(stage.trial, stage.record)
        known = [usd for stage in left if (usd := costs.expected(stage.trial)) is not None]
        return cls(
            len(left), sum(known) if len(known) == len(left) else None, ledger.max_usd, ledger.needed_usd
        )

    def __str__(self) -> str:
        cost = (
            "at a cost that is not known yet"
            if self.usd is None
            else f"for about ${max(self.usd, 0.01):,.2f}"
        )
        text = f"{counted(self.trials, 'trial')} left, {cost}. Run again to go on."
        return f"{cap_reached(self.max_usd, self.needed_usd)} {text}" if self.needed_usd else text


@dataclass(frozen=True)
class Run:
    """The scored results of a run, with those that it reused."""

    evaluations: Sequence[Evaluation]
    """One for each study and release."""
    spent_usd: float
    left: Leftover | None = None
    """The paid trials that are still missing."""

    @property
    def ok(self) -> bool:
        """Every result is complete and valid. Otherwise the command exits with status 1."""
        return all(each.complete and each.valid for each in self.evaluations)

    @property
    def results(self) -> list[Result]:
        return [result for each in self.evaluations for result in each.results]

    @property
    def cells(self) -> list["ResultsTable"]:
        """Each cell's table, with its `cell`, its mean `scores` and its `counts` of trials."""
        from leadline.results.table import ResultsTable  # It loads pandas, which no trial should wait for.

        return [cell for each in self.evaluations for cell in ResultsTable.of(each).cells]

    def to_json(self) -> list[dict[str, Any]]:
        from leadline.report.numbers import report_json

        return [report_json(each) for each in self.evaluations]


def run(
    *overrides: str,
    project: Path | str = ".",
    multirun: bool = False,
    max_usd: float | None = None,
    display: Display = no_display,
) -> Run:
    """Run the missing trials, score them, and log them to MLflow.

    Args:
        multirun: Sweep over lists such as `model=a,b`, as `-m` does.
        max_usd: The same as the override `max_usd=`. Without it or LEADLINE_MAX_USD, nothing is spent.
        display: Shows the progress.

    Raises:
        InputError: The input is bad, a trial would cost money unasked, or the provider refuses the key.
    """
    found, request = Project.find(project), Request.parse(overrides, max_usd)
    with spending(found, request) as ledger:
        sweep = Sweep.read(found, request, multirun=multirun)
        selections = select_all(found, sweep.request, multirun=multirun, running=True)
        if sweep.settings and any(missing for missing, _ in require_ready(selections, ledger)):
            launch(found, sweep, ledger, display)
        else:
            run_missing(selections, ledger, display)
    if any(selection.options.shards > 1 for selection in selections):
        selections = select_all(found, sweep.request.unsharded(), multirun=multirun)
    evaluations = [selection.planned() for selection in selections]
    for selection in selections:
        note_scored(selection.study)
    if selections[0].options.tracking:
        _track_whole_cells(found, sweep.request, selections, evaluations)

    return Run(evaluations, ledger.spend().usd, Leftover.of(evaluations, ledger))


def _track_whole_cells(
    project: Project, request: Request, selections: Sequence[Selection], evaluations: Sequence[Evaluation]
) -> None:
    """MLflow has one run for each cell, so a run of a few cases must not stand in for all that is stored."""
    from leadline.operations.tracking import track

    pairs = list(zip(selections, evaluations, strict=True))
    if (whole := request.on_all_cases().without("repeats")) != request:
        ran = {result.cell.fingerprint for evaluation in evaluations for result in evaluation.results}
        with suppress(InputError):  # The gold of the other cases may be unusable.
            stored = [(each, each.stored()) for each in select_all(project, whole.unsharded(), multirun=True)]
            pairs = [
                (each, Evaluation(each.study, [one for one in found.results if one.cell.fingerprint in ran]))
                for each, found in stored
            ]
    for selection, evaluation in pairs:
        track(selection, evaluation)
