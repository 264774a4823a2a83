"""One `leadline run`: its jobs, in this process or through a Hydra launcher, under one budget."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from leadline.core.errors import InputError, LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.running.budget import Ledger
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import take_budget, without
from leadline.operations.config.selection import Selection, select_all
from leadline.operations.launching import Sweep, launch
from leadline.operations.plan import note_scored
from leadline.operations.running import require_ready, run_missing

log = logging.getLogger(__name__)


def run_sweep(words: Sequence[str], *, multirun: bool, as_json: bool) -> bool:
    """Return whether every result is complete and valid."""
    project = Project.find()
    max_usd, words = take_budget(words)
    ledger = Ledger(Ledger.new_path(project.store.ledgers), max_usd)
    sweep = Sweep.read(project, words, multirun=multirun)
    own_words = sweep.words
    selections = select_all(project, own_words, multirun=multirun, running=True)
    try:
        if sweep.settings and any(missing for missing, _ in require_ready(selections, ledger)):
            launch(project, sweep, ledger)
        else:
            run_missing(selections, ledger)
    finally:
        warn_of_spend(ledger)
    if any(selection.options.shards > 1 for selection in selections):
        selections = select_all(project, without(own_words, "shard", "shards"), multirun=multirun)
    evaluations = [_conclude(selection, quietly=as_json) for selection in selections]
    if selections[0].options.tracking:
        _track_whole_cells(project, own_words, evaluations)
    if as_json:
        from leadline.cli.printing import print_json
        from leadline.report.numbers import report_json

        print_json([report_json(evaluation) for evaluation in evaluations])
    return all(evaluation.complete and evaluation.valid for evaluation in evaluations)


def _conclude(selection: Selection, *, quietly: bool) -> Evaluation:
    from leadline.cli.printing import print_summary  # It loads numpy, which no trial should wait for.

    evaluation = selection.planned()
    note_scored(selection.study)
    if not quietly:
        print_summary(evaluation)
    return evaluation


def _track_whole_cells(project: Project, words: Sequence[str], evaluations: Sequence[Evaluation]) -> None:
    """MLflow has one run for each cell, so a run of a few cases must not stand in for all that is stored."""
    if (whole := without(words, "cases", "repeats")) != list(words):
        ran = {result.cell.fingerprint for evaluation in evaluations for result in evaluation.results}
        with suppress(InputError):  # The gold of the other cases may be unusable.
            evaluations = [
                Evaluation(each.study, [one for one in each.stored().results if one.cell.fingerprint in ran])
                for each in select_all(project, without(whole, "shard", "shards"), multirun=True)
            ]
    for evaluation in evaluations:
        track(evaluation)


def track(evaluation: Evaluation, artifacts: Sequence[Path] = ()) -> None:
    from leadline.tracking.mlflow.export import export

    try:
        export(evaluation, artifacts)
    except LeadlineError as failure:
        log.warning("%s", failure)


def warn_of_spend(ledger: Ledger) -> None:
    spend = ledger.spend()
    if ledger.max_usd and spend.usd >= ledger.max_usd:
        log.warning(
            "max_usd=%g is spent ($%.4f). Run again to buy any missing trials.", ledger.max_usd, spend.usd
        )
    if spend.unsettled_calls:
        log.warning(
            "%d calls were cut off and are unsettled: the provider may bill more than $%.4f.",
            spend.unsettled_calls,
            spend.usd,
        )
