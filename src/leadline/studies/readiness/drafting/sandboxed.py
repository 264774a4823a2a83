"""Runs and checks a model's SQL as a reference's is, but in the sandbox."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from leadline.agents.tools import Sql
from leadline.core.conditions import Condition
from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.data.releases.databases import sealed_release
from leadline.data.sql import literal
from leadline.studies.readiness.lists import MOST_ITEMS
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.prompts import DATABASE
from leadline.studies.readiness.references import QueryResult, checked_result, result_of_rows
from leadline.studies.readiness.shapes import ROW_AS_JSON, Shape
from leadline.studies.readiness.steadiness import Steadiness

MEMORY_MB = 2048


class QueryFailed(Exception):
    """The message says why."""


class SandboxedQueries(Steadiness):
    """This process only parses the SQL, and reads the database's own views and macros."""

    def __init__(self, study: StudyOnRelease, database: duckdb.DuckDBPyConnection, folder: Path) -> None:
        super().__init__(database)
        self._study, self._folder = study, folder
        self._condition = Condition(mounts=(study.sources.release_mount(study.config.release),))

    def result(self, query: str, shape: Shape) -> QueryResult:
        try:
            types = self._cells(f"SELECT column_type FROM (DESCRIBE FROM query({literal(query)}))")
            run = partial(self._result, shape=shape, is_nested=types[0].endswith("]"))
            return checked_result(query, run, self, shape, lambda _: len(types))
        except QueryFailed as problem:
            return QueryResult(problem=str(problem))

    def plan(self, query: str) -> str:
        """Planning works out a table function's arguments, so it counts as running."""
        return str(self._cells(f"SELECT json_serialize_plan({literal(query)}, optimize := false)")[0])

    def _result(self, query: str, shape: Shape, is_nested: bool) -> QueryResult:
        rows = f"FROM query({literal(query)})"
        if shape.parts:
            rows = f"SELECT to_json(struct_pack(*COLUMNS(*))) FROM (SELECT {ROW_AS_JSON} {rows})"
        elif shape.whole and is_nested:
            rows = f"SELECT unnest(#1) {rows}"
        try:
            cells = self._cells(f"FROM ({rows}) LIMIT {MOST_ITEMS + 1 if shape.whole else 2}")
        except QueryFailed as problem:
            return QueryResult(problem=str(problem))
        return result_of_rows(cells, shape)

    def _cells(self, query: str) -> list[Any]:
        """The first column as text. It comes as hexadecimal JSON, as CSV cannot tell NULL from empty text."""
        packed = f"SELECT hex(coalesce(to_json(list(#1::VARCHAR))::VARCHAR, '[]')) AS cells FROM ({query})"
        command, seconds = (
            Sql(f"release/{DATABASE}").command(packed, MEMORY_MB),
            self._study.config.query_seconds,
        )
        done = self._study.sandbox.run(command, self._folder, self._condition, seconds, threading.Event())
        if done.timed_out:
            raise QueryFailed(f"the SQL was stopped at the limit of {seconds:g} s (study.query_seconds)")
        if done.exit_code or done.dropped_bytes:
            cause = done.stderr.strip().partition("\n")[0] or "its result is too large"
            raise QueryFailed(f"the SQL fails: {cause}")
        return list(json.loads(bytes.fromhex(done.stdout.split()[-1])))


@contextmanager
def sandboxed_queries(study: StudyOnRelease) -> Iterator[SandboxedQueries]:
    if refusal := study.sandbox.refusal:
        raise InputError(refusal)
    path = study.sources.database(study.config.release)
    with sealed_release(path) as database, scratch_folder() as folder, closing(study.sandbox):
        yield SandboxedQueries(study, database, folder)
