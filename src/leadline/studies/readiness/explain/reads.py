"""The tables and columns that a query reads, by DuckDB's own parser."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from duckdb import DuckDBPyConnection

from leadline.data.releases.databases import connect
from leadline.data.sql import Node, nodes_of, syntax_tree
from leadline.studies.readiness.explain.changes import TableChange


@dataclass
class Reads:
    """Names are in lower case, without their schema or table. Where in doubt, more counts as read."""

    tables: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    all_columns: bool = False
    """It takes columns without naming them, as `SELECT *` does."""
    all_tables: bool = False
    """It cannot be parsed, or calls a function that may read any table."""

    @classmethod
    def of(
        cls, queries: Iterable[str], views: Iterable[Mapping[str, str]] = (), macros: Container[str] = ()
    ) -> "Reads":
        """`views` has each release's `CREATE VIEW` statements, by name. A query reads what its views do.

        `macros` names the releases' own macros, which may read any table.
        """
        reads, waiting = cls(), list(queries)
        unread = [(_bare(name), sql) for each in views for name, sql in each.items()]
        with _parser().cursor() as parser:
            while waiting:
                for node in nodes_of(syntax_tree(parser, waiting.pop())):
                    reads._note(node)
                    reads.all_tables |= node.get("function_name", "").lower() in macros
                waiting += [sql.partition(" AS ")[2] for name, sql in unread if name in reads.tables]
                unread = [(name, sql) for name, sql in unread if name not in reads.tables]
        return reads

    def includes(self, table: str, column: str | None) -> bool:
        """Whether it reads this column, or with None this table's rows."""
        has_column = column is None or self.all_columns or column.lower() in self.columns
        return self.all_tables or (_bare(table) in self.tables and has_column)

    def any_of(self, changes: Iterable[TableChange]) -> bool:
        """Whether it reads a column that changed, or a table whose rows came or went."""
        return any(self.includes(each.table, part) for each in changes for part in each.parts)

    def named_in(self, text: str) -> set[str]:
        """Those of its tables and columns that the text has as whole words."""
        lower = text.lower()
        names = self.tables | self.columns
        return {name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", lower)}

    def _note(self, node: Node) -> None:
        kind = node.get("type")
        if kind == "BASE_TABLE":
            self.tables.add(node["table_name"].lower())
        self.columns.update(
            map(str.lower, [*node.get("column_names", [])[-1:], *node.get("using_columns", [])])
        )
        if kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT") or node.get("ref_type") == "NATURAL":
            self.all_columns = True
        if kind == "TABLE_FUNCTION" or node.get("error"):
            self.all_tables = True


@cache
def _parser() -> DuckDBPyConnection:
    """An empty database, as opening one takes many times as long as parsing a query."""
    return connect(threads="1")


def _bare(table: str) -> str:
    return table.rpartition(".")[2].lower()
