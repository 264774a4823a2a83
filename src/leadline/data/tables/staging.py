"""A file's rows as a temporary DuckDB table of trimmed text, with columns `c0`, `c1` and so on.

DuckDB reads a regular file itself. Any other goes row by row through `layout`, which defines the result.
"""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from leadline.data import limits
from leadline.data.sql import csv_scan, literal
from leadline.data.tables.bodies import TOTAL, totalled_names
from leadline.data.tables.rows import Row
from leadline.data.tables.spellings import PADDING
from leadline.data.tables.table_files import TableFile
from leadline.data.text import too_large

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
