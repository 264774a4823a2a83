"""A reference is computed again if something that it reads has changed, and only then."""

import duckdb
import pytest

from leadline.data.releases.databases import content_hashes
from leadline.studies.readiness import references

FIRST = """
    CREATE TYPE mood AS ENUM ('calm', 'rough');
    CREATE TABLE tows AS SELECT 40 AS eggs, 'Alder' AS site;
    CREATE TABLE sites (site TEXT); INSERT INTO sites VALUES ('Alder');
    CREATE SCHEMA lab; CREATE TABLE lab."Odd AS name" AS SELECT 1 AS n;
    CREATE VIEW inner_view AS FROM tows; CREATE VIEW "outer AS view" AS FROM inner_view;
    CREATE MACRO total() AS (SELECT sum(eggs) FROM "outer AS view");
    CREATE MACRO listed() AS TABLE FROM sites;
    CREATE MACRO scaled(x, factor := 2) AS x * factor;
    CREATE MACRO anything(name) AS TABLE FROM query_table(name);"""
FOLLOWED = {
    "table": "SELECT sum(eggs) FROM TOWS",
    "view": 'SELECT sum(eggs) FROM "outer AS view"',
    "macro": "SELECT total()",
    "table macro": "SELECT count(*) FROM listed()",
    "schema": 'WITH own AS (FROM lab."Odd AS name", range(2)) SELECT sum(n) FROM own',
    "text": "SELECT count(*) FROM sites WHERE site = 'alder'",
}
OPAQUE = [
    "SELECT sum(eggs) FROM query('FROM to' || 'ws')",
    "SELECT sum(eggs) FROM anything('tows')",
    "SELECT count(*) FROM information_schema.tables",
    "SELECT count(*) FROM duckdb_tables",
    "SELECT count(*) FROM (SHOW TABLES)",
    "SELECT count(*) FROM later",
    "SELECT scaled(3)",
    "SELECT len(enum_range(NULL::mood))",
]
CHANGES = {
    "UPDATE tows SET eggs = 41": ["table", "view", "macro"],
    "INSERT INTO sites VALUES ('Birch')": ["table macro", "text"],
    'UPDATE lab."Odd AS name" SET n = 2': ["schema"],
    "CREATE OR REPLACE VIEW inner_view AS FROM tows WHERE eggs > 50": ["view", "macro"],
    "CREATE OR REPLACE MACRO total() AS 7": ["macro"],
    "CREATE TABLE later AS SELECT 1": [],
    "CREATE OR REPLACE MACRO scaled(x, factor := 3) AS x * factor": [],
    "DROP TYPE mood; CREATE TYPE mood AS ENUM ('calm')": [],
    "CREATE OR REPLACE TABLE sites (site TEXT COLLATE NOCASE); INSERT INTO sites VALUES ('Alder')": [
        "table macro",
        "text",
    ],
    "CREATE MACRO sum(x) AS max(x) + 1": list(FOLLOWED),
}
QUERIES = [*FOLLOWED.values(), *OPAQUE]


def results(database, statements, cache):
    with duckdb.connect(database) as connection:
        _, tables = content_hashes(connection.execute(statements))
    return references.query_results(QUERIES, statements, lambda: database, cache, tables=tables)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    results(folder / "first.duckdb", FIRST, folder)
    return folder


@pytest.mark.parametrize("change", CHANGES)
def test_only_the_queries_that_read_a_change_run_again(change, cache, tmp_path, monkeypatch):
    ran, query, database = [], references._query, tmp_path / "second.duckdb"
    monkeypatch.setattr(references, "_query", lambda *given: ran.extend(given[1]) or query(*given))

    found = results(database, FIRST + change, cache)

    assert ran == [*(FOLLOWED[name] for name in CHANGES[change]), *OPAQUE]
    assert found == list(query(database, QUERIES, 60, references.ONE_CELL))


def test_a_known_release_is_not_opened(cache):
    def unopened():
        raise AssertionError

    assert references.query_results(QUERIES, FIRST, unopened, cache)[0].text == "40"
