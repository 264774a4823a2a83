"""Sorts a study's distinct answers by how much their marks deserve a second look, and rules on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher
from fractions import Fraction
from pathlib import Path
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.results import DOUBTFUL, RULED_BY_MODEL, Result
from leadline.studies.readiness.answers import DECLINED, read_number
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.report.validation import majority
from leadline.studies.readiness.rulings import Ruling
from leadline.studies.readiness.scoring import UNREADABLE, Reference, allowance

AGREED = "most trials agree on it"
ALL_WRONG = "every trial got it wrong"
DOUBTS = (AGREED, "unreadable", DOUBTFUL, "a constant factor", "a near miss", ALL_WRONG, "")
"""The weightiest first."""
TIME_FACTORS = (60, 3600, 24, 365, 12)
LENGTH_FACTORS = (2.54, 25.4, 0.3048, 1.852, 1.609344)
FACTORS = (-1, *TIME_FACTORS, *LENGTH_FACTORS, *(10**power for power in range(1, 13)))
"""What an answer is off by if it has the wrong sign or unit."""
NEAR = Fraction(1, 50)


@dataclass(frozen=True)
class ReviewedAnswer:
    id: str
    """It is the same in every clone, while the answer and the reference are."""
    case: str
    answer: str
    reference: Reference
    correct: bool
    trials: int
    doubt: str
    detail: str
    ruling: str
    """The reason for the ruling that decides the mark, if there is one."""
    ruled_by: str
    """`person`, or the name of a model, or empty."""
    doubtful: bool
    """The marker could not tell, and nobody has ruled."""
    all_wrong: bool
    """The question has several trials, and every one is marked wrong. Its reference may be at fault."""

    def ruled(self, *, correct: bool, why: str) -> Ruling:
        marked = {"case": self.case, "answer": self.answer, "reference": self.reference}
        return Ruling.model_validate(marked | {"correct": correct, "why": why, "date": str(date.today())})


def reviewed_answers(study: QuestionStudy[Any], results: Sequence[Result]) -> list[ReviewedAnswer]:
    """Doubtful marks come first, and those that are ruled on last."""
    marked = [each for each in results if each.value() is not None]
    found = [
        one for same in grouped(marked, lambda each: each.case.id).values() for one in _of_case(study, same)
    ]
    return sorted(found, key=lambda each: (bool(each.ruling), DOUBTS.index(each.doubt), -each.trials))


def is_worth_reviewing(result: Result) -> bool:
    """An offline agent's answers are many and mostly wrong by design, so only its doubtful ones are."""
    was_doubtful = result.value(DOUBTFUL) or result.value(RULED_BY_MODEL)
    return bool(was_doubtful) or not is_offline(result.cell.contestant.role)


def rule_on(
    study: QuestionStudy[Any], answers: Sequence[ReviewedAnswer], ids: Sequence[str], correct: bool, why: str
) -> Path:
    """Record a person's ruling on the answers with these ids, and return the path to commit."""
    by_id = {each.id: each for each in answers}
    if unknown := [each for each in ids if each not in by_id]:
        raise InputError(f"No stored answer has the id {unknown[0]}. `leadline review --all` lists them.")
    if not (ids and why.strip()):
        raise InputError("A ruling needs an answer's id, and a few words on why.")
    named = map(by_id.__getitem__, dict.fromkeys(ids))
    return study.record_rulings([each.ruled(correct=correct, why=why.strip()) for each in named])


def _of_case(study: QuestionStudy[Any], results: Sequence[Result]) -> Iterator[ReviewedAnswer]:
    question, reference = study.answer_key[results[0].case.id]
    all_wrong = len(results) > 1 and not any(each.value() or each.value(DOUBTFUL) for each in results)
    answered = [each for each in results if each.grade.answer is not None]
    agreeing = majority(
        [each for each in answered if each.grade.answer != DECLINED and not each.value(UNREADABLE)], question
    )
    shared = {each.grade.answer for each in agreeing} if len(agreeing) > 1 else set()
    for answer, same in grouped(answered, lambda each: str(each.grade.answer)).items():
        doubt, detail, first = "", "", max(same, key=lambda each: bool(each.value(DOUBTFUL)))
        if not first.value():
            doubt, detail = _doubt(question, reference, answer, first)
            if answer in shared and not first.value(DOUBTFUL):
                doubt, detail = AGREED, detail or f"{len(agreeing)} of {len(results)} trials"
        ruling = study.rulings.find(question.id, answer, reference, bool(first.value(RULED_BY_MODEL)))
        yield ReviewedAnswer(
            id=hash_json([question.id, answer, reference])[:8],
            case=question.id,
            answer=answer,
            reference=reference,
            correct=bool(first.value()),
            trials=len(same),
            doubt=doubt or (ALL_WRONG if all_wrong else ""),
            detail=detail,
            ruling=ruling.why if ruling else "",
            ruled_by=(ruling.model or "person") if ruling else "",
            doubtful=bool(first.value(DOUBTFUL)),
            all_wrong=all_wrong,
        )


def _doubt(question: Question, reference: Reference, answer: str, result: Result) -> tuple[str, str]:
    if result.value(UNREADABLE):
        return "unreadable", ""
    if result.value(DOUBTFUL):
        return DOUBTFUL, result.grade.scores[DOUBTFUL].reason
    if question.kind == "number" and (number := read_number(answer, question.text)) is not None:
        given, wanted = Fraction(number), Fraction(str(reference))
        # An answer may be rounded to its last digit.
        rounding = Fraction(10) ** int(number.as_tuple().exponent) / 2
        for factor in (each for base in map(str, FACTORS) for each in (Fraction(base), 1 / Fraction(base))):
            room = max(allowance(wanted, question.tol), abs(wanted) / 1000)
            if wanted and abs(given / factor - wanted) <= room:
                return "a constant factor", f"{float(factor):.6g} times the reference"
        if abs(given - wanted) <= max(3 * allowance(wanted, question.tol), NEAR * abs(wanted), rounding):
            return "a near miss", f"off by {float(given - wanted):+.3g}"
    elif question.kind == "list":
        if min(result.value("precision") or 0, result.value("recall") or 0) >= 0.5:
            return "a near miss", result.grade.scores["correct"].reason
    elif question.kind != "none":
        likeness = SequenceMatcher(None, answer.lower(), str(reference).lower()).ratio()
        if likeness >= 0.75:
            return "a near miss", "spelled nearly alike"
    return "", ""
