"""Copying a database in which a table refers to itself, as a tree of taxa does.

DuckDB's own copy fails there, because it wants each parent stored before its children are inserted.
"""

from graphlib import TopologicalSorter
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from leadline.data.sql import identifier, literal


class _Constraint(NamedTuple):
    schema: str
    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]


def copy_content(connection: DuckDBPyConnection, source: str, target: str) -> None:
    """`source` and `target` name attached databases."""
    in_source = f"database_name = {literal(source)}"
    found = connection.execute(f"""
        SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
        FROM duckdb_constraints() WHERE {in_source} AND constraint_type = 'FOREIGN KEY'""").fetchall()
    keys = [_Constraint(*row) for row in found]
    to_itself = [key for key in keys if key.parent.lower() == key.table.lower()]
    connection.execute(f"COPY FROM DATABASE {source} TO {target} {'(SCHEMA)' if to_itself else ''}")
    if not to_itself:
        return
    stored = connection.execute(f"""
        SELECT schema_name, table_name, list(column_name) FROM duckdb_columns()
        WHERE {in_source} AND table_oid IN (SELECT table_oid FROM duckdb_tables()) AND NOT is_generated
        GROUP BY ALL""").fetchall()
    columns = {(schema, table.lower()): names for schema, table, names in stored}
    order = TopologicalSorter[tuple[str, str]](dict.fromkeys(columns, ()))
    for key in keys:
        if key not in to_itself:
            order.add((key.schema, key.table.lower()), (key.schema, key.parent.lower()))
    for schema, table in order.static_order():
        name = f"{identifier(schema)}.{identifier(table)}"
        own = [key for key in to_itself if (key.schema, key.table.lower()) == (schema, table)]
        _copy_rows(connection, f"{source}.{name}", f"{target}.{name}", columns[schema, table], own)


def _copy_rows(
    connection: DuckDBPyConnection, source: str, target: str, columns: list[str], keys: list[_Constraint]
) -> None:
    """A generation at a time. The last insert takes what is left, so that no row is lost unnoticed."""
    names = ", ".join(map(identifier, columns))
    left = f"SELECT {names} FROM {source} EXCEPT ALL SELECT {names} FROM {target}"
    insert = f"INSERT INTO {target} ({names}) FROM ({left}) AS child"
    ready = " AND ".join(_has_parent(key, target) for key in keys)
    while ready and connection.execute(f"{insert} WHERE {ready}").fetchall() != [(0,)]:
        pass
    connection.execute(insert)


def _has_parent(key: _Constraint, table: str) -> str:
    pairs = [
        (identifier(own), identifier(to)) for own, to in zip(key.columns, key.parent_columns, strict=True)
    ]
    is_root = " OR ".join(f"child.{own} IS NULL" for own, _ in pairs)
    matches = " AND ".join(f"child.{own} = parent.{to}" for own, to in pairs)
    return f"({is_root} OR EXISTS (FROM {table} AS parent WHERE {matches}))"
