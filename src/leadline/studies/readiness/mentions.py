"""Finds a reference name or number in an answer, and says what stands beside it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache

from leadline.studies.readiness.answers import NumberReading, plain, readings, without_markup
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.whitelist import beside_name

_MARKS = str.maketrans(
    dict.fromkeys("‘’ʼ`´′", "'") | dict.fromkeys("“”", '"') | dict.fromkeys("‐‑‒–−", "-") | {"—": " - "}
)
_GAP = re.compile(r"(?<=\D)[ ,._-]+(?=\w)|(?<=\d)[ _-]+(?=\w)")


def beside_each_mention(answer: str, spellings: Sequence[str], asked: str) -> Iterator[str]:
    """For each place where the answer holds the name, the words that are not accounted for."""
    given = plain_name(answer)
    mention = _mention(tuple(spellings))
    if mention.fullmatch(given):
        yield ""
    for found in mention.finditer(given):
        # Another of its spellings in brackets is no rival.
        after = re.sub(rf"(?i) ?\((?:{mention.pattern})\)", "", given[found.end() :])
        yield beside_name(given[: found.start()], found[0], after, plain_name(asked))


@lru_cache(maxsize=4096)
def plain_name(text: str) -> str:
    letters = unicodedata.normalize("NFKD", without_markup(text).translate(_MARKS))
    return " ".join(re.sub("[\u0300-\u036f]", "", letters).replace("ß", "ss").replace("&", " and ").split())


@lru_cache(maxsize=4096)
def _mention(spellings: tuple[str, ...]) -> re.Pattern[str]:
    patterns = [
        _pattern(name) for each in sorted(spellings, key=len, reverse=True) if (name := plain_name(each))
    ]
    # Whole words only: `Nino 3` is not in `Nino 3.4`. A plural is found, and its ending left over.
    return re.compile(
        rf"(?<!\w)(?<!\d[.,])(?<!\w')(?!(?-i:a) [a-z]{{3}})(?:{'|'.join(patterns) or '(?!)'})"
        r"(?=(?:(?<=[a-z]{3})e?s)?(?!\w|(?<=\d)[.,]\d))",
        re.IGNORECASE,
    )


def _pattern(name: str) -> str:
    first, *rest = _GAP.split(re.sub(r"(?i)^the (?=\w)|(?<=\w)\.$", "", name))
    return "[ ,._-]+".join(map(re.escape, [first, *rest])) if first else re.escape(name)


_RATIO = re.compile(r"(-?\d{1,15}) ?/ ?([1-9]\d{0,15})\.?")
_ASIDE = re.compile(r"(?<=\S) \((?:or )?([^()]*)\)")


class Target:
    """A reference number, with the room that its question allows around it."""

    def __init__(self, reference: str, room: Fraction, question: Question) -> None:
        self.value, self.question = Fraction(reference), question
        self.is_float = not reference.lstrip("-").isdecimal()
        self.is_count = self.value.denominator == 1 and abs(self.value) < 2**53
        self.room = room if self.is_float or question.tol.abs or question.tol.rel else 0
        self.may_round = question.tol.abs is None and question.tol.rel is None and not self.is_count

    def beside_each_mention(self, answer: str) -> list[str]:
        """For each place where the answer holds the number, what is not accounted for."""
        # An aside that gives the same value in another form is no rival.
        main = _ASIDE.sub(lambda aside: "" if "" in self._mentions(aside[1]) else aside[0], answer)
        found = self._mentions(main)
        ratio = _RATIO.fullmatch(plain(answer))
        if ratio and not self.is_count and self._fits(Fraction(int(ratio[1]), int(ratio[2]))):
            return [""]
        if not found and re.search(r"\d,\d", answer):
            return ["," for _ in self._mentions(answer.replace(".", "").replace(",", "."))]
        return found or [each for each in self._mentions(answer) if each]

    def _mentions(self, text: str) -> list[str]:
        found = readings(text, self.question.text, self.question.unit or "")
        return [rest for each in found if (rest := self._left_over(each, text)) is not None]

    def _left_over(self, reading: NumberReading, text: str) -> str | None:
        """None if this is another number."""
        written, asked = Fraction(reading.written), f"{self.question.text} {self.question.unit}"
        # Where no percentage is asked for, a reference of 0.36 may mean 36% or 0.36%.
        is_open = reading.unit in ("%", "percent") and not re.search(r"(?i)%|per ?cent", asked)
        if self._fits(reading.value, reading.step):
            is_unsure = is_open and reading.value == written and 0 < abs(self.value) <= 1
            return reading.left_over or (reading.unit if is_unsure else "")
        if is_open and reading.value == written / 100 and self.value > 1 and self._fits(written):
            return reading.left_over  # A "proportion" of 36 is a percentage.
        # It still holds the reference if only its unit, its scale or a word for its sign is in the way.
        others = [written, written / 100] if is_open else [written]
        if reading.left_over:
            others.append(-written)
        if re.search(r"illion|thousand|\d ?(?:k|M|B|bn)\b", text + asked):
            others += [written * Fraction(1000) ** power for power in (-3, -2, -1, 1, 2, 3)]
        is_held = any(
            self._fits(each, reading.step * abs(each / (reading.value or each or 1))) for each in others
        )
        return (reading.left_over or reading.unit or "its scale") if is_held else None

    def _fits(self, value: Fraction | None, step: Fraction = Fraction(0)) -> bool:
        if value is None:
            return False
        # Exact fractions, so that an answer on the very edge of its tolerance is not lost to rounding.
        is_near = abs(value - self.value) <= self.room + (step / 2 if self.may_round else 0)
        return is_near or (self.is_float and _same_float32(value, self.value))


def _same_float32(one: Fraction, other: Fraction) -> bool:
    """A 32-bit 8.1 prints as 8.100000381469727 once it is widened."""
    if not (abs(one - other) < abs(other) / 10**6 and abs(other) < 3e38):
        return False
    from numpy import float32

    narrow = float32(float(one))
    return {float(one), float(other)} == {float(narrow), float(str(narrow))}
