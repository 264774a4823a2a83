"""Matches the rows of two versions of a table, and says what changed.

Equal rows pair first. The rest pair on the columns that seem not to have changed, if those tell rows apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from duckdb import DuckDBPyConnection

from leadline.data.sql import NUMERIC, identifier
from leadline.studies.readiness.explain.conversions import UnitConversion, conversion

IDENTIFYING = 0.9
"""Columns tell rows apart if they have this share of the distinct values that whole rows have."""
COINCIDENCE = 0.1
"""If a smaller share of the unequal rows would pair, they are taken to match by chance."""


@dataclass(frozen=True)
class Rows:
    """Two relations, each with a row number `n` and the shared columns as `c0`, `c1` and so on."""

    connection: DuckDBPyConnection
    before: str
    after: str
    keys: Sequence[str]
    """For each column, what rows are matched on. For text it ignores case and outer spaces."""

    def pair(self, into: str) -> None:
        """Make the table `into`, with the numbers `b` and `a` of each pair. A lone row has a null."""
        columns = [f"c{place}" for place in range(len(self.keys))]
        self._run(f"CREATE TEMP TABLE {into} AS {_paired(self.before, self.after, columns, ['n'])}")
        for name, source, own, other in (("gone", self.before, "b", "a"), ("fresh", self.after, "a", "b")):
            lone = f"SELECT {own} FROM {into} WHERE {other} IS NULL"
            self._run(f"CREATE OR REPLACE TEMP TABLE {name} AS FROM {source} WHERE n IN ({lone})")
        if (key := self._key()) is not None:
            others = [column for place, column in enumerate(columns) if place not in key]
            self._run(f"DELETE FROM {into} WHERE a IS NULL OR b IS NULL")
            self._run(f"INSERT INTO {into} {_paired('gone', 'fresh', self._of(key), [*others, 'n'])}")

    def _key(self) -> list[int] | None:
        """The columns to pair the unequal rows on: the widest set among those that pair the most rows."""
        gone, fresh = self._count("FROM gone"), self._count("FROM fresh")
        if not (most := min(gone, fresh)):
            return None
        places = range(len(self.keys))

        def stability(column: int) -> tuple[int, int, int]:
            """Least for the column without which the most rows pair, as that one has likely changed."""
            others = [each for each in places if each != column]
            return -self._matches(others), self._matches([column]), -column

        suspects = sorted(places, key=stability)
        rewritten = gone == fresh and 2 * gone > self._count(f"FROM {self.before}")
        distinct, best, chosen = self._distinct(places), 0, None
        for changed in range(max(len(places), 2)):
            key = sorted(suspects[changed:])
            matches = self._matches(key)
            plain = matches == most and (changed <= 1 or rewritten) and (bool(key) or rewritten)
            likely = matches > max(best, COINCIDENCE * most)
            if likely and (plain or self._distinct(key) >= IDENTIFYING * distinct):
                best, chosen = matches, key
            if matches == most:
                break
        return chosen

    def _matches(self, key: Sequence[int]) -> int:
        gone, fresh = (
            f"(SELECT {_hash(self._of(key))} AS h, count(*) AS rows FROM {name} GROUP BY h)"
            for name in ("gone", "fresh")
        )
        query = f"SELECT coalesce(sum(least(g.rows, f.rows)), 0) FROM {gone} g JOIN {fresh} f USING (h)"
        return int(self.connection.sql(query).fetchall()[0][0])

    def _distinct(self, key: Sequence[int]) -> int:
        return self._count(f"SELECT DISTINCT {_hash(self._of(key))} FROM {self.before}")

    def _of(self, key: Sequence[int]) -> list[str]:
        return [self.keys[place] for place in key]

    def _count(self, query: str) -> int:
        return int(self.connection.sql(f"SELECT count(*) FROM ({query})").fetchall()[0][0])

    def _run(self, statement: str) -> None:
        self.connection.execute(statement)


def _paired(before: str, after: str, key: Sequence[str], order: Sequence[str]) -> str:
    """Rows that share a key pair off in order."""
    old, new = (
        f"(SELECT n, {_hash(key)} AS h, row_number() OVER (PARTITION BY h ORDER BY {', '.join(order)}) AS k "
        f"FROM {name})"
        for name in (before, after)
    )
    return f"SELECT old.n AS b, new.n AS a FROM {old} old FULL JOIN {new} new USING (h, k)"


def _hash(columns: Sequence[str]) -> str:
    return f"hash({', '.join(columns) or 'NULL'})"


EXAMPLES = 3
LONGEST_EXAMPLE = 80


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
    offset: float | None = None
    """After = before × factor + offset in every changed row, rounding aside. Either may stand alone."""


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
    rows_repeated: int = 0
    """How many of the rows that came are copies of rows that were there."""

    @property
    def has_only_grown(self) -> bool:
        """Rows came, most of them new, and none went."""
        return not self.rows_removed and self.rows_added > 2 * self.rows_repeated

    @property
    def parts(self) -> list[str | None]:
        """The columns that changed in any way, after None if rows or the whole table came or went."""
        whole = self.change != "changed" or self.rows_added or self.rows_removed
        edited = [each.column for each in self.values]
        columns = [*self.columns_added, *self.columns_dropped, *self.retyped, *edited]
        return [*([None] if whole else []), *dict.fromkeys(columns)]

    def only(self, part: str | None) -> "TableChange":
        """The change in one of its `parts`."""
        return replace(
            self if part is None else TableChange(self.table, self.change),
            columns_added=[name for name in self.columns_added if name == part],
            columns_dropped=[name for name in self.columns_dropped if name == part],
            retyped={name: kinds for name, kinds in self.retyped.items() if name == part},
            values=[each for each in self.values if each.column == part],
        )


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
    came = f"SELECT {_hash(list(compared))} AS h FROM fresh SEMI JOIN {pairs} ON n = a AND b IS NULL"
    were = f"SELECT {_hash(list(compared))} FROM {old.numbered(compared)}"
    [(repeated,)] = connection.sql(f"SELECT count(*) FROM ({came}) WHERE h IN ({were})").fetchall()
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
        rows_repeated=repeated,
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
    fit = UnitConversion()
    if NUMERIC.fullmatch(kind) and distinct > 1:
        # By way of text, so that a FLOAT keeps the decimals that it shows.
        numbers = f"SELECT DISTINCT coalesce(COLUMNS(*)::VARCHAR, 'nan')::DOUBLE FROM {changed} ORDER BY ALL"
        fit = conversion(*map(np.asarray, connection.sql(numbers).fetchnumpy().values()))
    return ColumnChange(name, rows, [Example(*each[:3]) for each in examples], *fit)
