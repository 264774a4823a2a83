"""Putting users' names, text and paths into SQL so that they stay names, text and paths."""

import glob
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from leadline.core.errors import InputError
from leadline.data import limits

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LONGEST_LINE = 2 * limits.ROW_BYTES


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """A path for DuckDB's readers, which would take `*` and `[` in it for a pattern."""
    return literal(glob.escape(str(path.absolute())))


def parquet_scan(path: Path) -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false)"


def csv_scan(path: Path, separator: str, columns: list[str], skip: int, **options: int) -> str:
    """Rows of text from plain UTF-8, with nothing left for DuckDB to guess."""
    types = dict.fromkeys(columns, "VARCHAR")
    more = "".join(f", {option} = {value}" for option, value in options.items())
    return f"""read_csv(
        {file_literal(path)}, columns = {types}, delim = {literal(separator)},
        skip = {skip}, header = false, quote = '"', escape = '"', new_line = '\\n', auto_detect = false,
        strict_mode = true, hive_partitioning = false, max_line_size = {LONGEST_LINE}{more})"""


def first_line(error: Exception) -> str:
    """DuckDB's cause, without the SQL that it quotes below."""
    return str(error).partition("\n")[0].rstrip(".")


def unreadable(where: object, error: Exception) -> InputError:
    return InputError(f"{where} cannot be read as a table: {first_line(error)}.")


@contextmanager
def time_limit(connection: "DuckDBPyConnection", seconds: float) -> Iterator[None]:
    """Interrupt the connection's query if it is still running after this long."""
    timer = threading.Timer(seconds, connection.interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
