"""Runs read-only SQL on one DuckDB file, and prints each result as CSV.

Standard input is a JSON object: `database` (a path under $DATA_DIR), `query`, `rows` and `memory_mb`.
The exit status is 3 if the query is at fault, and 1 if the database could not be opened.
With --stay it is a resident, which opens the file afresh for each request.
"""

import csv
import json
import os
import re
import resource
import sys
from pathlib import Path
from typing import Any

# DuckDB would import these, slowly, to look for data frames.
sys.modules.update(dict.fromkeys(("numpy", "pandas", "pyarrow")))  # type: ignore[arg-type]

import duckdb  # noqa: E402

MOST_GROWTH_KB = 100_000
LOOK_UP = re.compile(r"\s*pragma\s+(?:table_info|show|show_tables\w*|version)\b", re.IGNORECASE)


def connect(database: Path, memory_mb: int) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        database,
        read_only=True,
        config={
            "threads": 1,
            "memory_limit": f"{memory_mb}MiB",
            "temp_directory": str(Path(os.environ["TMPDIR"], "spill")),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        },
    )
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_progress_bar = false; SELECT setseed(0);"
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def as_text(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """DuckDB's own spelling keeps every digit, and needs no Python type for the value."""
    casts = ("::DOUBLE::VARCHAR" if str(kind) == "FLOAT" else "::VARCHAR" for kind in result.types)
    return result.project(", ".join(f"#{number}{cast}" for number, cast in enumerate(casts, start=1)))


def show(result: duckdb.DuckDBPyRelation, most_rows: int) -> None:
    rows = as_text(result).limit(most_rows + 1).fetchall()
    csv.writer(sys.stdout, lineterminator="\n").writerows([result.columns, *rows[:most_rows]])
    if len(rows) > most_rows:
        print(f"[result cut: only the first {most_rows:,} rows are shown]")


def check(statement: duckdb.Statement) -> None:
    """A clearer refusal than the locked settings give. In a read-only database, CREATE is temporary."""
    kind = statement.type.name
    is_pivot = kind == "MULTI" and "pivot" in statement.query.lower()
    if not (kind in ("SELECT", "CREATE") or is_pivot or LOOK_UP.match(statement.query)):
        raise ValueError(f"This tool only reads the database. It does not run {kind} statements.")


def answer(connection: duckdb.DuckDBPyConnection, query: str, most_rows: int) -> None:
    statements = connection.extract_statements(query)
    for statement in statements:
        check(statement)
    separator = ""
    for statement in statements:
        result = connection.sql(without_ending(statement.query))
        if result is not None and statement.type.name != "CREATE":
            print(end=separator)
            show(result, most_rows)
            separator = "\n"


def without_ending(statement: str) -> str:
    """DuckDB cannot wrap a statement that has a comment after its semicolon."""
    encoded = statement.encode()
    ends = (start for start, _ in duckdb.tokenize(statement) if encoded[start : start + 1] == b";")
    return encoded[: next(ends, None)].decode()


def status_of(request: Any) -> int:
    try:
        connection = connect(Path(os.environ["DATA_DIR"], request["database"]), request["memory_mb"])
    except Exception as error:
        print(error, file=sys.stderr)
        return 1
    try:
        with connection:
            answer(connection, request["query"], request["rows"])
    except Exception as error:
        print(str(error) or type(error).__name__, file=sys.stderr)
        return 3
    return 0


def stay() -> None:
    os.write(0, b"\n")
    request, started_kb = b"", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    while chunk := os.read(0, 2**16):
        if not (request := request + chunk).endswith(b"\0"):
            continue
        status, request = status_of(json.loads(request[:-1])), b""
        sys.stdout.flush()
        # Memory that a failed or large query has used must not count against a later one.
        if status or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > started_kb + MOST_GROWTH_KB:
            sys.exit(status)
        os.write(0, b"0\n")


if __name__ == "__main__":
    if "--stay" in sys.argv:
        stay()
    else:
        sys.exit(status_of(json.load(sys.stdin)))
