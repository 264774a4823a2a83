"""Pairs the rows of two versions of a table, with no declared key.

Equal rows pair first. The rest pair on the columns that seem not to have changed, if those tell rows apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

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
