import random

import duckdb
import pytest

import leadline
from leadline.studies.readiness.explain.releases import causes, opened
from tests.support import needs
from tests.support.speed import quick_only

BASE = """
    CREATE TABLE sites AS SELECT 'site-' || i AS site, 'r' || i % 3 AS region, 'note ' || i AS remark
        FROM range(12) t(i);
    CREATE TABLE casts AS SELECT i AS id, 'site-' || hash(i, {seed}) % 12 AS site, 2000 + i % 7 AS year,
        (hash(i, {seed}, 1) % 9000 + 1) / 100 AS depth, (hash(i, {seed}, 2) % 300) / 10 AS heat
        FROM range({rows}) t(i);
    CREATE TABLE tows AS SELECT 2000 + i % 7 AS year, 't' || i AS tow, i % 5 + 1 AS eggs
        FROM range({rows}) t(i);
    CREATE VIEW deep AS SELECT depth FROM casts;
"""
FAULTS = {
    "unit": "UPDATE casts SET depth = depth * 3.281",
    "key": "UPDATE sites SET site = upper(site) WHERE region = 'r1'",
    "lost": "DELETE FROM tows WHERE year = 2003",
    "harmless": "UPDATE sites SET remark = remark || '.'; UPDATE casts SET heat = heat + 1 WHERE year = 2001",
}
QUERIES = {
    "select avg(depth) from casts": {"unit": "casts.depth"},
    "select max(depth) from deep": {"unit": "casts.depth"},
    "select count(*) from casts join sites using (site)": {"key": "sites.site"},
    "select sum(eggs) from tows": {"lost": "tows"},
    "select sum(depth) from casts join sites using (site) where remark <> ''": {
        "unit": "casts.depth",
        "key": "sites.site",
    },
}


def releases(folder, before, change):
    for name, script in [("a", before), ("b", f"{before}; {change}")]:
        with duckdb.connect(folder / f"{name}.duckdb") as connection:
            connection.execute(script)
    return opened(folder / "a.duckdb", folder / "b.duckdb", ())


def causes_of(pair, query):
    def value(edits):
        pair.show(edits)
        try:
            return float(pair.connection.sql(query).fetchall()[0][0] or 0)
        except duckdb.Error:
            return None

    return set(map(str, causes(pair.edits(query), value)))


@pytest.mark.parametrize("seed", quick_only(range(8), 0, 3, 4))
def test_each_moved_reference_gets_its_own_cause_and_no_other(tmp_path, seed):
    chance = random.Random(seed)
    planted = chance.sample(sorted(FAULTS), 4 if seed < 3 else chance.randint(1, 3))
    base = BASE.format(seed=seed, rows=chance.randint(60, 400))
    with releases(tmp_path, base, ";".join(FAULTS[name] for name in planted)) as pair:
        for query, by_fault in QUERIES.items():
            if expected := {cause for fault, cause in by_fault.items() if fault in planted}:
                assert causes_of(pair, query) == expected, query


def test_all_faults_in_one_table_are_told_apart(tmp_path):
    change = """UPDATE casts SET depth = depth * 1000, site = if(year = 2001, upper(site), site);
        DELETE FROM casts WHERE year = 2003; UPDATE casts SET heat = NULL WHERE id = 5"""
    with releases(tmp_path, BASE.format(seed=1, rows=350), change) as pair:
        casts = pair.changes["casts"]
        assert (casts.rows_added, casts.rows_removed) == (0, 50)
        assert {each.column: (each.rows, each.factor) for each in casts.values} == {
            "site": (50, None),
            "depth": (300, 1000),
            "heat": (1, None),
        }
        assert causes_of(pair, "select avg(depth) from casts where year = 2000") == {"casts.depth"}
        assert causes_of(pair, "select count(*) from casts") == {"casts"}
        assert causes_of(pair, "select count(*) from casts join sites using (site) where year = 2001") == {
            "casts.site"
        }


def test_a_key_that_is_respelled_in_both_tables_is_no_cause(tmp_path):
    change = "UPDATE sites SET site = 'x' || site; UPDATE casts SET site = 'x' || site, depth = depth * 2"
    with releases(tmp_path, BASE.format(seed=1, rows=100), change) as pair:
        assert causes_of(pair, "select sum(depth) from casts join sites using (site)") == {"casts.depth"}


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        ("CREATE OR REPLACE TABLE casts AS FROM casts ORDER BY depth", []),
        ("UPDATE casts SET id = 99 - id, depth = if(id = 3, 0, depth)", ["id", "depth"]),
        (
            "UPDATE casts SET depth = (SELECT depth FROM casts c WHERE c.id = 1 - casts.id) WHERE id < 2",
            ["depth"],
        ),
        (
            "DELETE FROM casts WHERE id < 20; "
            "INSERT INTO casts SELECT id + 100, site, 2020, depth + 0.001, heat / 7 FROM casts LIMIT 20",
            [None],
        ),
        ("INSERT INTO casts FROM casts LIMIT 3", [None]),
        ("ALTER TABLE casts ALTER year TYPE VARCHAR", ["year"]),
        ("ALTER TABLE casts RENAME heat TO warmth", ["warmth", "heat"]),
    ],
)
def test_changes_are_found_with_no_declared_key(tmp_path, change, parts):
    base = BASE.format(seed=2, rows=100) + "UPDATE casts SET heat = 'nan' WHERE id = 50"
    with releases(tmp_path, base, change) as pair:
        assert (pair.changes["casts"].parts if pair.changes else []) == parts


def test_offsets_schemas_odd_names_and_whole_tables(tmp_path):
    base = """CREATE SCHEMA "o'dd"; CREATE TABLE "o'dd"."a b" AS
        SELECT i AS n, i / 2 AS "ro""w", [i] AS list FROM range(9) t(i);
        CREATE TABLE old AS SELECT 1 AS x; CREATE MACRO twice(x) AS 2 * x"""
    change = """UPDATE "o'dd"."a b" SET "ro""w" = "ro""w" + 273.15; DELETE FROM "o'dd"."a b" WHERE n = 0;
        DROP TABLE old; CREATE TABLE new AS SELECT 2 AS x"""
    with releases(tmp_path, base, change) as pair:
        assert pair.changes["o'dd.a b"].values[0].offset == 273.15
        assert (pair.changes["old"].change, pair.changes["new"].change) == ("dropped", "added")
        assert causes_of(pair, """select twice(max("ro""w")) from "o'dd"."a b" """) == {"o'dd.a b.ro\"w"}
        assert causes_of(pair, "select x from new") == {"new"}


@pytest.mark.slow
def test_explain_needs_no_trial_and_then_names_the_first_call_that_differed(team):
    needs.program("bwrap")
    team.add("v2", s1=11)
    found = leadline.explain("release=v1", "release=v2", project=team.folder).to_json()
    assert found["cases"] == [{"case": "Q1", "before": 10, "after": 11, "causes": ["tows.eggs"]}]
    assert found["flips"] == []
    team.run("release=v1,v2", "cases=[Q1,Q2]")
    explained = leadline.explain("release=v1", "release=v2", project=team.folder)
    (flip,), (*_, calls) = explained.flips, explained.as_tables()
    assert "1: sql select max(eggs) from tows where station = 's1'" in calls.rows[0]
    assert (flip.case, flip.call, flip.before.output.split()[-1], flip.after.output.split()[-1]) == (
        "Q1",
        1,
        "10",
        "11",
    )
