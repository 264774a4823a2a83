"""Keeps apart the trials that different models answered under one id, as when an alias moves on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from leadline.core.plans import by_cell
from leadline.core.results import Result, Stage


def latest_model(results: Iterable[Result]) -> str:
    """The model that answered these results' newest trial; empty if no reply names one."""
    records = [record for result in results for record in result.records if record.outcome.answered_by]
    return max(records, key=lambda record: record.started or 0).outcome.answered_by if records else ""


def outdated(results: Iterable[Result]) -> set[str]:
    """The keys of the trials that another model answered than their cell's latest."""
    return {stage.trial.key for cell in by_cell(results) for _, stage in _outdated_stages(cell)}


def set_apart(results: Iterable[Result]) -> Iterator[Result]:
    """A cell's latest model keeps its name. Another's results move to `model~NAME`, and leave gaps."""
    for cell in by_cell(results):
        moved = {id(result): stage.record for result, stage in _outdated_stages(cell)}
        for result in cell:
            if not (record := moved.get(id(result))):
                yield result
                continue
            yield Result(result.cell, (Stage(result.trial, None, outdated=True),))
            name = result.cell.model_with(record.outcome.answered_by)
            yield replace(result, cell=result.cell.renamed(model=name))


def _outdated_stages(cell: Sequence[Result]) -> Iterator[tuple[Result, Stage]]:
    latest = latest_model(cell)
    for result in cell:
        for stage in result.stages:
            if stage.record and stage.complete and stage.record.outcome.answered_by not in ("", latest):
                yield result, stage
