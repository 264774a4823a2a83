"""A parsed query, and edits of its text that can be made alone or together."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sqlglot
from pyarrow.compute import match_substring_regex
from sqlglot import exp

from leadline.data.sql import identifier
from leadline.studies.readiness.why.running import DataColumn, QueryRunner
from leadline.studies.readiness.why.slip_kinds import Slip

Node = exp.Expr
HOLE = "\0"
REVERSAL, OMISSION, CHANGE, ADDITION = range(4)
"""How far an edit strays: it turns the reference round, leaves out a part, changes one, or brings one in."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class QueryEdit(NamedTuple):
    slip: Slip
    rank: int
    splices: tuple[Splice, ...] = ()
    way: str = ""
    """Edits with the same slip and way are also tried all at once, as a habit would make them."""
    factor: float = 1
    offset: float = 0
    """These two convert the result, so no query is run for them."""


def sql(node: Node) -> str:
    return node.sql("duckdb", comments=False, unsupported_level=sqlglot.ErrorLevel.IGNORE)


def bare(node: Node) -> str:
    """Its text without the aliases of tables, so that it fits another query."""
    copy = node.copy()
    for column in copy.find_all(exp.Column):
        column.set("table", None)
        column.set("db", None)
    return sql(copy)


def conjuncts(node: Node) -> Iterator[Node]:
    if isinstance(inner := node.unnest(), exp.And):
        yield from conjuncts(inner.this)
        yield from conjuncts(inner.expression)
    else:
        yield node


def rows_of(node: Node, clauses: Sequence[str] = ("from_", "joins", "where")) -> str:
    """The clauses that give its SELECT rows."""
    select = node.find_ancestor(exp.Select) or node
    return " ".join(sql(e) for name in clauses for e in select.iter_expressions() if e.arg_key == name)


def _without_ordinals(node: Node) -> list[Node]:
    """`GROUP BY 1` stands for the first thing selected."""
    if not (isinstance(node, exp.Group) and node.parent_select):
        return [node]
    selected = {str(place): each for place, each in enumerate(node.parent_select.selects, start=1)}
    return [selected.get(each.name, each) if each.is_int else each for each in node.expressions]


class ParsedQuery:
    def __init__(self, tree: exp.Query, data: QueryRunner) -> None:
        self.tree, self.data, self.text = tree, data, sql(tree)
        local = {each.alias.lower() for each in tree.find_all(exp.CTE)}
        named = [each for each in tree.find_all(exp.Table) if each.name.lower() not in local]
        self.tables = [(each, columns) for each in named if (columns := data.columns(each.name))]
        into = (each for own in tree.find_all(exp.UnpivotColumns) for each in own.find_all(exp.Identifier))
        self._nodes = list(tree.dfs())
        self._stacked = {each.name.lower() for each in into}
        self._spans: dict[int, tuple[int, int] | None] = {}

    @classmethod
    def parse(cls, text: str, data: QueryRunner) -> "ParsedQuery | None":
        """None unless it is one query that sqlglot can read."""
        try:
            trees = [
                each for each in sqlglot.parse(text, "duckdb") if isinstance(each, exp.Query) and each.selects
            ]
            return cls(trees[0], data) if len(trees) == 1 else None
        except (sqlglot.errors.SqlglotError, RecursionError):
            return None

    def all(self, *kinds: type[Node]) -> list[Node]:
        return [each for each in self._nodes if isinstance(each, kinds)]

    def filters(self) -> list[Node]:
        clauses = self.all(exp.Where, exp.Having, exp.Qualify, exp.If)
        return [each for clause in clauses for each in conjuncts(clause.this)]

    def rename(self, column: DataColumn, other: DataColumn) -> tuple[Splice, ...]:
        names = (each for each in self.all(exp.Column) if not isinstance(each.parent, exp.Star))
        return sum((self.put(each.this, other.sql) for each in names if self.column(each) == column), ())

    def rekey(self, key: Node, text: str) -> tuple[Splice, ...]:
        """Replaces a key of a group, and also where it is selected."""
        splices = self.put(key, text)
        for place, each in enumerate((key.parent_select or self.tree).selects, start=1):
            if key == each.unalias() or key.name in {str(place), each.alias} - {""}:
                splices += self.put(each, f"{text} AS {identifier(each.alias_or_name or 'key')}")
        return splices

    def column(self, node: Node) -> DataColumn | None:
        """The release's column that a name stands for. The tables of its own SELECT come first."""
        prefix, name = node.text("table").lower(), node.name.lower()
        tables = sorted(
            self.tables,
            key=lambda each: (
                bool(prefix) and each[0].alias_or_name.lower() != prefix,
                each[0].parent_select is not node.parent_select,
            ),
        )
        return next((each for _, columns in tables for each in columns if each.name.lower() == name), None)

    def columns(self, *nodes: Node, seen: frozenset[str] = frozenset()) -> list[DataColumn]:
        """Those that the nodes read, through any aliases, patterns and UNPIVOT."""
        found, every = [], [each for _, own in self.tables for each in own]
        nodes = tuple(each for node in nodes for each in _without_ordinals(node))
        for node in (each for own in nodes for each in own.find_all(exp.Column, exp.Columns)):
            if node.this.is_string:  # Arrow reads patterns as DuckDB does, and never backtracks.
                found += [each for each in every if match_substring_regex(each.name, node.name).as_py()]
            elif column := self.column(node):
                found.append(column)
            elif (name := node.name.lower()) in self._stacked:
                named = {each.name.lower() for each in self.all(exp.Column)}
                found += [each for each in every if each.name.lower() not in named]
            elif name not in seen:
                meanings = [each for each in self.all(exp.Alias) if each.alias.lower() == name]
                found += self.columns(*meanings, seen=seen | {name})
        return list(dict.fromkeys(found))

    def subject(self, node: Node) -> list[DataColumn]:
        """A clause that reads no column, such as `count(*) > 9`, is about what its SELECT groups or gives."""
        select = node.parent_select or self.tree
        return self.columns(node) or self.columns(select.args.get("group") or select)

    def measured(self) -> list[DataColumn]:
        """The columns that the result is computed from, or picked by."""
        ranked = self.tree.args.get("order")
        return self.columns(*self.tree.selects, *([ranked] if ranked else []))

    def put(self, node: Node, text: str) -> tuple[Splice, ...]:
        return (Splice(*span, text),) if (span := self._span(node)) else ()

    def wrap(self, node: Node, before: str, after: str) -> tuple[Splice, ...]:
        if not (span := self._span(node)):
            return ()
        return Splice(span[0], span[0], before), Splice(span[1], span[1], after)

    def narrow(self, table: Node, condition: str) -> tuple[Splice, ...]:
        return self.wrap(
            table, "(SELECT * FROM ", f" WHERE {condition}) AS {identifier(table.alias_or_name)}"
        )

    def edited(self, edits: Iterable[QueryEdit]) -> str | None:
        """None if two of them change the same part."""
        pieces, place = [], 0
        for start, end, text in sorted(each for edit in edits for each in edit.splices):
            if start < place:
                return None
            pieces += [self.text[place:start], text]
            place = end
        return "".join([*pieces, self.text[place:]])

    def _span(self, node: Node) -> tuple[int, int] | None:
        """Where it stands in the text, found by writing the query with a hole in its place."""
        if node is self.tree:
            return 0, len(self.text)
        if id(node) not in self._spans:
            hole = node.replace(exp.Var(this=HOLE))
            before, found, after = sql(self.tree).partition(HOLE)
            hole.replace(node)
            fits = found and self.text.startswith(before) and self.text.endswith(after)
            self._spans[id(node)] = (len(before), len(self.text) - len(after)) if fits else None
        return self._spans[id(node)]


def with_habits(edits: Sequence[QueryEdit]) -> list[QueryEdit]:
    """The edits that could be placed, and each one that fits several places made in all of them."""
    alike: dict[tuple[Slip, str], list[QueryEdit]] = {}
    for edit in (placed := [each for each in edits if each.splices]):
        alike.setdefault((edit.slip, edit.way), []).append(edit)
    return placed + [
        same[0]._replace(splices=tuple({splice for each in same for splice in each.splices}))
        for same in alike.values()
        if len(same) > 1
    ]
