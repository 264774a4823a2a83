"""Going through a table that is too large to load, with the same result as `load_table` gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import duckdb
import numpy as np

from leadline.core.errors import InputError
from leadline.data.headers import column_names, match_columns
from leadline.data.spellings import LOCAL_VALUE
from leadline.data.sql import csv_scan, first_line, identifier, literal, parquet_scan
from leadline.data.table_files import TableFile, is_parquet, open_table
from leadline.data.tables import load_respelled, load_table

Result = TypeVar("Result")

# Arrow's stream passes DuckDB's errors on as OSError.
SCAN_ERRORS = (duckdb.Error, OSError)
# Small enough to stay in the processor's cache.
CHUNK = 96 * 1024
ROWS_TO_SPOT_LOCAL = 1000


def scan_table(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    path: Path,
    use: Callable[[], Result],
    numbers: Iterable[str] = (),
    texts: Sequence[str] = (),
) -> Result:
    """Call `use` while `name` holds the file's rows: as text, or for Parquet in their own types.

    `name` is a view of the file where that is possible, and the columns in `numbers` may then be DOUBLE,
    which is quicker. If a view meets a cell or a row that does not fit, `use` is called again without it.
    Decimal commas and dates such as 31.12.2024 are respelled, except in the columns in `texts`.
    """
    try:
        if is_parquet(path):
            header = connection.sql(f"FROM {parquet_scan(path)}").columns
            _create_view(connection, name, path, header, map(identifier, header), parquet_scan(path))
            return use()
        with open_table(path) as file:
            places = [f"c{position}" for position in range(len(file.layout.header))]
            is_local = _has_local_values(file, texts)
            for rows in _plain_scans(file, places, numbers) if not is_local and _is_plain(file) else ():
                with suppress(*SCAN_ERRORS):
                    _create_view(connection, name, path, file.layout.header, places, rows)
                    return use()
        connection.execute(f"DROP VIEW IF EXISTS {identifier(name)}")
        if is_local:
            load_respelled(connection, name, path, texts)
        else:
            load_table(connection, name, path, as_text=True)
        try:
            return use()
        finally:
            connection.execute(f"DROP TABLE {identifier(name)}")
    except SCAN_ERRORS as error:
        raise InputError(f"{path} cannot be read as a table: {first_line(error)}.") from None


def _create_view(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    path: Path,
    header: list[str],
    values: Iterable[str],
    source: str,
) -> None:
    names = column_names(header, [True] * len(header), path).values()
    columns = ", ".join(f"{value} AS {identifier(as_)}" for value, as_ in zip(values, names, strict=True))
    connection.execute(f"CREATE OR REPLACE TEMP VIEW {identifier(name)} AS SELECT {columns} FROM {source}")


def _has_local_values(file: TableFile, texts: Sequence[str]) -> bool:
    header = file.layout.header
    kept = match_columns(header, texts, file.path).values()
    others = [position for position, name in enumerate(header) if name not in kept]
    rows = islice(file.layout.rows, ROWS_TO_SPOT_LOCAL)
    return any(LOCAL_VALUE.fullmatch(row.cells[position]) for row in rows for position in others)


def _is_plain(file: TableFile) -> bool:
    """Every column has a name, and no cell could have padding."""
    if file.utf8 is None or not file.can_skip_to_data() or not all(file.layout.header):
        return False
    if not file.separator.isascii():
        return False
    with file.utf8.open("rb") as content:
        while lines := content.read(CHUNK) + content.readline():
            letters = np.frombuffer(b"\n%b\n" % lines, np.int8)
            edge = (letters == ord(file.separator)) | (letters == ord("\n")) | (letters == ord('"'))
            # As signed bytes, spaces, control characters and all that is not ASCII are 32 or less.
            blank = (letters <= ord(" ")) & ~edge
            if (blank[1:-1] & (edge[:-2] | edge[2:])).any():
                return False
    return True


def _plain_scans(file: TableFile, places: list[str], numbers: Iterable[str]) -> Iterator[str]:
    """With numbers, then all as text. Each fails at a row that may be empty, a remark or a header."""
    assert file.utf8 and file.layout.first_line
    header = file.layout.header
    others_empty = " AND ".join(f"{place} IS NULL" for place in places[1:] or places)
    irregular = f"c0 = {literal(header[0])} OR {others_empty}"
    found = match_columns(header, numbers, file.path).values()
    numeric = tuple(place for place, name in zip(places[1:], header[1:], strict=True) if name in found)
    for doubles in dict.fromkeys([numeric, ()]):
        rows = csv_scan(file.utf8, file.separator, places, skip=file.layout.first_line - 1, doubles=doubles)
        yield f"{rows} WHERE CASE WHEN {irregular} THEN error('irregular row') ELSE true END"
