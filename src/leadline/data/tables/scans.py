"""Goes through a table that is too large to load, with the same result as `load_table` gives."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import duckdb
import numpy as np
import pyarrow
import pyarrow.csv

from leadline.data import limits
from leadline.data.sql import (
    LONGEST_LINE,
    csv_scan,
    identifier,
    literal,
    parquet_scan,
    unreadable,
)
from leadline.data.tables.headers import column_names, match_columns
from leadline.data.tables.loading import load_respelled, load_table, select_as
from leadline.data.tables.spellings import LOCAL_VALUE
from leadline.data.tables.table_files import TableFile, is_parquet, open_table

# Small enough to stay in the processor's cache.
CHUNK = 96 * 1024


@dataclass(frozen=True)
class BareRows:
    path: Path
    start: int
    """The place of the first row's first byte."""
    separator: str
    width: int

    @classmethod
    def of(cls, file: TableFile) -> "BareRows | None":
        """For a text file that has rows, and no padding around any cell."""
        assert file.utf8 and file.layout.first_line
        header, separator = file.layout.header, file.separator
        # Arrow would pass over a misplaced quote. A row with one cell at most may be a remark.
        marks = ['"', separator.join(header), separator * (len(header) - 1) + "\n"]
        marks += [f"\n{file.comment}"] if file.comment else []
        with file.utf8.open("rb") as content:
            start = sum(map(len, islice(content, file.layout.first_line - 1)))
            if any(mark.encode() in lines for lines in whole_lines(content) for mark in marks):
                return None
        return cls(file.utf8, start, separator, len(header))

    def batches(self, types: Mapping[int, Any], nulls: Sequence[str]) -> Iterator[Any]:
        """The columns at some positions. Text is never null. What does not fit is ArrowInvalid."""
        wanted = {str(position): kind for position, kind in types.items()}
        # Arrow reads ahead in a thread, and closes the file when that is done with it.
        content = pyarrow.OSFile(bytes(self.path))
        content.seek(self.start)
        yield from pyarrow.csv.open_csv(
            content,
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(self.width))), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), null_values=nulls),
        )


def whole_lines(content: BinaryIO) -> Iterator[bytes]:
    """The rest of a file in pieces, each with a line ending before and after it."""
    while lines := content.read(CHUNK) + content.readline():
        yield b"\n%b\n" % lines


Result = TypeVar("Result")

# Arrow's stream passes DuckDB's errors on as OSError.
SCAN_ERRORS = (duckdb.Error, OSError)
# DuckDB's own choice takes 250 MB more. It drops a last line that is longer than this, without a word.
BUFFER = LONGEST_LINE
ROWS_TO_SPOT_LOCAL = 1000


def scan_table(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    path: Path,
    use: Callable[[BareRows | None], Result],
    texts: Sequence[str] = (),
    *,
    respell: bool = False,
) -> Result:
    """Call `use` while `name` holds the file's rows: as text, or for Parquet in their own types.

    `name` is a view of the file where that is possible, and `use` may then get a quicker way to the same
    rows. If a view meets a row that does not fit, `use` is called again without it.
    Decimal commas and dates such as 31.12.2024 are respelled, except in the columns in `texts`, if the
    first rows show any or with `respell`.
    """

    def create_view(header: list[str], values: Iterable[str], source: str) -> None:
        query = select_as(values, column_names(header, [True] * len(header), path).values(), source)
        connection.execute(f"CREATE OR REPLACE TEMP VIEW {identifier(name)} AS {query}")

    try:
        if is_parquet(path):
            header = connection.sql(f"FROM {parquet_scan(path)}").columns
            create_view(header, map(identifier, header), parquet_scan(path))
            return use(None)
        with open_table(path) as file:
            places = [f"c{position}" for position in range(len(file.layout.header))]
            is_local = respell or file.layout.dialect.changes_cells or _has_local_values(file, texts)
            if not is_local and _is_plain(file):
                with suppress(*SCAN_ERRORS):
                    create_view(file.layout.header, places, _plain_scan(file, places))
                    return use(BareRows.of(file))
        connection.execute(f"DROP VIEW IF EXISTS {identifier(name)}")
        if is_local:
            load_respelled(connection, name, path, texts)
        else:
            load_table(connection, name, path, as_text=True)
        try:
            return use(None)
        finally:
            connection.execute(f"DROP TABLE {identifier(name)}")
    except SCAN_ERRORS as error:
        raise unreadable(path, error) from None


def _has_local_values(file: TableFile, texts: Sequence[str]) -> bool:
    header = file.layout.header
    kept = match_columns(header, texts, file.path).values()
    others = [position for position, name in enumerate(header) if name not in kept]
    rows = islice(file.layout.rows, ROWS_TO_SPOT_LOCAL)
    return any(LOCAL_VALUE.fullmatch(row.cells[position]) for row in rows for position in others)


def _is_plain(file: TableFile) -> bool:
    """Every column has a name, no line is near the size of a buffer, and no cell could have padding."""
    if file.utf8 is None or not file.is_regular() or not all(file.layout.header):
        return False
    if not file.separator.isascii():
        return False
    with file.utf8.open("rb") as content:
        for lines in whole_lines(content):
            letters = np.frombuffer(lines, np.int8)
            edge = (letters == ord(file.separator)) | (letters == ord("\n")) | (letters == ord('"'))
            # As signed bytes, spaces, control characters and all that is not ASCII are 32 or less.
            blank = (letters <= ord(" ")) & ~edge
            if len(lines) > limits.ROW_BYTES or (blank[1:-1] & (edge[:-2] | edge[2:])).any():
                return False
    return True


def _plain_scan(file: TableFile, places: list[str]) -> str:
    """It fails at a row that may be empty, a remark or a header."""
    assert file.utf8 and file.layout.first_line
    others_empty = " AND ".join(f"{place} IS NULL" for place in places[1:] or places)
    irregular = f"c0 = {literal(file.layout.header[0])} OR {others_empty}"
    irregular += f" OR starts_with(c0, {literal(file.comment)})" if file.comment else ""
    rows = csv_scan(file.utf8, file.separator, places, file.layout.first_line - 1, buffer_size=BUFFER)
    return f"{rows} WHERE CASE WHEN {irregular} THEN error('irregular row') ELSE true END"
