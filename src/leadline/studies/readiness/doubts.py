"""Finds references that rest on an outlier or on no rows, by running their SQL on altered tables."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache

from leadline.data.releases.databases import sealed_release
from leadline.data.sql import identifier
from leadline.report.tables import exact
from leadline.studies.readiness.drafting.checks import is_told_apart
from leadline.studies.readiness.on_release import StudyOnRelease
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import QueryResult, as_observed, as_reference, query_result
from leadline.studies.readiness.shapes import shape_of

NO_ROWS = "it rests on no rows: the SQL gives the same on empty tables"
FEWEST_VALUES = 8
"""Among fewer different values, none counts as an outlier."""
TAIL = 0.01
"""At most this share of a column's values, at either end, are outliers. One value always may be."""
COLUMNS = """
SELECT table_name, column_name, if(numeric_precision IS NULL, NULL, data_type) FROM duckdb_columns
SEMI JOIN duckdb_tables USING (table_oid) WHERE database_name = 'release' AND schema_name = 'main'
"""
FIRST_OUTLIER = f"""
WITH counted AS (SELECT {{value}} AS value, count(*) n FROM {{table}} WHERE isfinite({{value}}) GROUP BY 1),
ranked AS (
    SELECT value, lag(value) OVER (ORDER BY value) AS below, sum(n) OVER () AS total,
        count(*) OVER () AS different, sum(n) OVER (ORDER BY value DESC) AS from_top
    FROM counted
)
SELECT value, below FROM ranked
WHERE different >= {FEWEST_VALUES} AND from_top <= greatest(1, {TAIL} * total)
    AND value - below > below - (SELECT min(value) FROM ranked WHERE from_top < (1 - {TAIL}) * total)
ORDER BY value LIMIT 1
"""
"""The least of the greatest values that a gap parts from the rest, where the gap is wider than their span."""


class DoubtFinder(AbstractContextManager["DoubtFinder"]):
    """Temporary views hide the release's tables from a query, so that nothing is copied."""

    def __init__(self, study: StudyOnRelease, release: str) -> None:
        self._study, self._release = study, release
        self._database = sealed_release(study.sources.database(release))
        self._columns = self._database.execute(COLUMNS).fetchall()
        self._first_outlier = cache(self._find_outlier)

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def of(self, question: Question, result: QueryResult) -> Iterator[str]:
        """`result` is what the question's SQL gave. A script is not looked into."""
        sql = question.sql_on(self._release, self._study.key.order)
        try:
            as_reference(question, result)
        except ValueError:
            return  # It is refused on other grounds.
        if not sql or question.kind == "none":
            return
        tables = {table for table, _, _ in self._columns if _names(sql, table)}
        # A no that rests on many rows is a no on none too.
        is_tried = tables and question.kind != "boolean"
        if is_tried and self._run(question, sql, dict.fromkeys(tables, "")).text == result.text:
            yield NO_ROWS
            return
        for table, column, number_type in self._columns:
            for sign in (1, -1) if number_type and table in tables and _names(sql, column) else ():
                if not (found := self._first_outlier(table, column, sign)):
                    continue
                # They are moved and not dropped, which would change every count and median.
                name, outlier, nearest = identifier(column), sign * found[0], sign * found[1]
                limit = f"'{nearest}'::DOUBLE::{number_type}"
                moved = f"if({name} {'>' if sign > 0 else '<'} {limit}, {limit}, {name})"
                other = self._run(question, sql, {table: f"* REPLACE ({moved} AS {name})"})
                if is_told_apart(question, result, other):
                    yield (
                        f"it rests on an outlier: {table}.{column} jumps from {nearest:g} to {outlier:g}. "
                        f"Held at {nearest:g}, it would give {exact(as_observed(question, other))}"
                    )

    def _find_outlier(self, table: str, column: str, sign: int) -> tuple[float, float] | None:
        """With a `sign` of -1 it looks among the least values, and gives them negated."""
        query = FIRST_OUTLIER.format(value=f"{sign} * {identifier(column)}::DOUBLE", table=identifier(table))
        found = self._database.execute(query).fetchone()
        return (found[0], found[1]) if found else None

    def _run(self, question: Question, sql: str, views: Mapping[str, str]) -> QueryResult:
        """`views` has, by table, the columns to select in its place. With none, it has no rows."""
        for table, columns in views.items():
            rows = f"SELECT {columns or '*'} FROM release.main.{identifier(table)} WHERE {bool(columns)}"
            self._database.execute(f"CREATE TEMP VIEW {identifier(table)} AS {rows}")
        result = query_result(self._database, sql, self._study.config.query_seconds, shape_of(question))
        for table in views:
            self._database.execute(f"DROP VIEW temp.main.{identifier(table)}")
        return result


def _names(sql: str, name: str) -> bool:
    spelled = re.escape(name.replace('"', '""'))
    return bool(re.search(rf"(?<!\w){spelled}(?!\w)", sql, re.IGNORECASE))
