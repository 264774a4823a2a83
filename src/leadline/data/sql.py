"""Putting users' names, text and paths into SQL so that they stay names, text and paths, and parsing it."""

import glob
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.errors import InputError
from leadline.data import limits

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LONGEST_LINE = 2 * limits.ROW_BYTES
NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)")
"""DuckDB's types of number."""
Node = dict[str, Any]
"""A part of DuckDB's syntax tree."""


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


def syntax_tree(database: "DuckDBPyConnection", query: str) -> Any:
    return json.loads(database.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])


def nodes_of(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for inner in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes_of(inner)
