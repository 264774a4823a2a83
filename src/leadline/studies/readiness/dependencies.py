"""Works out what each query reads of a release, so that its result outlasts changes to everything else."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import duckdb

from leadline.core.disk.cache import cached
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json, hash_source
from leadline.data.releases.databases import OURS, attached, connect, table_name
from leadline.data.sql import nodes_of, syntax_tree
from leadline.studies.readiness.steadiness import VIEW_QUERY, arguments_of, called, local_names

TABLES = f"SELECT schema_name, table_name, sql FROM duckdb_tables() WHERE {OURS}"
VIEWS = f"SELECT schema_name, view_name, sql FROM duckdb_views() WHERE {OURS} AND NOT internal"
TYPES = f"""SELECT schema_name, type_name FROM duckdb_types() WHERE {OURS} AND NOT internal ORDER BY ALL"""
FUNCTIONS = """
    SELECT schema_name, function_name, function_type, parameters, parameter_types, macro_definition, internal
    FROM duckdb_functions()"""
GENERATORS = frozenset({"range", "generate_series", "unnest", "json_each", "json_tree"})
"""The table functions that read nothing but their arguments."""
SYSTEM = re.compile(r"information_schema|(duckdb|pg|pragma|sqlite)_.*|rowid|stats|json_serialize_plan")
"""Names under which DuckDB tells of the database itself, or of how it stores the rows."""


@dataclass(frozen=True)
class Definition:
    """A table, a view or a macro."""

    name: str
    """In lower case and without its schema, so one name may stand for several."""
    content: str
    """A hash of its definition, and of a table's rows."""
    query: str = ""
    """What a view or a macro stands for."""
    parameters: int = 0


@dataclass(frozen=True)
class Outline:
    """What a release's database defines."""

    definitions: Sequence[Definition]
    unknown: Sequence[str]
    """Names whose meaning no definition here gives in full."""
    overrides_builtins: bool
    """A macro replaces one of DuckDB's functions, which a query can call without naming it."""


def hashes_of_reads(
    queries: Sequence[str], digest: str, tables: Mapping[str, str], database: Callable[[], Path], cache: Path
) -> dict[str, str]:
    """For each query, a hash of all that it reads. It is the release's `digest` where that cannot be told.

    `tables` has each table's hash. `database` is called only the first time that a release is seen.
    """
    code = [hash_source(Path(__file__)), version("duckdb")]
    path = cache / "outlines" / f"{hash_json([digest, tables, code])}.json"
    outline = cached(path, Outline, lambda: _outline(database(), tables))
    if outline.overrides_builtins:
        return dict.fromkeys(queries, digest)
    with _empty_database().cursor() as parser:
        reader = _Reader(outline, parser)
        found = {query: reader.reads(query) for query in queries}
    return {query: digest if read is None else hash_json(sorted(read)) for query, read in found.items()}


@functools.cache
def _empty_database() -> duckdb.DuckDBPyConnection:
    """Kept, since opening one costs more than parsing a study's queries."""
    return connect(threads="1")


def _outline(database: Path, hashes: Mapping[str, str]) -> Outline:
    with attached(database) as connection:
        tables, views, types, functions = (
            connection.execute(each).fetchall() for each in (TABLES, VIEWS, TYPES, FUNCTIONS)
        )
    definitions, unknown = [], [name for _, name in types]
    for schema, name, sql in tables:
        if rows := hashes.get(table_name(schema, name)):
            definitions.append(Definition(name.lower(), hash_json([schema, sql, rows])))
        else:
            unknown.append(name)
    for schema, name, sql in views:
        definitions.append(Definition(name.lower(), hash_json([schema, sql]), VIEW_QUERY.sub(r"\1", sql)))
    own, builtins = set[str](), set[str]()
    for schema, name, kind, parameters, kinds, body, internal in functions:
        (builtins if internal else own).add(name.lower())
        if not internal:
            content = hash_json([schema, name, kind, parameters, kinds, body])
            query = body if kind == "table_macro" else f"SELECT {body}"
            definitions.append(Definition(name.lower(), content, query, len(parameters)))
        elif kind == "macro" and re.search(r"\b(duckdb|pragma)_", body or ""):
            unknown.append(name)
    return Outline(definitions, sorted({name.lower() for name in unknown}), not own.isdisjoint(builtins))


class _Reader:
    """Follows queries through one release's views and macros. Where in doubt, more counts as read."""

    def __init__(self, outline: Outline, parser: duckdb.DuckDBPyConnection) -> None:
        self._defined = grouped(outline.definitions, lambda each: each.name)
        self._unknown = set(outline.unknown)
        self._parser = parser

    def reads(self, query: str) -> set[str] | None:
        """The content of each definition that it reaches, or None if it may read anything."""
        found, waiting = set[str](), [query]
        while waiting:
            for each in self._named(waiting.pop()):
                if each is None:
                    return None
                if each.query and each.content not in found:
                    waiting.append(each.query)
                found.add(each.content)
        return found

    def _named(self, query: str) -> Iterator[Definition | None]:
        """None stands for something that cannot be followed."""
        nodes = list(nodes_of(syntax_tree(self._parser, query)))
        local = local_names(nodes)
        words = {word.lower() for node in nodes for word in _words(node)}
        if words & self._unknown or any(map(SYSTEM.fullmatch, words)):
            yield None
        for node in nodes:
            kind = node.get("type")
            if kind == "BASE_TABLE":
                name = node["table_name"].lower()
                yield from self._defined.get(name, [] if name in local else [None])
            elif kind == "TABLE_FUNCTION":
                name = called(node["function"])
                if name not in GENERATORS and not any(each.query for each in self._defined.get(name, ())):
                    yield None
            elif kind == "SHOW_REF" or node.get("error"):
                yield None
            for each in self._defined.get(called(node), ()):
                # DuckDB does not list a parameter's default, so a call that leaves one out rests on more.
                yield each if len(arguments_of(node)) >= each.parameters else None


def _words(node: Mapping[str, object]) -> Iterator[str]:
    """The names in a node. A string counts too, as it may name a type."""
    for value in node.values():
        yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
