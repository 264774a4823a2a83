"""Putting users' names, text and paths into SQL so that they stay names, text and paths."""

import glob
from pathlib import Path


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """A path for DuckDB's readers, which would take `*` and `[` in it for a pattern."""
    return literal(glob.escape(str(path.absolute())))


def parquet_scan(path: Path) -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false)"


def first_line(error: Exception) -> str:
    """DuckDB's cause, without the SQL that it quotes below."""
    return str(error).partition("\n")[0].rstrip(".")
