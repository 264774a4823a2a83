"""Whether a value is the agent's answer, and whether chance could have made it so."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from math import isclose, isfinite

from leadline.core.results import CORRECT
from leadline.studies.readiness.answers import final_answer, is_declined, readings
from leadline.studies.readiness.questions import Question, Tolerance
from leadline.studies.readiness.references import QueryResult, as_observed
from leadline.studies.readiness.scoring import mark_answer

Value = float | str
WINDOW = 0.2
MOST_CHANCE = 0.05
"""Of the answers within `WINDOW` of this one, with its digits, at most this share may match a variant."""
MOST_CROWDING = 0.2
"""Variants crowd round the reference, and so do slips that no list has. So of the answers that are no further
from this one than the reference is, at most this share may match another variant."""
NOISE = 1e-9


def as_float(text: str) -> float | None:
    try:
        return number if isfinite(number := float(text)) else None
    except ValueError:
        return None


def is_same(one: Value | None, other: Value | None) -> bool:
    is_number = isinstance(one, float) and isinstance(other, float)
    return isclose(float(one or 0), float(other or 0), rel_tol=NOISE) if is_number else one == other


@dataclass(frozen=True)
class Number:
    value: float
    step: float
    """What one in its last digit is worth."""

    @classmethod
    def exactly(cls, value: float) -> "Number":
        return cls(value, 1 if value.is_integer() else abs(value) * NOISE)

    def fits(self, value: Value | None) -> bool:
        return isinstance(value, float) and abs(value - self.value) <= self.step / 2 + abs(value) * NOISE / 2

    def is_telling(self, values: Iterable[Value], reference: Value | None, labels: int | None) -> bool:
        """Whether a match among these values is unlikely by chance.

        `labels` counts the possible answers, where the answer picks one of them, such as a year.
        """
        step = max(self.step, abs(self.value) * NOISE) or NOISE
        steps = ((each - self.value) / step for each in values if isinstance(each, float))
        places = {round(each) for each in steps if isfinite(each)} - {0}
        if labels is not None and len(places) + 1 > MOST_CHANCE * labels:
            return False
        wide = WINDOW * abs(self.value) / step
        near = min(wide, abs(self.value - reference) / step) if isinstance(reference, float) else wide
        is_rare = 1 + sum(abs(each) <= wide for each in places) <= MOST_CHANCE * 2 * wide
        return is_rare and sum(abs(each) <= near for each in places) <= MOST_CROWDING * 2 * near


@dataclass(frozen=True)
class Wording:
    """An answer that is not one number. The marker says which values it gives."""

    message: str
    question: Question

    def fits(self, value: Value | None) -> bool:
        exact = self.question.model_copy(update={"tol": Tolerance()})
        reference = as_observed(exact, QueryResult(str(value))) if value else None
        return reference is not None and bool(
            mark_answer(self.message, exact, reference).scores[CORRECT].value
        )

    def is_telling(self, values: Iterable[Value], reference: Value | None, labels: int | None) -> bool:
        return max(len(set(values)), 1) <= MOST_CHANCE * (labels or 0)


Answer = Number | Wording


def read_answer(message: str, question: Question, *, is_count: bool) -> Answer | None:
    """None if it declines, or gives no one value."""
    if not (answer := final_answer(message)) or is_declined(answer):
        return None
    if question.kind not in ("number", "none"):
        return Wording(message, question)
    found = [each for each in readings(answer, question.text, question.unit or "") if each.value is not None]
    found = found if len(found) == 1 else [each for each in found if not each.left_over]
    if len(found) != 1 or abs((reading := found[0]).value or Fraction()) > 10**300:
        return None
    value, last = (
        float(reading.value or 0),
        10.0 ** max(-300, min(int(reading.written.as_tuple().exponent), 300)),
    )
    # The zeros that end a count are digits, and those that end another number may be rounding.
    if reading.step and not is_count:
        return Number(value, abs(float(reading.step)))
    return Number(value, last * abs(value / float(reading.written)) if float(reading.written) else last)
