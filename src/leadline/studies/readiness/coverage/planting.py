"""Chooses by seed the defects to plant: in each whole column or table, and in some of its slices.

Each is mild, since a question that notices a mild defect will mostly notice a gross one too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from leadline.data.sql import identifier, literal
from leadline.data.tables import defects
from leadline.studies.readiness.drafting.survey import SurveyedTable

FACTORS = (1.025, 0.975)
"""As between amounts per litre and per kilogram of seawater."""
WHOLE_FACTORS = (2,)
"""Whole numbers stay whole, since a new type would change how the intact slices are spelled."""
DAYS = (-1, 1)


@dataclass(frozen=True, eq=False)
class Subject:
    """A measured column or a column of dates, or with no `column` a table's rows."""

    table: SurveyedTable
    column: str | None
    values: int
    """How many it holds, apart from zeros."""


@dataclass(frozen=True, eq=False)
class Planted:
    target: Subject
    kind: str
    columns: frozenset[str]
    """Those that it changes. With none, it changes whole rows."""
    slice: str | None
    """A year or else a category, or None for all rows."""
    view: str


class _Recipe(NamedTuple):
    kind: str
    variants: Sequence[defects.TableDefect]
    changes: str
    """SQL for whether it changes a row."""
    columns: tuple[str, ...] = ()


def plant(
    database: DuckDBPyConnection, table: SurveyedTable, source: str, seed: str, slices: int
) -> list[Planted]:
    """Each defect in all rows, and in at most `slices` of the slices that it would change.

    `source` is the intact table in SQL, for the views to read.
    """
    rng = Random(f"{seed} {table.name}")
    sliced_by = table.year or next((each.sql for each in table.having("category")), "NULL")
    targets, planted = dict[str | None, Subject](), []
    for kind, variants, changes, columns in _recipes(table):
        column = columns[0] if columns else None
        cell = identifier(columns[0]) if kind == "sentinel" else "NULL"
        rows = database.execute(f"""
            SELECT ({sliced_by})::VARCHAR, count(*), quantile_disc({cell}, 0.5)::VARCHAR
            FROM {source} WHERE {changes} GROUP BY 1 ORDER BY 1""").fetchall()
        if not rows:
            continue
        target = targets.setdefault(column, Subject(table, column, sum(count for _, count, _ in rows)))
        # Within a slice, a sentinel takes the place of only its middle value.
        conditions = {
            name: f"({sliced_by}) = {literal(name)}" + (f" AND {cell} = {literal(middle)}" if middle else "")
            for name, _, middle in rows
            if name is not None
        }
        for name in (None, *sorted(rng.sample(list(conditions), min(slices, len(conditions))))):
            view = rng.choice(variants).view(source, conditions.get(name, "true"))
            planted.append(Planted(target, kind, frozenset(columns), name, view))
    return planted


def _recipes(table: SurveyedTable) -> Iterator[_Recipe]:
    yield _Recipe("duplicated_rows", [defects.DuplicatedRows()], "true")
    yield _Recipe("lost_rows", [defects.LostRows()], "true")
    for column in table.having("time"):
        if column.type.startswith(("DATE", "TIMESTAMP")):
            shifts = [defects.ShiftedDates(column=column.name, days=days) for days in DAYS]
            yield _Recipe("shifted_dates", shifts, f"isfinite({column.sql})", (column.name,))
    measures = table.having("measure")
    for at, column in enumerate(measures):
        name, cell = column.name, column.sql
        factors = WHOLE_FACTORS if "INT" in column.type else FACTORS
        units = [defects.WrongUnit(column=name, factor=each) for each in factors]
        yield _Recipe("wrong_unit", units, f"isfinite({cell}) AND {cell} <> 0", (name,))
        code = defects.Sentinel(column=name)
        yield _Recipe("sentinel", [code], f"isfinite({cell}) AND {cell} <> {code.value}", (name,))
        if other := next((each for each in measures[at + 1 :] if each.type == column.type), None):
            swap = defects.SwappedColumns(columns=(name, other.name))
            yield _Recipe("swapped_columns", [swap], f"{cell} IS DISTINCT FROM {other.sql}", swap.columns)
