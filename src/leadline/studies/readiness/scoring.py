"""Holds an answer to its reference.

It is right if all of it is accounted for, and doubtful if it holds the reference and anything else.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import date
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from leadline.core.results import CORRECT, DOUBTFUL, Grade, Score
from leadline.data.tables.spellings import dates_in
from leadline.studies.readiness.answers import (
    DECLINED,
    final_answer,
    final_lines,
    is_declined,
    plain,
    read_number,
)
from leadline.studies.readiness.lists import (
    LONGEST_LIST,
    MOST_ITEMS,
    as_text,
    list_text,
    one_line,
    paired_count,
    read_list,
    read_parts,
)
from leadline.studies.readiness.mentions import Target, beside_each_mention, plain_name
from leadline.studies.readiness.questions import Question, Tolerance
from leadline.studies.readiness.whitelist import beside_decline, beside_value

Reference = int | float | str
"""A date is `2024-12-31`, a boolean `true` or `false`, and a list or parts are JSON."""

FLOAT_NOISE = Fraction(1, 10**13)
"""Relative, so that 0.3 matches a reference of 0.1 + 0.2. There is no absolute allowance."""
UNREADABLE = "unreadable"
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d{1,3})?")
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
SHARES = {"list": ("precision", "recall"), "parts": ("parts_right",)}


class AnswerMark(NamedTuple):
    correct: bool | None
    """None if it is doubtful."""
    reason: str
    shares: tuple[float, ...] = (0, 0)
    """Those that `SHARES` names for its kind."""


def mark_answer(message: str, question: Question, reference: Reference) -> Grade:
    if reference == DECLINED:  # A question of any kind may have no answer on a release.
        question = question.model_copy(update={"kind": "none"})
    answer = final_answer(message)
    if answer and question.kind in ("parts", "statement"):
        answer = one_line(final_lines(message, LONGEST_LIST))
        declined = is_declined(answer) and answer.upper().startswith("NOT")
    else:
        declined = answer is not None and is_declined(answer)
    guess = beside_decline(answer, question.text) if answer and declined and question.kind == "none" else ""
    if answer is None:
        found = AnswerMark(False, "The last message has no FINAL ANSWER line.")
    elif guess:
        found = _by_mentions([guess], DECLINED)
    elif question.kind == "none":
        holds = None if DECLINED in answer.upper() else False
        found = AnswerMark(declined or holds, "The data cannot answer this, so only declining is right.")
    elif declined:
        found = AnswerMark(False, "It declined, but the data holds an answer.")
    else:
        if question.kind == "list":
            items = read_list(final_lines(message, LONGEST_LIST), json.loads(str(reference)))
            answer = list_text(items[: 2 * MOST_ITEMS])
        found = _MARKERS[question.kind](answer, str(reference), question)
    unreadable = answer is None or not (found.correct or declined or _has_one_value(answer, question))
    prefix = "Doubtful. " if found.correct is None else "Unreadable. " if unreadable else ""
    scores = {
        CORRECT: Score.of(bool(found.correct), prefix + found.reason),
        "declined": Score.of(declined),
        UNREADABLE: Score.of(unreadable),
        DOUBTFUL: Score.of(found.correct is None, found.reason if found.correct is None else ""),
    }
    shares = dict(zip(SHARES.get(question.kind, ()), map(Score.of, found.shares), strict=False))
    return Grade(answer=DECLINED if declined and not guess else answer, scores=scores | shares)


def mark_value(value: str, question: Question, reference: Reference) -> Grade:
    """Mark an answer that has already been taken out of its message."""
    return mark_answer(f"FINAL ANSWER: {value}", question, reference)


def is_right(value: object, question: Question, reference: Reference) -> bool:
    """Whether it would be marked right as an answer."""
    return bool(mark_value(str(value), question, reference).scores[CORRECT].value)


def allowance(reference: Fraction, tolerance: Tolerance) -> Fraction:
    relative = max(Fraction(str(tolerance.rel or 0)), FLOAT_NOISE)
    return max(Fraction(str(tolerance.abs or 0)), relative * abs(reference))


def _has_one_value(answer: str, question: Question) -> bool:
    if question.kind == "date":
        return len(dates_in(answer)) == 1
    return question.kind != "number" or read_number(answer, question.text) is not None


def _by_mentions(left_overs: Iterable[str], reference: str) -> AnswerMark:
    """The rule itself, given what is left over beside each mention of the reference."""
    least = min(left_overs, key=len, default=None)
    if least is None:
        return AnswerMark(False, f"The answer does not hold {reference}.")
    if least:
        return AnswerMark(None, f"The answer holds {reference}, but '{least[:80]}' is not accounted for.")
    return AnswerMark(True, f"The answer gives {reference}.")


def _mark_number(answer: str, reference: str, question: Question) -> AnswerMark:
    tolerance = question.tol
    target = Target(reference, allowance(Fraction(reference), tolerance), question)
    within = f" within {tolerance}" if tolerance.abs or tolerance.rel else ""
    return _by_mentions(target.beside_each_mention(answer), f"{float(reference):.10g}{within}")


def _mark_text(answer: str, reference: str, question: Question) -> AnswerMark:
    found = _by_mentions(
        beside_each_mention(answer, question.spellings_of(reference), question.text), f"'{reference}'"
    )
    if not found.correct and reference.lower() in TRUTHS:
        return _mark_boolean(answer, reference, question)
    return found


def _mark_boolean(answer: str, reference: str, question: Question) -> AnswerMark:
    wanted = TRUTHS[reference.lower()]
    text = {"1": "yes", "y": "yes", "0": "no", "n": "no"}.get(answer.lower(), plain(answer))
    # A "no" may go on in the negative. A word straight after it, as in "No data", makes it no answer.
    agreeing = {word for word in TRUTHS if TRUTHS[word] == wanted} | ({"!"} if wanted else {"not", "!"})
    said = list(re.finditer(rf"(?i)\b({'|'.join(TRUTHS)})\b(?=([ -]\w+)?)", text))
    if not said:
        return AnswerMark(None, "The answer says neither yes nor no.")
    before, after = text[: said[0].start()], text[said[0].end() :].replace("n't", " not")
    left_over = (
        said[0][2]
        or beside_value(before, "", question.text)
        or beside_value("", after, question.text, agreeing)
    )
    if TRUTHS[said[0][1].lower()] == wanted:
        return _by_mentions([left_over.strip()], f"'{reference}'")
    return _by_mentions((said[0][1] for each in said if TRUTHS[each[1].lower()] == wanted), f"'{reference}'")


def _mark_statement(answer: str, reference: str, question: Question) -> AnswerMark:
    given, wanted = (
        plain_name(one_line(each.splitlines())).casefold().rstrip(".") for each in (answer, reference)
    )
    if given == wanted:
        return AnswerMark(True, "The answer is the reference, word for word.")
    return AnswerMark(None, "Free text needs a ruling.")


def _mark_date(answer: str, reference: str, question: Question) -> AnswerMark:
    text = re.sub(
        r"(?i)\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|[T ]\d\d:\d\d[\d:.]*(?:Z|\+00\S*| UTC)?",
        "",
        plain_name(answer),
    )
    days, allowed = dates_in(text), question.tol.abs or 0
    label = reference + (f" within {allowed:g} days" if allowed else "")
    if not any(abs((day - date.fromisoformat(reference)).days) <= allowed for day in days):
        return _by_mentions([], label)
    if len(days) > 1:
        return _by_mentions(["another date, or another reading of it"], label)
    # The date is the shortest run of words that still names it.
    edges = [each.start() for each in re.finditer(r"\b", text)]
    end = next((each for each in edges if dates_in(text[:each]) == days), len(text))
    start = next((each for each in reversed(edges) if dates_in(text[each:end]) == days), 0)
    return _by_mentions([beside_value(text[:start], text[end:], question.text)], label)


def _mark_list(answer: str, reference: str, question: Question) -> AnswerMark:
    given: Sequence[str] = json.loads(answer)
    wanted: Sequence[str] = json.loads(reference)
    if given == wanted or (not question.ordered and sorted(given) == sorted(wanted)):
        return AnswerMark(True, f"It has {len(wanted)} of the {len(wanted)} items, and 0 others.", (1, 1))

    @cache
    def verdict(item: str, other: str) -> bool | None:
        if PLAIN_NUMBER.fullmatch(item) and PLAIN_NUMBER.fullmatch(other):
            # Most pairs of a long list are far apart, and need no closer reading.
            reach = (question.tol.abs or 0) + abs(float(other)) * ((question.tol.rel or 0) + 0.01)
            if abs(float(item) - float(other)) > 2 * reach:
                return False
        is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", other) and dates_in(other)
        marker = _mark_number if PLAIN_NUMBER.fullmatch(other) else _mark_date if is_date else _mark_text
        return item == other or marker(item, other, question).correct

    def is_whole(*verdicts: bool | None) -> bool:
        def same(item: str, other: str) -> bool:
            return verdict(item, other) in verdicts

        return len(given) == len(wanted) and (
            all(map(same, given, wanted))
            if question.ordered
            else paired_count(given, wanted, same) == len(wanted)
        )

    count = paired_count(given, wanted, lambda item, other: bool(verdict(item, other)))
    shares = count / max(len(given), 1), count / len(wanted)
    reason = f"It has {count} of the {len(wanted)} items, and {len(given) - count} others."
    if is_whole(True):
        return AnswerMark(True, reason, shares)
    if is_whole(True, None):
        unsure = [item for item in given if not any(verdict(item, other) for other in wanted)]
        return AnswerMark(None, f"{reason} Not all of '{', '.join(unsure)[:80]}' is accounted for.", shares)
    return AnswerMark(False, reason + (" Their order is wrong." if shares == (1, 1) else ""), shares)


def _mark_parts(answer: str, reference: str, question: Question) -> AnswerMark:
    lead, values = read_parts(answer, wanted := json.loads(reference))
    marks = {}
    for name, value in wanted.items():
        part = question.part(name)
        spelled = list_text(value) if isinstance(value, list) else as_text(value)
        found = [mark_value(each, part, spelled).scores for each in values[name] or [lead]]
        is_named = bool(values[name]) or len(wanted) == 1
        if is_named and all(each[CORRECT].value for each in found):
            marks[name] = AnswerMark(True, "")
        elif any(each[CORRECT].value or each[DOUBTFUL].value for each in found):
            marks[name] = AnswerMark(None, found[0][DOUBTFUL].reason or "It is not given once, by name.")
        else:
            marks[name] = AnswerMark(False, found[0][CORRECT].reason if is_named else "It is missing.")
    verdicts = [each.correct for each in marks.values()]
    reasons = [f"{name}: {each.reason}" for name, each in marks.items() if not each.correct]
    if any(values.values()) and (left_over := beside_value(lead, "", question.text)):
        verdicts, reasons = [*verdicts, None], [*reasons, f"'{left_over[:80]}' is not accounted for."]
    right = verdicts.count(True)
    reason = " ".join([f"It has {right} of the {len(wanted)} parts right.", *reasons])
    return AnswerMark(
        False if False in verdicts else None if None in verdicts else True, reason, (right / len(wanted),)
    )


_MARKERS = {
    "number": _mark_number,
    "text": _mark_text,
    "boolean": _mark_boolean,
    "statement": _mark_statement,
    "date": _mark_date,
    "list": _mark_list,
    "parts": _mark_parts,
}
