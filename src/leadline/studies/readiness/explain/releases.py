"""Mixes two releases, to find the changes that move a query's value."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb

from leadline.core.cases import same_value
from leadline.core.disk.files import scratch_folder
from leadline.data.releases.databases import connect, seal, table_name
from leadline.data.sql import identifier, literal
from leadline.studies.readiness.explain.changes import TableChange, TableVersion, compare_versions

Item = TypeVar("Item", bound=Hashable)

MOST_TRIES = 200
"""Of sets of edits, for one value."""


def causes(edits: Sequence[Item], value_with: Callable[[frozenset[Item]], object]) -> list[Item]:
    """The fewest edits that give the new value. If several sets do, all of them.

    Edits that undo each other, such as a key that is respelled in two tables, are thus left out.
    """
    value, every = cache(value_with), frozenset(edits)

    def gives_new(some: frozenset[Item]) -> bool:
        return same_value(value(some), value(every))

    def gives_old(some: frozenset[Item]) -> bool:
        return same_value(value(some), value(frozenset()))

    if len(edits) < 2:
        return list(edits)
    moving = [edit for edit in edits if not (gives_old(frozenset([edit])) and gives_new(every - {edit}))]
    for suspects in (moving, edits):
        sets = (combinations(suspects, size) for size in range(1, len(suspects) + 1))
        tries = MOST_TRIES
        for same_size in sets:
            tried = list(map(frozenset, islice(same_size, tries)))
            tries -= len(tried)
            if enough := list(filter(gives_new, tried)):
                needed = [some for some in enough if gives_old(every - some)] or enough
                return [edit for edit in edits if any(edit in some for some in needed)]
    return moving or list(edits)


OLD, NEW = "leadline_before", "leadline_after"


class TableEdit(NamedTuple):
    """One thing that changed: a column, or with no column a table's rows or the whole of it."""

    table: str
    column: str | None

    def __str__(self) -> str:
        return self.table if self.column is None else f"{self.table}.{self.column}"


@contextmanager
def opened(before: Path, after: Path, unchanged: Collection[str]) -> Iterator["ReleasePair"]:
    """`unchanged` names the tables that are known to be equal, which are not compared."""
    with scratch_folder() as spill, connect(temp_directory=str(spill)) as connection:
        for name, path in ((OLD, before), (NEW, after)):
            connection.execute(f"ATTACH {literal(path)} AS {name} (READ_ONLY)")
        # Macros are found in the releases themselves.
        connection.execute(f"SET search_path = 'memory.main,{NEW}.main,{OLD}.main'")
        seal(connection)
        yield ReleasePair(connection, unchanged)


class ReleasePair:
    def __init__(self, connection: duckdb.DuckDBPyConnection, unchanged: Collection[str]) -> None:
        self.connection = connection
        self._names: dict[str, str] = {}
        """Each table's and view's name in SQL."""
        self._old, self._new = self._tables(OLD), self._tables(NEW)
        self._old_views, self._new_views = self._views(OLD), self._views(NEW)
        self.views = [self._old_views, self._new_views]
        self._pairs = {name: f"pairs_{place}" for place, name in enumerate(self._names)}
        self._shown: dict[str, str] = {}
        found = (self._compare(name) for name in sorted(self._names) if name not in unchanged)
        self.changes = {change.table: change for change in found if change and change.parts}

    def edits(self, sql: str) -> list[TableEdit]:
        """The edits that a query might read: those of the tables that it names, also through views."""
        views = {**self._old_views, **self._new_views}
        text, named = sql.lower(), set[str]()
        while more := {name for name in self._names if name.rpartition(".")[2].lower() in text} - named:
            named |= more
            text += "".join(self._old_views.get(name, "") + views.get(name, "") for name in more).lower()
        tables = [name for name in self.changes if name in named] or self.changes
        return [TableEdit(table, part) for table in tables for part in self.changes[table].parts]

    def macros(self) -> set[str]:
        listing = "SELECT lower(function_name) FROM duckdb_functions() WHERE NOT internal"
        return {name for (name,) in self.connection.sql(listing).fetchall()}

    def show(self, edits: Collection[TableEdit]) -> None:
        """Let queries see the old release with just these edits made."""
        for name, target in self._names.items():
            parts = {edit.column for edit in edits if edit.table == name}
            view = (self._new_views if parts else self._old_views).get(name)
            wanted = view or f"CREATE VIEW {target} AS {self._mixture(name, parts)}"
            if view or self._shown.get(name) != wanted:
                self.connection.execute(f"DROP VIEW IF EXISTS memory.{target}")
                with suppress(duckdb.Error):  # A view may need a column that this mixture lacks.
                    self.connection.execute(wanted)
                self._shown[name] = wanted

    def _mixture(self, name: str, parts: Collection[str | None]) -> str:
        """A query for the old table with these columns from the new one. None stands for the new rows."""
        old, new = self._old.get(name), self._new.get(name)
        if not (old and new and 0 < len(parts) < len(self.changes[name].parts if parts else ())):
            whole = new if parts else old
            # An empty stand-in, or the search path would find the table in the other release.
            return f"FROM {whole.source}" if whole else "SELECT error('There is no such table') AS missing"
        columns = []
        for column in [*new.types, *self.changes[name].columns_dropped]:
            sides = [("new", "a", new), ("old", "b", old)][:: 1 if column in parts else -1]
            (side, number, version), (other, _, fallback) = sides
            if own := version.named(column):
                value = f"{side}.row.{identifier(own)}"
                if spare := fallback.named(column):
                    filler = f"TRY_CAST({other}.row.{identifier(spare)} AS {version.types[own]})"
                    value = f"CASE WHEN {number} IS NULL THEN {filler} ELSE {value} END"
                columns.append(f"{value} AS {identifier(own)}")
        packed = {"row": "struct_pack(*COLUMNS(*))"}
        return f"""SELECT {", ".join(columns)} FROM {self._pairs[name]}
            LEFT JOIN {old.numbered(packed)} old ON b = old.n
            LEFT JOIN {new.numbered(packed)} new ON a = new.n
            WHERE {"a" if None in parts else "b"} IS NOT NULL"""

    def _compare(self, name: str) -> TableChange | None:
        old, new = self._old.get(name), self._new.get(name)
        if old and new:
            return compare_versions(self.connection, name, old, new, self._pairs[name])
        was, now = old or self._old_views.get(name), new or self._new_views.get(name)
        if was and now:
            return None if was == now else TableChange(name, "redefined")
        table = old or new
        rows = self.connection.sql(f"SELECT count(*) FROM {table.source}").fetchall()[0][0] if table else 0
        if now:
            return TableChange(name, "added", rows_added=rows)
        return TableChange(name, "dropped", rows_removed=rows)

    def _tables(self, database: str) -> dict[str, TableVersion]:
        listing = f"""SELECT schema_name, table_name, list([column_name, data_type] ORDER BY column_index)
            FROM duckdb_columns() WHERE database_name = '{database}'
                AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL ORDER BY ALL"""
        tables = {}
        for schema, table, columns in self.connection.sql(listing).fetchall():
            name = self._note(schema, table)
            tables[name] = TableVersion(f"{database}.{self._names[name]}", dict(columns))
        return tables

    def _views(self, database: str) -> dict[str, str]:
        """Each view's definition, in the order in which they were made."""
        listing = f"""SELECT schema_name, view_name, sql FROM duckdb_views()
            WHERE database_name = '{database}' AND NOT internal ORDER BY view_oid"""
        return {
            self._note(schema, view): sql for schema, view, sql in self.connection.sql(listing).fetchall()
        }

    def _note(self, schema: str, table: str) -> str:
        self.connection.execute(f"CREATE SCHEMA IF NOT EXISTS memory.{identifier(schema)}")
        self._names[name := table_name(schema, table)] = f"{identifier(schema)}.{identifier(table)}"
        return name
