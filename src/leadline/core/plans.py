"""From cells to trials, and from stored trials to scored results, kept apart by the model that answered."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.errors import Impossible, InputError
from leadline.core.grouping import grouped
from leadline.core.labels import shortest, versioned
from leadline.core.results import CORRECT, Grade, Result, Score, Stage
from leadline.core.storage.store import remembered
from leadline.core.studies import AbstractStudy
from leadline.core.trials import Trial

log = logging.getLogger(__name__)


AnyStudy = AbstractStudy[Any, Any]
Scorer = Callable[[Result], Score | float | bool | None]


def first_trials(study: AnyStudy, cell: Cell) -> Iterator[Trial]:
    if cell.draws:
        by_id = {case.id: case for case in study.checked_cases}
        yield from filter(None, (study.trial(cell, by_id[case], repeat) for case, repeat in cell.draws))
        return
    cases = [case for case in study.checked_cases if cell.cases is None or case.id in cell.cases]
    # Repeat by repeat, so that a run that is cut short has covered as many cases as it could.
    for repeat in range(1, cell.repeats + 1):
        yield from filter(None, (study.trial(cell, case, repeat) for case in cases))


def look_up(study: AnyStudy, cell: Cell) -> list[Result]:
    """Every planned case and repeat of the cell, with whatever the store holds for it."""
    return [Result(cell, tuple(stages_of(study, cell, trial))) for trial in first_trials(study, cell)]


def stages_of(study: AnyStudy, cell: Cell, trial: Trial) -> Iterator[Stage]:
    """A trial, and all that follow from it, as far as they are stored."""
    store = study.project.store
    results = store.results(trial.key)
    stage = Stage(trial, results[0] if results else store.last_error(trial.key), tuple(results[1:]))
    yield stage
    if stage.record and stage.complete:
        for follower in study.follow_up(cell, trial, stage.record):
            yield from stages_of(study, cell, follower)


def stored_results(
    study: AnyStudy, configured: Sequence[Cell], wanted: Callable[[Cell], bool]
) -> list[Result]:
    """The results of every cell ever asked for that has trials on the study's current cases and data.

    Cells that share their names but not their agent or limits are never pooled: the configured one, or else
    the latest that ran here, keeps the names, and the others' model gets a suffix. Another version of a
    skill or server puts one on the condition instead.
    """
    rank = {cell.fingerprint: place for place, cell in reversed(list(enumerate(configured)))}
    notes = list(remembered(study.project.store, study.config.name))
    cells = list(filter(wanted, notes))
    cells.sort(key=lambda cell: (rank.get(cell.fingerprint, len(configured)), cell.contestant.imported))
    results: list[Result] = []
    taken: dict[str, Cell] = {}
    for same in grouped(cells, lambda cell: cell.fingerprint).values():
        cell = same[0]
        if _is_other_version(study, cell, taken.get(cell.name)):
            labels = shortest(cell.versions, (each.versions for each in notes))
            cell = cell.renamed(condition=versioned(cell.condition, labels))
        if cell.name in taken:
            if is_offline(cell.contestant.role) and not cell.contestant.imported:
                continue  # An older version of a free agent.
            cell = cell.renamed(model=cell.suffixed_model)
        if found := _requested_results(study, cell, same):
            taken[cell.name] = cell
            results += found
    return results


def _is_other_version(study: AnyStudy, cell: Cell, holder: Cell | None) -> bool:
    """Whether its skills or servers are not those that its condition's name stands for."""
    if holder and holder.versions != cell.versions:
        return True
    with suppress(Impossible):
        return bool(cell.versions) and any(
            each.condition.additions.is_earlier for each in islice(first_trials(study, cell), 1)
        )
    return False


def _requested_results(study: AnyStudy, cell: Cell, requests: Sequence[Cell]) -> list[Result]:
    widest = dataclasses.replace(cell, repeats=max(request.repeats for request in requests), cases=None)
    try:
        results = look_up(study, widest)
    except Impossible:
        return []
    # What was asked of another release is not missing from this one.
    current = [request for request in requests if request.factors == study.factors()]

    if cell.contestant.imported:
        current = current[:1]  # The latest import of these answers says which cases were asked.

    def asked(result: Result) -> bool:
        return any(
            result.trial.repeat <= request.repeats
            and (request.cases is None or result.case.id in request.cases)
            for request in current
        )

    if not any(result.records for result in results):
        return []
    return [result for result in results if result.records or asked(result)]


def graded(study: AnyStudy, results: Iterable[Result], scorers: Mapping[str, Scorer]) -> list[Result]:
    """The results with their grades. A cell with replayed trials gets none until all its trials have ended.

    The replays that end first, or free, are those that saw no change, so they are no fair sample.
    """
    results = list(results)
    unfinished = {each.cell.name for each in results if not each.complete}
    unfair = {
        each.cell.name for each in results if each.cell.name in unfinished and each.complete and each.replayed
    }
    results = [
        dataclasses.replace(each, withheld=each.complete) if each.cell.name in unfair else each
        for each in results
    ]
    return [_graded(study, result, scorers) if result.complete else result for result in results]


def _graded(study: AnyStudy, result: Result, scorers: Mapping[str, Scorer]) -> Result:
    try:
        if not isinstance(grade := study.grade(result), Grade):
            raise TypeError(f"grade returned {type(grade).__name__}, not a leadline.Grade")
    except InputError:
        raise
    except Exception as fault:
        log.debug("The scorer failed", exc_info=True)
        grade = Grade(scores={CORRECT: _failure(fault)})
    crash = next((each.outcome.reason for each in result.records if each.outcome.crashed), None)
    if crash and CORRECT in grade.scores and grade.scores[CORRECT].value is not None:
        # A scorer may pass an empty answer, as where the right one is to report nothing.
        grade = grade.model_copy(update={"scores": grade.scores | {CORRECT: Score.of(False, crash)}})
    result = dataclasses.replace(result, grade=grade)
    if not scorers:
        return result
    extra = {name: _own_score(scorer, result) for name, scorer in scorers.items()}
    return dataclasses.replace(result, grade=grade.model_copy(update={"scores": grade.scores | extra}))


def _own_score(scorer: Scorer, result: Result) -> Score:
    try:
        score = scorer(result)
        if score is None:
            return Score.not_applicable("The scorer gave no value.")
        return score if isinstance(score, Score) else Score.of(score)
    except Exception as fault:
        return _failure(fault)


def _failure(fault: Exception) -> Score:
    return Score.failed(f"{type(fault).__name__}: {fault}")


def by_cell(results: Iterable[Result]) -> list[list[Result]]:
    return list(grouped(results, lambda result: result.cell.name).values())


def latest_model(results: Iterable[Result]) -> str:
    """The model that answered these results' newest trial; empty if no reply names one."""
    records = [record for result in results for record in result.records if record.outcome.answered_by]
    return max(records, key=lambda record: record.started or 0).outcome.answered_by if records else ""


def outdated_keys(results: Iterable[Result]) -> set[str]:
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
