"""The scores of each version of a study, from the cache where nothing that they rest on has changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from leadline.core.cells import Cell
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation, code_hash
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, first_trials
from leadline.core.storage.store import remembered
from leadline.operations.config.selection import Selection, note_left_out, restore_pulled
from leadline.results.scoresheets import ScoreSheet


@dataclass(frozen=True)
class Scored:
    """One version's scores, without its trials."""

    sheet: ScoreSheet
    evaluate: Callable[[], Evaluation]
    """Reads and marks the trials again."""

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Scored":
        return cls(ScoreSheet.from_evaluation(evaluation.oldest_first()), lambda: evaluation)


@dataclass(frozen=True)
class _CachedSheet:
    basis: str
    """A hash of all that the sheet rests on, the store aside."""
    keys: list[str]
    """Of every trial that could be in it, stored or not."""
    attempts: str
    """What `Store.state` gave for those keys before they were read."""
    sheet: ScoreSheet


def stored_scores(selection: Selection, known: Evaluation | None = None) -> Iterator[Scored]:
    """What `Selection.stored_versions` gives, as scores, with every version of a named condition.

    `known` is what `Selection.stored` gave.
    """
    selection = replace(selection, every_version=True)
    project, name = selection.study.project, selection.study.config.name
    if not known:
        restore_pulled(project, name)
    elif known.has_labels and any("condition" in named for named in selection.filters):
        known = None  # It lacks the condition's other versions.
    notes = filter(selection.may_be_wanted, remembered(project.store, name))
    # The latest of the cells that share a name keeps it, so only their order among themselves counts.
    requests = sorted(grouped(notes, lambda cell: cell.fingerprint).values(), key=lambda same: same[0].name)
    widest = [_any_version(same[0], max(each.repeats for each in same)) for same in requests]
    for study in selection.study.versions():
        asked = [
            [[each.repeats, each.cases] for each in same if each.factors == study.factors()]
            for same in requests
        ]
        try:
            if known and known.study is study:
                scored = Scored.of(known)
            else:
                version = selection.on(study)
                scored = _through_cache(version, version.in_store, widest, asked)
        except InputError as error:
            note_left_out(study, error)
            continue
        if scored.sheet.rows:
            yield scored


def tried_scores(version: Selection) -> Scored:
    """Of those of its listed cells that have any result."""
    return _through_cache(version, version.tried, version.cells, None)


def _through_cache(
    version: Selection, evaluate: Callable[[], Evaluation], cells: Sequence[Cell], asked: object
) -> Scored:
    """`evaluate` may read any trial of `cells`. `asked` is whatever else decides which of them it shows."""
    study, store = version.study, version.study.project.store

    def sheet() -> ScoreSheet:
        return ScoreSheet.from_evaluation(evaluate().oldest_first())

    if (own := study.scoring_basis(cells)) is None:
        return Scored(sheet(), evaluate)
    # One file for each version and choice of trials, so that the cache does not grow with every edit.
    choice = [version.filters, version.options.cases, version.repeats, asked is None]
    path = study.project.cache / "scores" / f"{hash_json([study.config.name, study.factors(), choice])}.json"
    basis = hash_json([code_hash(), own, asked, [cell.to_json() for cell in (*version.cells, *cells)]])
    entry = read_cached(path, _CachedSheet)
    if not (entry and entry.basis == basis and entry.attempts == store.state(entry.keys)):
        keys = [key for cell in cells for key in _keys(study, cell)]
        entry = _CachedSheet(basis, keys, store.state(keys), sheet())
        # A scorer's failure may pass, and a project that cannot be written to can still be read.
        if not any(score.error for row in entry.sheet.rows for score in row.scores.values()):
            with suppress(OSError):
                write_cached(path, _CachedSheet, entry)
    # The gold's hash also covers decisions on other versions.
    return Scored(entry.sheet.model_copy(update={"hashes": study.hashes()}), evaluate)


def _any_version(cell: Cell, repeats: int) -> Cell:
    return replace(cell, repeats=repeats, cases=None, factors={})


def _keys(study: AnyStudy, cell: Cell) -> list[str]:
    try:
        return [trial.key for trial in first_trials(study, cell)]
    except InputError:  # It cannot exist at this version, or reading it raises the cause.
        return []
