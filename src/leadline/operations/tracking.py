"""Brings MLflow up to date: first the runs and traces, and then what the history and the causes tell."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leadline.core.agents import is_offline
from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection
from leadline.operations.history import history_of
from leadline.operations.scored_versions import Scored, stored_scores
from leadline.report.descriptions import cell_key, line_description, run_description
from leadline.results.causes import Causes, causes_in, causes_of, is_wrong
from leadline.results.history import History
from leadline.results.table import ResultsTable
from leadline.tracking.mlflow.export import export, open_writer
from leadline.tracking.mlflow.lines import line_runs
from leadline.tracking.mlflow.runs import CellStory, cause_tags, legal_name, place_of

log = logging.getLogger(__name__)


def track(selection: Selection, evaluation: Evaluation, page: Path | None = None) -> None:
    """Export some of the selection's cells. MLflow is only a view, so its failure is only a warning."""
    try:
        if export(evaluation, page) or not _is_explained(evaluation):
            _tell(selection, [evaluation], stored_scores(replace(selection, filters=[{}])))
    except LeadlineError as failure:
        log.warning("%s", failure)
    except Exception as fault:  # The trials are paid for, so their results must still be printed.
        log.debug("The runs were not described", exc_info=True)
        log.warning("MLflow lacks some verdicts or causes (%r). `leadline ui` tries again.", fault)


def export_versions(selection: Selection) -> bool:
    """Export what is stored of every release or skill version, and return whether anything is."""
    evaluations = list(selection.stored_versions())
    for evaluation in evaluations:
        export(evaluation)
    if evaluations:
        _tell(selection, evaluations, map(Scored.of, evaluations))
    return bool(evaluations)


def _is_explained(evaluation: Evaluation) -> bool:
    """Whether `_tell` has reached each run of its cells, which an interrupted command leaves undone."""
    study = evaluation.study
    with open_writer(study.project, study.config.name) as writer:
        return writer.is_explained({place_of(results[0].cell, study) for results in evaluation.cells})


def _tell(selection: Selection, exported: Sequence[Evaluation], scores: Iterable[Scored]) -> None:
    history = history_of(selection.study, scores, Request())
    lines = [(each, line_description(history, each.series, each.steps)) for each in line_runs(history)]
    stories = {
        place_of(one.cell.cell, each.study): one for each in exported for one in _accounts(each, history)
    }
    with open_writer(selection.study.project, selection.study.config.name) as writer:
        writer.draw_lines(lines)
        writer.explain(stories)


def _accounts(evaluation: Evaluation, history: History) -> Iterator[CellStory]:
    # A cell that is in several series has its score of the first, which is the releases'.
    same_cases = {
        cell_key(version.table): {f"same_cases.{legal_name(history.title)}": point.value}
        for series in reversed(history.series)
        for version, point in zip(series.versions, series.points, strict=True)
        if evaluation.has_versions
    }
    for cell in ResultsTable.of(evaluation).cells:
        causes = _causes(evaluation, cell)
        description = run_description(cell, history, evaluation.study.config.conditions, causes)
        tags = cause_tags(cell, causes) if causes else {}
        yield CellStory(cell, description, same_cases.get(cell_key(cell), {}), tags)


def _causes(evaluation: Evaluation, cell: ResultsTable) -> Causes | None:
    """Those that `leadline why` gives, or the cell's own if that passes over it. A baseline has none."""
    if is_offline(cell.first.role) or not any(map(is_wrong, cell.results)):
        return None
    found = causes_of(evaluation)
    return found if found.table.where(cell=cell.first.cell) else causes_in(evaluation, cell)
