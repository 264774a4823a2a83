"""Units of measurement: the one that follows a number, and the one that a question asks for."""

import re
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_NO_UNIT = "an?|a[mst]|in|on|of|to|or|by|the|from|for|with|and|e|k|pi"
"""Pint reads some of these as units: `at` is a pressure."""
_WORD = rf"(?!(?:{_NO_UNIT})\b)(?:[^\W\d]|[°%‰])+(?:\^?-?\d\b)?"
_PHRASE = re.compile(rf"\s?(?:1?/)?{_WORD}(?:(?:\s?[/·]\s?| ){_WORD}){{0,4}}")
_ASKING = re.compile(
    rf"(?:\b(?:in|as(?: an?)?|how many|units?:?(?: of)?) |[(\[])"
    rf"(?:(?P<scale>{'|'.join(SCALES)})s?\b(?: of)?)?",
    re.IGNORECASE,
)
_SPELLINGS = {
    r"(?i)(?:°|\bdeg(?:rees?)?) ?(?:c|celsius|centigrade)\b|\bcelsius\b|^(?-i:C)$": "degC",
    r"(?i)(?:°|\bdeg(?:rees?)?) ?(?:f|fahrenheit)\b|\bfahrenheit\b|^(?-i:F)$": "degF",
    r"(?i)\bper ?cent(?:age)?(?: points?)?\b|%": "percent",
    r"\bper ?mil(?:le)?\b|‰": "permille",
    r"\bparts per million\b": "ppm",
    r"\bmetric ton(?:ne)?s?\b": "tonne",
    r"\bnautical mile": "nautical_mile",
    r"\bdecades?\b": "decayear",  # Pint's decade is a factor of ten.
    r"(?<=[a-zA-Z])(-?\d)": r"^\1",
    r"^(?:/|per )": "1/",
}


def leading_unit(text: str, asked: str = "") -> str:
    """The longest unit that the text starts with. One spelled as `asked` needs no look-up."""
    phrase = found[0] if (found := _PHRASE.match(text)) else ""
    if asked and phrase.strip() == asked:
        return phrase
    ends = [each.start() for each in re.finditer(r"(?<=\S)(?:[ /]|$)", phrase)]
    return next((phrase[:end] for end in reversed(ends) if _parsed(phrase[:end]) is not None), "")


@lru_cache(maxsize=4096)
def asked_scale(asked: str) -> int:
    """The power of ten, as in "in millions"."""
    return next((SCALES[each["scale"].lower()] for each in _ASKING.finditer(asked) if each["scale"]), 0)


@lru_cache(maxsize=4096)
def asked_units(asked: str, given: str) -> tuple[str, ...]:
    """The units that a question names after "in", "as" or "how many", or in brackets."""
    rests = [asked[each.end() :] for each in _ASKING.finditer(asked)]
    if any(re.match(rf" ?{re.escape(given)}(?:[.,;:?)\]]|$)", rest) for rest in rests):
        return (given,)
    units = tuple(filter(None, (leading_unit(rest).strip() for rest in rests)))
    return units or (("%",) if re.search(r"(?i)\bper ?cent(age)?\b", asked) else ())


def converted(value: Fraction, given: str, wanted: str) -> Fraction | None:
    """None if either unit is unknown, or they measure different things."""
    if given == wanted:
        return value
    with suppress(Exception):  # Pint raises many kinds of error on text that is no unit.
        return Fraction(
            _registry().Quantity(value, _parsed(given)).to(_parsed(wanted) or "unknown").magnitude
        )
    return None


@lru_cache(maxsize=4096)
def _parsed(unit: str) -> Any:
    unit = unit.strip()
    for spelling, plain in _SPELLINGS.items():
        unit = re.sub(spelling, plain, unit)
    registry = _registry()
    for each in (unit, re.sub(r"[A-Za-z]{4,}", lambda word: word[0].lower(), unit)):
        with suppress(Exception):
            return registry.parse_units(each)
    return None


@cache
def _registry() -> Any:
    import pint

    # Fractions, so that 59 °F is exactly 15 °C.
    return pint.UnitRegistry(non_int_type=Fraction)
