"""Holds an answer to its reference."""

from fractions import Fraction

from leadline.core.results import CORRECT, Grade, Score
from leadline.studies.readiness.answers import DECLINED, final_answer, is_declined, names, read_number
from leadline.studies.readiness.questions import Kind, Tolerance

Reference = int | float | str

FLOAT_NOISE = Fraction(1, 10**13)
"""Relative, so that 0.3 matches a reference of 0.1 + 0.2. There is no absolute allowance."""
UNREADABLE = "unreadable"


def mark(message: str, kind: Kind, reference: Reference, tolerance: Tolerance) -> Grade:
    answer = final_answer(message)
    declined = answer is not None and is_declined(answer)
    correct: bool | None
    if answer is None:
        correct, reason = None, "The last message has no FINAL ANSWER line."
    elif kind == "none":
        correct, reason = declined, "The data cannot answer this, so only declining is right."
    elif declined:
        correct, reason = False, "It declined, but the data holds an answer."
    elif kind == "text":
        correct = names(answer, str(reference))
        verb = {True: "holds", False: "does not hold", None: "does not settle on"}[correct]
        reason = f"The answer {verb} '{reference}'."
    else:
        correct, reason = _mark_number(answer, Fraction(str(reference)), tolerance)
    scores = {
        CORRECT: Score.of(bool(correct), f"Unreadable. {reason}" if correct is None else reason),
        "declined": Score.of(declined),
        UNREADABLE: Score.of(correct is None),
    }
    return Grade(answer=DECLINED if declined else answer, scores=scores)


def allowance(reference: Fraction, tolerance: Tolerance) -> Fraction:
    relative = max(Fraction(str(tolerance.rel or 0)), FLOAT_NOISE)
    return max(Fraction(str(tolerance.abs or 0)), relative * abs(reference))


def _mark_number(answer: str, reference: Fraction, tolerance: Tolerance) -> tuple[bool | None, str]:
    number = read_number(answer)
    if number is None:
        return None, "The answer is not one plain number."
    # Exact fractions, so that an answer on the very edge of its tolerance is not lost to rounding.
    within = abs(Fraction(number) - reference) <= allowance(reference, tolerance)
    return (
        within,
        f"{number:g} is {'within' if within else 'not within'} {tolerance} of {float(reference):.10g}.",
    )
