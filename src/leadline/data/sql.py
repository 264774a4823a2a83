"""Putting users' names, text and paths into SQL so that they stay names, text and paths."""

import glob
from collections.abc import Sequence
from pathlib import Path

from leadline.data import limits


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """A path for DuckDB's readers, which would take `*` and `[` in it for a pattern."""
    return literal(glob.escape(str(path.absolute())))


def parquet_scan(path: Path) -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false)"


def csv_scan(path: Path, separator: str, columns: list[str], skip: int, doubles: Sequence[str] = ()) -> str:
    """Rows from plain UTF-8, as text but for `doubles`, with nothing left for DuckDB to guess."""
    types = {name: "DOUBLE" if name in doubles else "VARCHAR" for name in columns}
    return f"""read_csv(
        {file_literal(path)}, columns = {types}, delim = {literal(separator)},
        skip = {skip}, header = false, quote = '"', escape = '"', new_line = '\\n', auto_detect = false,
        strict_mode = true, hive_partitioning = false, max_line_size = {2 * limits.ROW_BYTES})"""


def first_line(error: Exception) -> str:
    """DuckDB's cause, without the SQL that it quotes below."""
    return str(error).partition("\n")[0].rstrip(".")
