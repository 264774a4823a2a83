"""The ways in which people write numbers, dates, units and missing values.

The patterns of a `Spelling` keep to what both Python and DuckDB understand.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime

from leadline.data.sql import literal

PADDING = " \t\n\u00a0\u202f\ufeff\u200b"
MISSING = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "."}
)


@dataclass(frozen=True)
class Spelling:
    """One way to write a column. `sql` converts the text `{}`, and gives NULL where it cannot."""

    name: str
    pattern: str
    sql: str
    family: str = ""
    """Spellings of one family compete: where two fit and disagree, the column is ambiguous."""
    remark: str = ""
    is_european: bool = False
    """The day comes before the month, or the decimal mark is a comma."""
    order: str = ""
    """For a day alone, strptime's letter for each of the pattern's groups."""
    has_short_year: bool = False

    def matches(self, text: str) -> bool:
        return re.fullmatch(self.pattern, text, re.ASCII) is not None

    def rivals_among(self, spellings: Sequence["Spelling"]) -> list["Spelling"]:
        """The later spellings of its family that give the same text another meaning."""
        later = spellings[spellings.index(self) + 1 :]
        return [
            other
            for other in later
            if self.family and other.family == self.family and other.is_european != self.is_european
        ]

    def convert(self, text: str) -> str:
        return self.sql.replace("{}", text)

    def misfit(self, text: str) -> str:
        return f"(NOT regexp_full_match({text}, {literal(self.pattern)}) OR {self.convert(text)} IS NULL)"


SIGN = "[-+−]?"
WHOLE = r"(?:0|[1-9]\d*)"
EXPONENT = r"(?:[eE][-+]?\d{1,2}|[eE][-+]?[0-2]\d\d|[eE]-3\d\d)"
# Not a plain space, since `90 120` is as likely to be a line and a station.
GAP = "['’\u00a0\u202f\u2009]"


def _number(mark: str, group: str) -> str:
    # Longer runs of bare digits are ids, which a float would round.
    plain = rf"0|[1-9]\d{{0,17}}|(?:{WHOLE}{mark}\d*|{mark}\d+){EXPONENT}?|{WHOLE}{EXPONENT}"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}|{GAP})\d{{3}})+(?:{mark}\d+)?" if group else "0"
    return rf"{SIGN}(?:{plain}|{grouped}|(?i:inf|infinity))"


GAPS = GAP[1:-1]
BOOLEAN = Spelling("true or false", "(?i:true|false)", "TRY_CAST({} AS BOOLEAN)")
INTEGER = Spelling("whole numbers", SIGN + WHOLE, "TRY_CAST(replace({}, '−', '-') AS BIGINT)")
DECIMAL_POINT = Spelling(
    "numbers with a decimal point", _number(r"\.", ""), "TRY_CAST(replace({}, '−', '-') AS DOUBLE)", "number"
)
GROUPED_POINT = Spelling(
    "numbers with commas between thousands",
    _number(r"\.", ","),
    f"TRY_CAST(translate({{}}, {literal('−,' + GAPS)}, '-') AS DOUBLE)",
    "number",
    remark="has separators between thousands",
)
DECIMAL_COMMA = Spelling(
    "numbers with a decimal comma",
    _number(",", r"\."),
    f"TRY_CAST(translate({{}}, {literal('−,.' + GAPS)}, '-.') AS DOUBLE)",
    "number",
    is_european=True,
)

PADDED = (
    Spelling("whole numbers", rf"{SIGN}\d{{1,18}}", INTEGER.sql),
    Spelling("numbers with a decimal point", rf"{SIGN}\d{{1,15}}(?:\.\d*)?", DECIMAL_POINT.sql),
)
"""Numbers with leading zeros, as instruments write them. Only a sign in their column tells them from ids."""

CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
TIME = rf"{CLOCK}(?: ?[AaPp][Mm])?"
ISO_DAY = r"\d{4}-\d\d?-\d\d?"
ZONE = r" ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)"
MONTH = (
    "((?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    r"(?i:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
)
SMALL = r"(\d\d?)"
LAST_YEAR = 2039


def _time_of_day(text: str) -> str:
    formats = "['%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p']"
    twelve_hours = f"try_strptime(replace({text}, ' ', ''), {formats})::TIME"
    return f"CASE WHEN {text} ILIKE '%m' THEN {twelve_hours} ELSE TRY_CAST({text} AS TIME) END"


def _dates(name: str, day: str, order: str, family: str = "") -> list[Spelling]:
    """A day alone and with a time. `order` has strptime's letter for each group in `day`."""
    either = rf"{day}(?:(?:T|,? +)({TIME}))?"
    parts, clock = (f"regexp_replace({{}}, {literal(f'^{either}$')}, '{r}')" for r in (r"\1 \2 \3", r"\4"))
    date = f"try_strptime({parts}, '{' '.join('%' + letter for letter in order)}')"
    remark = f"is read as {name}" if family else ""
    if "y" in order:
        date = f"({date} - to_years(CASE WHEN year({date}) > {LAST_YEAR} THEN 100 ELSE 0 END))"
        remark = f"is read as {name}, with two-digit years from {LAST_YEAR - 99} to {LAST_YEAR}"
    time = _time_of_day(f"coalesce(nullif({clock}, ''), '0:00')")
    is_european = order.startswith("dm")
    return [
        Spelling(name, day, f"{date}::DATE", family, remark, is_european, order, "y" in order),
        Spelling(
            name, either, f"({date}::DATE + {time})", family, remark, is_european, has_short_year="y" in order
        ),
    ]


def _local_dates(year: str, letter: str) -> list[Spelling]:
    numeric = rf"{SMALL}[-/.] ?{SMALL}[-/.] ?{year}" if letter == "Y" else rf"{SMALL}/{SMALL}/{year}"
    return [
        *_dates("month/day/year", numeric, f"md{letter}", "date"),
        *_dates("day/month/year", numeric, f"dm{letter}", "date"),
        *_dates("dates such as 31 Dec 2024", rf"{SMALL}\.?[- /]?{MONTH}[- /]?{year}", f"db{letter}"),
        *_dates("dates such as Dec 31, 2024", rf"{MONTH}[- ]{SMALL},?[- ]{year}", f"bd{letter}"),
    ]


SPELLINGS = (
    BOOLEAN,
    INTEGER,
    DECIMAL_POINT,
    GROUPED_POINT,
    DECIMAL_COMMA,
    Spelling("dates", ISO_DAY, "TRY_CAST({} AS DATE)"),
    Spelling("dates and times", rf"{ISO_DAY}(?:[T ]{CLOCK})?", "TRY_CAST({} AS TIMESTAMP)"),
    Spelling(
        "times with a zone",
        rf"{ISO_DAY}[T ]{CLOCK}{ZONE}",
        r"timezone('UTC', TRY_CAST(regexp_replace({}, ' ([-+Z])|$', '\1') AS TIMESTAMPTZ))",
        remark="has time zones, and is stored in UTC",
    ),
    Spelling("times of day", TIME, _time_of_day("{}")),
    Spelling("durations", r"-?\d+:[0-5]\d:[0-5]\d(?:\.\d+)?", "TRY_CAST({} AS INTERVAL)"),
    *_dates("year/month/day", rf"(\d{{4}})[-/.]{SMALL}[-/.]{SMALL}", "Ymd"),
    *_local_dates(r"(\d{4})", "Y"),
    *_local_dates(r"(\d\d)", "y"),
)

LOCAL_SPELLINGS = (
    GROUPED_POINT,
    DECIMAL_COMMA,
    *(each for each in SPELLINGS if "try_strptime(regexp" in each.sql),
)
"""Those that programs do not write, and that may take a whole column to settle."""
LOCAL_VALUE = re.compile(
    rf"{SIGN}\d[\d.]*[,{GAPS}]\d.*|\d\d?[-/.] ?\d\d?[-/.] ?\d{{4}}.*|\d\d?/\d\d?/\d\d.*|\d{{4}}\.\d\d?\.\d.*"
    rf"|(\d\d?\.?[- /]?{MONTH}|{MONTH}[- ]\d\d?,?)[- /]?\d\d.*"
)
"""Roughly any value in one of them."""

VALUE = re.compile(
    rf"{SIGN}[.,]?\d[\d.,:/ T+Z-]*(?:[eE][-+]?\d+| ?[AP]M| UTC)?"
    rf"|\d\d?[- ]{MONTH}[- ]\d+.*|{MONTH} \d\d?, \d+.*"
)
"""Roughly any number, date or time: enough to tell data from names."""

_UNIT_NAME = "|".join(
    [
        "[kmcdnuµμh]?(?:m|g|l|s|pa|v|w|mol|bar|hz|atm|ev|rad|sv|j|eq)|k|c|f|h|hr|d|yr|min|sec|ft|in|ha|t",
        "(?:milli|centi|kilo|micro)?(?:met(?:er|re)|gram|lit(?:er|re)|second|volt)s?",
        "(?:minute|hour|day|month|year|count|unit|knot|dollar|token)s?",
        r"decimal \w+|deg[a-z]{0,5}|celsius|kelvin|north|east|n|e|percent|pct|fraction|psu|pp[mbt]",
        r"usd|eur|ntu|utc|unitless|dimensionless|text|string|number|cells|ind|no\.|#|1",
        "ts|rn|smp|avg|tot",  # What data loggers write.
    ]
)
_POWER = rf"(?:{_UNIT_NAME})(?:\^?-?\d|[⁻²³¹]+)?"
_DATE_FORMAT = "yyyy|[ymdhs]{2,4}(?:[-/:. T][ymdhs]{2,4})+"
UNIT = re.compile(
    rf"\[\D.*\]|\(\D.*\)|\D{{0,8}}[%°‰$€]\D{{0,8}}|[a-z]+ per .+|.+ [a-z]{{1,2}}\^?-\d|{_DATE_FORMAT}"
    rf"|{_POWER}(?:[ /.*·_]+(?:per )?\d*{_POWER}){{0,4}}",
    re.IGNORECASE,
)


def dates_in(text: str) -> set[date]:
    """Every day with a whole year that the text may name. `01/02/2024` names two."""
    text, found = re.sub(r"(?<=\d)(st|nd|rd|th)\b( of)?", "", text), set()
    for spelling in (each for each in SPELLINGS if "Y" in each.order):
        for match in re.finditer(rf"(?<![\w/.-]){spelling.pattern}(?!\d)", text):
            with suppress(ValueError):
                form = " ".join(f"%{letter}" for letter in spelling.order)
                found.add(datetime.strptime(" ".join(match.groups()), form).date())
    return found
