"""What changed in one table between two releases."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from duckdb import DuckDBPyConnection

from leadline.data.sql import identifier
from leadline.studies.readiness.explain.row_matching import Rows

EXAMPLES = 3
LONGEST_EXAMPLE = 80
ROUNDING = 1e-3
"""How far ratios or differences may spread, as a share, and still count as one constant."""
NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


@dataclass(frozen=True)
class Example:
    before: str | None
    after: str | None
    rows: int


@dataclass(frozen=True)
class ColumnChange:
    column: str
    rows: int
    examples: list[Example]
    """The commonest changes."""
    factor: float | None = None
    """After ÷ before, if that is the same in every changed row."""
    offset: float | None = None
    """After − before, likewise."""


@dataclass(frozen=True)
class TableChange:
    table: str
    change: Literal["added", "dropped", "changed", "redefined", "replaced"]
    """A view is `redefined` when its SQL has changed, and a file that is no table `replaced`."""
    rows_added: int = 0
    rows_removed: int = 0
    added_examples: list[str] = field(default_factory=list)
    removed_examples: list[str] = field(default_factory=list)
    columns_added: list[str] = field(default_factory=list)
    columns_dropped: list[str] = field(default_factory=list)
    retyped: dict[str, tuple[str, str]] = field(default_factory=dict)
    values: list[ColumnChange] = field(default_factory=list)

    @property
    def parts(self) -> list[str | None]:
        """The columns that changed in any way, after None if rows or the whole table came or went."""
        whole = self.change != "changed" or self.rows_added or self.rows_removed
        edited = [each.column for each in self.values]
        columns = [*self.columns_added, *self.columns_dropped, *self.retyped, *edited]
        return [*([None] if whole else []), *dict.fromkeys(columns)]


@dataclass(frozen=True)
class TableVersion:
    """A table in one release."""

    source: str
    """Its name in SQL."""
    types: Mapping[str, str]

    def named(self, column: str) -> str | None:
        """Its own spelling of a column's name, in which SQL ignores case."""
        return next((own for own in self.types if own.lower() == column.lower()), None)

    def numbered(self, columns: Mapping[str, str]) -> str:
        """A relation with a row number `n`, and these expressions by name."""
        selected = "".join(f", {value} AS {name}" for name, value in columns.items())
        return f"(SELECT row_number() OVER () AS n{selected} FROM {self.source})"


def compare_versions(
    connection: DuckDBPyConnection, table: str, old: TableVersion, new: TableVersion, pairs: str
) -> TableChange:
    """It leaves the rows' pairing in a temporary table named `pairs`."""
    types = {name: (old.types[own], kind) for name, kind in new.types.items() if (own := old.named(name))}
    common = {name: _common_type(*kinds) for name, kinds in types.items()}
    compared = {
        f"c{place}": f"{identifier(name)}::{kind}" for place, (name, kind) in enumerate(common.items())
    }
    keys = [
        f"lower(trim({name}))" if kind == "VARCHAR" else name
        for name, kind in zip(compared, common.values(), strict=True)
    ]
    Rows(connection, old.numbered(compared), new.numbered(compared), keys).pair(pairs)
    connection.execute(f"""CREATE OR REPLACE TEMP VIEW edited AS
        SELECT gone, fresh FROM {pairs} JOIN gone ON b = gone.n JOIN fresh ON a = fresh.n""")
    [(added, removed)] = connection.sql(
        f"SELECT count(*) - count(b), count(*) - count(a) FROM {pairs}"
    ).fetchall()
    values = (
        _column_change(connection, name, f"c{place}", common[name]) for place, name in enumerate(common)
    )
    return TableChange(
        table=table,
        change="changed",
        rows_added=added,
        rows_removed=removed,
        added_examples=_lone_rows(connection, "fresh", f"SELECT a FROM {pairs} WHERE b IS NULL"),
        removed_examples=_lone_rows(connection, "gone", f"SELECT b FROM {pairs} WHERE a IS NULL"),
        columns_added=[name for name in new.types if name not in types],
        columns_dropped=[name for name in old.types if not new.named(name)],
        retyped={name: kinds for name, kinds in types.items() if kinds[0] != kinds[1]},
        values=list(filter(None, values)),
    )


def _common_type(old: str, new: str) -> str:
    if old == new:
        return old
    return "DOUBLE" if NUMERIC.fullmatch(old) and NUMERIC.fullmatch(new) else "VARCHAR"


def _lone_rows(connection: DuckDBPyConnection, side: str, numbers: str) -> list[str]:
    query = (
        f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {side} WHERE n IN ({numbers}) ORDER BY n LIMIT {EXAMPLES})"
    )
    rows = connection.sql(query).fetchall()
    return [
        ", ".join("NULL" if value is None else value[:LONGEST_EXAMPLE] for value in row[1:]) for row in rows
    ]


def _column_change(connection: DuckDBPyConnection, name: str, column: str, kind: str) -> ColumnChange | None:
    changed = (
        f"(SELECT gone.{column} AS old, fresh.{column} AS new FROM edited WHERE old IS DISTINCT FROM new)"
    )
    examples = connection.sql(f"""
        SELECT left(old::VARCHAR, {LONGEST_EXAMPLE}), left(new::VARCHAR, {LONGEST_EXAMPLE}), count(*) AS rows,
            sum(rows) OVER (), count(*) OVER ()
        FROM {changed} GROUP BY old, new ORDER BY rows DESC, 1, 2 LIMIT {EXAMPLES}""").fetchall()
    if not examples:
        return None
    *_, rows, distinct = examples[0]
    factor = offset = None
    if NUMERIC.fullmatch(kind) and distinct > 1:
        factor = _constant(connection, "new::DOUBLE / nullif(old, 0)", changed)
        offset = _constant(connection, "new::DOUBLE - old", changed)
        # Numbers that lie close together fit both, and the closer fit is kept.
        if factor and offset:
            factor, offset = (factor, None) if factor[1] <= offset[1] else (None, offset)
    found = [Example(*each[:3]) for each in examples]
    return ColumnChange(name, rows, found, factor[0] if factor else None, offset[0] if offset else None)


def _constant(connection: DuckDBPyConnection, expression: str, changed: str) -> tuple[float, float] | None:
    """The one value that an expression has in every changed row, and how far it spreads."""
    [(middle, spread, gaps)] = connection.sql(f"""
        SELECT median(x), (max(x) - min(x)) / nullif(abs(median(x)), 0), count(*) - count(x)
        FROM (SELECT {expression} AS x FROM {changed})""").fetchall()
    is_constant = not gaps and spread is not None and spread <= ROUNDING
    return (float(f"{middle:.6g}"), spread) if is_constant else None
