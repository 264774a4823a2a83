"""A data dictionary, generated from a release's database for the `documented` condition."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import duckdb

from leadline.data.releases.databases import connect, table_name
from leadline.data.sql import identifier

MOST_LISTED_VALUES = 25
MOST_LISTED_FILES = 200
LONGEST_VALUE = 60


def data_dictionary(
    database: Path, described: Mapping[str, Mapping[str, str]] | None = None, files: Sequence[str] = ()
) -> str:
    """`described` has each table's words on its columns, and under "" on itself."""
    with connect(database, access_mode="read_only") as connection:
        tables = connection.sql("SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL")
        parts = [
            line
            for schema, name in tables.fetchall()
            for line in _table(connection, schema, name, described or {})
        ]
    if files:
        more = [f"- and {len(files) - MOST_LISTED_FILES:,} more"] if len(files) > MOST_LISTED_FILES else []
        parts += ["\n## Other files\n", *(f"- `{name}`" for name in files[:MOST_LISTED_FILES]), *more]
    return "\n".join(["# Data dictionary", *parts]) + "\n"


def _table(
    connection: duckdb.DuckDBPyConnection, schema: str, name: str, described: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    table = connection.sql(f"FROM {identifier(schema)}.{identifier(name)}")
    ((rows,),) = table.aggregate("count(*)").fetchall()
    title = table_name(schema, name)
    said = {column: " " + " ".join(text.split()) for column, text in described.get(title, {}).items()}
    yield f"\n## {title}\n\n{rows:,} rows.{said.get('', '')}\n"
    for column, kind in zip(table.columns, table.types, strict=True):
        values = _values(table, identifier(column), rows)
        yield f"- `{column}` ({kind}): {values}" + (f".{said[column]}" if column in said else "")


def _values(table: duckdb.DuckDBPyRelation, column: str, rows: int) -> str:
    facts = f"count({column}), count(DISTINCT {column}), min({column})::VARCHAR, max({column})::VARCHAR"
    ((filled, distinct, least, greatest),) = table.aggregate(facts).fetchall()
    if not filled:
        return "always null"
    nulls = f"; {rows - filled:,} nulls" if filled < rows else ""
    if distinct > MOST_LISTED_VALUES:
        return f"{distinct:,} distinct values, from {_shown(least)} to {_shown(greatest)}{nulls}"
    listed = (
        table.filter(f"{column} IS NOT NULL").project(column).distinct().order(column).project("#1::VARCHAR")
    )
    return "one of " + ", ".join(_shown(value) for (value,) in listed.fetchall()) + nulls


def _shown(value: str) -> str:
    return f"`{' '.join(value.split())[:LONGEST_VALUE]}`"
