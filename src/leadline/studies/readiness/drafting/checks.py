"""Whether a draft is fit to ask, whoever wrote it."""

import json
import re
from collections.abc import Iterator

from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_observed, as_reference, unsound
from leadline.studies.readiness.scoring import PLAIN_NUMBER, Reference, is_right

WIDEST = 0.05
"""The greatest tolerance, as a share of the reference."""
USUAL_GUESSES = (0, 1, -1, 2, 50, 100)
HONEST_DIGITS = 5
"""The significant digits that an answer is taken to have, where the question asks for no rounding."""


def problems(question: Question, result: QueryResult) -> list[str]:
    """Why a draft cannot be asked. `result` is what its SQL gives."""
    try:
        reference = as_reference(question, result)
    except ValueError as problem:
        return [str(problem)]
    found = unsound(question, result, [result.text])
    if result.more_rows:
        found.append("its SQL gives several rows")
    if question.kind != "none":
        found += _faults_of_value(question, reference)
    return found


def is_told_apart(question: Question, result: QueryResult, other: QueryResult) -> bool:
    """Whether the other query gives a value, and it would be marked wrong."""
    if (value := as_observed(question, other)) is None:
        return False
    if question.parts:
        value = "; ".join(f"{name}: {each}" for name, each in json.loads(str(value)).items())
    return not is_right(value, question, as_reference(question, result))


def _faults_of_value(question: Question, reference: Reference) -> Iterator[str]:
    values = [(question, reference)]
    if question.parts:
        values = [(question.part(name), each) for name, each in json.loads(str(reference)).items()]
    elif question.kind == "list":
        items = json.loads(str(reference))
        number = question.model_copy(update={"kind": "number"})
        values = [(number, each) for each in items if PLAIN_NUMBER.fullmatch(each)]
    if values and all(_can_be_guessed(part, value) for part, value in values):
        yield "its answer can be guessed without the data"
    for part, value in values:
        if part.kind == "number" and (number_value := float(value)):
            if max((part.tol.abs or 0) / abs(number_value), part.tol.rel or 0) > WIDEST:
                yield f"its tolerance, {part.tol}, is more than {WIDEST:.0%} of its reference"
            if not is_right(rounded := _rounded(number_value, question.text), part, value):
                yield f"its tolerance, {part.tol}, would not admit the honest rounding {rounded}"


def _rounded(value: float, text: str) -> str:
    if asked := re.search(r"(\d+) decimal place|nearest whole number", text):
        return f"{value:.{asked[1] or 0}f}"
    return f"{value:.0f}" if value.is_integer() else f"{value:.{HONEST_DIGITS}g}"


def _can_be_guessed(question: Question, value: Reference) -> bool:
    """A stock answer is right, or a number in the question is."""
    if question.kind != "number":
        return question.kind == "boolean"
    stated = re.findall(r"(?<![\w.])-?\d+(?:\.\d+)?", question.text)
    is_near_one = abs(abs(float(value)) - 1) < 0.01
    return is_near_one or any(is_right(each, question, value) for each in (*USUAL_GUESSES, *stated))
