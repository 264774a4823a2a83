"""A listed release is kept: it outlasts its source, and a table that did not change is stored once."""

import gc
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import wraps
from pathlib import Path

import duckdb
import pytest

import leadline
from leadline.core.disk.cache import KEPT_FOLDERS
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.releases import database_parts, databases, earlier_loads, folder_builds
from leadline.data.releases.databases import content_hashes
from leadline.data.releases.objects import Objects
from leadline.data.releases.opening import open_release
from leadline.data.releases.snapshots import KeptRelease, Snapshot, take_snapshot
from leadline.studies.readiness.release_tables import ReleaseTables, files_at
from tests.data.test_catalogs import Publisher
from tests.support.file_server import serve_folder
from tests.support.lab import Lab

RICH = """
    CREATE TYPE mood AS ENUM ('calm', 'rough'); CREATE SCHEMA lab; CREATE SEQUENCE ids;
    CREATE TABLE site (id INT PRIMARY KEY, parent INT REFERENCES site (id), sea mood, big HUGEINT,
        twice INT GENERATED ALWAYS AS (id * 2), span INTERVAL, seen TIMESTAMPTZ, u UNION(a INT, b TEXT));
    INSERT INTO site VALUES (1, NULL, 'calm', 170141183460469231731687303715884105727,
        '1 month', '2020-01-01', 2);
    INSERT INTO site VALUES (2, 1, 'rough', NULL, NULL, NULL, 'x');
    CREATE TABLE "A cast" (site INT REFERENCES site (id), depth DECIMAL(5, 2) CHECK (depth > 0) DEFAULT 1,
        tags MAP(TEXT, INT[]), name TEXT COLLATE nocase);
    INSERT INTO "A cast" VALUES (2, 3.5, MAP {'a': [1]}, 'B'), (1, 2, NULL, 'b');
    CREATE TABLE lab.empty (x UUID); CREATE INDEX by_depth ON "A cast" (depth);
    CREATE MACRO half(x) AS x / 2; CREATE VIEW deep AS SELECT half(depth) AS half FROM "A cast";
    COMMENT ON TABLE site IS 'Places'; COMMENT ON COLUMN site.sea IS 'State'; COMMENT ON VIEW deep IS 'Half';
    COMMENT ON MACRO half IS 'Halves'"""


def rich_database(folder):
    with duckdb.connect(folder / "rich.duckdb") as connection:
        connection.execute(RICH)
    return folder / "rich.duckdb"


def sqlite_file(folder):
    with closing(sqlite3.connect(folder / "a.sqlite")) as connection:
        connection.executescript("CREATE TABLE t (id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, 'a');")
    return folder / "a.sqlite"


def mixed_folder(folder):
    import openpyxl

    (folder / "casts.csv").write_text("day,depth\n,m\n01/02/2020,3\n03/04/2020,-999\n")
    (folder / "map.bin").write_bytes(b"\0\1")
    book = openpyxl.Workbook()
    for row in (["site", "n"], ["a", 1]):
        book.active.append(row)
    book.save(folder / "sites.xlsx")
    return folder


@pytest.mark.parametrize("make", [rich_database, sqlite_file, mixed_folder])
def test_a_snapshot_gives_the_same_release_without_its_source(tmp_path, make):
    (tmp_path / "source").mkdir()
    source = make(tmp_path / "source")
    objects = Objects(tmp_path / "store", tmp_path / "pinned", tmp_path / "cache")
    read = open_release("v1", str(source), objects.cache)
    read.build(tmp_path / "read.duckdb")
    snapshot = take_snapshot(read, objects)
    shutil.rmtree(tmp_path / "source"), shutil.rmtree(objects.cache)

    kept = KeptRelease("v1", source, snapshot, objects)
    kept.build(tmp_path / "kept.duckdb")
    kept.copy_others(tmp_path / "others")

    with duckdb.connect(tmp_path / "read.duckdb") as one, duckdb.connect(tmp_path / "kept.duckdb") as other:
        assert content_hashes(one) == content_hashes(other)
        statements = "SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_indexes() ORDER BY 1"
        assert one.sql(statements).fetchall() == other.sql(statements).fetchall()
    assert (kept.digest, kept.readings, kept.notes) == (read.digest, read.readings, read.notes)
    assert [each.name for each in tmp_path.glob("others/*")] == list(read.others)
    assert str(tmp_path) not in snapshot.model_dump_json()


@pytest.fixture
def lab(tmp_path):
    (export := tmp_path / "export").mkdir()
    publish(export, 1)
    (export / "sites.csv").write_text("site,height\na,1\nb,2\n")
    (tmp_path / "questions.yml").write_text(
        "questions:\n- {id: total, tier: 1, kind: number, tol: {abs: 0.01}, text: 'What is the total?',\n"
        "   sql: 'SELECT sum(depth) FROM casts'}\n"
    )
    made = Lab(
        leadline.init(tmp_path / "project", questions=tmp_path / "questions.yml", releases={"v1": export})
    )
    made.export, made.usual = export, ("model=oracle", "condition=release")
    return made


def publish(export, depth):
    (export / "casts.csv").write_text(f"site,depth\na,{depth}\nb,10\n")


def total(lab, release):
    with duckdb.connect(lab.select().study.sources.database(release), read_only=True) as connection:
        return connection.sql("SELECT sum(depth) FROM casts").fetchall()[0][0]


def headlines(lab):
    return [(each.version, each.value) for each in leadline.history(*lab.usual, project=lab.folder).points]


def test_an_overwritten_export_leaves_the_earlier_release_and_its_trials(lab):
    before = lab.evaluate().results[0].trial.key
    publish(lab.export, 5)

    added = leadline.add_release("v2", lab.export, project=lab.folder)

    assert [each.table for each in added.tables] == ["casts"]
    assert [(each.before, each.after) for each in added.references] == [(11, 15)]
    assert [each.trial.key for each in lab.stored("release=v1").results] == [before]
    assert lab.evaluate("release=v1").results[0].trial.key == before != lab.evaluate().results[0].trial.key


def test_a_changed_source_is_read_from_its_snapshot_and_runs_nothing(lab, caplog):
    leadline.accept_gate(*lab.usual, "tracking=off", project=lab.folder)
    publish(lab.export, 5)

    assert len(lab.stored().results) == 1
    assert "has changed since it was kept as release v1, so its snapshot is used" in caplog.text
    for command in (lab.run, lambda: leadline.run_gate(*lab.usual, project=lab.folder)):
        with pytest.raises(InputError, match=r"release add NEW_NAME .*release add v1 .* --replace"):
            command()


def test_a_source_that_is_saved_anew_with_the_same_tables_has_not_changed(lab):
    (lab.export / "casts.csv").write_text("site,depth\r\na,1\r\nb,10\r\n")
    assert lab.evaluate().results[0].complete


def test_a_release_runs_without_its_source_or_the_cache(lab):
    shutil.rmtree(lab.export), shutil.rmtree(lab.project.cache)
    assert lab.evaluate().results[0].complete
    assert total(lab, "v1") == 11


def test_a_release_listed_by_hand_is_kept_by_its_first_run(lab):
    shutil.copytree(lab.export, lab.folder / "second")
    publish(lab.folder / "second", 2)
    lab.edit("conf/study/main.yaml", "releases:\n", "releases:\n  v0: second\n")
    lab.run("release=v0")
    shutil.rmtree(lab.folder / "second"), shutil.rmtree(lab.project.cache)
    assert total(lab, "v0") == 12


@pytest.mark.parametrize("kind", ["tables", "definitions", "readings"])
def test_a_damaged_object_is_made_again_from_the_source_or_else_named(lab, kind):
    def damage():
        shutil.rmtree(lab.project.cache)
        for path in (lab.project.shared("releases") / kind).iterdir():
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 20].ljust(len(content), b"\1"))

    damage()
    assert total(lab, "v1") == 11
    damage()
    publish(lab.export, 5)
    with pytest.raises(InputError, match=r"Release v1: .* is damaged.*dvc pull"):
        total(lab, "v1")


def test_a_replaced_release_stays_in_the_history_and_does_not_vouch_for_its_successor(lab):
    lab.run()
    publish(lab.export, 5)

    added = leadline.add_release("v1", lab.export, replace=True, project=lab.folder)
    lab.run()

    assert added.previous == "v1.replaced-1"
    assert [(each.before, each.after, each.decision) for each in added.references] == [(11, 15, "undecided")]
    assert headlines(lab) == [("v1.replaced-1", 1), ("v1", 0)]
    assert (total(lab, "v1.replaced-1"), total(lab, "v1")) == (11, 15)


def test_a_replacement_that_is_refused_or_the_same_lists_nothing_more(lab):
    leadline.add_release("v1", lab.export, replace=True, project=lab.folder)
    (lab.export / "gold.csv").write_text("id,kind,tier,sql\nq,number,1,SELECT 1\n")
    with pytest.raises(InputError, match="table of questions"):
        leadline.add_release("v1", lab.export, replace=True, project=lab.folder)
    assert [path.name for path in lab.folder.glob("data/releases/main/*")] == ["v1.json"]
    assert lab.select().study.listed_versions() == ["v1"]


def test_many_releases_store_the_table_that_they_share_once(tmp_path):
    (export := tmp_path / "export").mkdir()
    (export / "sites.csv").write_text("site,height\na,1\nb,2\n")
    objects, stored = Objects(tmp_path / "store", tmp_path / "pinned", tmp_path / "cache"), []
    for week in range(5):
        publish(export, week % 2)
        stored.append(take_snapshot(open_release("v", str(export), objects.cache), objects).stored)
        objects.pin(stored[-1].names())
    assert len({each.tables["sites"] for each in stored}) == 1
    assert len(list(tmp_path.glob("store/tables/*"))) == len(list(tmp_path.glob("pinned/tables/*"))) == 3


def test_a_program_that_adds_releases_leaves_few_databases_whenever_garbage_is_collected(lab, request):
    gc.collect(), gc.disable(), request.addfinalizer(gc.enable)
    for week in range(2, KEPT_FOLDERS + 3):
        publish(lab.export, week)
        leadline.add_release(f"v{week}", lab.export, project=lab.folder)
    assert len(list(lab.project.cache.glob("mounted/*/*.duckdb"))) == KEPT_FOLDERS


def write_record(folder):
    with files_at(folder) as read:
        (folder / "record.json").write_text(json.dumps(ReleaseTables.of(read).croissant()))


@pytest.mark.parametrize("by_url", [False, True])
def test_a_croissant_source_is_kept_with_its_record(lab, tmp_path, by_url):
    publish(listed := shutil.copytree(lab.export, tmp_path / "listed"), 5)
    write_record(listed)
    record = (listed / "record.json").read_text()
    with serve_folder(listed) as server:
        source = f"{server.url if by_url else listed}/record.json"
        added = leadline.add_release("v2", source, project=lab.folder)
        shutil.rmtree(listed), shutil.rmtree(lab.project.cache)

        assert [each.table for each in added.tables] == ["casts"]
        assert lab.evaluate().results[0].complete and total(lab, "v2") == 15
        assert lab.select().study.sources.release("v2").record.read_text() == record
    assert len(list(lab.project.shared("releases").glob("tables/*"))) == 3


def test_a_catalog_that_changes_at_its_url_leaves_the_release_and_runs_nothing(lab, tmp_path):
    publisher = Publisher(tmp_path / "bucket")

    def publish_version(version, depth):
        part = publisher.file(f"ducklake/{version}.parquet", f"SELECT 'a' AS site, {depth} AS depth")
        publisher.catalog(version, {"name": "casts", "objects": [part]})
        publisher.write("latest.txt", version)

    publish_version("v1", 5)
    with serve_folder(publisher.root) as server:
        leadline.add_release("v2", f"{server.url}/ducklake/releases/latest", project=lab.folder)
        publish_version("v2", 6)
        shutil.rmtree(lab.project.cache)
        assert total(lab, "v2") == 5
        with pytest.raises(InputError, match="has changed since it was kept as release v2"):
            lab.run()


@pytest.mark.slow
def test_thirty_releases_that_share_a_table_of_11_mb_take_the_room_of_a_few(lab):
    tows = "SELECT range AS tow, md5(range::TEXT) AS label FROM range(280000)"
    duckdb.sql(tows).write_csv(str(shared := lab.export / "tows.csv"))
    for week in range(2, 32):
        publish(lab.export, week)
        leadline.add_release(f"v{week}", lab.export, project=lab.folder)
    lab.select().study.pin(lab.project.pinned("main"))

    def sizes(*folders):
        states = [path.stat() for folder in folders for path in folder.rglob("*") if path.is_file()]
        return {state.st_ino: state.st_size for state in states}.values()

    assert shared.stat().st_size > 11e6 and (total(lab, "v2"), total(lab, "v31")) == (12, 41)
    assert sum(size > 1e6 for size in sizes(lab.project.shared("releases"), lab.folder / "data")) == 1
    assert sum(sizes(lab.folder)) < (KEPT_FOLDERS + 2) * shared.stat().st_size


@pytest.mark.slow
def test_a_guess_is_tried_and_settled_without_the_source(lab, caplog):
    (lab.export / "days.csv").write_text("day,n\n01/02/2020,1\n03/04/2020,2\n")
    leadline.add_release("v1", lab.export, replace=True, project=lab.folder)
    shutil.rmtree(lab.export), shutil.rmtree(lab.project.cache)
    with (lab.folder / "gold/main/questions.yml").open("a") as file:
        file.write("- {id: month, tier: 1, kind: number, tol: {abs: 0.01}, text: 'Which month?',\n")
        file.write("   since: v1, sql: 'SELECT month(min(day)) FROM days'}\n")

    with pytest.raises(InputError, match="leadline tables release=v1 --describe") as refusal:
        lab.plan()
    choice = re.findall(r"--choose (\w+)", str(refusal.value))[-1]
    (package,) = leadline.declare_readings([choice], "release=v1", project=lab.folder)
    leadline.add_release("v1", package.parent, replace=True, project=lab.folder)

    assert [each.complete for each in lab.evaluate().results] == [True, True]


@pytest.mark.slow
def test_four_releases_reach_a_clone_with_their_history(lab, tmp_path):
    lab.edit("conf/config.yaml", "tracking: on", "tracking: off")
    for week in (2, 3, 4):
        publish(lab.export, week)
        leadline.add_release(f"v{week}", lab.export, project=lab.folder)
        leadline.decide_references(None, reason="grown", why="New casts", project=lab.folder)
    shutil.rmtree(lab.export)
    lab.shell.run("dvc", "remote", "add", "--default", "shelf", str(tmp_path / "shelf"))
    for words in (["dvc", "repro"], ["dvc", "push"], ["git", "add", "--all"], ["git", "commit", "-m", "Add"]):
        lab.shell.run(*words)
    lab.shell.run("git", "clone", ".", str(tmp_path / "clone"))
    clone = Lab(tmp_path / "clone")
    clone.usual = lab.usual
    clone.shell.run("dvc", "pull")

    names = ["v1", "v2", "v3", "v4"]
    assert [total(clone, name) for name in names] == [11, 12, 13, 14]
    assert headlines(clone) == [(name, 1) for name in names]
    assert {each.decision for each in leadline.list_references(project=clone.folder)} == {"grown"}
    assert all(name in (clone.folder / "plots/main/history.csv").read_text() for name in names)


def test_a_snapshot_of_format_1_opens(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "snapshot-1"
    objects = Objects(tmp_path / "store", fixture / "kept", tmp_path / "cache")
    kept = KeptRelease("v1", tmp_path / "gone", Snapshot.read(fixture / "v1.json"), objects)
    kept.build(tmp_path / "kept.duckdb")
    with duckdb.connect(tmp_path / "kept.duckdb") as connection:
        assert hash_json([content_hashes(connection)[0], kept.others]) == kept.digest
    assert [each.table for each in kept.readings if each.doubts] == ["casts"]
    assert kept.contents["notes.md"].read_text() == "Synthetic.\n"


@pytest.fixture
def objects(tmp_path):
    return Objects(tmp_path / "store", tmp_path / "pinned", tmp_path / "cache")


@pytest.fixture
def work(monkeypatch):
    """Each pass over a table's rows or a workbook: its function, and the text of its arguments."""
    done = []

    def watch(module, name):
        real = getattr(module, name)

        @wraps(real)
        def watched(*given, **more):
            done.append((name, " ".join(each for each in given if isinstance(each, str))))
            return real(*given, **more)

        monkeypatch.setattr(module, name, watched)

    for name in ("load_table", "load_parquet", "filled_sheets"):
        watch(folder_builds, name)
    for module in (earlier_loads, databases):
        watch(module, "row_sums")
    watch(database_parts, "row_order")
    return done


def test_unchanged_files_are_not_read_or_hashed_again_in_any_folder(tmp_path, objects, work):
    (first := tmp_path / "v1").mkdir()
    (mixed_folder(first) / "casts.csv").rename(first / "days.csv")
    (first / "tows/year=2020").mkdir(parents=True)
    duckdb.sql("SELECT unnest([3, -999]) AS n").write_parquet(str(first / "tows/year=2020/0.parquet"))
    publish(first, 1)
    take_snapshot(open_release("v1", str(first), objects.cache), objects)
    publish(second := shutil.copytree(first, tmp_path / "v10"), 2)
    work.clear()

    stored = take_snapshot(reused := open_release("v10", str(second), objects.cache), objects).stored

    assert [name for name, _ in work] == ["load_table", "row_sums", "row_order"]
    assert all("casts" in given for _, given in work)
    afresh = open_release("v10", str(second), tmp_path / "another cache")
    assert any(str(second) in doubt.text for each in afresh.readings for doubt in each.doubts)
    for part in ("digest", "tables", "readings", "all_notes"):
        assert getattr(reused, part) == getattr(afresh, part)
    assert take_snapshot(afresh, replace(objects, cache=afresh.cache)).stored == stored


def test_a_file_is_read_again_if_its_stored_table_is_damaged_or_only_its_bytes_differ(tmp_path, objects):
    (export := tmp_path / "export").mkdir()
    (sites := export / "sites.csv").write_text("site,height\na,1\n")

    def snapshot(depth):
        publish(export, depth)
        taken = take_snapshot(open_release("v", str(export), objects.cache), objects)
        assert taken.digest == open_release("v", str(export), tmp_path / f"cache {depth}").digest
        return taken.stored.tables["sites"]

    part = objects.store / (first := snapshot(1))
    part.write_bytes(part.read_bytes()[:12288].ljust(part.stat().st_size, b"\1"))
    assert snapshot(2) == first and objects.path(first) == part
    before = sites.stat()
    sites.write_text("site,height\na,2\n")
    os.utime(sites, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert snapshot(3) != first


def test_a_database_with_the_name_of_another_files_table_adds_no_rows_to_it(tmp_path, objects):
    (export := tmp_path / "export").mkdir()
    publish(export, 1)
    with duckdb.connect(export / "more.duckdb") as connection:
        connection.execute("CREATE TABLE casts AS SELECT 'c' AS site, 5::BIGINT AS depth")
    with pytest.raises(InputError, match="already exists"):
        open_release("v", str(export), objects.cache)


def test_a_source_that_changes_every_night_leaves_few_databases(tmp_path, objects):
    (export := tmp_path / "export").mkdir()
    for night in range(KEPT_FOLDERS + 2):
        publish(export, night)
        open_release("v", str(export), objects.cache)
    assert len(list(objects.cache.rglob("*.duckdb"))) == KEPT_FOLDERS
