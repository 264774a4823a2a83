"""Reads the answer out of an agent's last message, and the numbers out of an answer."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

from leadline.core.cases import NO_ANSWER
from leadline.studies.readiness.units import SCALES, asked_scale, asked_units, converted, leading_unit
from leadline.studies.readiness.whitelist import beside_value

DECLINED = NO_ANSWER
LONGEST_ANSWER = 2000

_MARKER = re.compile(r"final[ _]answer[*_`\s]{0,8}[:：]", re.IGNORECASE)
_THINKING = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_DECLINING = re.compile(r"not[\s_]+available", re.IGNORECASE)
ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_SUPERSCRIPTS = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_PLAIN_DIGITS = str.maketrans("⁻⁺⁰¹²³⁴⁵⁶⁷⁸⁹", "-+0123456789")
_PLAIN_SIGNS = str.maketrans("−–‐‑‒˗⁻﹣－\u00a0\u2009\u202f", "---------   ")
_LATEX = {
    "times": "×",
    "cdot": "×",
    "approx": "≈",
    "sim": "~",
    "pm": "±",
    "%": "%",
    "$": "$",
    "mu": "µ",
    "lt": "<",
    "gt": ">",
    **dict.fromkeys(["le", "leq"], "≤"),
    **dict.fromkeys(["ge", "geq"], "≥"),
    **dict.fromkeys(["circ", "degree"], "°"),
    **dict.fromkeys([",", ";", ":", " ", "quad"], " "),
    **dict.fromkeys(["!", "left", "right", "displaystyle"], ""),
}
_SIGNS = {">=": "≥", "=>": "≥", "<=": "≤", "=<": "≤", "!=": "≠", "{,}": ",", "^°": "°", "^{°}": "°", "º": "°"}
_POWER = r"\s*[({]?\s*(?P<%s>[+-]?\d{1,4})(?!\d)\s*[)}]?"
_NUMBER = re.compile(
    rf"""(?<![\w.^])(?<![\w^]-)(?<!\^[({{])(?<!\^[({{]-)  # Not the 2 of CO2, nor the 3 of m^-3.
    (?P<sign>[+-]\s?)?  # A dash that a space follows may be punctuation, so it is left over.
    (?: 10\s*\^{_POWER % "bare_power"}
      | (?P<digits>[1-9]\d{{0,2}}(?P<gap>[, _'])\d{{3}}(?:(?P=gap)\d{{3}})*(?!\d)(?:\.\d+)?
          | \d+(?:\.\d+|\.(?=e))? | \.\d+ )
        (?: e(?P<exponent>[+-]?\d{{1,4}})(?!\d) | \s*[×x*·⋅]\s*10\s*(?:\^|(?=-)){_POWER % "power"} )?
    )
    (?:\s*(?P<scale>{"|".join(SCALES)})s?\b)?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_HEDGE = re.compile(r"(?:about|around|approx\w*\.?|roughly|circa|ca\.|exactly|[~≈=$(\s])*", re.IGNORECASE)
_HEMISPHERE = re.compile(r"\s*(?:°|deg(?:rees?)?\b)\s*([NSEW]|(?i:north|south|east|west))\b")
_SPREAD = re.compile(r"\s?± ?[\d.]+")
_IN_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|"
    "eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen|twenty"
)
_DIGITS = {word: str(number) for number, word in enumerate(_IN_WORDS.split("|"))}


class NumberReading(NamedTuple):
    """One number of an answer."""

    written: Decimal
    """With its sign and scale, and in its own unit."""
    unit: str
    value: Fraction | None
    """In the question's unit. None if the two units conflict."""
    step: Fraction
    """What one in its last digit is worth there, or 0 if it has under three digits."""
    left_over: str
    """The rest of the answer that is not accounted for."""


def final_answer(message: str) -> str | None:
    """What follows the last `FINAL ANSWER:`, on its line or the next, without Markdown."""
    return next(iter(final_lines(message)), None)


def final_lines(message: str, longest: int = LONGEST_ANSWER) -> list[str]:
    """The same with the lines that follow, up to an empty one."""
    *before, tail = _MARKER.split(_THINKING.sub("", message))
    tail = re.sub(r"\n *- +", "\n", tail[:longest] if before else "")  # A list's bullet is not a minus sign.
    tail = re.sub(r"(?:\\u[0-9a-f]{4})+", lambda escapes: json.loads(f'"{escapes[0]}"'), tail)
    lines = (without_markup(line) for line in tail.splitlines() if not line.startswith("```"))
    return list(takewhile(bool, dropwhile(lambda line: not line, lines)))


def is_declined(answer: str) -> bool:
    """`NOT AVAILABLE (none in 1985)` declines, and `8.6 (depth not available)` does not."""
    main = ASIDE.sub("", answer).strip() or answer
    return bool(_DECLINING.search(main)) and not _leading_number(plain(main))


def read_number(answer: str, asked: str = "") -> Decimal | None:
    """The one number that an answer gives, whatever it says that it counts."""
    nouns = " ".join(re.findall(r"(?<=\d )[a-z]{4,}(?: [a-z]{4,})*", answer))
    for each in readings(answer, f"{asked} {nouns}"):
        if each.value is not None and not each.left_over:
            is_as_written = each.value == each.written
            return each.written if is_as_written else Decimal(each.value.numerator) / each.value.denominator
    return None


@lru_cache(maxsize=4096)
def readings(answer: str, asked: str, unit: str = "") -> tuple[NumberReading, ...]:
    """Each of its numbers, as if that were the answer to the question `asked`, which wants it in `unit`."""
    return tuple(_readings(answer, plain(asked), plain(unit)))


def _readings(answer: str, asked: str, unit: str) -> Iterator[NumberReading]:
    text = re.sub(
        rf"(?i)\b({_IN_WORDS})\b(?!-)", lambda word: _DIGITS.get(word[0].lower(), word[0]), plain(answer)
    )
    wording = f"in {unit}." if unit else asked
    scale = Fraction(10) ** asked_scale(wording)
    for found in _NUMBER.finditer(text):
        before, after = text[: found.start()], text[found.end() :]
        after = after[spread.end() :] if (spread := _SPREAD.match(after)) else after
        sign, given = (found["sign"] or "").strip(), ""
        if side := _HEMISPHERE.match(after):
            sign, after = sign or _sign_of(side[1], asked), after[side.end() :]
        elif not re.match(r"[MBs]\b", after) or asked_units(wording, after[0]):  # Not 1.2M, nor the 1990s.
            given = leading_unit(after, unit)
            given, after = given.strip(), after[len(given) :]
        digits = re.sub("[, _']", "", found["digits"] or "1")
        power = int(found["bare_power"] or found["exponent"] or found["power"] or 0)
        written = Decimal(f"{sign}{digits}e{power + SCALES.get((found['scale'] or '').lower(), 0)}")
        ends = [Fraction(written), Fraction(written) + _last_place(written, "." in digits)]
        value, next_up = (_as_asked(each, given, wording, unit) for each in ends)
        divisor = scale if found["scale"] or given else 1
        left_over = "-" if found["sign"] == "- " else beside_value(before, after, f"{asked} {unit}")
        if value is None or next_up is None:
            yield NumberReading(written, given, None, Fraction(0), f"{given} {left_over}".strip())
        else:
            yield NumberReading(written, given, value / divisor, (next_up - value) / divisor, left_over)


def _sign_of(side: str, asked: str) -> str:
    """Degrees west or south are negative, unless the question wants them in those words."""
    wanted = [] if re.search(r"\d\s*(°|deg)", asked) else _HEMISPHERE.findall(asked)
    negative = {"W", "S"} - {each[0].upper() for each in wanted}
    return "-" if side[0].upper() in negative else ""


def _last_place(number: Decimal, has_point: bool) -> Fraction:
    """The zeros that end 12300 may be rounding, down to three digits."""
    _, digits, exponent = number.as_tuple()
    kept = len(digits) if has_point else max(3, len("".join(map(str, digits)).rstrip("0")))
    return Fraction(10) ** (int(exponent) + len(digits) - kept) if len(digits) >= 3 else Fraction(0)


def _as_asked(number: Fraction, given: str, wording: str, unit: str) -> Fraction | None:
    if not given or (re.fullmatch("°|deg(rees?)?", given) and re.search("°|deg", wording)):
        return number
    if wanted := asked_units(wording, given):
        values = {converted(number, given, each) for each in wanted} - {None}
        return values.pop() if len(values) == 1 else None
    if re.search(r"(?i)\b(?:fraction|proportion|share|probability|dimensionless)\b", wording):
        return converted(number, given, "dimensionless")
    if unit:
        return number if given in re.findall(r"\w+", unit) else None
    # No unit is asked for, so any will do that the question does not contradict.
    used = filter(None, (leading_unit(rest).strip() for rest in re.split(r"\d+", wording)[1:]))
    is_count = re.search(r"(?i)\bhow many\b", wording) and given not in wording.split()
    agrees = all(converted(number, given, each) in (None, number) for each in used)
    return number if agrees and not is_count else None


def _leading_number(text: str) -> re.Match[str] | None:
    hedge = _HEDGE.match(text)
    return _NUMBER.match(text, hedge.end() if hedge else 0)


def without_markup(line: str) -> str:
    line = re.sub(r"(?<=\d)\*\*(?=[-+(]?\d)", "^", line)
    line = re.sub(r"\*\*|__|`|\\[()\[\]]", "", line).strip(" \t*_")
    line = re.sub(
        r"\\(?:boxed|text|textbf|textit|textrm|mathrm|mathbf|operatorname)\{([^{}]*(?:\{[^{}]*\}[^{}]*)*)\}",
        r"\1",
        line,
    )
    return re.sub(r"^(?:<(.*)>|\"(.*)\"|\$+(.*?)\$+)\.?$", r"\1\2\3", line).strip()


def plain(text: str) -> str:
    text = re.sub(r"\\([a-zA-Z]+|.)", lambda found: _LATEX.get(found[1], found[0]), text)
    for sign, usual in _SIGNS.items():
        text = text.replace(sign, usual)
    text = _SUPERSCRIPTS.sub(lambda found: "^" + found[0].translate(_PLAIN_DIGITS), text)
    text = re.sub(r"(?<=[a-zA-Z])\^\{(-?\d)\}", r"^\1", text)
    text = re.sub(r"(?:−\s|—)(?=\.?\d)", "-", text)
    return re.sub(r"\+/?-", "±", text.translate(_PLAIN_SIGNS)).replace("$", "")
