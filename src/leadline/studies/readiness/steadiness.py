"""Finds what could make a reference's SQL give another value on the same data."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import duckdb

from leadline.core.cases import same_value

if TYPE_CHECKING:
    from leadline.studies.readiness.references import FirstCell

Node = dict[str, Any]
"""A part of DuckDB's syntax tree."""

CHANGING = frozenset(
    {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now", "today", "current_date"}
    | {"current_time", "current_timestamp", "localtime", "localtimestamp", "get_current_timestamp"}
)
PICKING = frozenset(
    {"arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by", "mode", "first", "any_value"}
)
LIMITS = ("LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER")
ORDER = "ORDER_MODIFIER"
TIE = (
    "the SQL cuts through a tie, so the order of the rows decides its value. Add a column to its ORDER BY, "
    "and say in the question how ties are broken."
)


def doubts(
    database: duckdb.DuckDBPyConnection, query: str, run: Callable[[str], "FirstCell"]
) -> Iterator[str]:
    """`run` gives a query's first cell."""
    if (count := len(database.sql(query).columns)) > 1:
        yield f"the SQL gives {count} columns, and only the first is the reference."
    nodes = list(nodes_of(syntax_tree(database, query)))
    for name in sorted(CHANGING.intersection(map(_called, nodes))):
        yield f"the SQL uses {name}(), so its value can change from one run to the next."
    if any(node.get("sample") for node in nodes):
        yield "the SQL takes a sample, so its value can change from one run to the next."
    if any(_modifiers(node, *LIMITS) and not _modifiers(node, ORDER) for node in nodes):
        yield "the SQL has a LIMIT with no ORDER BY, so the order of the rows decides its value."
    if any(_is_cut(node) or _picks(node) for node in nodes):
        with suppress(duckdb.Error, LookupError):  # Not every query can be given a tie-breaker.
            first, last = (run(_ties_broken(database, query, way)) for way in ("ASC", "DESC"))
            if not (first.problem or last.problem or _alike(first.text, last.text)):
                yield TIE


def _ties_broken(database: duckdb.DuckDBPyConnection, query: str, way: str) -> str:
    """The query with every cut and pick ordered further, by the values that it gives."""

    def orders(expression: str) -> list[Node]:
        parsed = syntax_tree(database, f"SELECT 1 ORDER BY {expression} {way}")
        found: list[Node] = parsed["statements"][0]["node"]["modifiers"][0]["orders"]
        return found

    tree = syntax_tree(database, query)
    first = nodes_of(_selected(tree["statements"][0]["node"])[0])
    given = [
        each | {"column_names": each["column_names"][-1:], "alias": ""}
        for each in first
        if "column_names" in each
    ]
    for node in list(nodes_of(tree)):
        if _is_cut(node):
            selected = _selected(node)
            starred = any(each["class"] == "STAR" for each in selected)
            places = ", ".join(f"{place} {way}" for place in range(1, len(selected) + 1))
            _modifiers(node, ORDER)[0]["orders"] += orders(
                "row(*COLUMNS(*))" if starred else places.removesuffix(f" {way}")
            )
        elif _picks(node) and node["class"] == "WINDOW":
            node["orders"] += [orders("1")[0] | {"expression": column} for column in given]
        elif _picks(node):
            node["order_bys"]["orders"] += [orders("1")[0] | {"expression": _first_argument(node)}]
    return str(database.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0])


def syntax_tree(database: duckdb.DuckDBPyConnection, query: str) -> Any:
    return json.loads(database.execute("SELECT json_serialize_sql(?)", [query]).fetchall()[0][0])


def nodes_of(tree: object) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for inner in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes_of(inner)


def _called(node: Node) -> str:
    """A function's name. `current_date` and its kin are written with no brackets, like a column."""
    return str(node.get("function_name") or ".".join(node.get("column_names") or ())).lower()


def _modifiers(node: Node, *kinds: str) -> list[Node]:
    return [each for each in node.get("modifiers") or () if each["type"] in kinds]


def _is_cut(node: Node) -> bool:
    return bool(_modifiers(node, *LIMITS) and _modifiers(node, ORDER))


def _picks(node: Node) -> bool:
    return (
        _called(node) == "row_number"
        if node.get("class") == "WINDOW"
        else node.get("function_name") in PICKING
    )


def _selected(node: Node) -> list[Node]:
    """The columns of a query, which for a union are those of its first part."""
    while "select_list" not in node and (parts := node.get("children") or [node.get("left")])[0]:
        node = parts[0]
    return list(node.get("select_list", ()))


def _first_argument(node: Node) -> Node:
    first: Node = (node.get("children") or node["arguments"])[0]
    return first if "class" in first else first["expression"]


def _alike(one: str | None, other: str | None) -> bool:
    """Another order of rows adds floats in another order."""
    try:
        return same_value(float(one or ""), float(other or ""))
    except ValueError:
        return one == other
