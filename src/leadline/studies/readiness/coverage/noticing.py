"""Runs questions on a release with one defect in it. The release is only read: each defect is a view."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb

from leadline.data.releases.databases import OURS, attached, seal, table_name
from leadline.data.sql import identifier, nodes_of
from leadline.data.tables.dialects import TableReading
from leadline.studies.readiness.coverage.planting import Planted, plant
from leadline.studies.readiness.drafting.survey import SurveyedTable, survey
from leadline.studies.readiness.prompts import DATABASE
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_observed, query_result
from leadline.studies.readiness.scoring import is_right
from leadline.studies.readiness.shapes import shape_of

YEAR = re.compile(r"(?<![\w.])(?:1[6-9]|20)\d\d(?![\w.])")
INTACT = "leadline_intact"
STAND_IN = identifier(Path(DATABASE).stem)
"""It has the release's own name, so that SQL which names its database reads the views too."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A question, with what it reads and gives on the intact release."""

    question: Question
    sql: str
    text: str | None
    reads: Mapping[str, set[str]] | None
    """The columns of each table, or None if that cannot be told."""

    def may_notice(self, defect: Planted) -> bool:
        if self.reads is None:
            return True
        read = self.reads.get(defect.target.table.name)
        return read is not None and not (defect.columns and defect.columns.isdisjoint(read))

    def is_about(self, year: str | None) -> bool:
        """A guess, from the years that its SQL names. It steers the search, and decides no count."""
        named = self._years
        return not (named and year and YEAR.fullmatch(year)) or min(named) <= year <= max(named)

    @cached_property
    def _years(self) -> list[str]:
        return YEAR.findall(self.sql)


class BreakableRelease:
    """A stand-in for a release, with its views and macros, in which each table is a view of the real one."""

    def __init__(self, database: duckdb.DuckDBPyConnection, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._broken: Planted | None = None
        database.execute(f"""
            ATTACH ':memory:' AS {STAND_IN};
            COPY FROM DATABASE {INTACT} TO {STAND_IN} (SCHEMA); USE {STAND_IN}""")
        # The last first, as a table cannot be dropped while another's foreign key names it.
        listing = f"SELECT schema_name, table_name FROM duckdb_tables() WHERE {OURS} ORDER BY table_oid DESC"
        self._names = {
            table_name(*each): ".".join(map(identifier, each)) for each in database.sql(listing).fetchall()
        }
        for table, name in self._names.items():
            database.execute(f"DROP TABLE {STAND_IN}.{name}")
            self._define(table)
        seal(database)

    def tables(self, readings: Sequence[TableReading]) -> list[SurveyedTable]:
        with self._intact() as database:
            return survey(database, readings)

    def defects(self, tables: list[SurveyedTable], seed: str, slices: int) -> list[Planted]:
        sources = ((table, f"{INTACT}.{self._names[table.name]}") for table in tables)
        return [
            each for table, source in sources for each in plant(self._database, table, source, seed, slices)
        ]

    def probes(self, asked: Iterable[tuple[Question, str]]) -> list[Probe]:
        """For those of the questions, each with its SQL, that give a value."""
        return [probe for question, sql in asked if sql and (probe := self.probe(question, sql))]

    def probe(self, question: Question, sql: str, known: QueryResult | None = None) -> Probe | None:
        """None if its SQL gives no value. `known` is its result, if it has been run already."""
        self._break(None)
        result = known or self._run(question, sql)
        if as_observed(question, result) is None:
            return None
        # The bound plan follows views and macros. It is not optimized, or the intact values would shape it.
        with self._intact() as database:
            [(plan,)] = database.execute("SELECT json_serialize_plan(?, optimize := false)", [sql]).fetchall()
        if (tree := json.loads(plan))["error"]:
            return Probe(question, sql, result.text, None)
        reads = dict[str, set[str]]()
        for node in nodes_of(tree):
            if node.get("type") == "LOGICAL_GET" and "table" in (scan := node.get("function_data") or {}):
                places = {each["index"] for each in node["column_indexes"]}
                read = reads.setdefault(table_name(scan["schema"], scan["table"]), set())
                read.update(name for at, name in enumerate(node["names"]) if at in places)
        return Probe(question, sql, result.text, reads)

    def notices(self, probe: Probe, defect: Planted) -> bool:
        """Whether the value under the defect is gone, or would be marked wrong as an answer."""
        self._break(defect)
        question, result = probe.question, self._run(probe.question, probe.sql)
        if result.timed_out or result.text == probe.text:
            return False
        reference, value = as_observed(question, QueryResult(probe.text)), as_observed(question, result)
        if reference is None or value is None or question.kind == "none":
            return value != reference
        return not is_right(value, question, reference)

    @contextmanager
    def _intact(self) -> Iterator[duckdb.DuckDBPyConnection]:
        yield self._database.execute(f"USE {INTACT}")
        self._database.execute(f"USE {STAND_IN}")

    def _run(self, question: Question, sql: str) -> QueryResult:
        return query_result(self._database, sql, self._seconds, shape_of(question))

    def _break(self, defect: Planted | None) -> None:
        if defect is not self._broken:
            if self._broken and (not defect or defect.target.table is not self._broken.target.table):
                self._define(self._broken.target.table.name)
            if defect:
                self._define(defect.target.table.name, defect.view)
            self._broken = defect

    def _define(self, table: str, view: str | None = None) -> None:
        name = self._names[table]
        self._database.execute(
            f"CREATE OR REPLACE VIEW {STAND_IN}.{name} AS {view or f'FROM {INTACT}.{name}'}"
        )


@contextmanager
def breakable(path: Path, seconds: float) -> Iterator[BreakableRelease]:
    with attached(path, INTACT, threads="1") as database:
        # One thread adds floats in one order. Rewriting expressions takes longer than most queries run.
        database.execute("SET disabled_optimizers = 'expression_rewriter'")
        yield BreakableRelease(database, seconds)
