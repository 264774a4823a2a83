"""Finds what could make a reference's SQL give another value on the same data."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

import duckdb

from leadline.data.sql import Node, identifier, nodes_of, syntax_tree

FUNCTIONS = """
    SELECT lower(function_name), function_type, parameters, macro_definition, internal FROM duckdb_functions()
    WHERE NOT internal AND macro_definition IS NOT NULL
        OR stability = 'VOLATILE' AND function_name <> 'error'
        OR stability = 'CONSISTENT_WITHIN_QUERY' AND len(parameters) = 0"""
"""The database's own macros, and the functions whose value DuckDB says can change."""
UNFLAGGED = frozenset({"ago", "reservoir_quantile"})
"""These change too, as does `age` with one argument, which counts from today."""
BARE_CLOCKS = frozenset({"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"})
PICKING = frozenset(
    {"arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by", "arg_max_null", "arg_min_null", "mode"}
    | {
        "first",
        "last",
        "any_value",
        "arbitrary",
        "list",
        "array_agg",
        "string_agg",
        "group_concat",
        "listagg",
    }
    | {"row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value"}
)
"""Aggregates and window functions whose value depends on the order of the rows."""
LIMITS = ("LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER")
ORDER = "ORDER_MODIFIER"
VIEW_QUERY = re.compile(r'CREATE (?:"[^"]*"|[^"])*? AS (.*);\s*', re.DOTALL)
TIE = (
    "the SQL cuts through a tie, so the order of the rows decides its value. Give it an ORDER BY that leaves "
    "no tie, and say in the question how ties are broken"
)


class Steadiness:
    """Checks queries on one database, with its views and macros written out."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        self._columns = {name for (name,) in self._rows("SELECT lower(column_name) FROM duckdb_columns")}
        views = self._rows("SELECT lower(schema_name), lower(view_name), sql FROM duckdb_views")
        self._views = {(schema, name): sql for schema, name, sql in views}
        functions = self._rows(FUNCTIONS)
        self._changing = UNFLAGGED | {name for name, *_, internal in functions if internal}
        self._macros = {
            (name, kind, len(names)): (names, body) for name, kind, names, body, _ in functions if body
        }

    def faults(self, query: str, agrees: Callable[[str], bool | None], *, by_order: bool) -> Iterator[str]:
        """Each cause, with its cure.

        `agrees` says whether another query gives this one's value, or None if it fails. `by_order` says that
        the value depends on the order of the query's own rows.
        """
        tree = syntax_tree(self._database, query)
        self._write_out(tree)
        nodes = list(nodes_of(tree))
        if names := sorted(self._changing_calls(query, nodes)):
            yield (
                f"the SQL uses {names[0]}(), itself or through a view or macro, so its value can change from "
                "one run to the next. Write a fixed date or value in its place"
            )
        elif any(node.get("sample") for node in nodes):
            yield "the SQL takes a sample, so its value can change from one run to the next. Use all the rows"
        elif "statements" in tree and not _reads_only_the_schema(nodes):
            top = tree["statements"][0]["node"]
            cuts = [
                at
                for at, node in enumerate(nodes)
                if _is_cut(node) or _picks(node) or (by_order and node is top)
            ]
            if cuts and self._is_tied(tree, cuts, agrees):
                yield TIE

    def plan(self, query: str) -> str:
        return str(self._rows("SELECT json_serialize_plan(?, optimize := false)", query)[0][0])

    def _changing_calls(self, query: str, nodes: list[Node]) -> Iterator[str]:
        """The plan knows a column from a keyword, but has already worked out a table function's arguments."""
        bound = [
            {"function_name": node["qname"]["path"][-1], "children": node["children"]}
            for node in nodes_of(json.loads(self.plan(query)))
            if node.get("expression_class") and "qname" in node
        ]
        columns = self._columns | {str(node.get("alias")).lower() for node in nodes}
        for node in (*nodes, *bound):
            name, bare = called(node), ".".join(node.get("column_names") or ()).lower()
            if name in self._changing or (name == "age" and len(arguments_of(node)) == 1):
                yield name
            elif bare in BARE_CLOCKS - columns:
                yield bare

    def _write_out(self, tree: Node, within: tuple[str, ...] = ()) -> None:
        """Put each view's and macro's definition in place of its name."""
        nodes = list(nodes_of(tree))
        named = local_names(nodes)
        for node in reversed(nodes):
            with suppress(LookupError):  # It is neither, or its definition cannot be parsed alone.
                name, written = self._definition(node, named)
                if name not in within:
                    self._write_out(written, (*within, name))
                    own = {
                        key: node[key] for key in ("alias", "sample", "column_name_alias") if node.get(key)
                    }
                    node.clear()
                    node.update(written | own)

    def _definition(self, node: Node, named: set[str]) -> tuple[str, Node]:
        if node.get("type") == "BASE_TABLE" and (
            node["schema_name"] or node["table_name"].lower() not in named
        ):
            schema, name = node["schema_name"].lower() or "main", node["table_name"].lower()
            body = VIEW_QUERY.sub(r"\1", self._views[schema, name])
            view = self._database.sql(f"FROM {identifier(schema)}.{identifier(name)}")
            columns = ", ".join(map(identifier, view.columns))
            return f"{schema}.{name}", self._parsed(f"FROM ({body}) {identifier(name)}({columns})")[
                "from_table"
            ]
        is_table = node.get("type") == "TABLE_FUNCTION"
        call = node["function"] if is_table else node
        name, arguments = called(call), arguments_of(call)
        names, body = self._macros[name, "table_macro" if is_table else "macro", len(arguments)]
        written = self._parsed(f"FROM ({body}) {identifier(name)}" if is_table else f"SELECT {body}")
        given = dict(zip(names, arguments, strict=True))
        for each in list(nodes_of(written)):
            if argument := given.get(".".join(each.get("column_names") or ())):
                alias = each["alias"]
                each.clear()
                each.update(deepcopy(argument), alias=alias)
        return name, written["from_table"] if is_table else written["select_list"][0]

    def _is_tied(self, tree: Node, cuts: list[int], agrees: Callable[[str], bool | None]) -> bool:
        """Not every cut can be given a tie-breaker, so if they fail together, each is tried alone."""
        verdicts: list[bool | None] = [None]
        with suppress(duckdb.Error, LookupError):
            verdicts = [agrees(self._ties_broken(tree, cuts, way)) for way in ("ASC", "DESC")]
        if None in verdicts and len(cuts) > 1:
            return any(self._is_tied(tree, [cut], agrees) for cut in cuts)
        return False in verdicts

    def _ties_broken(self, tree: Node, cuts: list[int], way: str) -> str:
        """The query with these cuts and picks ordered further, by the values that they give."""

        def ordering(*expressions: str) -> Node:
            terms = ", ".join(f"{each} {way}" for each in expressions)
            return _modifiers(self._parsed(f"SELECT 1 ORDER BY {terms}"), ORDER)[0]

        def by(expressions: list[Node]) -> list[Node]:
            return [ordering("1")["orders"][0] | {"expression": each} for each in expressions]

        tree = deepcopy(tree)
        nodes = list(nodes_of(tree))
        given = [
            each | {"column_names": each["column_names"][-1:], "alias": ""}
            for each in nodes_of(_selected(tree["statements"][0]["node"]))
            if each.get("column_names")
        ]
        for node in (nodes[at] for at in cuts):
            if node.get("class") == "WINDOW":
                is_numbering = called(node) in ("row_number", "ntile")
                node["orders"] += by(given if is_numbering else arguments_of(node)[:1])
            elif _picks(node):
                node["order_bys"]["orders"] += by(arguments_of(node)[:1])
            else:
                selected = _selected(node)
                starred = any(each["class"] == "STAR" for each in selected)
                more = ordering(*["row(*COLUMNS(*))"] if starred else map(str, range(1, len(selected) + 1)))
                if own := _modifiers(node, ORDER):
                    own[0]["orders"] += more["orders"]
                else:
                    node["modifiers"].insert(len(_modifiers(node, "DISTINCT_MODIFIER")), more)
        return str(self._rows("SELECT json_deserialize_sql(?)", json.dumps(tree))[0][0])

    def _parsed(self, query: str) -> Node:
        node: Node = syntax_tree(self._database, query)["statements"][0]["node"]
        return node

    def _rows(self, query: str, *values: str) -> list[Any]:
        return self._database.execute(query, values).fetchall()


def local_names(nodes: list[Node]) -> set[str]:
    """Those that a WITH defines, in lower case."""
    return {each["key"].lower() for node in nodes for each in node.get("cte_map", {}).get("map", ())}


def _reads_only_the_schema(nodes: list[Node]) -> bool:
    """Its rows have a fixed order, that of the tables and their columns."""
    return {node["schema_name"] for node in nodes if node.get("type") == "BASE_TABLE"} == {
        "information_schema"
    }


def called(node: Node) -> str:
    return str(node.get("function_name", "")).lower()


def arguments_of(node: Node) -> list[Node]:
    given = node.get("children") or node.get("arguments") or []
    return [each if "class" in each else each.get("expression", each) for each in given]


def _modifiers(node: Node, *kinds: str) -> list[Node]:
    return [each for each in node.get("modifiers") or () if each["type"] in kinds]


def _is_cut(node: Node) -> bool:
    distinct = _modifiers(node, "DISTINCT_MODIFIER")
    return bool(_modifiers(node, *LIMITS)) or any(each["distinct_on_targets"] for each in distinct)


def _picks(node: Node) -> bool:
    return called(node) in PICKING


def _selected(node: Node) -> list[Node]:
    """The columns of a query, which for a union are those of its first part."""
    while "select_list" not in node and (parts := node.get("children") or [node.get("left")])[0]:
        node = parts[0]
    return list(node.get("select_list", ()))
