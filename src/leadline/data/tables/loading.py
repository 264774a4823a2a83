"""The one reader of users' tables: CSV, TSV, either gzipped, Parquet and xlsx."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb

from leadline.core.errors import InputError
from leadline.data.sql import first_line, identifier, parquet_scan
from leadline.data.tables.column_types import respelled_columns, typed_columns
from leadline.data.tables.headers import column_names, match_columns
from leadline.data.tables.staging import staged
from leadline.data.tables.table_files import is_parquet, open_table

if TYPE_CHECKING:
    import pyarrow

__all__ = ["load_respelled", "load_table", "match_columns", "read_numbered_rows", "read_rows", "read_table"]


class NumberedRows(NamedTuple):
    by_line: dict[int, dict[str, str]]
    semicolons: bool


def load_table(
    connection: duckdb.DuckDBPyConnection, name: str, path: Path, *, as_text: bool = False
) -> None:
    """Create or replace the table `name`, in the file's order of rows.

    With `as_text`, each cell keeps its spelling but for padding, and only an empty cell is NULL.
    """
    load = _load_parquet if is_parquet(path) else _load_rows
    try:
        load(connection, name, path, as_text)
    except duckdb.Error as error:
        raise InputError(f"{path} cannot be read as a table: {first_line(error)}.") from None


def load_respelled(
    connection: duckdb.DuckDBPyConnection, name: str, path: Path, texts: Sequence[str]
) -> None:
    """As text, with numbers and dates in their plain spelling. The columns in `texts` stay as written."""
    with _cells(connection, path) as (cells, names, semicolons):
        kept = match_columns(names.values(), texts, path).values()
        others = {sql: column for sql, column in names.items() if column not in kept}
        respelled = respelled_columns(connection, cells, others, path, semicolons=semicolons)
        values = {sql: sql for sql in names} | dict(zip(others, respelled, strict=True))
        _create(connection, name, values.values(), names.values(), cells)


def read_table(path: Path, *, as_text: bool = False) -> "pyarrow.Table":
    with duckdb.connect() as connection:
        load_table(connection, "file", path, as_text=as_text)
        return connection.table("file").to_arrow_table()


def read_rows(path: Path, expected: Sequence[str] = ()) -> list[dict[str, str]]:
    """Rows of text, with "" for an empty cell. Columns that match an expected name get that name."""
    return list(read_numbered_rows(path, expected).by_line.values())


def read_numbered_rows(path: Path, expected: Sequence[str] = ()) -> NumberedRows:
    """The same by the line on which each row starts, for messages."""
    if is_parquet(path):
        table = read_table(path, as_text=True)
        header, semicolons = table.column_names, False
        rows = {n: [cell or "" for cell in row.values()] for n, row in enumerate(table.to_pylist(), start=1)}
    else:
        with open_table(path, expected) as file:
            header, rows, semicolons = file.layout.header, dict(file.layout.rows), file.separator == ";"
    filled = [any(cells[position] for cells in rows.values()) for position in range(len(header))]
    names = column_names(header, filled, path)
    renamed = {found: name for name, found in match_columns(names.values(), expected, path).items()}
    by_line = {
        line: {renamed.get(name, name): cells[position] for position, name in names.items()}
        for line, cells in rows.items()
    }
    return NumberedRows(by_line, semicolons)


def _load_parquet(connection: duckdb.DuckDBPyConnection, name: str, path: Path, as_text: bool) -> None:
    header = connection.sql(f"FROM {parquet_scan(path)}").columns
    names = column_names(header, [True] * len(header), path)
    values = [identifier(column) + ("::VARCHAR" if as_text else "") for column in header]
    _create(connection, name, values, names.values(), parquet_scan(path))


def _load_rows(connection: duckdb.DuckDBPyConnection, name: str, path: Path, as_text: bool) -> None:
    with _cells(connection, path) as (cells, names, semicolons):
        values = names if as_text else typed_columns(connection, cells, names, path, semicolons=semicolons)
        _create(connection, name, values, names.values(), cells)


@contextmanager
def _cells(connection: duckdb.DuckDBPyConnection, path: Path) -> Iterator[tuple[str, dict[str, str], bool]]:
    """The staged table, its columns' names in the file, and whether semicolons separate them."""
    with open_table(path) as file, staged(connection, file) as cells:
        [filled] = connection.execute(f"SELECT count(COLUMNS(*)) > 0 FROM {cells}").fetchall()
        names = {f"c{at}": column for at, column in column_names(file.layout.header, filled, path).items()}
        yield cells, names, file.separator == ";"


def _create(
    connection: duckdb.DuckDBPyConnection, name: str, values: Iterable[str], names: Iterable[str], source: str
) -> None:
    columns = ", ".join(f"{value} AS {identifier(as_)}" for value, as_ in zip(values, names, strict=True))
    connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS SELECT {columns} FROM {source}")
