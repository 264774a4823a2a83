"""Runs read-only SQL on one DuckDB file, and prints each result as CSV.

Standard input is a JSON object: `database` (a path under $DATA_DIR), `query`, `rows` and `memory_mb`.
The exit status is 3 if the query is at fault, and 1 if the database could not be opened.
With --stay it is a resident, which gives each request a session of its own.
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
BEYOND_ITS_SESSION = re.compile(
    r'"error":true|TABLE_FUNCTION|current_\w+_id|txid_current|write_log|duckdb_|pragma_', re.IGNORECASE
)
"""In a request's syntax tree: anything but SELECT, or a way to read or change what all sessions share."""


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
        "SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false;"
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


class Sessions:
    """Keeps the file open between plain queries, as opening it takes ten times as long as most of them."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, int], duckdb.DuckDBPyConnection] = {}

    def status_of(self, request: Any) -> int:
        which, query = (request["database"], request["memory_mb"]), request["query"]
        if not (is_kept := which in self._open and self._is_plain(which, query)):
            self._close()
            try:
                self._open[which] = connect(Path(os.environ["DATA_DIR"], which[0]), which[1])
            except Exception as error:
                print(error, file=sys.stderr)
                return 1
        is_plain = is_kept or self._is_plain(which, query)
        try:
            with self._open[which].cursor() as session:
                session.execute("SELECT setseed(0)").fetchall()
                answer(session, query, request["rows"])
        except Exception as error:
            print(str(error) or type(error).__name__, file=sys.stderr)
            return 3
        finally:
            if not is_plain:
                self._close()
        return 0

    def _is_plain(self, which: tuple[str, int], query: str) -> bool:
        try:
            [(tree,)] = self._open[which].execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        except Exception:
            return False
        return not BEYOND_ITS_SESSION.search(tree)

    def _close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


def stay() -> None:
    os.write(0, b"\n")
    sessions = Sessions()
    request, started_kb = b"", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    while chunk := os.read(0, 2**16):
        if not (request := request + chunk).endswith(b"\0"):
            continue
        status, request = sessions.status_of(json.loads(request[:-1])), b""
        sys.stdout.flush()
        # Memory that a failed or large query has used must not count against a later one.
        if status or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > started_kb + MOST_GROWTH_KB:
            sys.exit(status)
        os.write(0, b"0\n")


if __name__ == "__main__":
    if "--stay" in sys.argv:
        stay()
    else:
        sys.exit(Sessions().status_of(json.load(sys.stdin)))
