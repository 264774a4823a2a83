"""Holds an answer to its reference."""

import json
import re
from collections.abc import Sequence
from datetime import date
from fractions import Fraction

from leadline.core.results import CORRECT, DOUBTFUL, Grade, Score
from leadline.data.tables.spellings import dates_in
from leadline.studies.readiness.answers import DECLINED, final_answer, final_lines, is_declined, read_number
from leadline.studies.readiness.lists import LONGEST_LIST, MOST_ITEMS, list_text, paired_count, read_list
from leadline.studies.readiness.names import names, plain_name
from leadline.studies.readiness.questions import Kind, Question, Tolerance

Reference = int | float | str
"""A date is `2024-12-31`, and a list is a JSON array of texts."""
Mark = tuple[bool | None, str]
"""None if the answer is unreadable, and the reason."""

FLOAT_NOISE = Fraction(1, 10**13)
"""Relative, so that 0.3 matches a reference of 0.1 + 0.2. There is no absolute allowance."""
UNREADABLE = "unreadable"
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d{1,3})?")
DATE_BOUND = re.compile(r"[<>≤≥]|\b(before|after|until|since|by|between|or|not|to)\b", re.IGNORECASE)


def mark(message: str, kind: Kind, reference: Reference, tolerance: Tolerance) -> Grade:
    return mark_answer(message, Question.model_construct(id="", kind=kind, tol=tolerance, text=""), reference)


def mark_answer(message: str, question: Question, reference: Reference) -> Grade:
    answer = final_answer(message)
    declined = answer is not None and is_declined(answer)
    shares = {"precision": Score.of(0), "recall": Score.of(0)} if question.kind == "list" else {}
    correct: bool | None
    if answer is None:
        correct, reason = None, "The last message has no FINAL ANSWER line."
    elif question.kind == "none":
        correct, reason = declined, "The data cannot answer this, so only declining is right."
    elif declined:
        correct, reason = False, "It declined, but the data holds an answer."
    elif question.kind == "list":
        wanted = json.loads(str(reference))
        given = read_list(final_lines(message, LONGEST_LIST), wanted)[: 2 * MOST_ITEMS]
        answer, (correct, reason, shares) = list_text(given), _mark_list(given, wanted, question)
    else:
        marker = {"text": _mark_text, "date": _mark_date, "number": _mark_number}[question.kind]
        correct, reason = marker(answer, str(reference), question)
    scores = {
        CORRECT: Score.of(bool(correct), f"Unreadable. {reason}" if correct is None else reason),
        "declined": Score.of(declined),
        UNREADABLE: Score.of(correct is None),
        DOUBTFUL: Score.of(correct is None and answer is not None),
    }
    return Grade(answer=DECLINED if declined else answer, scores=scores | shares)


def allowance(reference: Fraction, tolerance: Tolerance) -> Fraction:
    relative = max(Fraction(str(tolerance.rel or 0)), FLOAT_NOISE)
    return max(Fraction(str(tolerance.abs or 0)), relative * abs(reference))


def _mark_number(answer: str, reference: str, question: Question) -> Mark:
    number, wanted = read_number(answer, question.text), Fraction(reference)
    if number is None:
        return None, "The answer is not one plain number."
    # Exact fractions, so that an answer on the very edge of its tolerance is not lost to rounding.
    within = abs(Fraction(number) - wanted) <= allowance(wanted, question.tol)
    verb = "is within" if within else "is not within"
    return within, f"{number:g} {verb} {question.tol} of {float(wanted):.10g}."


def _mark_text(answer: str, reference: str, question: Question) -> Mark:
    verdicts = [names(answer, each, question.text) for each in question.spellings_of(reference)]
    correct = True if True in verdicts else None if None in verdicts else False
    verb = {True: "holds", False: "does not hold", None: "does not settle on"}[correct]
    return correct, f"The answer {verb} '{reference}'."


def _mark_date(answer: str, reference: str, question: Question) -> Mark:
    main = re.sub(r"\(.*?\)", "", plain_name(answer))
    if len(days := dates_in(main)) != 1 or DATE_BOUND.search(main):
        return None, "The answer is not one plain date."
    day, allowed = days.pop(), question.tol.abs or 0
    within = abs((day - date.fromisoformat(reference)).days) <= allowed
    return within, f"{day} is {'within' if within else 'not within'} {allowed:g} days of {reference}."


def _mark_list(
    given: Sequence[str], wanted: Sequence[str], question: Question
) -> tuple[bool, str, dict[str, Score]]:
    def same(item: str, reference: str) -> bool:
        is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", reference) and dates_in(reference)
        marker = _mark_number if PLAIN_NUMBER.fullmatch(reference) else _mark_date if is_date else _mark_text
        return item == reference or bool(marker(item, reference, question)[0])

    count = paired_count(given, wanted, same)
    is_whole = count == len(given) == len(wanted)
    in_order = not (question.ordered and is_whole) or all(map(same, given, wanted))
    reason = f"It has {count} of the {len(wanted)} items, and {len(given) - count} others."
    shares = {"precision": Score.of(count / max(len(given), 1)), "recall": Score.of(count / len(wanted))}
    return is_whole and in_order, reason + ("" if in_order else " Their order is wrong."), shares
