"""SQL that reads a cell of each column type as a number. It gives NULL for a cell that it cannot read."""

from collections.abc import Sequence

from leadline.data.sql import literal
from leadline.studies.harmonization.schema import ColumnType

# The years 1000 to 9999, in microseconds. DuckDB would take 01/06/21 for a day of the year 1.
EARLIEST, LATEST = -30_610_224_000e6, 253_402_300_799e6
# Above this a double no longer holds every whole number, so long identifiers stay text.
LARGEST_INTEGER = 2**53 - 1

# Applied in order to an upper-cased timestamp that DuckDB does not read as it stands.
RESPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)($|[T ])": r"\1-\2-\3\4",
    r"[T ](\d\d)(\d\d)(\d\d)": r"T\1:\2:\3",
    r"[T ](\d\d)(\d\d)($|[Z+-])": r"T\1:\2\3",
    r"T(\d\d)($|[Z+-])": r"T\1:00\2",
    r"(:\d\d),(\d)": r"\1.\2",
    r" ?(?:UTC|GMT)? ?([+-]\d\d:?\d\d|Z)$": r"\1",
    " EDT$": "-04",
    " CDT$": "-05",
    " MDT$": "-06",
    " PDT$": "-07",
}
WORDED_DATES = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%d")
TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")

# Parquet types that need no detour through text. FLOAT takes it, so that its 0.1 is 0.1.
EXACT_NUMBERS = frozenset({"DOUBLE", "BIGINT", "INTEGER", "SMALLINT", "TINYINT"})
EXACT_TIMESTAMPS = frozenset({"TIMESTAMP", "TIMESTAMP WITH TIME ZONE"})


def parsed(cell: str, stored_as: str, kind: ColumnType) -> str:
    """The number in a cell, before `accepted` has judged it."""
    text = f"{cell}::VARCHAR"
    if kind == "text":
        return "NULL::DOUBLE"
    if kind == "timestamp":
        return f"epoch_us({cell if stored_as in EXACT_TIMESTAMPS else _timestamp(text)})::DOUBLE"
    if kind == "boolean" and stored_as == "BOOLEAN":
        return f"{cell}::DOUBLE"
    number = f"try_cast({cell if stored_as in EXACT_NUMBERS else text} AS DOUBLE)"
    return f"coalesce(try_cast({text} AS BOOLEAN)::DOUBLE, {number})" if kind == "boolean" else number


def accepted(number: str, kind: ColumnType) -> str:
    return {
        "text": "false",
        "number": f"isfinite({number})",
        "integer": f"abs({number}) <= {LARGEST_INTEGER}",
        "boolean": f"({number} = 0 OR {number} = 1)",
        "timestamp": f"{number} BETWEEN {EARLIEST} AND {LATEST}",
    }[kind]


def is_missing(cell: str, spellings: Sequence[str]) -> str:
    return f"lower({cell}::VARCHAR) IN ({', '.join(literal(word.lower()) for word in ('', *spellings))})"


def _timestamp(text: str) -> str:
    respelled = f"upper(trim({text}))"
    for pattern, replacement in RESPELLINGS.items():
        respelled = f"regexp_replace({respelled}, {literal(pattern)}, {literal(replacement)})"
    formats = [date + time for date in WORDED_DATES for time in TIMES_OF_DAY]
    casts = (f"try(try_cast({spelling} AS TIMESTAMPTZ))" for spelling in (text, respelled))
    return f"coalesce({', '.join(casts)}, try_strptime({text}, {formats})::TIMESTAMPTZ)"
