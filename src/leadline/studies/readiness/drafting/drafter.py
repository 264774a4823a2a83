"""Drafts questions on a study's release with no model: the same data and seed give the same drafts."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Self

import duckdb

from leadline.core.hashing import hash_json
from leadline.data.releases.databases import attached, described_tables, seal
from leadline.studies.readiness.drafting.checks import is_told_apart, problems
from leadline.studies.readiness.drafting.dealer import Dealer, Unfit, require
from leadline.studies.readiness.drafting.slices import Slice
from leadline.studies.readiness.drafting.survey import survey
from leadline.studies.readiness.drafting.templates import NEEDS, TEMPLATES, ZERO_PROOF, Phrasing, mean
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Mistake, Part, Question, Tolerance
from leadline.studies.readiness.references import (
    QueryResult,
    alike,
    as_observed,
    query_result,
    wording,
)
from leadline.studies.readiness.shapes import part_texts, shape_of

ROUND = ["retrieval", "analysis", "integration"] * 3 + ["retrieval", "analysis", "unanswerable"]
"""The order in which the tiers take turns."""
TRIES = 40
"""A tier's turn passes after this many draws with nothing new. A whole round of such turns is the end."""
SPARE = 5
STEPS = 300
"""A number is asked for finely enough that its last digit is at most one part in this many."""
MOST_DECIMALS = 6


@dataclass(frozen=True)
class Candidate:
    """A question that has a value, but has yet to pass the costly checks."""

    question: Question
    result: QueryResult
    neighbours: tuple[str, ...] = field(repr=False, default=())
    """SQL for the slices beside it, whose values must be marked wrong."""


class Drafter:
    """It works on the release that gives the references, and holds that open within a `with`."""

    def __init__(self, study: StudyOnRelease) -> None:
        self._study, self._release, self._open = study, study.key.anchor, ExitStack()

    def __enter__(self) -> Self:
        path = self._study.sources.database(self._release)
        readings = described_tables(path, self._study.sources.release(self._release).readings)
        with ExitStack() as stack:
            self._database = stack.enter_context(attached(path, "release"))
            # One thread adds floats in one order, so that the drafts are the same on every machine.
            seal(self._database.execute("USE release; SET threads = 1"))
            self.tables = survey(self._database, readings)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def candidates(self, seed: int, asked: Iterable[tuple[Question, str | None]] = ()) -> Iterator[Candidate]:
        """They end when the templates find nothing new to ask.

        None repeats an answer of another, or of the `asked`, since either might be held out.
        """
        dealer, idle = Dealer(self._database, self.tables, seed), 0
        seen = {answer for each in asked for answer in _answers(*each)}
        for tier in cycle(ROUND):
            drawn = filter(None, (self._drawn(dealer, tier) for _ in range(TRIES)))
            fresh = (each for each in drawn if seen.isdisjoint(_answers(each.question, each.result.text)))
            if new := next(fresh, None):
                seen |= _answers(new.question, new.result.text)
                yield new
            if (idle := 0 if new else idle + 1) == len(ROUND):
                return

    def checked(self, candidates: Iterable[Candidate], wanted: int = 250) -> Iterator[Question]:
        """Those that pass every check on gold, and that the study does not already ask.

        A few more than are `wanted` are checked at once, since each batch reads every doubtful file again.
        """
        asked = list(self._study.all_questions())
        ids, queries = {each.id for each in asked}, {str(each.sql) for each in asked}
        texts = set(map(wording, asked))
        fit = (each.question for each in candidates if self._stands_apart(each))
        while batch := list(islice(fit, wanted + wanted // 10 + SPARE)):
            for question, result in zip(batch, self._study.key.results(batch, self._release), strict=True):
                is_new = question.id not in ids and question.sql not in queries
                if is_new and not problems(question, result) and wording(question) not in texts:
                    ids.add(question.id)
                    yield question

    def _stands_apart(self, candidate: Candidate) -> bool:
        question = candidate.question
        others = (self._run(sql, question) for sql in candidate.neighbours)
        return all(
            as_observed(question, other) is None or is_told_apart(question, candidate.result, other)
            for other in others
        )

    def _run(self, sql: str, question: Question) -> QueryResult:
        return query_result(self._database, sql, self._study.config.query_seconds, shape_of(question))

    def _drawn(self, dealer: Dealer, tier: str) -> Candidate | None:
        # A statistic can overflow on extreme values, which only rules out that draw.
        with suppress(Unfit, duckdb.OutOfRangeException):
            series, template = dealer.next_series(tier), dealer.deal((tier, "templates"), TEMPLATES[tier])
            # Of a site's height or the days sampled only the mean is asked, and of a net's volume nothing.
            has_mean = template.write is mean and (series.measure.per or series.is_amount)
            require(series.measure.is_outcome or has_mean)
            require(NEEDS.get(template.write, bool)(series))
            draft = template.write(dealer.scoped(series, template.widths), dealer)
            return self._candidate(draft, tier, template.write.__name__, series)
        return None

    def _candidate(self, draft: Phrasing, tier: str, name: str, series: Slice) -> Candidate:
        unit = draft.unit if draft.unit and series.measure.unit else None
        question = Question(
            id="draft",
            tier=tier,
            kind=draft.kind,
            text=draft.text,
            sql=draft.sql(*draft.slices),
            ordered=draft.kind == "list",
            unit=unit if draft.kind in ("number", "list") else None,
            parts={each: Part(kind="number", unit=unit) for each in draft.parts},
            tags={"template": name},
            group=f"{name}:{series.table.name}.{series.variable or series.measure.name}",
        )
        result = self._run(str(question.sql), question)
        require(as_observed(question, result) is not None)
        question, rounding = _with_tolerance(question, draft, result)
        require(not problems(question.model_copy(update={"text": f"{draft.text} {rounding}"}), result))
        draft, mistakes = self._with_real_traps(draft, question, result)
        notes = _notes(draft, minds_zeros=name not in ZERO_PROOF)
        text = _tidied(" ".join([draft.text, *dict.fromkeys(notes), rounding]))
        words = {"id": f"{tier[0].upper()}-{hash_json(text)[:6]}", "text": text, "mistakes": mistakes}
        first, *others = draft.slices
        return Candidate(
            question.model_copy(update={**words, "sql": draft.sql(*draft.slices)}),
            result,
            () if draft.kind == "none" else tuple(draft.sql(each, *others) for each in first.neighbours()),
        )

    def _with_real_traps(
        self, draft: Phrasing, question: Question, result: QueryResult
    ) -> tuple[Phrasing, tuple[Mistake, ...]]:
        """A trap that changes nothing goes unsaid. One that moves the value out of tolerance is a mistake."""
        mistakes = [
            each for each in draft.mistakes if is_told_apart(question, result, self._run(each.sql, question))
        ]
        traps = {trap: each.table for each in draft.slices for trap in each.traps}
        for trap in list(traps):
            careless = tuple(each.without(trap) for each in draft.slices)
            if alike(result.text, self._run(draft.sql(*careless), question).text, shape_of(question)):
                draft = replace(draft, slices=careless)
                del traps[trap]
        for trap, table in traps.items():
            sql = draft.sql(*(each.without(trap) for each in draft.slices))
            if question.kind != "none" and is_told_apart(question, result, self._run(sql, question)):
                mistakes.append(Mistake(name=trap.mistake, sql=sql, columns=(f"{table.name}.{trap.column}",)))
        return draft, tuple(mistakes)


def _tidied(text: str) -> str:
    """Without the spaces that an empty clause leaves. Those within a quoted name or value stay."""
    return re.sub(r"(`[^`]*`|(?<!\w)'.*?'(?!\w))| +(?=[ ?,]|$)", r"\1", text)


def _answers(question: Question, value: str | None) -> set[str]:
    """What it would give away: its values for its own column, and its long numbers for any."""
    if question.kind == "none" or value is None:
        return {str(question.sql)}
    column = str(question.group).partition(":")[2]
    values = part_texts(value).values() if question.parts else [value]
    long = {f"{float(each):.9g}" for each in re.findall(r"\d+\.\d{6,}", value)}
    return long | {f"{column} {each}".removesuffix(".0") for each in values}


def _notes(draft: Phrasing, minds_zeros: bool) -> Iterator[str]:
    """The sentences that leave one reading, where the data would allow two."""
    for each in draft.slices:
        source = f" of `{each.table.name}`" * (len({one.table for one in draft.slices}) > 1)
        if each.table.dated_by and each.years:
            yield f"Take the dates{source} from `{each.table.dated_by.name}`."
        if "WITH TIME ZONE" in "".join(column.type for column in each.table.columns):
            yield "Dates are in UTC."
        if each.lacks_zeros and minds_zeros:
            yield f"Add no zeros for samples that have no row in `{each.table.name}`."
        yield from (trap.sentence for trap in each.traps)


def _with_tolerance(question: Question, draft: Phrasing, result: QueryResult) -> tuple[Question, str]:
    """The tolerance is one in the last digit that matters. Also gives the sentence that asks."""
    facts, value = draft.slices[0].facts, as_observed(question, result)
    if draft.kind in ("text", "date"):
        return question, ""
    if draft.digits == "exact":
        unit = draft.slices[0].measure.unit if draft.unit else ""
        return question.model_copy(update={"tol": Tolerance(abs=0)}), f"Answer in {unit}." if unit else ""
    found = json.loads(str(facts.mean if draft.kind == "none" else value))
    numbers = found.values() if isinstance(found, dict) else found if isinstance(found, list) else [found]
    sizes = [abs(float(each)) for each in numbers if float(each)]
    require(sizes)
    size = min(*sizes, facts.spread) if draft.digits == "level" else sizes[0]
    decimals = max(0, math.ceil(-math.log10(size / STEPS)))
    require(decimals <= MOST_DECIMALS or draft.digits == "level")
    tolerance = Tolerance(abs=float(f"1e-{decimals}"))
    decimals = min(decimals, draft.places or decimals)
    places = f"{decimals} decimal place{'s' * (decimals > 1)}" if decimals else "the nearest whole number"
    sentence = f"Answer in {draft.unit}, to {places}." if draft.unit else f"Answer to {places}."
    parts = {name: part.model_copy(update={"tol": tolerance}) for name, part in question.parts.items()}
    update = {"parts": parts} if parts else {} if draft.kind == "none" else {"tol": tolerance}
    return question.model_copy(update=update), sentence
