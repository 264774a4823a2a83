"""The one reader of users' tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb

from leadline.core.errors import InputError
from leadline.data.sql import identifier, literal


def load_table(
    connection: duckdb.DuckDBPyConnection, name: str, path: Path, *, as_text: bool = False
) -> None:
    """Create the table `name`. With `as_text` every column is text, and only an empty cell is NULL."""
    options = f"{literal(path)}, header=true, sample_size=-1, all_varchar={as_text}"
    source = f"read_parquet({literal(path)})" if path.suffix == ".parquet" else f"read_csv({options})"
    try:
        connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS FROM {source}")
    except duckdb.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}") from None


def read_table(path: Path, *, as_text: bool = False) -> Any:
    with duckdb.connect() as connection:
        load_table(connection, "t", path, as_text=as_text)
        return connection.table("t").to_arrow_table()


def read_rows(path: Path) -> list[dict[str, str]]:
    return [{k: v or "" for k, v in row.items()} for row in read_table(path, as_text=True).to_pylist()]


def match_columns(found: Iterable[str], expected: Iterable[str]) -> dict[str, str]:
    """Each expected column that was found, regardless of case and padding, to its name in the file."""
    names = {name.strip().casefold(): name for name in found}
    return {name: names[name.casefold()] for name in expected if name.casefold() in names}
