"""Traces wrong answers to their slips, by running SQL that gives them."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from sqlglot import exp

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.results import Result
from leadline.studies.readiness.lists import as_array, list_text, read_parts
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import same_reference
from leadline.studies.readiness.scoring import mark_value
from leadline.studies.readiness.shapes import part_texts
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.why.edits import OMISSION, Edit, Query
from leadline.studies.readiness.why.matching import Number, Value, Words, as_float, read_answer
from leadline.studies.readiness.why.running import Rows, Runner
from leadline.studies.readiness.why.slip_kinds import Slip, slip
from leadline.studies.readiness.why.swaps import agents_queries, swaps
from leadline.studies.readiness.why.variants import conversions, variants

__all__ = ["Slip", "find_slips"]

KNOWN = OMISSION - 1
"""The rank of a named mistake, and of a release's value."""
MOST_VARIANTS = 150
MOST_PAIRS = 20
NEAREST_RELEASES = 3

log = logging.getLogger(__name__)
Answer = Number | Words


class Candidate(NamedTuple):
    slips: tuple[Slip, ...]
    rank: int
    value: Value
    edits: tuple[Edit, ...] = ()

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(column for each in self.slips for column in each.columns)


def find_slips(study: StudyOnRelease, wrong: Sequence[Result]) -> list[tuple[Slip, ...]]:
    """For each result, the one or two slips that give its answer, or none."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # Its warnings quote SQL, which may be held out.
    found: list[tuple[Slip, ...]] = [()] * len(wrong)
    places = grouped((at for at, each in enumerate(wrong) if each.records), lambda at: wrong[at].case.id)
    questions = [study.answer_key[case][0] for case in places if case in study.answer_key]
    releases = _values_by_release(study, questions)
    with ExitStack() as cleanup:
        runner = Runner(study, cleanup)
        for question in questions:
            sql, searches = question.sql_on(study.config.release, study.key.order), dict[str, _Search]()
            with runner.about(sql or question.id):
                for at in places[question.id]:
                    part, message = _wrong_part(wrong[at], question)
                    if part not in searches:
                        searches[part] = _Search(study, runner, question, part, releases[question.id])
                    found[at] = searches[part].slips(message, wrong[at])
    return found


def _values_by_release(study: StudyOnRelease, questions: Sequence[Question]) -> dict[str, dict[str, str]]:
    """Each question's values: those that were accepted or decided on, and those of the nearest releases."""
    key, values = study.key, {each.id: dict[str, str]() for each in questions}
    for release in filter(key.is_at_hand, key.nearest(study.config.release)[: NEAREST_RELEASES + 1]):
        with suppress(InputError):
            asked = key.asked_on(questions, release)
            for question, result in zip(asked, key.results(asked, release), strict=True):
                values[question.id][release] = result.text or ""
    for question in questions:
        if timeline := key.stored_timeline(question):
            decided = {each.release: each.after or "" for each in timeline.entry.decisions}
            values[question.id] = (
                {timeline.entry.release: timeline.entry.accepted} | decided | values[question.id]
            )
    return values


def _wrong_part(result: Result, question: Question) -> tuple[str, str]:
    """The name of the first wrong part, if the question has parts, and the message that answers it."""
    if question.parts and (wanted := part_texts(str(result.case.reference))):
        _, given = read_parts(str(result.grade.answer), json.loads(str(result.case.reference)))
        for name, values in given.items():
            marks = (mark_value(each, question.part(name), wanted[name.lower()] or "") for each in values)
            if len(values) == 1 and not next(marks).scores["correct"].value:
                return name, f"FINAL ANSWER: {values[0]}"
    return "", "" if question.parts else result.records[0].outcome.answer


class _Search:
    """Looks for the slips behind the answers to one question, or to one of its parts."""

    def __init__(
        self, study: StudyOnRelease, runner: Runner, question: Question, part: str, releases: dict[str, str]
    ) -> None:
        self.runner, self.part, self.release = runner, part.lower(), study.config.release
        self.question = question.part(part) if part else question
        self.sql = question.sql_on(self.release, study.key.order)
        self.texts = {name: self._own_part(text) for name, text in releases.items()}
        self.reference = self._own_part(str(study.answer_key[question.id][1]))
        self.observed = self._value(self.texts.get(self.release, ""))

    def slips(self, message: str, result: Result) -> tuple[Slip, ...]:
        answer = read_answer(message, self.question, is_count=self.reference.lstrip("-").isdecimal())
        if answer is None or answer.fits(self._value(self.reference)):
            return ()
        if answer.fits(self.observed):  # Nothing need have slipped, as the data itself gives it.
            is_shown = answer.is_telling([self.observed or ""], None, self._labels) or self._source(
                answer, result
            )
            return (replace(slip("this_release", detail=self.release), sql=self.sql),) if is_shown else ()
        swapped: list[Edit] = []
        if self._query and (source := self._source(answer, result)):
            agents, answer = source
            swapped = swaps(self._query, agents)[:MOST_VARIANTS]
            if best := self._by_swaps(answer, swapped):
                return best.slips
        best = self._by_variants(answer, {column for each in swapped for column in each.slip.columns})
        return best.slips if best else ()

    def _source(self, answer: Answer, result: Result) -> tuple[Query, Answer] | None:
        """The agent's query that gives its answer, and that answer with all its digits."""
        for text in agents_queries(result):
            if (query := Query.parse(text, self.runner)) and query.tables:
                rows = self.runner.rows(text, by_agent=True)
                for place in range(len(rows[0])) if len(rows) > 1 else ():
                    if answer.fits(value := self._read(rows, place)):
                        is_closer = isinstance(answer, Number) and not query.all(exp.Round)
                        return query, Number.exactly(value) if is_closer and isinstance(
                            value, float
                        ) else answer
        return None

    def _by_swaps(self, answer: Answer, edits: Sequence[Edit]) -> Candidate | None:
        """The fewest of the agent's clauses that lead the reference to the answer. This is no guess."""
        pairs = sorted(combinations(edits, 2), key=lambda pair: pair[0].rank + pair[1].rank)[: 2 * MOST_PAIRS]
        for sets in ([(each,) for each in edits], pairs):
            tried = filter(None, (self._tried(each, by_agent=True) for each in sets))
            if fitting := [each for each in tried if answer.fits(each.value)]:
                best = min(fitting, key=lambda each: each.rank)
                # Where the list has the same slip, its name is used, so that it groups with answers from Python.
                named = (
                    e
                    for e in self._singles
                    if answer.fits(e.value) and (e.rank == KNOWN or e.columns == best.columns)
                )
                is_vague = len(best.slips) == 1 and best.slips[0].kind in ("filter_changed", "formula")
                return next((each for each in named if is_vague or each.slips[0].kind == "mistake"), best)
        return None

    def _by_variants(self, answer: Answer, suspects: set[str]) -> Candidate | None:
        """The simplest match, if it stands alone and chance is unlikely to give it."""
        fitting = [each for each in self._singles if answer.fits(each.value)]
        rivals = self._singles
        if not fitting and isinstance(answer, Number):
            rivals = [*rivals, *self._forecasts]
            fitting = [each for each in self._pairs(answer) if answer.fits(each.value)]
        fitting = [each for each in fitting if each.columns & suspects] or fitting
        if not fitting:
            return None
        best = min(fitting, key=lambda each: each.rank)
        if any(e.rank == best.rank and e.slips != best.slips and not _is_same(e, best) for e in fitting):
            return None
        values = [
            each.value for each in rivals if each.rank <= best.rank or len(each.slips) < len(best.slips)
        ]
        return best if answer.is_telling(values, self.observed, self._labels) else None

    @cached_property
    def _singles(self) -> list[Candidate]:
        edits = (
            sorted(variants(self._query), key=lambda each: each.rank)[:MOST_VARIANTS] if self._query else []
        )
        if isinstance(self.observed, float) and self._labels is None and self.question.kind == "number":
            edits += conversions(self._query.measured() if self._query else [])
        self._edits = edits
        tried = [*self._known(), *filter(None, (self._tried((each,)) for each in edits))]
        return [each for each in tried if each.value != self.observed]

    def _known(self) -> Iterator[Candidate]:
        for place, mistake in enumerate(self.question.mistakes, start=1):
            if (value := self._read(self.runner.rows(mistake.sql))) is None:
                log.warning(
                    "%s: the SQL of its mistake %d fails, or gives no value.", self.question.id, place
                )
            else:
                named = slip("mistake", mistake.columns, mistake.name.rstrip("."))
                yield Candidate((replace(named, sql=mistake.sql),), KNOWN, value)
        seen = [self.texts.get(self.release)]
        for release, text in self.texts.items():
            if (value := self._value(text)) is not None and not any(
                same_reference(self.question, text, each) for each in seen
            ):
                seen.append(text)
                yield Candidate((replace(slip("other_release", detail=release), sql=self.sql),), KNOWN, value)

    @cached_property
    def _forecasts(self) -> list[Candidate]:
        """Each pair of slips, with the value that it would give if neither bore on the other."""
        base, found = self.observed, []
        singles = {each.value: each for each in reversed(self._singles) if each.edits}
        for one, other in combinations(reversed(singles.values()), 2):
            (first,), (second,) = sorted([one.edits, other.edits], key=lambda each: not each[0].splices)
            if not (
                isinstance(base, float) and isinstance(one.value, float) and isinstance(other.value, float)
            ):
                continue
            value = one.value * other.value / base if base else one.value + other.value
            if not second.splices:
                value = (one.value if one.edits[0] is first else other.value) * second.factor + second.offset
            if first.splices and first.slip != second.slip:
                found.append(
                    Candidate(one.slips + other.slips, one.rank + other.rank, value, (first, second))
                )
        return found

    def _pairs(self, answer: Number) -> Iterator[Candidate]:
        """Runs the pairs whose forecast is nearest, and those of two omissions, as one can mask the other."""
        if not answer.is_telling([each.value for each in self._singles], self.observed, self._labels):
            return
        omissions = list(combinations([each for each in self._edits if each.rank == OMISSION], 2))
        nearest = sorted(self._forecasts, key=lambda each: abs(float(each.value) - answer.value))
        pairs = [*omissions[:MOST_PAIRS], *(each.edits for each in nearest[:MOST_PAIRS])]
        yield from filter(None, map(self._tried, pairs))

    def _tried(self, edits: Sequence[Edit], *, by_agent: bool = False) -> Candidate | None:
        sql, value = self.sql, self.observed
        if self._query and any(each.splices for each in edits):
            sql = self._query.edited(edits) or ""
            value = self._read(self.runner.rows(sql, by_agent=by_agent)) if sql else None
        for edit in edits:
            if not edit.splices and isinstance(value, float):
                value = value * edit.factor + edit.offset
                sql = (
                    sql
                    and f"SELECT ({(self._query.text if self._query and sql == self.sql else sql)}) * {edit.factor:.10g} + {edit.offset:.10g}"
                )
        slips = tuple(dict.fromkeys(replace(each.slip, sql=sql) for each in edits))
        return (
            None if value is None else Candidate(slips, sum(each.rank for each in edits), value, tuple(edits))
        )

    @cached_property
    def _query(self) -> Query | None:
        """The reference, if it gives the same value after sqlglot has read and written it."""
        query = Query.parse(self.sql, self.runner) if self.question.kind != "none" else None
        value = self._read(self.runner.rows(query.text)) if query else None
        is_same = (
            Number.exactly(value).fits(self.observed) if isinstance(value, float) else value == self.observed
        )
        return query if is_same else None

    @cached_property
    def _labels(self) -> int | None:
        """How many answers are possible, where the answer picks among a column's values."""
        picked = self._query.tree.selects if self._query and isinstance(self._query.tree, exp.Query) else []
        picked = [each.unalias() for each in picked if self.part in ("", each.alias_or_name.lower())][:1]
        node = next(
            (each.this if isinstance(each, exp.ArgMax | exp.ArgMin) else each for each in picked), None
        )
        is_label = node and (self.question.kind != "number" or isinstance(node, exp.Column))
        if not (self._query and node and is_label):
            return None
        columns = [self._query.column(each) for each in node.find_all(exp.Column)]
        count = next((self.runner.profile(each).distinct for each in columns if each), None)
        return count and count ** min(len(as_array(self.reference) or [0]), 3)

    def _own_part(self, text: str) -> str:
        return part_texts(text).get(self.part) or "" if self.part else text

    def _read(self, rows: Rows, place: int | None = None) -> Value | None:
        if len(rows) < 2:
            return None
        names = [each.lower() for each in rows[0]]
        place = (names.index(self.part) if self.part in names else 0) if place is None else place
        cells = [row[place] for row in rows[1:] if place < len(row)]
        is_column = self.question.kind == "list" and not as_array(cells[0])
        return self._value(list_text(cells) if is_column else cells[0])

    def _value(self, text: str) -> Value | None:
        if self.question.kind == "list" and (items := as_array(text)):
            return list_text(items if self.question.ordered else sorted(items))
        return as_float(text) if self.question.kind in ("number", "none") else text or None


def _is_same(one: Candidate, other: Candidate) -> bool:
    """Two names for one change: the same columns give the very same value."""
    is_equal = (
        Number.exactly(one.value).fits(other.value)
        if isinstance(one.value, float)
        else one.value == other.value
    )
    return is_equal and one.columns == other.columns and one.rank != KNOWN
