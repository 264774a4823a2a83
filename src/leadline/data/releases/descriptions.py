"""What a built database and its files together say of each table."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from leadline.core.grouping import grouped
from leadline.data.releases.databases import OURS, table_name
from leadline.data.tables.dialects import Dialect, Field, ForeignKey, TableReading

COLUMNS = f"""SELECT schema_name, table_name, column_name, data_type, coalesce(comment, '')
    FROM duckdb_columns() WHERE {OURS} AND NOT internal ORDER BY schema_name, table_name, column_index"""
KEYS = f"""SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE {OURS} AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') ORDER BY ALL"""


def described_tables(database: Path, readings: Sequence[TableReading]) -> list[TableReading]:
    """Each table and view, with the database's own comments and keys where its file gave none."""
    with duckdb.connect(database, read_only=True) as connection:
        columns, keys = (
            grouped(connection.execute(each).fetchall(), lambda row: table_name(*row[:2]))
            for each in (COLUMNS, KEYS)
        )
    known, found = {each.table: each.dialect for each in readings}, []
    for table, rows in columns.items():
        dialect, own = known.get(table, Dialect()), keys.get(table, [])
        fields = {name: Field(description=comment) for *_, name, _, comment in rows} | dialect.fields
        key = dialect.key or next((tuple(each[2]) for each in own if not each[3]), ())
        foreign = dialect.foreign_keys or tuple(
            ForeignKey(columns=each[2], table=table_name(each[0], each[3]), table_columns=each[4])
            for each in own
            if each[3]
        )
        dialect = dialect.model_copy(update={"fields": fields, "key": key, "foreign_keys": foreign})
        types = {name: kind for *_, name, kind, _ in rows}
        found.append(TableReading(table=table, file=database.name, rows=0, types=types, dialect=dialect))
    return found
