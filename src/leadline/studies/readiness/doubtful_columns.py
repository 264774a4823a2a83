"""Finds where a reference's SQL leans on a column that is not what it seems."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb

from leadline.data.sql import identifier, literal
from leadline.data.tables.column_types import MISSING_LIST
from leadline.data.tables.missing_codes import undeclared_code
from leadline.studies.readiness.steadiness import Node, nodes_of, syntax_tree

ORDERING = frozenset({"min", "max", "least", "greatest", "median", "quantile", "quantile_disc"})
BY_SECOND = frozenset({"arg_max", "arg_min", "argmax", "argmin", "max_by", "min_by"})
NUMBER_LIKE = r"[<>≤≥~]? ?[-+−]?[$€£]?\.?\d[\d.,]*([eE][-+]?\d+)? ?[%*]?"
DATE_LIKE = r"(\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d-\d\d)([ T][\d:.]+Z?)?"
SHIFTS_WITH_ORDER = ("COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_BETWEEN")


class DoubtfulColumns:
    """Columns that stayed text because of a few odd cells, and those that hold an undeclared -9999."""

    def __init__(self, database: duckdb.DuckDBPyConnection) -> None:
        self._database = database
        listing = "SELECT table_schema, table_name, column_name, data_type FROM information_schema.columns"
        self._columns = database.execute(listing).fetchall()
        aggregates = "SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
        self._aggregates = {name for (name,) in database.execute(aggregates).fetchall()} - {"count"}
        self._flaw = cache(self._find_flaw)

    def check(self, query: str) -> tuple[list[str], str | None]:
        """Warnings, and the cause if the query sorts such text as it stands."""
        nodes = list(nodes_of(syntax_tree(self._database, query)))
        tables = {node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"}
        aliases = {node["alias"].lower(): node for node in nodes if "class" in node and node.get("alias")}
        sorted_as_text = {_bare(each, aliases) for node in nodes for each in _ordered(node)}
        roots = [each for node in nodes for each in (*_ordered(node), *self._computed(node))]
        roots += [aliases[name] for each in nodes_of(roots) if (name := _name(each)) in aliases]
        used = set(map(_name, nodes_of(roots)))
        warnings, misordered = [], None
        for schema, table, column, kind in self._columns:
            if table.lower() not in tables or column.lower() not in used:
                continue
            if not (flaw := self._flaw(f"{identifier(schema)}.{identifier(table)}", column, kind)):
                continue
            if kind != "VARCHAR":
                if flaw.lstrip("-") not in query:
                    warnings.append(
                        f"the SQL uses {table}.{column}, which holds {flaw}. If that stands for no value, "
                        "list it under `missingValues` in a datapackage.json, or leave it out in the SQL."
                    )
                continue
            cause = f"{table}.{column}, which is text because of cells such as '{flaw[:40]}'"
            warnings.append(f"the SQL sorts, compares or aggregates {cause}. Check what becomes of them.")
            if column.lower() in sorted_as_text:
                misordered = (
                    f"the SQL sorts {cause}, so 9 comes after 10. Cast it with TRY_CAST, or declare its "
                    "type and `missingValues` in a datapackage.json"
                )
        return warnings, misordered

    def _computed(self, node: Node) -> list[Node]:
        is_aggregate = node.get("function_name") in self._aggregates
        return [node] if is_aggregate or node.get("class") in ("COMPARISON", "BETWEEN") else []

    def _find_flaw(self, table: str, column: str, kind: str) -> str | None:
        """The code in a column of numbers, or an odd cell in text that is mostly numbers or dates."""
        if kind != "VARCHAR":
            return undeclared_code(self._database, table, column, kind)
        is_like = f"regexp_full_match(v, {literal(f'{NUMBER_LIKE}|{DATE_LIKE}')})"
        is_plain = r"(TRY_CAST(v AS DOUBLE) IS NOT NULL OR regexp_matches(v, '^\d{4}-\d\d-\d\d'))"
        is_missing = f"lower(v) IN ('', {MISSING_LIST})"
        is_mostly_like = f"2 * sum(n) FILTER ({is_like}) >= sum(n) FILTER (NOT {is_missing})"
        [(odd,)] = self._database.execute(f"""
            SELECT if({is_mostly_like}, min(v) FILTER (NOT {is_plain}), NULL)
            FROM (SELECT {identifier(column)} AS v, count(*) AS n FROM {table} GROUP BY 1)""").fetchall()
        return None if odd is None else str(odd) or " "


def _ordered(node: Node) -> Iterator[Node]:
    """The expressions that a part of the query puts in order."""
    arguments: list[Any] = node.get("children") or node.get("arguments") or []
    arguments = [each if "class" in each else each.get("expression", each) for each in arguments]
    if node.get("function_name") in ORDERING:
        yield from arguments
    elif node.get("function_name") in BY_SECOND:
        yield from arguments[1:2]
    elif str(node.get("type")).startswith(SHIFTS_WITH_ORDER):
        yield from filter(None, map(node.get, ("left", "right", "input")))
    selected = node.get("select_list") or []
    own = [order for each in node.get("modifiers") or () for order in each.get("orders") or ()]
    for expression in (order["expression"] for order in own):
        if expression["class"] == "STAR":
            yield from selected
        elif place := _place(expression):
            yield from selected[place - 1 : place]
        else:
            yield expression
    if node.get("type") != "ORDER_MODIFIER":
        yield from (order["expression"] for order in node.get("orders") or ())
    yield from (order["expression"] for order in (node.get("order_bys") or {}).get("orders") or ())


def _place(expression: Node) -> int:
    """The 2 of `ORDER BY 2`, or 0."""
    found = re.search(r"'(?:value|text)': '?(\d+)\b", repr(expression))
    return int(found[1]) if found and expression["class"] == "CONSTANT" else 0


def _name(node: Node) -> str:
    return str((node.get("column_names") or [""])[-1]).lower()


def _bare(node: Node, aliases: dict[str, Node]) -> str:
    """The column that an expression is, with no cast or function around it."""
    return _name(aliases.get(_name(node), node))
