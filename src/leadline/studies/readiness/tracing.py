"""Traces each reference that differs between two releases to the tables and columns that move it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from leadline.core.cases import HELD_OUT, same_value
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json, hash_source
from leadline.core.privacy import is_hidden
from leadline.core.studies import ReferenceMove
from leadline.data.releases.opening import Release
from leadline.studies.readiness.accepted import Move
from leadline.studies.readiness.explain.changes import TableChange
from leadline.studies.readiness.explain.explanations import Explanation, MovedReference, cause_in_words
from leadline.studies.readiness.explain.reads import Reads
from leadline.studies.readiness.explain.releases import ReleasePair, TableEdit, causes, opened
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.prompts import DATABASE
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_observed, query_result, result_code
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.shapes import shape_of


@dataclass
class _Comparison:
    """What is known of two releases, so that their databases need not be opened again."""

    changes: dict[str, TableChange]
    views: list[dict[str, str]]
    """Each release's `CREATE VIEW` statements, by name."""
    macros: set[str]
    causes: dict[str, list[str]]
    """By a hash of the question's SQL and of how its value is read."""


def trace(old: StudyOnRelease, new: StudyOnRelease, questions: Sequence[Question]) -> Explanation:
    """From the release under test in one study to that in the other."""
    before, after = old.config.release, new.config.release
    first, second = old.sources.release(before), new.sources.release(after)
    if first.digest == second.digest:
        return Explanation()
    moved = [
        (each, was, now) for each, was, now in _observed(old, new, questions) if not same_value(was, now)
    ]
    files = _changed_files(first, second)
    known, found = _compared(old, new, [question for question, _, _ in moved if question.sql])
    changes = known.changes
    cases = [
        MovedReference(each.id, was, now, found[each.id] if each.sql else _suspects(each, [*changes, *files]))
        for each, was, now in moved
    ]
    tables = [*changes.values(), *(_file_change(name, first, second) for name in files)]
    hidden = [each for each in new.all_questions() if is_hidden(each)]
    if any(not same_value(was, now) for _, was, now in _observed(old, new, hidden)):
        tables = list(map(_without_values, tables))
    return Explanation(tables, cases)


def _compared(
    old: StudyOnRelease, new: StudyOnRelease, questions: Sequence[Question]
) -> tuple[_Comparison, dict[str, list[str]]]:
    """What changed, and the edits that move each question's reference by its id."""
    before, after, seconds = old.config.release, new.config.release, new.config.query_seconds
    digests = [old.sources.release(before).digest, new.sources.release(after).digest]
    path = new.project.cache / "comparisons" / f"{hash_json([digests, seconds, _code()])}.json"
    sql = {
        each.id: [each.sql_on(after, new.key.order), each.sql_on(before, old.key.order)] for each in questions
    }
    keys = {each.id: hash_json([sql[each.id], _reading(each)]) for each in questions}
    known = read_cached(path, _Comparison)
    if not known or not known.causes.keys() >= set(keys.values()):
        with _opened(old, new) as pair:
            known = _Comparison(pair.changes, pair.views, pair.macros(), known.causes if known else {})
            for each in (each for each in questions if keys[each.id] not in known.causes):
                value = partial(_value, pair, each, sql[each.id], seconds)
                known.causes[keys[each.id]] = list(
                    map(str, causes(pair.edits(" ".join(sql[each.id])), value))
                )
        write_cached(path, _Comparison, known)
    return known, {case: known.causes[key] for case, key in keys.items()}


def _reading(question: Question) -> list[str]:
    return [question.kind, repr(shape_of(question)), *(part.kind for part in question.parts.values())]


@cache
def _code() -> str:
    here = Path(__file__)
    return hash_json([result_code(), *map(hash_source, [here, *sorted(here.parent.glob("explain/*.py"))])])


def touched(old: StudyOnRelease, new: StudyOnRelease) -> list[str]:
    """The questions whose reference has moved, or whose code reads something that changed."""
    before, after = old.config.release, new.config.release
    first, second = old.sources.release(before), new.sources.release(after)
    if first.digest == second.digest:
        return []
    known, _ = _compared(old, new, [])

    def reads_a_change(question: Question) -> bool:
        if not question.sql:
            changed = [*known.changes, *_changed_files(first, second)]
            return question.has_code and any(each.rpartition("/")[2] in question.script for each in changed)
        queries = [question.sql_on(before, old.key.order), question.sql_on(after, new.key.order)]
        return Reads.of(queries, known.views, known.macros).any_of(known.changes.values())

    observed = _observed(old, new, new.questions)
    return [each.id for each, was, now in observed if not same_value(was, now) or reads_a_change(each)]


@contextmanager
def _opened(old: StudyOnRelease, new: StudyOnRelease) -> Iterator[ReleasePair]:
    before, after = old.config.release, new.config.release
    first, second = old.sources.release(before).tables, new.sources.release(after).tables
    unchanged = [name for name, digest in first.items() if second.get(name) == digest]
    one, other = old.sources.release_mount(before), new.sources.release_mount(after)
    with opened(one.folder() / DATABASE, other.folder() / DATABASE, unchanged) as pair:
        yield pair


def _changed_files(first: Release, second: Release) -> list[str]:
    return [
        name
        for name in {**first.others, **second.others}
        if first.others.get(name) != second.others.get(name)
    ]


def _observed(
    old: StudyOnRelease, new: StudyOnRelease, questions: Sequence[Question]
) -> list[tuple[Question, Reference | None, Reference | None]]:
    """Each question that is asked on both releases, with what they give for it."""
    before, after = old.config.release, new.config.release
    asked = new.key.asked_on(old.key.asked_on(questions, before), after)
    values = zip(asked, old.key.results(asked, before), new.key.results(asked, after), strict=True)
    return [(each, as_observed(each, was), as_observed(each, now)) for each, was, now in values]


def _without_values(change: TableChange) -> TableChange:
    """Where a held-out reference has moved, an example of what changed may be that very reference."""
    values = [replace(each, examples=[], factor=None, offset=None) for each in change.values]
    return replace(change, added_examples=[], removed_examples=[], values=values)


def _suspects(question: Question, changed: Sequence[str]) -> list[str]:
    """The changed tables and files that a script names. It is not run on mixtures of two releases."""
    return [name for name in changed if name.rpartition("/")[2] in question.script] or list(changed)


def _file_change(name: str, before: Release, after: Release) -> TableChange:
    return TableChange(
        name, "added" if name not in before.others else "replaced" if name in after.others else "dropped"
    )


def traced_moves(study: StudyOnRelease, release: str | None = None) -> list[ReferenceMove]:
    """Each move of a reference with its causes, on every release or on the one named."""
    moves = [pair for pair in study.key.moves(study.questions) if release in (None, pair[1].release)]
    hidden = {question.id for question, _ in moves if is_hidden(question)}
    return [
        replace(each, before=HELD_OUT, after=HELD_OUT, causes=[], why="", changes=[], proposed="")
        if each.case in hidden
        else each
        for each in with_causes(study, moves)
    ]


def with_causes(study: StudyOnRelease, moves: Sequence[tuple[Question, Move]]) -> list[ReferenceMove]:
    """In the order of their releases. Held-out values are not hidden here."""
    traced = {
        (since, moved): trace(study.at_version(since), study.at_version(moved), [each for each, _ in same])
        for (since, moved), same in grouped(moves, lambda pair: (pair[1].since, pair[1].release)).items()
    }
    return [
        _explained(question, move, traced[move.since, move.release])
        for question, move in sorted(moves, key=lambda pair: study.key.order.index(pair[1].release))
    ]


def _explained(question: Question, move: Move, traced: Explanation) -> ReferenceMove:
    found = next((each.causes for each in traced.cases if each.case == question.id), [])
    # A script's cause is a whole table, so an edit to any of its columns may be what moved the value.
    grown = {
        each.table for each in traced.tables if each.has_only_grown and (question.sql or each.parts == [None])
    }
    is_growth = found and grown.issuperset(found) and move.after is not None
    return ReferenceMove(
        question.id,
        move.release,
        as_observed(question, QueryResult(move.before)),
        as_observed(question, QueryResult(move.after)),
        found,
        move.decision.reason if move.decision else "undecided",
        move.decision.why if move.decision else "",
        move.decision.date if move.decision else "",
        [cause_in_words(cause, traced.tables) for cause in found],
        "grown" if is_growth and not move.decision else "",
    )


def _value(
    pair: ReleasePair, question: Question, queries: Sequence[str], seconds: float, edits: frozenset[TableEdit]
) -> object:
    """Where the SQL differs by release, whichever of the two runs on this mixture gives the value."""
    pair.show(edits)
    results = (
        query_result(pair.connection, query, seconds, shape_of(question))
        for query in dict.fromkeys(queries[:: 1 if edits else -1])
    )
    return next((as_observed(question, result) for result in results if not result.problem), None)
