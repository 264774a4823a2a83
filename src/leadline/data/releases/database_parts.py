"""Splits a database into a file of definitions and a file for each table, and joins them again.

The parts are DuckDB files, as Parquet would change some types. Two writes of one differ in their bytes,
so a part is named by a key of its content, and holds that key.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.releases.databases import (
    DEFINITIONS,
    OURS,
    attached,
    copy_rows,
    in_oldest_storage,
    new_database,
    row_order,
    row_sums,
    stored_columns,
    table_name,
)
from leadline.data.releases.objects import Objects
from leadline.data.sql import first_line, identifier, literal

STATEMENTS = [
    *(f"SELECT sql FROM duckdb_{kind}() WHERE {OURS}" for kind in ("tables", "indexes", "sequences")),
    f"SELECT schema_name FROM duckdb_schemas() WHERE {OURS}",
    f"SELECT schema_name, type_name, logical_type, labels FROM duckdb_types() WHERE {OURS} AND NOT internal",
]
"""What a database defines, beyond what enters its digest."""
SMALLEST_BLOCK = 16_384


def split(
    database: Path, hashes: Mapping[str, str], keys: Mapping[str, str], objects: Objects
) -> tuple[str, dict[str, str]]:
    """Store the parts that are new. Returns the definitions' object, and each table's by its name.

    `keys` has those of the tables that came from a stored part, whose rows need no second look.
    """
    with attached(database, "whole") as connection:
        found = [connection.execute(each).fetchall() for each in (*DEFINITIONS.values(), *STATEMENTS)]
        key = hash_json([sorted(map(hash_json, entries)) for entries in found])
        copy = "COPY FROM DATABASE whole TO part (SCHEMA)"
        definitions = objects.add(f"definitions/{key}.duckdb", partial(_write, connection, copy))
        tables = {}
        for (schema, table), columns in stored_columns(connection, "whole").items():
            name, source = table_name(schema, table), f"whole.{identifier(schema)}.{identifier(table)}"
            rows = f"SELECT {', '.join(map(identifier, columns))} FROM {source}"
            content = hashes.get(name) or row_sums(connection, schema, table)
            key = keys.get(name) or hash_json(
                [content, connection.execute(f"DESCRIBE {rows}").fetchall(), row_order(connection, rows)]
            )
            copy = f"CREATE TABLE part.{identifier(key)} AS {rows}"
            tables[name] = objects.add(f"tables/{key}.duckdb", partial(_write, connection, copy))
    return definitions, tables


def join(database: Path, definitions: Path, tables: Mapping[str, Path]) -> None:
    def build(storage: str) -> None:
        with new_database(database, storage) as connection:

            def rows_of(schema: str, table: str) -> str:
                part = tables[table_name(schema, table)]
                connection.execute("DETACH DATABASE IF EXISTS part")
                connection.execute(f"ATTACH {literal(part)} AS part (READ_ONLY, TYPE duckdb)")
                return f"part.{identifier(part.stem)}"

            try:
                connection.execute(f"ATTACH {literal(definitions)} AS defined (READ_ONLY, TYPE duckdb)")
                connection.execute("COPY FROM DATABASE defined TO leadline_build (SCHEMA)")
                copy_rows(connection, "defined", "leadline_build", rows_of)
            except duckdb.Error as error:
                raise InputError(f"{database} cannot be built: {first_line(error)}.") from None

    in_oldest_storage(build)


def _write(connection: DuckDBPyConnection, statement: str, part: Path) -> None:
    def write(storage: str) -> None:
        part.unlink(missing_ok=True)
        options = f"TYPE duckdb, BLOCK_SIZE {SMALLEST_BLOCK}, STORAGE_VERSION {literal(storage)}"
        try:
            connection.execute(f"ATTACH {literal(part)} AS part ({options}); {statement}; CHECKPOINT part")
        except duckdb.Error as error:
            raise InputError(f"{part.parent} cannot be written: {first_line(error)}.") from None
        finally:
            connection.execute("DETACH DATABASE IF EXISTS part")

    in_oldest_storage(write)
