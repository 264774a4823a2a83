"""Finds values such as -9999 and `NA` that may stand for no value, though nothing declares them."""

import re

from duckdb import DuckDBPyConnection

from leadline.data.notes import doubt
from leadline.data.sql import identifier
from leadline.data.tables.column_types import MISSING_LIST
from leadline.data.tables.dialects import Field, TableReading

NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)")
CODE = r"(-\d?)?9{3,}(\.9+)?|-?99\.9+|-99|-9\.9{2,}|-?(8{4,}|7{4,})|-?3276[78]|65535|-?[\d.]+e\+[23]\d"
"""A run of one digit, a logger's -6999, the end of an integer's range, or a fill value such as 1e+20."""
APART = 1.5
"""A code is this many times as far from zero as the column's other values on that side."""


def doubt_missing_codes(connection: DuckDBPyConnection, reading: TableReading, where: object) -> None:
    """For each column of which nothing says how it writes a missing value."""
    dialect, table = reading.dialect, identifier(reading.table)
    if dialect.states_missing:
        return
    for column, kind in reading.types.items():
        if dialect.fields.get(column, Field()).missing is not None:
            continue
        codes = undeclared_codes(connection, table, column, kind)
        if kind == "VARCHAR" and dialect.source != "Parquet":
            name = identifier(column)
            words = f"SELECT DISTINCT {name} FROM {table} WHERE lower({name}) IN ({MISSING_LIST}) ORDER BY 1"
            codes = [word for (word,) in connection.execute(words).fetchall()]
        if codes:
            as_read, other = (
                {"schema": {"fields": [{"name": column, "missingValues": ["", *dialect.missing, *more]}]}}
                for more in ([], codes)
            )
            text = f"{where}: column '{column}' holds {', '.join(codes)}, which may stand for no value."
            doubt(text, other, as_read=as_read, column=column)


def undeclared_codes(connection: DuckDBPyConnection, table: str, column: str, kind: str) -> list[str]:
    """`table` is SQL. A code lies far outside the column's other values, which -999 among depths does not."""
    if not NUMERIC.fullmatch(kind):
        return []
    name = identifier(column)
    values = f"SELECT DISTINCT {name} AS v FROM {table} WHERE {name} < -9 OR {name} > 60"
    [(codes, least, most)] = connection.execute(f"""
        SELECT list(text ORDER BY v) FILTER (is_code),
            min(v) FILTER (NOT is_code), max(v) FILTER (NOT is_code)
        FROM (SELECT v, regexp_replace(v::VARCHAR, '\\.0+$', '') AS text,
                regexp_full_match(text, '{CODE}') AS is_code FROM ({values}))""").fetchall()
    low, high = APART * min(float(least or 0), 0), APART * max(float(most or 0), 0)
    return [code for code in codes or () if not low <= float(code) <= high]
