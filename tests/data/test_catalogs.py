import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json
from leadline.data import downloads
from leadline.data.releases.objects import Objects
from leadline.data.releases.opening import open_release
from leadline.data.releases.snapshots import KeptRelease, take_snapshot
from leadline.data.yaml_files import read_yaml
from tests.support.file_server import serve_folder
from tests.support.needs import shared_data

RELEASES = "ducklake/releases"


class Publisher:
    """Writes releases in the public layout."""

    def __init__(self, root):
        self.root = root

    def file(self, path, sql):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        duckdb.sql(sql).write_parquet(str(file))
        return {"path": path, "sha256": hash_file(file), "bytes": file.stat().st_size}

    def table(self, name, sql="SELECT 1 AS n", **keys):
        return {"name": name, "objects": [self.file(f"ducklake/tables/{name}/{name}.parquet", sql)], **keys}

    def write(self, path, content):
        (file := self.root / RELEASES / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))
        return file

    def catalog(self, version, *tables, **keys):
        return self.write(f"{version}/catalog.json", {"version": version, "tables": tables, **keys})


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path / "bucket")


@pytest.fixture
def server(publisher, monkeypatch):
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", 0)
    with serve_folder(publisher.root) as server:
        yield server


@pytest.fixture
def release(tmp_path):
    return lambda source: open_release("main", str(source), tmp_path / "cache")


@pytest.fixture
def query(tmp_path):
    def query(release, *statements):
        release.build(database := tmp_path / "built.duckdb")
        with duckdb.connect(database, read_only=True, config={"enable_external_access": False}) as connection:
            return [row for sql in statements for row in connection.execute(sql).fetchall()]

    return query


def test_the_mirror_gives_the_published_values_and_shares_downloads(release, query, capsys):
    mirror = shared_data("calcofi/mirror")
    questions = {
        q["id"]: q["sql"] for q in read_yaml(shared_data("calcofi/pilot/questions.yml"))["questions"]
    }
    with serve_folder(mirror) as server:
        first, latest = release(f"{server.url}/{RELEASES}/extract-1/catalog.json"), release(server.url)
        assert server.downloads == []
        assert first.digest != latest.digest == release(mirror / RELEASES / "extract-2").digest
        for opened in (first, latest):
            values = [
                value for (value,) in query(opened, *(questions[id_] for id_ in ("R3", "R4", "A1", "I2")))
            ]
            assert values == pytest.approx([40, 0.758518, 2.329150, 1030], abs=1e-6)
    assert len(server.downloads) == len(list(mirror.rglob("*.parquet")))
    printed = capsys.readouterr()
    assert "downloading 6 files" in printed.err
    assert printed.out == ""


def test_a_real_catalog_opens_without_its_tables(release):
    manifest = release(shared_data("calcofi/catalogs/v2026.10.21_catalog_EXCERPT.json")).manifest
    assert set(manifest.tables) == {"cruise", "ship", "sample", "taxon", "obs_bio", "obs_env"}
    assert list(manifest.views) == ["obs"]


def test_each_way_to_name_the_latest_version(publisher, server, release):
    expected = release(publisher.catalog("v2", publisher.table("a"))).digest
    publisher.write("latest.txt", "v2\r\npromoted in November\n")
    ends = [
        "",
        "/",
        f"/{RELEASES}",
        *(f"/{RELEASES}/{end}" for end in ("latest.txt", "latest/catalog.json", "v2/")),
    ]
    assert {release(f"{root}{end}").digest for root in (server.url, publisher.root) for end in ends} == {
        expected
    }


def test_the_digest_follows_objects_and_views_alone(publisher, release):
    table = publisher.table("a")
    plain = release(publisher.catalog("v1", table)).digest
    extra = publisher.table("full", supplemental=True)
    assert release(publisher.catalog("v2", extra, table, doi="10.5281/x", views=[])).digest == plain
    assert release(publisher.catalog("v3", table, views={"v": "FROM {{a}}"})).digest != plain
    assert release(publisher.catalog("v4", publisher.table("a", "SELECT 2 AS n"))).digest != plain


def test_partitions_views_and_supplemental_tables(publisher, release, query):
    north = publisher.file("t/obs/area=far%20north/year=2020/h/data_0.parquet", "SELECT 1 AS n")
    south = publisher.file("t/obs/area=007/year=2021/h/data_0.parquet", "SELECT 2.5::DOUBLE AS n")
    whole = publisher.file("t/obs/h/obs.parquet", "FROM (VALUES (1), (2.5)) t(n)")
    catalog = publisher.catalog(
        "v1",
        {"name": "obs", "objects": [north | {"sha256": "0" * 64}, north, south, whole]},
        publisher.table("old", deprecated=True),
        publisher.table("full", supplemental=True),
        views={"top": "SELECT max(n) FROM {{old}};", "old": "FROM {{ obs }}", "all": "FROM {{full}}"},
    )
    assert query(opened := release(catalog), "FROM obs", "FROM top", "SHOW TABLES") == [
        *[(1.0, "far north", 2020), (2.5, "007", 2021)],
        *[(2.5,), ("obs",), ("old",), ("top",)],
    ]
    assert [note.rpartition(": ")[2] for note in opened.notes] == ["full.", "all."]


@pytest.fixture
def older(publisher):
    for path, n in {
        "ship": 5,
        "obs": 0,
        "obs/key=a/data_0": 1,
        "obs/key=b/data_0": 2,
        "obs_full/x": 9,
    }.items():
        publisher.file(f"{RELEASES}/v1/parquet/{path}.parquet", f"SELECT {n} AS n")
    return publisher.catalog("v1", {"name": "ship"}, {"name": "obs", "partitioned": True})


def test_the_older_layout_is_listed(older, publisher, server, release, query):
    remote = release(f"{server.url}/{RELEASES}/v1")
    assert server.downloads == []
    assert query(remote, "FROM ship", "FROM obs") == query(release(older), "FROM ship", "FROM obs")
    assert query(remote, "FROM obs") == [(1, "a"), (2, "b")]
    publisher.file(f"{RELEASES}/v1/parquet/ship.parquet", "SELECT 6 AS n")
    assert release(f"{server.url}/{RELEASES}/v1").digest != remote.digest


def test_the_older_layout_on_a_server_that_lists_nothing(older, publisher, server, release, query):
    server.listing = False
    assert query(release(f"{server.url}/{RELEASES}/v1"), "FROM ship") == [(5,)]
    assert len(server.downloads) == 2
    publisher.catalog("v1", {"name": "obs_full", "partitioned": True})
    with pytest.raises(InputError, match="does not list its files"):
        release(f"{server.url}/{RELEASES}/v1")


def test_a_retired_version_names_its_substitute(publisher, server, release, query, tmp_path):
    publisher.catalog("v1", publisher.table("a"))
    publisher.catalog("v0", {"name": "a"})
    (opened := release(f"{server.url}/{RELEASES}/v1")).build(tmp_path / "first.duckdb")
    retired = {"to": "v2", "reason": "thinned"}
    publisher.write("versions.json", {"versions": [{"version": v, "retired": retired} for v in ("v1", "v0")]})
    shutil.rmtree(publisher.root / "ducklake/tables")
    assert query(release(f"{server.url}/{RELEASES}/v1"), "FROM a") == [(1,)]
    shutil.rmtree(tmp_path / "cache")
    for use in (
        lambda: release(f"{server.url}/{RELEASES}/v1"),
        lambda: release(f"{server.url}/{RELEASES}/v0"),
        lambda: release(publisher.root / RELEASES / "v1"),
        lambda: query(opened),
    ):
        with pytest.raises(InputError, match=r"retired \(thinned\).*Use v2"):
            use()
    with pytest.raises(InputError, match="versions are: v1, v0"):
        release(f"{server.url}/{RELEASES}/v9")


def test_a_release_once_built_works_offline(publisher, release, query):
    publisher.catalog("v1", publisher.table("a"))
    with serve_folder(publisher.root) as server:
        query(online := release(url := f"{server.url}/{RELEASES}/v1/catalog.json"))
    assert (release(url).digest, query(release(url), "FROM a")) == (online.digest, [(1,)])
    with pytest.raises(InputError, match="cannot be reached"):
        release(url.replace("v1", "v2"))


@pytest.fixture
def large(publisher, server, release):
    publisher.catalog("v1", publisher.table("a", "SELECT hash(range) AS n FROM range(100000)"))
    return release(f"{server.url}/{RELEASES}/v1")


COUNT = "SELECT count(*) FROM a"


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("faults", [["cut", 503, "cut"], ["garble"], ["cut", "garble"]])
def test_a_download_outlasts_faults(large, server, query, faults, ranges):
    server.faults, server.ranges = list(faults), ranges
    assert query(large, COUNT) == [(100_000,)]
    assert len(server.downloads) == len(faults) + 1


def test_the_next_run_resumes_a_download(large, server, query):
    server.faults = ["cut", *[503] * downloads.ATTEMPTS]
    with pytest.raises(InputError, match=r"503.*resume"):
        query(large)
    assert query(large, COUNT) == [(100_000,)]
    assert int(server.downloads[-1][1].strip("bytes=-")) > 300_000


def test_damage_is_never_built_in(large, publisher, server, release, query, tmp_path):
    server.faults = ["garble"] * 2
    with pytest.raises(InputError, match="arrived damaged"):
        query(large)
    query(large)
    max((tmp_path / "cache/objects").iterdir(), key=lambda path: path.stat().st_size).write_bytes(b"rot")
    assert query(large, COUNT) == [(100_000,)]
    publisher.table("a", "SELECT 2 AS n")
    with pytest.raises(InputError, match=r"a\.parquet is damaged"):
        query(release(publisher.root / RELEASES / "v1"))


def test_builds_at_the_same_time_download_once(large, server, tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(large.build, [tmp_path / f"{n}.duckdb" for n in range(3)]))
    assert len(server.downloads) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        *[({"path": path}, "points outside") for path in ("../a", "a/%2e%2e/../b", "/a", "a\\b", "file:a")],
        ({"sha256": "../../a"}, "sha256"),
    ],
)
def test_a_catalog_cannot_point_outside(publisher, release, change, cause):
    table = publisher.table("a")
    table["objects"][0] |= change
    with pytest.raises(InputError, match=cause):
        release(publisher.catalog("v1", table))


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("FROM read_csv('FOLDER/private.csv')", r"calls read_csv\(\)"),
        ("FROM {{a}} WHERE n IN (FROM query('SELECT 1'))", r"calls query\(\)"),
        ("FROM 'FOLDER/private.csv'", "fails"),
        ("SELECT 1; COPY {{a}} TO 'FOLDER/private.csv'", "not a single SELECT"),
        ("SELECT nothing FROM {{a}}", "fails"),
    ],
)
def test_a_view_cannot_touch_files(publisher, release, tmp_path, sql, cause):
    (private := tmp_path / "private.csv").write_text("secret\n1\n")
    catalog = publisher.catalog("v1", publisher.table("a"), views={"v": sql.replace("FOLDER", str(tmp_path))})
    with pytest.raises(InputError, match=f"the view 'v' .*{cause}"):
        release(catalog).build(tmp_path / "built.duckdb")
    assert private.read_text() == "secret\n1\n"
    assert not (tmp_path / "built.duckdb").exists()


def test_a_snapshot_outlasts_its_catalog(publisher, server, release, query, tmp_path):
    publisher.catalog("v1", publisher.table("a"))
    objects = Objects(tmp_path / "store", tmp_path / "pinned", tmp_path / "cache")
    snapshot = take_snapshot(online := release(f"{server.url}/{RELEASES}/v1"), objects)
    for gone in (publisher.root, objects.cache):
        shutil.rmtree(gone)
    kept = KeptRelease("v1", publisher.root, snapshot, objects)
    assert (kept.digest, kept.tables, query(kept, "FROM a")) == (online.digest, online.tables, [(1,)])


def test_the_pin_of_an_earlier_leadline_outlasts_its_retired_release(
    publisher, server, release, query, tmp_path
):
    publisher.catalog("v1", publisher.table("a"))
    online = release(f"{server.url}/{RELEASES}/v1")
    [part] = online.manifest.tables["a"]
    (pin := tmp_path / "pin").mkdir()
    (pin / "catalog-pin.json").write_text(online.manifest.model_dump_json())
    shutil.copy(publisher.root / part.path, pin / f"{hash_json(part.checksums)[:32]}.parquet")
    publisher.write("versions.json", {"versions": [{"version": "v1", "retired": {"to": "v2"}}]})
    for gone in (publisher.root / "ducklake/tables", tmp_path / "cache"):
        shutil.rmtree(gone)
    pinned = release(tmp_path / "pin")
    assert (pinned.digest, query(pinned, "FROM a")) == (online.digest, [(1,)])
