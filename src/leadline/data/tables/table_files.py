"""Opens a file of rows in any format, and stages its cells in DuckDB as text.

DuckDB reads a regular file itself. Any other goes row by row through `layout`, which defines the result.
"""

import csv
import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.sql import csv_scan, literal
from leadline.data.tables.datapackages import declared_beside
from leadline.data.tables.delimited import as_utf8, delimited_rows, find_dialect
from leadline.data.tables.dialects import SPACES, Dialect
from leadline.data.tables.layout import TOTAL, Layout, find_layout, totalled_names
from leadline.data.tables.rows import Row
from leadline.data.tables.spellings import PADDING
from leadline.data.tables.workbooks import XLS_MARK, workbook_rows
from leadline.data.text import open_bytes, too_large

ZIP_MARK = b"PK\x03\x04"
PARQUET_MARK = b"PAR1"
OTHER_FORMATS = {
    b"\xfd7zxz|bzh\\d1ay|\\(\xb5/\xfd": "packed with xz, bzip2 or zstd (unpack it)",
    b"version https://git-lfs": "a Git LFS pointer, not the data (run `git lfs pull`)",
    b"<!doctype html|<html": "a web page",
    rb"<\?xml": "XML",
    b"%pdf": "a PDF",
    rb'{\s*"|\[\s*{': "JSON",
}


@dataclass(frozen=True)
class TableFile:
    path: Path
    layout: Layout
    scratch: Path
    utf8: Path | None = None
    """The file or a copy of it in plain UTF-8, if it is text."""
    separator: str = ","

    def is_regular(self) -> bool:
        """Whether DuckDB may read from `first_line` to the end, if it watches for odd rows."""
        dialect, body = self.layout.dialect, self.layout.body
        if dialect.end or dialect.has_labels or dialect.escape or self.separator == SPACES:
            return False
        skips_amid_data = max(dialect.skipped_lines, default=0) > (self.layout.first_line or 0)
        if skips_amid_data or not self.can_skip_to_data() or (dialect.quote != '"' and self.has_quotes):
            return False
        return not (body and body.may_end_table(self._last_row()))

    @cached_property
    def has_quotes(self) -> bool:
        assert self.utf8
        quotes = {'"', self.layout.dialect.quote} - {""}
        with self.utf8.open("rb") as file:
            chunks = iter(lambda: file.read(2**20), b"")
            return any(each.encode() in chunk for chunk in chunks for each in quotes)

    @property
    def comment(self) -> str:
        """A row that starts so may not be data."""
        body = self.layout.body
        return self.layout.dialect.comment or ("#" if body and body.is_guessed else "")

    def _last_row(self) -> Row:
        assert self.utf8
        with self.utf8.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - limits.ROW_BYTES, 0))
            line = file.read().rstrip(b"\n").rpartition(b"\n")[2].decode(errors="replace")
        return Row(0, [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator))] or [""])

    def can_skip_to_data(self) -> bool:
        """DuckDB skips rows, not lines. The two agree where each quote above the data closes on its line."""
        if self.utf8 is None or self.layout.first_line is None:
            return False
        separator = re.escape(self.separator)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        with self.utf8.open(encoding="utf-8") as file:
            above = islice(file, self.layout.first_line - 1)
            return all(re.fullmatch(rf"{cell}(?:{separator}{cell})*", line.rstrip("\n")) for line in above)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" or _start(path).startswith(PARQUET_MARK + b"\x15")


@contextmanager
def open_table(
    path: Path, expected: Sequence[str] = (), dialect: Dialect | None = None
) -> Iterator[TableFile]:
    """`dialect` is what is declared of the file, by default in a `datapackage.json` beside it."""
    start, dialect = _start(path), dialect or declared_beside(path)
    inline = dialect.inline if dialect else None
    for mark, kind in OTHER_FORMATS.items():
        if inline is None and re.match(mark, start.removeprefix(BOM_UTF8).lstrip().lower()):
            raise InputError(f"{path} is {kind}. A table must be CSV, TSV, Parquet or xlsx.")
    with scratch_folder() as scratch:
        if inline is not None:
            yield TableFile(path, find_layout(_inline_rows(inline), path, expected, dialect), scratch)
            return
        if start.startswith((ZIP_MARK, XLS_MARK)):
            sheet = dialect.sheet if dialect else None
            where = f"{path}, sheet '{sheet}'" if sheet else path
            yield TableFile(path, find_layout(workbook_rows(path, sheet), where, expected, dialect), scratch)
            return
        if dialect and dialect.parts:
            utf8 = _joined(path, dialect, scratch)
        else:
            utf8 = as_utf8(path, scratch / "utf8.csv", dialect.encoding if dialect else None)
        dialect = find_dialect(utf8, path, dialect)
        assert dialect.separator
        layout = find_layout(delimited_rows(utf8, dialect.separator, path, dialect), path, expected, dialect)
        yield TableFile(path, layout, scratch, utf8, dialect.separator)


def _inline_rows(rows: list[Any]) -> Iterator[Row]:
    if rows and all(isinstance(row, dict) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))
        rows = [names, *([row.get(name) for name in names] for row in rows)]
    for line, row in enumerate(rows, start=1):
        cells = ("" if cell is None else cell for cell in (row if isinstance(row, list) else [row]))
        yield Row(line, [cell.strip() if isinstance(cell, str) else json.dumps(cell) for cell in cells])


def _joined(first: Path, dialect: Dialect, scratch: Path) -> Path:
    """The parts of a table as one file, without the header that each may repeat."""
    folder = first.parents[len(Path(dialect.parts[0]).parts) - 1]
    height = 1 if dialect.header_lines is None else max(dialect.header_lines, default=0)
    joined, header = scratch / "joined.csv", None
    with joined.open("w", encoding="utf-8") as target:
        for part in dialect.parts:
            with as_utf8(folder / part, scratch / "part.csv", dialect.encoding).open(
                encoding="utf-8"
            ) as file:
                lines = (line.rstrip("\n") + "\n" for line in file)
                top = list(islice(lines, height))
                if header and top != header and _words(top) == _words(header):
                    raise InputError(
                        f"{folder / part} has the columns of {first.name} in another order or spelling."
                    )
                target.writelines(lines if top == header else chain(top, lines))
                header = header or top
    return joined


def _words(lines: list[str]) -> list[str]:
    return sorted(re.findall(r"\w+", "".join(lines)))


def _start(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(32)


TABLE = "temp.leadline_cells"
# Below this size the rows are read in a moment either way.
DIRECT_BYTES = 256 * 1024


@contextmanager
def staged(connection: duckdb.DuckDBPyConnection, file: TableFile) -> Iterator[str]:
    try:
        if not _stage_directly(connection, file):
            _stage_row_by_row(connection, file)
        yield TABLE
    finally:
        connection.execute(f"DROP TABLE IF EXISTS {TABLE}")


def _stage_directly(connection: duckdb.DuckDBPyConnection, file: TableFile) -> bool:
    header, first_line = file.layout.header, file.layout.first_line
    if file.utf8 is None or first_line is None or file.utf8.stat().st_size < DIRECT_BYTES:
        return False
    if not file.is_regular():
        return False
    try:
        _stage(connection, file.utf8, file.separator, len(header), skip=first_line - 1, parallel=True)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException):
        return False
    others = ", ".join(f"c{position}" for position in range(1, len(header))) or "c0"
    irregular = [
        f"coalesce({others}) IS NULL",
        " AND ".join(f"coalesce(c{at}, '') = {literal(name)}" for at, name in enumerate(header[:20])),
        *([f"starts_with(c0, {literal(file.comment)})"] if file.comment else []),
    ]
    for position in range(len(header)) if file.has_quotes else ():
        # DuckDB takes a quote after two or more spaces for a part of the cell. A stray quote joins lines.
        irregular.append(f"starts_with(c{position}, '\"') OR contains(c{position}, chr(10))")
    if connection.execute(f"FROM {TABLE} WHERE true IN ({', '.join(irregular)}) LIMIT 1").fetchall():
        return False
    body = file.layout.body
    if not body or not body.is_guessed or not (rows := _possible_totals(connection, len(header), first_line)):
        return True
    with file.utf8.open("rb") as lines:
        if rows[-1].line != max(number for number, line in enumerate(lines, 1) if line != b"\n"):
            return False  # DuckDB skipped an empty line, so the rows' line numbers are wrong.
    list(body.tidy(rows))  # It doubts the totals among them.
    return True


def _possible_totals(connection: duckdb.DuckDBPyConnection, width: int, first_line: int) -> list[Row]:
    """The rows that may be totals, each with the row above it, and then the table's last row."""
    cells = ", ".join(f"c{position}" for position in range(width))
    numbered = f"(SELECT {first_line - 1} + row_number() OVER () AS line, * FROM {TABLE})"
    says_total = f"concat_ws(' ', {cells}) ILIKE '%total%'"
    distinct = f"SELECT DISTINCT unnest([{cells}]) AS cell FROM {TABLE} WHERE {says_total}"
    labels = connection.execute(f"FROM ({distinct}) WHERE cell ILIKE '%total%'").fetchall()
    names = {label: totalled_names(label) for (label,) in labels}

    def lines_with(texts: set[str]) -> str:
        every_cell = f"SELECT line, lower(unnest([{cells}])) AS cell FROM {numbered}"
        wanted = f"SELECT unnest(string_split({literal(chr(10).join(texts))}, chr(10)))"
        return f"SELECT line FROM ({every_cell}) WHERE {bool(texts)} AND cell IN ({wanted})"

    # `Total` alone is a total anywhere, and `North total` only below a row that has the cell `North`.
    alone = lines_with({label.lower() for label in names if "" in names[label]})
    named = lines_with({name for each in names.values() for name in each})
    found = connection.execute(f"""
        WITH totals AS (
            {alone}
            UNION SELECT line FROM {numbered} WHERE {says_total} AND line - 1 IN ({named})
            UNION SELECT line FROM {numbered}
                WHERE regexp_full_match(coalesce({cells}), {literal(TOTAL.pattern)}, 'i'))
        FROM {numbered} WHERE line IN (
            SELECT unnest([line - 1, line, (SELECT {first_line - 1} + count(*) FROM {TABLE})]) FROM totals)
        ORDER BY line""").fetchall()
    return [Row(line, [cell or "" for cell in row]) for line, *row in found]


def _stage_row_by_row(connection: duckdb.DuckDBPyConnection, file: TableFile) -> None:
    tidy = file.scratch / "tidy.csv"
    with tidy.open("w", encoding="utf-8", newline="") as output:
        csv.writer(output, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(
            row.cells for row in file.layout.rows
        )
    try:
        # The parallel reader fails where a line inside a cell looks like a row. The other one is fit for our
        # own copy alone: it ends without a word at a quote that is never closed.
        _stage(connection, tidy, ",", len(file.layout.header), skip=0, parallel=False)
    except duckdb.InvalidInputException as error:
        if "Maximum line size" in str(error):
            raise too_large(f"A row of {file.path}", limits.ROW_BYTES) from None
        raise


def _stage(
    connection: duckdb.DuckDBPyConnection, path: Path, separator: str, width: int, skip: int, parallel: bool
) -> None:
    names = [f"c{position}" for position in range(width)]
    cells = ", ".join(f"nullif({_trimmed(name)}, '') AS {name}" for name in names)
    source = csv_scan(path, separator, names, skip, parallel=parallel)
    connection.execute(f"CREATE OR REPLACE TEMP TABLE {TABLE} AS SELECT {cells} FROM {source}")


def _trimmed(cell: str) -> str:
    # Trimming is slow, and few cells need it: only those with other than printable ASCII at an end.
    is_bare = f"{cell} >= '!' AND {cell} < '~' AND {cell}[-1] BETWEEN '!' AND '~'"
    return f"CASE WHEN {is_bare} THEN {cell} ELSE trim({cell}, {literal(PADDING)}) END"
