"""Reads the answer out of an agent's last message. What is ambiguous is unreadable, never guessed."""

import json
import re
from decimal import Decimal
from itertools import dropwhile, takewhile

DECLINED = "NOT AVAILABLE"
LONGEST_ANSWER = 2000

_MARKER = re.compile(r"final[ _]answer[*_`\s]{0,8}[:：]", re.IGNORECASE)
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
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_POWER = r"\s*[({]?\s*(?P<%s>[+-]?\d{1,4})(?!\d)\s*[)}]?"
_NUMBER = re.compile(
    rf"""(?<![\w.^])(?<![\w^]-)(?<!\^[({{])(?<!\^[({{]-)  # Not the 2 of CO2, nor the 3 of m^-3.
    (?P<sign>[+-]\s?)?  # A dash that a space follows may be punctuation, and `read_number` refuses it.
    (?: 10\s*\^{_POWER % "bare_power"}
      | (?P<digits>[1-9]\d{{0,2}}(?P<gap>[, _'])\d{{3}}(?:(?P=gap)\d{{3}})*(?!\d)(?:\.\d+)?
          | \d+(?:\.\d+|\.(?=e))? | \.\d+ )
        (?: e(?P<exponent>[+-]?\d{{1,4}})(?!\d) | \s*[×x*·⋅]\s*10\s*(?:\^|(?=-)){_POWER % "power"} )?
    )
    (?:\s*(?P<scale>{"|".join(_SCALES)})s?\b)?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_HEDGE = re.compile(r"(?:about|around|approx\w*\.?|roughly|circa|ca\.|exactly|[~≈=$(\s])*", re.IGNORECASE)
_BOUND = re.compile(
    r"[<>≤≥≠±√]|\b(?:than|least|most|over|under|above|below|no|not|cannot|unable|minus|negative|sqrt|up to"
    r"|upwards|exceed\w*|excess|within|beyond|before|after|until|(?:upper|lower) (?:bound|limit))\b",
    re.IGNORECASE,
)
# More digits, a range, a rival, a fraction, a sum, a bound, minutes of arc, or a suffix such as 12k.
_GOES_ON = re.compile(
    r"[.,:_'·]\d|\s?[eE][+-]?\d|(?:k|M|bn)\b|\s+\d|\s?[¼-¾⅐-⅞]|°\s?\d|\+"
    r"|\s?[√π]|\.\.|\s*(?P<unit>[^\d\s(]{1,6})\s*-\s*[\d.]+\s*(?P=unit)(?![\w^-])|\s+through\s+-?\d"
    r"|[^\d]{0,20}?(?:\b(?:or|and) (?:more|less|fewer|higher|lower|greater|smaller|larger|deeper|above"
    r"|below|up|over|under|later|earlier)\s*(?:$|[).,;])"
    r"|\bat (?:least|most|minimum|maximum)\s*(?:$|[).,;])"
    r"|\b(?:upper|lower) (?:bound|limit)\s*(?:$|[).,;])|\b(?:maybe|perhaps|possibly|vs\.?|versus) ~?-?\.?\d"
    r"|\(or ~?-?[\d.]+\s*(?:\)|if\b|,|depending))"
    r"|[,;]\s*-?[\d.]*\d\s*(?:$|[,;]|or\b|and\b)"
    r"|\s*(?:[-/×x*^+÷]|to\b)\s*[({]?[+-]?\.?\d"
    r"|[^\d(]{0,20}?\bor\s+(?:\w+\s+)?[~+-]?\.?\d|\s*\S{0,6}\s+to\s+-?\.?\d|\s*and\s+-?\d|\s*%\s*-\s*\d"
)
_HEMISPHERE = re.compile(r"\s*(?:°|deg(?:rees?)?\b)\s*(W|S|[Ww]est|[Ss]outh)\b")


def final_answer(message: str) -> str | None:
    """What follows the last `FINAL ANSWER:`, on its line or the next, without Markdown."""
    return next(iter(final_lines(message)), None)


def final_lines(message: str, longest: int = LONGEST_ANSWER) -> list[str]:
    """The same with the lines that follow, up to an empty one."""
    *before, tail = _MARKER.split(message)
    tail = re.sub(r"\n *- +", "\n", tail[:longest] if before else "")  # A list's bullet is not a minus sign.
    tail = re.sub(r"(?:\\u[0-9a-f]{4})+", lambda escapes: json.loads(f'"{escapes[0]}"'), tail)
    lines = (without_markup(line) for line in tail.splitlines() if not line.startswith("```"))
    return list(takewhile(bool, dropwhile(lambda line: not line, lines)))


def is_declined(answer: str) -> bool:
    """`NOT AVAILABLE (none in 1985)` declines, and `8.6 (depth not available)` does not."""
    main = ASIDE.sub("", answer).strip() or answer
    return bool(_DECLINING.search(main)) and not _leading_number(_plain(main))


def read_number(answer: str, asked: str = "") -> Decimal | None:
    """The number that an answer leads with, or else the only one in it.

    Degrees west or south are negative, unless the question, `asked`, wants them in those words.
    """
    text = re.sub(r"^\[([^\[\]]*)\]\.?$", r"\1", _plain(answer))
    if "\\" in ASIDE.sub("", text):
        return None  # LaTeX is read whole or not at all.
    found = _leading_number(text)
    if not found:
        text = ASIDE.sub("", text)
        _, *stated = re.split(r"[=≈:]|\b(?:is|was)\b", text)
        numbers = list(_NUMBER.finditer(text))
        if len(stated) == 1 and not _BOUND.match(stated[0].strip()):
            found = _leading_number(text := stated[0])
        elif len(numbers) == 1 and not _BOUND.search(text[: numbers[0].start()]):
            found = numbers[0]
    if not found or found["sign"] == "- " or _GOES_ON.match(text, found.end()):
        return None
    digits = re.sub("[, _']", "", found["digits"] or "1")
    power = int(found["bare_power"] or found["exponent"] or found["power"] or 0)
    sign = (found["sign"] or "").strip()
    if (side := _HEMISPHERE.match(text, found.end())) and not sign:
        wanted = (each[1][0].upper() for each in _HEMISPHERE.finditer(asked))
        sign = "" if side[1][0].upper() in wanted and not re.search(r"\d\s*(°|deg)", asked) else "-"
    return Decimal(f"{sign}{digits}e{power + _SCALES.get((found['scale'] or '').lower(), 0)}")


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


def _plain(text: str) -> str:
    text = re.sub(r"\\([a-zA-Z]+|.)", lambda found: _LATEX.get(found[1], found[0]), text)
    for sign, plain in _SIGNS.items():
        text = text.replace(sign, plain)
    text = _SUPERSCRIPTS.sub(lambda found: "^" + found[0].translate(_PLAIN_DIGITS), text)
    text = re.sub(r"(?:−\s|—)(?=\.?\d)", "-", text)
    return re.sub(r"\+/?-", "±", text.translate(_PLAIN_SIGNS)).replace("$", "")
