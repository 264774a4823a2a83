"""Traces wrong answers to their slips, by running SQL that gives them."""

import json
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, islice

from sqlglot import exp

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.results import Result
from leadline.studies.readiness.lists import read_parts
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import is_right
from leadline.studies.readiness.shapes import part_texts
from leadline.studies.readiness.why.candidates import KNOWN, MOST_OF_A_RANK, Candidates, WrongValue
from leadline.studies.readiness.why.edits import ADDITION, CHANGE, OMISSION, ParsedQuery, QueryEdit, sql
from leadline.studies.readiness.why.matching import Answer, Number, Wording, is_same, read_answer
from leadline.studies.readiness.why.running import QueryRunner
from leadline.studies.readiness.why.slip_kinds import Slip, slip
from leadline.studies.readiness.why.swaps import agents_queries, differing_columns, swaps

NEAREST_RELEASES = 3
FEWEST_LABELS = 20
VAGUE = ("filter_changed", "formula")
"""What a swapped clause is called when no more can be told from its text."""

log = logging.getLogger(__name__)


def find_slips(study: StudyOnRelease, wrong: Sequence[Result]) -> list[tuple[Slip, ...]]:
    """For each result, the one or two slips that give its answer, or none."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # Its warnings quote SQL, which may be held out.
    found: list[tuple[Slip, ...]] = [()] * len(wrong)
    places = grouped((at for at, each in enumerate(wrong) if each.records), lambda at: wrong[at].case.id)
    if not (questions := [study.answer_key[case][0] for case in places if case in study.answer_key]):
        return found
    with suppress(InputError), ExitStack() as cleanup:  # The release's data may be gone.
        releases = _values_by_release(study, questions)
        runner = QueryRunner(study, cleanup)
        for question in questions:
            of_part = cache(partial(Candidates, study, runner, question, releases=releases[question.id]))
            with runner.about(question.sql_on(study.config.release, study.key.order) or question.id):
                for at in places[question.id]:
                    found[at] = _traced(of_part, question, wrong[at])
    return found


def _traced(of_part: Callable[[str], Candidates], question: Question, result: Result) -> tuple[Slip, ...]:
    try:
        part, message = _wrong_part(result, question)
        return _slips(of_part(part), message, result) if message else ()
    except TimeoutError:
        log.warning("%s: its queries are slow, so the search for a slip goes on next time.", question.id)
    except Exception as error:  # No SQL of an agent's may cost a report. The message could quote gold.
        log.warning("%s: a wrong answer could not be traced (%s).", question.id, type(error).__name__)
    return ()


def _values_by_release(study: StudyOnRelease, questions: Sequence[Question]) -> dict[str, dict[str, str]]:
    """Each question's values: those that were accepted or decided on, and those of the nearest releases."""
    key, values = study.key, {each.id: dict[str, str]() for each in questions}
    for question in questions:
        if timeline := key.stored_timeline(question):
            values[question.id][timeline.entry.release] = timeline.entry.accepted
            values[question.id] |= {each.release: each.after or "" for each in timeline.entry.decisions}
    for release in filter(key.is_at_hand, key.nearest(study.config.release)[: NEAREST_RELEASES + 1]):
        with suppress(InputError):
            asked = key.asked_on(questions, release)
            for question, result in zip(asked, key.results(asked, release), strict=True):
                values[question.id][release] = result.text or ""
    return values


def _wrong_part(result: Result, question: Question) -> tuple[str, str]:
    """The name of the first wrong part, if the question has parts, and the message that answers it."""
    if question.parts and (wanted := part_texts(str(result.case.reference))):
        _, given = read_parts(str(result.grade.answer), json.loads(str(result.case.reference)))
        for name, value in ((name, values[0]) for name, values in given.items() if len(values) == 1):
            if not is_right(value, question.part(name), wanted[name.lower()] or ""):
                return name, f"FINAL ANSWER: {value}"
    return "", "" if question.parts else result.records[0].outcome.answer


def _slips(own: Candidates, message: str, result: Result) -> tuple[Slip, ...]:
    answer = read_answer(message, own.question, is_count=own.reference.lstrip("-").isdecimal())
    if answer is None or answer.fits(own.value(own.reference)):
        return ()
    if answer.fits(own.observed):  # Nothing need have slipped, as the data itself gives it.
        is_shown = answer.is_telling([], None, own.labels) or _source(own, answer, result)
        return (replace(slip("this_release", detail=own.release), sql=own.sql),) if is_shown else ()
    suspects: set[str] | None = None
    if own.query and (source := _source(own, answer, result)):
        agents, answer = source
        if best := _by_swaps(own, answer, swaps(own.query, agents)[:MOST_OF_A_RANK]):
            return _best_named(own, answer, best).slips
        suspects = differing_columns(own.query, agents)
    best = _by_one_slip(own, answer, suspects)
    if not best and isinstance(answer, Number):
        best = _by_two_slips(own, answer, suspects or ())
    return best.slips if best else ()


def _source(own: Candidates, answer: Answer, result: Result) -> tuple[ParsedQuery, Answer] | None:
    """The agent's query that gives its answer, and that answer with all its digits."""
    for text in agents_queries(result):
        if not ((query := ParsedQuery.parse(text, own.runner)) and query.tables):
            continue
        for rounding in (each.unalias() for each in query.tree.selects):
            if isinstance(rounding, exp.Round):
                rounding.replace(rounding.this)
                text = sql(query.tree)
        rows = own.runner.rows(text, by_agent=True)
        for value in (own.read(rows, place) for place in range(len(rows[0]) if rows else 0)):
            if answer.fits(value):
                return query, Number.exactly(value) if isinstance(value, float) else answer
    return None


def _by_swaps(own: Candidates, answer: Answer, edits: Sequence[QueryEdit]) -> WrongValue | None:
    """The fewest of the agent's own clauses that lead the reference to the answer. This is no guess."""
    sound = []
    for edit in sorted(edits, key=lambda each: each.rank):
        if (one := own.tried([edit], by_agent=True)) and answer.fits(one.value):
            return one
        sound += [edit] if one else []
    pairs = (own.tried(each, by_agent=True) for each in islice(combinations(sound, 2), MOST_OF_A_RANK))
    return next((each for each in pairs if each and answer.fits(each.value)), None)


def _best_named(own: Candidates, answer: Answer, swapped: WrongValue) -> WrongValue:
    """A named mistake or a listed slip that does the same, so that it groups with answers from Python."""
    for each in own.of_rank(KNOWN):
        if each.slips[0].kind == "mistake" and answer.fits(each.value):
            return each
    is_vague = len(swapped.slips) > 1 or swapped.slips[0].kind in VAGUE
    # Many slips give one pick, so there the agent's own clause stands.
    return (is_vague and not own.labels and _by_one_slip(own, answer, swapped.columns)) or swapped


def _by_one_slip(own: Candidates, answer: Answer, suspects: Collection[str] | None) -> WrongValue | None:
    """The simplest match, if it stands alone and chance is unlikely to give it.

    `suspects` are the columns in which the agent's query differs, if it is known.
    """
    rivals: list[WrongValue] = []
    for rank in range(KNOWN, ADDITION + 1):
        rivals += own.of_rank(rank)
        fitting = [each for each in own.of_rank(rank) if answer.fits(each.value)]
        if fitting and own.labels and rank == OMISSION:  # Many slips pick one runner-up, so none is simpler.
            fitting += [each._replace(rank=rank) for each in own.of_rank(CHANGE) if answer.fits(each.value)]
        is_telling = answer.is_telling([each.value for each in rivals], own.observed, own.labels)
        is_whole = isinstance(answer, Wording) or answer.step >= 1
        if suspects is not None and is_whole and rank != KNOWN:  # The agent's query has to bear it out.
            fitting = [each for each in fitting if each.columns.intersection(suspects)]
            is_telling = isinstance(answer, Number) if own.labels is None else own.labels >= FEWEST_LABELS
        if fitting:
            return _only(own, fitting, suspects or ()) if is_telling else None
    return None


def _by_two_slips(own: Candidates, answer: Number, suspects: Collection[str]) -> WrongValue | None:
    """Every pair that is as simple counts as a chance to match, though only the likeliest are run."""
    values = []
    for rank in range(KNOWN, ADDITION + 1):
        values += [each.value for each in own.of_rank(rank)]
        if any(map(answer.fits, values)):  # One slip would do, but could not be claimed.
            return None
    for rank in range(2 * ADDITION, OMISSION, -1):
        forecasts = [each.value for each in own.forecasts if each.rank <= rank]
        if answer.is_telling(values + forecasts, own.observed, own.labels):
            pairs = own.pairs_near(answer.value, rank)
            return _only(own, [each for each in pairs if answer.fits(each.value)], suspects)
    return None


def _only(own: Candidates, fitting: Sequence[WrongValue], suspects: Collection[str]) -> WrongValue | None:
    """The simplest of those that the transcript supports, or else of all. None if another is as good."""
    fitting = [each for each in fitting if each.columns.intersection(suspects)] or fitting
    if not (best := min(fitting, key=lambda each: each.rank, default=None)):
        return None

    def is_alike(other: WrongValue) -> bool:
        """Two slips of a column that give the very same value are one change, unless that is only a pick."""
        is_renamed = best.rank != KNOWN and not own.labels and is_same(other.value, best.value)
        return (is_renamed and bool(other.columns & best.columns)) or set(other.slips) == set(best.slips)

    return best if all(is_alike(each) for each in fitting if each.rank == best.rank) else None
