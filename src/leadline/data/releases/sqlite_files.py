"""Copies a SQLite file's tables and views into DuckDB."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb
import pyarrow

from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.data.notes import note
from leadline.data.sql import identifier
from leadline.data.tables.dialects import Dialect, ForeignKey, TableReading
from leadline.data.tables.loading import reading_of

BATCH_ROWS = 50_000
TABLES = r"""SELECT name FROM sqlite_master WHERE type IN ('table', 'view')
    AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
    AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')"""
"""A shadow table is the inner storage of an index, such as an R-tree."""
COLUMNS = "SELECT name, upper(type), pk FROM pragma_table_xinfo(?) WHERE hidden <> 1"
"""With generated columns, which `table_info` leaves out."""
STORED = {"integer": "BIGINT", "integer real": "DOUBLE", "real": "DOUBLE", "blob": "BLOB"}
"""By the kinds of value that a column holds, since SQLite does not hold it to its declared type."""
NAMED = {"DATE": "DATE", "DATETIME": "TIMESTAMP", "TIMESTAMP": "TIMESTAMP"}


def load_sqlite(
    connection: duckdb.DuckDBPyConnection, path: Path, on_fault: Callable[[str, InputError], None]
) -> Iterator[TableReading]:
    """`on_fault` is told of each table or view that needs an extension, or is broken in another way."""
    with _opened(path) as source:
        for (name,) in source.execute(TABLES).fetchall():
            try:
                columns = source.execute(COLUMNS, [name]).fetchall()
                source.execute(f"SELECT * FROM {identifier(name)} LIMIT 1").fetchall()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
                    raise
                on_fault(name, InputError(f"{path}: '{name}' cannot be read by plain SQLite: {error}."))
                continue
            _copy(connection, source, name, {column: declared for column, declared, _ in columns}, path)
            key = tuple(column for column, _, place in sorted(columns, key=lambda each: each[2]) if place)
            links = source.execute('SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?)', [name])
            foreign = tuple(
                ForeignKey(
                    table=same[0][1],
                    columns=tuple(each[2] for each in same),
                    table_columns=tuple(filter(None, (each[3] for each in same))),
                )
                for same in grouped(links, lambda each: each[0]).values()
            )
            yield reading_of(connection, name, Dialect(source="SQLite", key=key, foreign_keys=foreign))


def _copy(
    connection: duckdb.DuckDBPyConnection,
    source: sqlite3.Connection,
    name: str,
    declared: dict[str, str],
    path: Path,
) -> None:
    table, types = identifier(name), {}
    for column in map(identifier, declared):
        kind = f"CASE WHEN {column} = '' THEN 'empty' ELSE typeof({column}) END"
        found = source.execute(f"SELECT DISTINCT {kind} FROM {table} WHERE {column} NOTNULL ORDER BY 1")
        # SQLite's own `.import` stores an empty cell as '', among numbers too.
        held = " ".join(kind for (kind,) in found if kind != "empty")
        types[column] = STORED.get(held, "VARCHAR")
        if held not in (*STORED, "text", ""):
            note(
                "columns that stay text",
                f"{path}: {table}.{column} stays text, as it holds {held.replace(' ', ' and ')}.",
            )
    connection.execute(f"CREATE TABLE {table} ({', '.join(map(' '.join, types.items()))})")
    casts = {"VARCHAR": "CAST({} AS TEXT)", "DOUBLE": "CAST(nullif({}, '') AS REAL)"}
    values = ", ".join(casts.get(kind, "nullif({}, '')").format(column) for column, kind in types.items())
    rows = source.execute(f"SELECT {values} FROM {table}")
    while batch := rows.fetchmany(BATCH_ROWS):
        arrays = [pyarrow.array(cells) for cells in zip(*batch, strict=True)]
        connection.register("leadline_batch", pyarrow.table(arrays, names=list(declared)))
        connection.execute(f"INSERT INTO {table} FROM leadline_batch")
        connection.unregister("leadline_batch")
    for column, kind in declared.items():
        if kind in NAMED and types[identifier(column)] == "VARCHAR":
            # A cast would drop a time of day, or an offset, without a word.
            pattern = r"\d{4}-\d\d-\d\d" + ("" if kind == "DATE" else r"([T ][\d:.]+Z?)?")
            odd = f"FROM {table} WHERE NOT regexp_full_match({identifier(column)}, ?) LIMIT 1"
            if not connection.execute(odd, [pattern]).fetchall():
                with suppress(duckdb.ConversionException):
                    connection.execute(f"ALTER TABLE {table} ALTER {identifier(column)} TYPE {NAMED[kind]}")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """A copy, as even reading a database that has a write-ahead log writes beside it."""
    with scratch_folder() as folder:
        for suffix in (each for each in ("", "-wal") if Path(f"{path}{each}").exists()):
            shutil.copyfile(f"{path}{suffix}", folder / f"copy{suffix}")
        try:
            with closing(sqlite3.connect(folder / "copy")) as source:
                yield source
        except (sqlite3.Error, duckdb.Error) as error:
            raise InputError(f"{path} cannot be read as a SQLite file: {error}.") from None
