"""Self-contained DuckDB files: writing, copying, describing and hashing one.

DuckDB's own copy fails there, because it wants each parent stored before its children are inserted.
"""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.data.sql import first_line, identifier, literal
from leadline.data.tables.dialects import Dialect, Field, ForeignKey, TableReading


class _Constraint(NamedTuple):
    schema: str
    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]


def copy_content(connection: DuckDBPyConnection, source: str, target: str) -> None:
    """`source` and `target` name attached databases."""
    to_itself = any(key.parent.lower() == key.table.lower() for key in _foreign_keys(connection, source))
    connection.execute(f"COPY FROM DATABASE {source} TO {target} {'(SCHEMA)' if to_itself else ''}")
    if to_itself:
        copy_rows(connection, source, target, lambda *name: ".".join([source, *map(identifier, name)]))


def copy_rows(
    connection: DuckDBPyConnection, source: str, target: str, rows_of: Callable[[str, str], str]
) -> None:
    """Fill the tables that `source` defines, parents first. `rows_of` names a table's rows in SQL."""
    keys, columns = _foreign_keys(connection, source), stored_columns(connection, source)
    spelled = {(schema, table.lower()): table for schema, table in columns}
    order = TopologicalSorter[tuple[str, str]](dict.fromkeys(spelled, ()))
    to_itself = [key for key in keys if key.parent.lower() == key.table.lower()]
    for key in keys:
        if key not in to_itself:
            order.add((key.schema, key.table.lower()), (key.schema, key.parent.lower()))
    for schema, lower in order.static_order():
        table = spelled[schema, lower]
        name = f"{target}.{identifier(schema)}.{identifier(table)}"
        own = [key for key in to_itself if (key.schema, key.table.lower()) == (schema, lower)]
        _copy_rows(connection, rows_of(schema, table), name, columns[schema, table], own)


def stored_columns(connection: DuckDBPyConnection, database: str) -> dict[tuple[str, str], list[str]]:
    """Those that are not generated, by schema and table."""
    stored = connection.execute(f"""
        SELECT schema_name, table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
        WHERE database_name = {literal(database)} AND NOT is_generated
            AND table_oid IN (SELECT table_oid FROM duckdb_tables())
        GROUP BY ALL ORDER BY ALL""").fetchall()
    return {(schema, table): names for schema, table, names in stored}


def _foreign_keys(connection: DuckDBPyConnection, database: str) -> list[_Constraint]:
    found = connection.execute(f"""
        SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
        FROM duckdb_constraints()
        WHERE database_name = {literal(database)} AND constraint_type = 'FOREIGN KEY'""").fetchall()
    return [_Constraint(*row) for row in found]


def _copy_rows(
    connection: DuckDBPyConnection, source: str, target: str, columns: list[str], keys: list[_Constraint]
) -> None:
    """A generation at a time. The last insert takes what is left, so that no row is lost unnoticed."""
    names = ", ".join(map(identifier, columns))
    left = f"SELECT {names} FROM {source}" + (f" EXCEPT ALL SELECT {names} FROM {target}" if keys else "")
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


OFFLINE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
MACHINE_FAULTS = (duckdb.IOException, duckdb.FatalException, duckdb.OutOfMemoryException)
OLD_STORAGE = "v1.4.0"
Built = TypeVar("Built")
OURS = "database_name = current_database()"
READS_FILES = re.compile(r"\b(read_\w+|\w+_scan|glob)\s*\(|FROM ['\"][^'\"]*/", re.IGNORECASE)

# What an agent can learn of a database besides its rows.
DEFINITIONS = {
    "tables": f"SELECT schema_name, table_name, comment FROM duckdb_tables() WHERE {OURS}",
    "views": f"SELECT schema_name, view_name, sql, comment FROM duckdb_views() WHERE {OURS} AND NOT internal",
    "columns": f"""SELECT schema_name, table_name, column_index, column_name, data_type, column_default,
        comment FROM duckdb_columns() WHERE {OURS} AND NOT internal""",
    "constraints": f"""SELECT schema_name, table_name, constraint_type, constraint_column_names,
        referenced_table FROM duckdb_constraints() WHERE {OURS}""",
    "macros": f"""SELECT schema_name, function_name, parameters, macro_definition, comment
        FROM duckdb_functions() WHERE {OURS} AND NOT internal""",
}


def in_oldest_storage(build: Callable[[str], Built]) -> Built:
    """Build in a storage version that an older DuckDB can open, unless the data's types forbid it."""
    try:
        return build(OLD_STORAGE)
    except InputError as error:
        if "storage version" not in str(error):
            raise
        return build("latest")


def connect(path: Path | str = ":memory:", **config: str) -> duckdb.DuckDBPyConnection:
    """A connection that downloads no extension, prints nothing and works in UTC."""
    connection = duckdb.connect(path, config=OFFLINE | config)
    return connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


@contextmanager
def new_database(path: Path, storage: str = "latest") -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to an empty database, which appears at `path` if all went well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        scratch = folder / "leadline_build.duckdb"
        try:
            with connect(scratch, storage_compatibility_version=storage) as connection:
                yield connection
                connection.execute("CHECKPOINT")
        except MACHINE_FAULTS as error:
            raise InputError(f"{path} cannot be written: {first_line(error)}.") from None
        shutil.move(scratch, path)


def seal(connection: duckdb.DuckDBPyConnection) -> None:
    """From here on, no SQL on this connection can reach a file or a host."""
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")


def attached(database: Path, name: str = "release", **config: str) -> DuckDBPyConnection:
    """It reads a database that other connections may have open with other settings."""
    return connect(**config).execute(
        f"ATTACH {literal(database)} AS {name} (READ_ONLY, TYPE duckdb); USE {name}"
    )


def sealed_release(database: Path, **config: str) -> DuckDBPyConnection:
    """For questions' SQL. One thread adds floats in one order, so a value is the same on every machine."""
    seal(connection := attached(database, "release", threads="1", **config))
    return connection


def copy_database(connection: duckdb.DuckDBPyConnection, source: Path) -> None:
    """Copy the content, not the bytes, in which rows that were deleted can linger."""
    try:
        connection.execute(f"ATTACH {literal(source)} AS leadline_source (READ_ONLY, TYPE duckdb)")
        copy_content(connection, "leadline_source", "leadline_build")
        connection.execute("DETACH leadline_source")
    except duckdb.Error as error:
        is_open = "lock" in str(error).lower() or "conflict" in str(error).lower()
        cure = "Close the program that has it open." if is_open else "Copy or build it again."
        raise InputError(f"{source} cannot be read as a DuckDB file: {first_line(error)}. {cure}") from None
    seal(connection)
    _require_self_contained(connection, source)


def _require_self_contained(connection: duckdb.DuckDBPyConnection, source: Path) -> None:
    cure = "Store its rows with CREATE TABLE ... AS, or drop it."
    for schema, view, *_ in connection.execute(DEFINITIONS["views"]).fetchall():
        try:
            connection.execute(f"DESCRIBE FROM {identifier(schema)}.{identifier(view)}")
        except duckdb.Error as error:
            cause = f"the view '{view}' does not work from this database alone ({first_line(error)})"
            raise InputError(f"{source}: {cause}. {cure}") from None
    for _, macro, _, definition, _ in connection.execute(DEFINITIONS["macros"]).fetchall():
        if READS_FILES.search(definition):
            raise InputError(f"{source}: the macro '{macro}' reads files outside the database. {cure}")
    if not connection.execute(DEFINITIONS["tables"]).fetchall():
        raise InputError(f"{source} holds no tables.")


def content_hashes(
    connection: duckdb.DuckDBPyConnection, known: Mapping[str, Sequence[int]] = {}
) -> tuple[str, dict[str, str]]:
    """The hash of a database's definitions and rows, and that of each table by its `table_name`.

    Trial keys hold the first, so it must never change. `known` has the `row_sums` of some tables in `main`.
    """
    content = {kind: connection.execute(query).fetchall() for kind, query in DEFINITIONS.items()}
    content["rows"] = [
        (schema, table, *((schema == "main" and known.get(table)) or row_sums(connection, schema, table)))
        for schema, table, _ in content["tables"]
    ]
    columns = grouped(content["columns"], lambda column: column[:2])
    tables = {
        table_name(*rows[:2]): hash_json([rows, sorted(each[2:5] for each in columns[rows[:2]])])
        for rows in content["rows"]
    }
    return hash_json({kind: sorted(map(hash_json, entries)) for kind, entries in content.items()}), tables


def table_name(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"


def row_sums(connection: duckdb.DuckDBPyConnection, schema: str, table: str) -> tuple[int, ...]:
    """The count of rows and the sum of their MD5s. A sum, since the order of rows differs between builds."""
    name = f"{identifier(schema)}.{identifier(table)}"
    cells = ", ".join(
        _cell(column, kind) for column, kind, *_ in connection.execute(f"DESCRIBE {name}").fetchall()
    )
    halves = ", ".join(f"coalesce(sum(('0x' || digest[{part}])::UBIGINT), 0)" for part in ("1:16", "17:32"))
    query = f"SELECT count(*), {halves} FROM (SELECT md5(concat_ws(',', {cells})) AS digest FROM {name})"
    return connection.execute(query).fetchall()[0]


def _cell(column: str, kind: str) -> str:
    """A value as text that no other value or run of values shares."""
    value = identifier(column)
    if kind in ("BIGINT", "INTEGER", "DOUBLE"):
        return f"coalesce({value}::VARCHAR, '')"
    # DuckDB has changed how it prints nested values, but JSON stays.
    is_nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "UNION"))
    text = f"to_json({value})::VARCHAR" if is_nested else f"{value}::VARCHAR"
    return f"""coalesce('"' || replace({text}, '"', '""') || '"', '')"""


COLUMNS = f"""SELECT schema_name, table_name, column_name, data_type, coalesce(comment, '')
    FROM duckdb_columns() WHERE {OURS} AND NOT internal ORDER BY schema_name, table_name, column_index"""
KEYS = f"""SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE {OURS} AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') ORDER BY ALL"""


def described_tables(database: Path, readings: Sequence[TableReading]) -> list[TableReading]:
    """Each table and view, with the database's own comments and keys where its file gave none."""
    with connect(database, access_mode="read_only") as connection:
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


def is_whole(part: Path, key: str) -> bool:
    """Whether a part of a split database is sound. DuckDB tests the checksum of each block that it reads."""
    try:
        with attached(part, "part") as connection:
            tables = [row[:2] for row in connection.execute(DEFINITIONS["tables"]).fetchall()]
            if ("main", key) in tables:
                return row_order(connection, f"FROM {identifier(key)}") is not None
            # Definitions hold no rows, so a table with rows is another part.
            return not any(row_sums(connection, *table)[0] for table in tables)
    except duckdb.Error:
        return False


def row_order(connection: DuckDBPyConnection, rows: str) -> int:
    """A digest ignores the order of rows, but a release keeps it."""
    numbered = f"SELECT row_number() OVER () AS place, hash(*COLUMNS(*)) AS cells FROM ({rows})"
    [(order,)] = connection.execute(f"SELECT sum(hash(place, cells)) FROM ({numbered})").fetchall()
    return int(order or 0)
