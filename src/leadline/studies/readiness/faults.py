"""Finds where answers to a question agree, and keeps references out of advice."""

import json
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from leadline.core.faults import Shared
from leadline.core.grouping import grouped
from leadline.core.phrases import listed
from leadline.core.results import Result
from leadline.studies.readiness.answers import DECLINED, read_number
from leadline.studies.readiness.lists import as_text
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import PLAIN_NUMBER, TRUTHS, Reference, allowance


def shared_answer(results: Sequence[Result], question: Question) -> Shared | None:
    """The value on which most of a question's wrong trials agree, within its tolerance."""
    # Of yes and no there is only one wrong answer, so all wrong trials agree on it.
    if str(results[0].case.reference).lower() in TRUTHS or not (same := majority(results, question)):
        return None
    values = [answer_value(each, question) for each in same]
    numbers = [float(each) for each in values if not isinstance(each, str)]
    return _roundest(numbers) if numbers else str(same[0].grade.answer), same


def _roundest(numbers: Sequence[float]) -> float:
    """The first of them, with as few digits as keep it among the others."""
    roundings = (float(f"{numbers[0]:.{digits}g}") for digits in range(1, 18))
    return next(each for each in roundings if min(numbers) <= each <= max(numbers))


def safe_advice(advice: str, columns: Sequence[str], key: Iterable[tuple[Question, Reference]]) -> str:
    """A filter's value may be another question's answer. The advice then names only the columns."""
    if not _gives_away(advice, key):
        return advice
    named = listed(f"`{each}`" for each in columns) if columns else "each column"
    return f"Look at the values of {named}, and decide which rows belong, before you compute an answer."


def _gives_away(text: str, key: Iterable[tuple[Question, Reference]]) -> bool:
    """Whether the text holds a reference, or an item of one. A lone digit, yes or no tells nothing."""
    numbers = {Fraction(each) for each in re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", text)} - set(range(10))
    for question, reference in key:
        if question.parts and reference != DECLINED:  # Each part has its own tolerance.
            parts = [
                (question.part(name), as_text(each)) for name, each in json.loads(str(reference)).items()
            ]
            if _gives_away(text, parts):
                return True
            continue
        is_json = question.kind == "list" and reference != DECLINED
        for item in filter(None, json.loads(str(reference)) if is_json else [str(reference)]):
            if PLAIN_NUMBER.fullmatch(item):
                if any(agree(Fraction(item), each, question) for each in numbers):
                    return True
            elif item.lower() not in TRUTHS and re.search(rf"(?i)(?<!\w){re.escape(item)}(?!\w)", text):
                return True
    return False


def majority(results: Sequence[Result], question: Question) -> list[Result]:
    """The largest group that agrees with its first member, if it is over half."""
    alike = grouped(results, lambda result: answer_value(result, question))
    values = sorted(alike, key=lambda value: -len(alike[value]))
    groups = []
    for value in values:
        near = [other for other in values if other != value and agree(value, other, question)]
        groups.append([result for each in (value, *near) for result in alike[each]])
    largest: list[Result] = max(groups, key=len, default=[])
    return largest if 2 * len(largest) > len(results) else []


def answer_value(result: Result, question: Question) -> Fraction | str:
    answer = str(result.grade.answer)
    if question.kind in ("text", "date", "list"):
        return str(result.case.reference).casefold() if result.value() else answer.casefold()
    return answer.casefold() if (number := read_number(answer)) is None else Fraction(number)


def agree(one: Fraction | str, other: Fraction | str, question: Question) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return abs(one - other) <= allowance(one, question.tol)
