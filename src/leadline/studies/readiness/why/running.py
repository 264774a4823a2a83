"""Runs variants of references on a release, and remembers what each gave."""

import csv
import io
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb

from leadline.agents.tools import Sql
from leadline.core.conditions import Condition
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.disk.files import scratch_folder
from leadline.core.hashing import hash_json
from leadline.data.releases.databases import OURS, sealed_release, table_name
from leadline.data.sql import identifier, literal, time_limit
from leadline.studies.readiness.lists import MOST_ITEMS
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.prompts import DATABASE

Rows = list[list[str]]
"""A header and the first rows, with NULL as empty text. There is no header if the query failed."""
MOST_SECONDS = 10
SUBJECT_SECONDS = 30
"""For all the queries of one subject that are not yet cached."""
MEMORY_MB = 2048
COLUMNS = f"""
    SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns()
    WHERE {OURS} AND NOT internal AND lower(table_name) = %s
    ORDER BY schema_name <> 'main', 1, column_index"""


class DataColumn(NamedTuple):
    table: str
    name: str
    type: str
    source: str
    """Its table, as SQL names it."""

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"

    @property
    def sql(self) -> str:
        return identifier(self.name)

    @property
    def is_number(self) -> bool:
        return self.is_float or self.type.endswith(("INT", "INTEGER"))

    def is_like(self, other: "DataColumn") -> bool:
        return self.type == other.type or (self.is_number and other.is_number)

    @property
    def is_float(self) -> bool:
        return self.type.startswith(("DOUBLE", "FLOAT", "DECIMAL"))


class ColumnCounts(NamedTuple):
    nulls: int
    distinct: int
    least: str
    mean: float | None


class QueryRunner:
    """SQL from the gold runs in this process. SQL with any part of an agent's runs in the sandbox."""

    def __init__(self, study: StudyOnRelease, cleanup: ExitStack) -> None:
        self._study, self._cleanup = study, cleanup
        self._mount = study.sources.release_mount(study.config.release)
        self._seconds = min(study.config.query_seconds, MOST_SECONDS)
        self._facts = cleanup.enter_context(self._memory("the data's columns"))
        self._known: dict[str, Rows] = {}
        self._deadline = float("inf")

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """The results of one subject's queries share a file in the cache."""
        self._deadline = time.monotonic() + SUBJECT_SECONDS
        with self._memory(subject) as self._known:
            yield

    def rows(self, query: str, *, by_agent: bool = False) -> Rows:
        return self._remembered(query, self._known, by_agent)

    def columns(self, table: str) -> list[DataColumn]:
        rows = self._remembered(COLUMNS % literal(table.lower()), self._facts)[1:]
        return [
            DataColumn(table_name(schema, own), name, kind, f"{identifier(schema)}.{identifier(own)}")
            for schema, own, name, kind in rows
            if schema == rows[0][0]
        ]

    def tables(self) -> list[str]:
        listing = f"SELECT DISTINCT table_name FROM duckdb_tables() WHERE {OURS} ORDER BY 1"
        return [name for (name,) in self._remembered(listing, self._facts)[1:]]

    def profile(self, column: DataColumn) -> ColumnCounts:
        query = "SELECT count(*) - count({0}), count(DISTINCT {0}), min({0}), {2} FROM {1}"
        mean = f"avg({column.sql})" if column.is_number else "NULL"
        rows = self._remembered(query.format(column.sql, column.source, mean), self._facts)
        nulls, distinct, least, mean = rows[1] if rows else ("0", "0", "", "")
        return ColumnCounts(int(nulls), int(distinct), least, float(mean) if mean else None)

    def commonest(self, column: DataColumn, count: int) -> list[str]:
        query = "SELECT {0} FROM {1} WHERE {0} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {2}"
        rows = self._remembered(query.format(column.sql, column.source, count), self._facts)
        return [value for (value,) in rows[1:]]

    @contextmanager
    def _memory(self, subject: str) -> Iterator[dict[str, Rows]]:
        name = hash_json([self._mount.digest, subject, duckdb.__version__])
        path = self._study.project.cache / "slips" / f"{name}.json"
        known = read_cached(path, dict[str, Rows]) or {}
        count = len(known)
        yield known
        if len(known) > count:
            write_cached(path, dict[str, Rows], known)

    def _remembered(self, query: str, known: dict[str, Rows], by_agent: bool = False) -> Rows:
        if query not in known:
            if time.monotonic() > self._deadline:
                raise TimeoutError
            if (rows := self._in_sandbox(query) if by_agent else self._here(query)) is None:
                return []  # It met a limit, which it may not meet next time.
            known[query] = rows
        return known[query]

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        path = self._study.sources.database(self._study.config.release)
        # With no folder to spill to, a runaway join fails at once.
        database = sealed_release(path, memory_limit=f"{MEMORY_MB}MiB", temp_directory="")
        self._deadline = time.monotonic() + SUBJECT_SECONDS  # The database may have had to be built.
        return self._cleanup.enter_context(database)

    def _here(self, query: str) -> Rows | None:
        as_text = f"SELECT COLUMNS(*)::VARCHAR FROM query({literal(query)}) LIMIT {MOST_ITEMS + 1}"
        try:
            with time_limit(self._database, self._seconds):
                result = self._database.execute(as_text)
                header = [each[0] for each in result.description]
                return [header, *([cell or "" for cell in row] for row in result.fetchall())]
        except (duckdb.InterruptException, duckdb.OutOfMemoryException):
            return None
        except duckdb.Error:
            return []

    @cached_property
    def _folder(self) -> Path:
        self._cleanup.callback(self._study.sandbox.close)
        return self._cleanup.enter_context(scratch_folder())

    def _in_sandbox(self, query: str) -> Rows | None:
        if (sandbox := self._study.sandbox).refusal:
            return None
        command = Sql(f"/data/release/{DATABASE}", MOST_ITEMS + 1).command(query, MEMORY_MB)
        condition = Condition(mounts=(self._mount,))
        done = sandbox.run(command, self._folder, condition, self._seconds, threading.Event())
        if done.timed_out or done.dropped_bytes or done.exit_code not in (0, 3):
            return None
        try:
            return [] if done.exit_code else [row or [""] for row in csv.reader(io.StringIO(done.stdout))]
        except csv.Error:  # A cell is longer than any answer.
            return []
