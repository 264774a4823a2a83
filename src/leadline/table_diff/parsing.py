"""Reads a cell of each column type as a number or as text, in SQL or by Arrow's quicker way."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow

from leadline.data.sql import literal
from leadline.data.tables.scans import BareRows
from leadline.data.tables.spellings import DECIMAL_POINT
from leadline.table_diff.schema import ColumnType
from leadline.table_diff.values import Mask, Numbers, to_arrow

# The years 1000 to 9999, in microseconds. DuckDB would take 01/06/21 for a day of the year 1.
EARLIEST, LATEST = -30_610_224_000e6, 253_402_300_799e6
# Above this a double no longer holds every whole number, so long identifiers stay text.
LARGEST_INTEGER = 2**53 - 1

# DuckDB would take PST for a zone that has daylight saving, and BST for Bangladesh.
US_ZONES = {
    "EDT": "-04",
    "EST": "-05",
    "CDT": "-05",
    "CST": "-06",
    "MDT": "-06",
    "MST": "-07",
    "PDT": "-07",
    "PST": "-08",
}
# Applied in order to an upper-cased timestamp that DuckDB does not read as it stands.
RESPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)($|[T ])": r"\1-\2-\3\4",
    r"[T ](\d\d)(\d\d)(\d\d)": r"T\1:\2:\3",
    r"[T ](\d\d)(\d\d)($|[Z+-])": r"T\1:\2\3",
    r"[T ](\d\d)($|[Z+-])": r"T\1:00\2",
    r"(:\d\d),(\d)": r"\1.\2",
    r" ?(?:UTC|GMT)? ?([+-]\d\d:?\d\d|Z)$": r"\1",
    " GMT$": "Z",
    **{f" {zone}$": offset for zone, offset in US_ZONES.items()},
    " [A-Z]{2,3}T$": " of an unknown zone",
}
WORDED_DATES = ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%d")
TIMES_OF_DAY = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")

# Parquet types that need no detour through text. FLOAT takes it, so that its 0.1 is 0.1.
EXACT_NUMBERS = frozenset({"DOUBLE", "BIGINT", "INTEGER", "SMALLINT", "TINYINT"})
EXACT_TIMESTAMPS = frozenset({"TIMESTAMP", "TIMESTAMP WITH TIME ZONE"})

# The only spellings that a strict reading takes. Case does not count.
_DECIMAL = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
STRICT_FORMS = {
    "number": _DECIMAL,
    "integer": _DECIMAL,
    "boolean": "true|false|1|0",
    "timestamp": r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[-+]\d\d(:?\d\d)?)?)?",
}


def as_number(
    cell: str, stored_as: str, kind: ColumnType, missing: Sequence[str], *, strict: bool = False
) -> str:
    """NaN for null, and infinity for a cell that cannot be read. With `strict`, only `STRICT_FORMS` can."""
    value = _cast(cell, stored_as, kind)
    if strict:
        value = f"if(regexp_full_match({cell}, {literal(STRICT_FORMS[kind])}, 'i'), {value}, NULL)"
    unread = f"if({cell} IS NULL OR {is_missing(cell, missing)}, 'nan'::DOUBLE, 'inf'::DOUBLE)"
    return f"coalesce({value}, {unread})"


def spelling(cell: str) -> str:
    """The text of a cell that cannot be read. `Inf` and `infinity` get the spelling that Parquet's has."""
    number = f"try_cast({cell}::VARCHAR AS DOUBLE)"
    return f"if(isinf({number}), {number}::VARCHAR, {cell}::VARCHAR)"


def unreadable(numbers: Numbers, kind: ColumnType) -> Mask:
    """Which results of `as_number` are neither null nor a value of the type."""
    if kind == "timestamp":
        return (numbers < EARLIEST) | (numbers > LATEST)
    if kind == "boolean":
        return np.not_equal(numbers, 0) & np.not_equal(numbers, 1) & ~np.isnan(numbers)
    return np.abs(numbers) > LARGEST_INTEGER if kind == "integer" else np.isinf(numbers)


def is_missing(cell: str, spellings: Sequence[str]) -> str:
    return f"lower({cell}::VARCHAR) IN ({', '.join(literal(word.lower()) for word in ('', *spellings))})"


def _cast(cell: str, stored_as: str, kind: ColumnType) -> str:
    text = f"{cell}::VARCHAR"
    if kind == "timestamp":
        return (f"epoch_us({cell})" if stored_as in EXACT_TIMESTAMPS else _microseconds(text)) + "::DOUBLE"
    if kind == "boolean" and stored_as == "BOOLEAN":
        return f"{cell}::DOUBLE"
    number = f"try_cast({cell} AS DOUBLE)"
    if stored_as not in EXACT_NUMBERS:
        number = f"coalesce(try_cast({text} AS DOUBLE), {DECIMAL_POINT.convert(text)})"
    return f"coalesce(try_cast({text} AS BOOLEAN)::DOUBLE, {number})" if kind == "boolean" else number


def _microseconds(text: str) -> str:
    respelled = f"upper(trim({text}))"
    for pattern, replacement in RESPELLINGS.items():
        respelled = f"regexp_replace({respelled}, {literal(pattern)}, {literal(replacement)})"
    formats = [date + time for date in WORDED_DATES for time in TIMES_OF_DAY]
    unless_zoned = f"if(ends_with({text}, 'T'), NULL, {text})"
    # The usual spellings go the quick way. Its cast would drop any other offset.
    in_utc = f"ends_with({text}, 'Z') OR ends_with({text}, '+00:00')"
    readings = (
        f"if({in_utc}, try_cast({text} AS TIMESTAMP), try_strptime({text}, '%Y-%m-%d %H:%M:%S'))",
        *(f"try(try_cast({spelling} AS TIMESTAMPTZ))" for spelling in (unless_zoned, respelled)),
        f"try_strptime({text}, {formats})",
    )
    return f"coalesce({', '.join(f'epoch_us({reading})' for reading in readings)})"


# Arrow looks for a null first and `parsing` for a value, so none of these may be a value of any type.
USUAL_NULLS = ("NA", "NaT", "None", "null", "NULL")
NAN = to_arrow(np.array([np.nan]))[0]


def bare_readings(
    rows: BareRows, columns: Sequence[tuple[int, ColumnType]], missing: Sequence[str]
) -> Iterator[Iterator[list[Any]]]:
    """Ways to read the columns at some positions as numbers or text, in batches. Each may be ArrowInvalid."""
    kinds = dict(columns)
    if not kinds or len(kinds) < len(columns):
        return
    nulls = ["", *(word for word in USUAL_NULLS if word.lower() in map(str.lower, missing))]
    # Arrow wants an offset in every timestamp or in none.
    for zone in (None, "UTC") if "timestamp" in kinds.values() else (None,):
        types = {position: _arrow_type(kind, zone) for position, kind in kinds.items()}
        yield (list(map(_number_or_text, batch.columns)) for batch in rows.batches(types, nulls))


def _arrow_type(kind: ColumnType, zone: str | None) -> Any:
    others = {
        "text": pyarrow.string(),
        "boolean": pyarrow.bool_(),
        "timestamp": pyarrow.timestamp("us", zone),
    }
    return others.get(kind, pyarrow.float64())


def _number_or_text(array: Any) -> Any:
    if pyarrow.types.is_string(array.type):
        return array
    if pyarrow.types.is_timestamp(array.type):
        array = array.view(pyarrow.int64())
    return array.cast(pyarrow.float64(), safe=False).fill_null(NAN)
