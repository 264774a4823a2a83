"""Finds numbers such as -9999 that stand for no value, though nothing declares them."""

import re

from duckdb import DuckDBPyConnection

from leadline.data.sql import identifier

MISSING_CODES = (-999, -9999, -99999, -999999, -999.9, -999.99, -9999.9, -9999.99)
NUMERIC = re.compile(r"(TINY|SMALL|BIG|HUGE)INT|INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)")


def undeclared_code(connection: DuckDBPyConnection, table: str, column: str, kind: str) -> str | None:
    """`table` is SQL. A code lies far below the column's other values, which -999 among depths does not."""
    if not NUMERIC.fullmatch(kind):
        return None
    value, codes = f"round({identifier(column)}::DOUBLE, 2)", ", ".join(map(str, MISSING_CODES))
    [(code, least)] = connection.execute(f"""
        SELECT max({value}) FILTER ({value} IN ({codes})), min({value}) FILTER ({value} NOT IN ({codes}))
        FROM {table} WHERE {identifier(column)} < -400""").fetchall()
    return f"{code:g}" if code is not None and (least is None or least > code / 2) else None
