"""Self-contained DuckDB files: writing one, and hashing what it holds."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb

from leadline.core.disk.scratch import scratch_folder
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.data.releases.foreign_keys import copy_content
from leadline.data.sql import first_line, identifier, literal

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


def connect(path: Path, **config: str) -> duckdb.DuckDBPyConnection:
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


def content_hashes(connection: duckdb.DuckDBPyConnection) -> tuple[str, dict[str, str]]:
    """The hash of a database's definitions and rows, and that of each table by its `table_name`.

    Trial keys hold the first, so it must never change.
    """
    content = {kind: connection.execute(query).fetchall() for kind, query in DEFINITIONS.items()}
    content["rows"] = [
        (schema, table, *_rows(connection, schema, table)) for schema, table, _ in content["tables"]
    ]
    columns = grouped(content["columns"], lambda column: column[:2])
    tables = {
        table_name(*rows[:2]): hash_json([rows, sorted(each[2:5] for each in columns[rows[:2]])])
        for rows in content["rows"]
    }
    return hash_json({kind: sorted(map(hash_json, entries)) for kind, entries in content.items()}), tables


def table_name(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"


def _rows(connection: duckdb.DuckDBPyConnection, schema: str, table: str) -> tuple[int, ...]:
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
