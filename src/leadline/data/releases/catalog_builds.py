"""A catalog's files and views as one database. The views are a stranger's SQL, and are treated so."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import duckdb

from leadline.core.errors import InputError
from leadline.data.catalogs.catalog import PLACEHOLDER, Manifest, ParquetPart
from leadline.data.releases.databases import in_oldest_storage, new_database, seal
from leadline.data.sql import first_line, identifier, literal, nodes_of, parquet_scan, syntax_tree

HARMLESS_TABLE_FUNCTIONS = frozenset({"generate_series", "range", "unnest"})
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def build_database(database: Path, manifest: Manifest, files: Mapping[str, Path]) -> None:
    """`files` gives the local copy of each part, by its path in the catalog."""
    in_oldest_storage(partial(_build, database, manifest, files))


def _build(database: Path, manifest: Manifest, files: Mapping[str, Path], storage: str) -> None:
    with new_database(database, storage) as connection:
        for name, parts in manifest.tables.items():
            try:
                selects = _selects(connection, parts, files)
                connection.execute(f"CREATE TABLE {identifier(name)} AS {next(selects)}")
                for select in selects:
                    _append(connection, name, select)
            except duckdb.Error as error:
                raise _refused(manifest, f"the table '{name}' cannot be read: {first_line(error)}") from None
        seal(connection)
        for name, template in manifest.views.items():
            sql = PLACEHOLDER.sub(lambda source: identifier(source[1]), template)
            try:
                if fault := _fault(connection, sql):
                    raise _refused(manifest, f"the view '{name}' {fault}")
                connection.execute(f"CREATE VIEW {identifier(name)} AS {sql}")
            except duckdb.Error as error:
                raise _refused(manifest, f"the view '{name}' fails: {first_line(error)}") from None


def _refused(manifest: Manifest, cause: str) -> InputError:
    return InputError(f"Release {manifest.version} of {manifest.root}: {cause}. Tell its publisher.")


def _selects(
    connection: duckdb.DuckDBPyConnection, parts: Sequence[ParquetPart], files: Mapping[str, Path]
) -> Iterator[str]:
    """A query for each file, with the partition columns that only its path holds."""
    values = [pair for part in parts for pair in part.partition.items()]
    text_columns = {
        column for column, value in values if value is not None and not WHOLE_NUMBER.fullmatch(value)
    }
    for part in parts:
        scan = parquet_scan(files[part.path])
        stored = {column.lower() for column in connection.sql(f"FROM {scan}").columns}
        added = []
        for column, value in part.partition.items():
            if column.lower() not in stored:
                kind = "VARCHAR" if column in text_columns else "BIGINT"
                added.append(f"{'NULL' if value is None else literal(value)}::{kind} AS {identifier(column)}")
        yield f"SELECT {', '.join(['*', *added])} FROM {scan}"


def _append(connection: duckdb.DuckDBPyConnection, name: str, select: str) -> None:
    """An insert would round a value to fit its column, so the table widens where the files differ."""
    table = identifier(name)
    both = f"FROM {table} UNION ALL BY NAME {select}"
    now, merged = connection.sql(f"FROM {table}"), connection.sql(both)
    if (now.columns, now.types) == (merged.columns, merged.types):
        connection.execute(f"INSERT INTO {table} BY NAME {select}")
    else:
        connection.execute(f"CREATE OR REPLACE TABLE {table} AS {both}")


def _fault(connection: duckdb.DuckDBPyConnection, sql: str) -> str | None:
    parsed = syntax_tree(connection, sql)
    functions = (node["function"] for node in nodes_of(parsed) if node.get("type") == "TABLE_FUNCTION")
    called = {each["function_name"].lower() for each in functions}
    if parsed["error"] or len(parsed["statements"]) != 1:
        return "is not a single SELECT"
    if refused := called - HARMLESS_TABLE_FUNCTIONS:
        return f"calls {min(refused)}(), but may read only the release's tables"
    return None
