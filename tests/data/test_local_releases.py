import gzip
import hashlib
import json
import os
import subprocess
import sys

import duckdb
import pytest

from leadline.core.disk.files import remove_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data import checksums
from leadline.data.releases.opening import open_release
from tests.support.needs import shared_data

CASTS = "site,depth\nA,0.5\n007,\n"
TABLE = "CREATE TABLE casts AS FROM (VALUES ('A', 0.5::DOUBLE), ('007', NULL)) t(site, depth);"


@pytest.fixture
def release(tmp_path):
    return lambda source: open_release("v1", str(source), tmp_path / "cache")


def folder_of(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def database_of(path, sql):
    with duckdb.connect(path) as connection:
        connection.execute(sql)
    return path


def query(release, database, sql):
    release.build(database)
    with duckdb.connect(database, read_only=True, config={"enable_external_access": False}) as connection:
        return connection.execute(sql).fetchall()


def test_a_folder_has_a_table_for_each_file(release, tmp_path):
    files = {
        "casts.v2.CSV.gz": gzip.compress(CASTS.encode()),
        "tows.txt": "a\tb\n1\t2\n",
        "README.md": "# About",
        "about.txt": "These are casts, mostly.\nAsk us.\nThank you.\n",
        "~$casts.xlsx": "lock",
    }
    opened = release(folder_of(tmp_path / "source", files))
    assert query(opened, tmp_path / "built.duckdb", "SHOW TABLES") == [("casts.v2",), ("tows",)]
    assert list(opened.others) == ["README.md", "about.txt"]
    assert release(tmp_path / "source").notes == opened.notes


def test_a_file_may_be_named_like_a_table_in_a_schema(release, tmp_path):
    opened = release(folder_of(tmp_path / "source", {"main.2024.csv": "site,depth\nA,1\nB,-9999\n"}))
    assert query(opened, tmp_path / "built.duckdb", 'FROM "main.2024"') == [("A", 1), ("B", -9999)]
    assert "holds -9999" in opened.readings[0].doubts[0].text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"casts.csv": CASTS, "Casts.tsv": CASTS}, "Casts.tsv and casts.csv would both be the table"),
        ({"casts.csv": CASTS + "B,1,2\n"}, "casts.csv, line 4"),
        ({"data.duckdb": "not a database"}, "cannot be read as a DuckDB file"),
    ],
)
def test_a_bad_folder_is_refused(release, tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        release(folder_of(tmp_path / "source", files))


def test_the_digest_follows_a_definition_that_needs_no_duckdb(release, tmp_path):
    """If this fails, every stored trial key has changed."""
    hashes = [hashlib.md5(row.encode()).hexdigest() for row in ('"A",0.5', '"007",')]
    sums = [sum(int(digest[start : start + 16], 16) for digest in hashes) for start in (0, 16)]
    content = {
        "tables": [["main", "casts", None]],
        "columns": [
            ["main", "casts", 1, "site", "VARCHAR", None, None],
            ["main", "casts", 2, "depth", "DOUBLE", None, None],
        ],
        "rows": [["main", "casts", 2, *sums]],
        **{kind: [] for kind in ("views", "constraints", "macros")},
    }
    expected = hash_json({kind: sorted(map(hash_json, entries)) for kind, entries in content.items()})
    sources = [
        folder_of(tmp_path / "plain", {"casts.csv": CASTS}),
        folder_of(tmp_path / "packed", {"casts.csv.gz": gzip.compress(b"site;depth\r\n007;\r\nA;0,50\r\n")}),
        database_of(tmp_path / "one.duckdb", TABLE),
        database_of(tmp_path / "two.db", f"CREATE TABLE x AS FROM range(9); {TABLE} DROP TABLE x"),
    ]
    assert {release(source).digest for source in sources} == {expected}


def test_whatever_an_agent_could_see_changes_the_digest(release, tmp_path):
    changes = [
        "",
        "UPDATE casts SET depth = nextafter(depth, 1)",
        "UPDATE casts SET depth = CASE WHEN depth IS NULL THEN 0.5 END",
        "INSERT INTO casts FROM (FROM casts UNION ALL FROM casts)",
        "INSERT INTO casts VALUES ('', NULL)",
        "INSERT INTO casts VALUES (NULL, NULL)",
        "ALTER TABLE casts RENAME TO tows",
        "ALTER TABLE casts RENAME depth TO height",
        "ALTER TABLE casts ALTER depth TYPE FLOAT",
        "COMMENT ON COLUMN casts.depth IS 'metres'",
        "CREATE VIEW deep AS FROM casts WHERE depth > 1",
        "CREATE VIEW deep AS FROM casts WHERE depth > 2",
        "CREATE MACRO feet(m) AS m * 3.28",
        "CREATE SCHEMA more; CREATE TABLE more.casts AS SELECT [{'a': 1}] AS nested",
    ]
    sources = [database_of(tmp_path / f"{n}.duckdb", TABLE + change) for n, change in enumerate(changes)]
    assert len({release(source).digest for source in sources}) == len(changes)


def test_a_build_holds_no_paths_and_no_deleted_rows(release, tmp_path):
    dropped = "CREATE TABLE answers AS SELECT 'the-answer' AS a; CHECKPOINT; DROP TABLE answers;"
    source = database_of(tmp_path / "private-name.duckdb", f"{TABLE} CREATE VIEW v AS FROM casts; {dropped}")
    assert query(release(source), built := tmp_path / "built.duckdb", "SELECT count(*) FROM v") == [(2,)]
    assert b"the-answer" in source.read_bytes()
    assert not any(mark in built.read_bytes() for mark in (b"the-answer", b"private-name", bytes(tmp_path)))


@pytest.mark.parametrize("definition", ["VIEW outside AS", "MACRO outside() AS TABLE"])
def test_a_database_that_reads_other_files_is_refused(release, tmp_path, definition):
    folder_of(tmp_path, {"more.csv": CASTS})
    source = database_of(tmp_path / "a.duckdb", f"{TABLE} CREATE {definition} FROM '{tmp_path}/more.csv'")
    with pytest.raises(InputError, match=r"(?s)'outside'.*CREATE TABLE"):
        release(source)


def test_keys_types_and_sequences_survive_a_build(release, tmp_path):
    source = database_of(
        tmp_path / "survey.duckdb",
        """CREATE TYPE net AS ENUM ('bongo', 'manta'); CREATE SEQUENCE ids;
        CREATE TABLE z_ships (id INT PRIMARY KEY DEFAULT nextval('ids'), twice AS (2 * id));
        CREATE TABLE a_tows (id INT PRIMARY KEY, ship INT REFERENCES z_ships (id), kind net,
            after_tow INT REFERENCES a_tows (id), at_time TIMESTAMPTZ, raw BLOB);
        CREATE INDEX by_kind ON a_tows (kind); INSERT INTO z_ships DEFAULT VALUES;
        INSERT INTO a_tows VALUES (1, 1, 'manta', NULL, '2020-01-01 00:00Z', '\\xFF');
        INSERT INTO a_tows (id, after_tow) VALUES (2, 1);
        CREATE VIEW z_joined AS SELECT kind, twice FROM a_tows JOIN z_ships ON ship = z_ships.id;
        CREATE VIEW a_top AS FROM z_joined""",
    )
    assert query(release(source), tmp_path / "built.duckdb", "FROM a_top") == [("manta", 2)]
    assert query(release(source), tmp_path / "built.duckdb", "SELECT count(*) FROM a_tows") == [(2,)]


def test_changes_that_lie_in_the_log_alone_count(release, tmp_path):
    source = database_of(tmp_path / "a.duckdb", TABLE)
    database_of(source, "PRAGMA disable_checkpoint_on_shutdown; INSERT INTO casts VALUES ('B', 1)")
    assert query(release(source), tmp_path / "built.duckdb", "SELECT count(*) FROM casts") == [(3,)]


def test_what_is_built_is_what_was_hashed(release, tmp_path):
    opened = release(source := folder_of(tmp_path / "source", {"casts.csv": CASTS}))
    remove_folder(tmp_path / "cache")
    assert query(opened, tmp_path / "built.duckdb", "SELECT max(depth) FROM casts") == [(0.5,)]
    folder_of(source, {"casts.csv": CASTS.replace("0.5", "0.6")})
    remove_folder(tmp_path / "cache")
    with pytest.raises(InputError, match="changed while it was in use"):
        opened.build(tmp_path / "again")


def test_a_remembered_hash_sees_an_edit_that_hides_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "SMALL_BYTES", 0)
    monkeypatch.setattr(checksums, "SETTLED_SECONDS", -1)
    (file := tmp_path / "a").write_text("one")
    before, status = checksums.remembered_hash(file, tmp_path), file.stat()
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.write_text("two")
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checksums.remembered_hash(file, tmp_path) != before


OPEN = """
import json, pathlib, sys
from leadline.data.releases.opening import open_release
digest = open_release("v1", sys.argv[1], pathlib.Path(sys.argv[2])).digest
print(json.dumps([digest, sorted({"duckdb", "pandas", "pyarrow", "requests"} & sys.modules.keys())]))
"""


def test_of_several_processes_one_reads_and_the_rest_import_little(tmp_path):
    command = [
        sys.executable,
        "-c",
        OPEN,
        folder_of(tmp_path / "source", {"a.csv": CASTS}),
        tmp_path / "cache",
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    digests, imports = zip(
        *(json.loads(process.communicate(timeout=120)[0]) for process in processes), strict=True
    )
    assert len(set(digests)) == 1
    assert sorted(imports) == [[], [], ["duckdb"]]


@pytest.mark.slow
def test_the_calcofi_providers_load_as_one_release(release, tmp_path):
    release(shared_data("calcofi/providers")).build(built := tmp_path / "built.duckdb")
    expected = {
        "anch_eggs": (16112, {"time": "TIMESTAMP", "eggs_1000m3": "DOUBLE", "statline": "VARCHAR"}),
        "sard_eggs": (16112, {"cruise": "BIGINT", "volume_sampled": "DOUBLE"}),
        "bottle_1970_2020": (448930, {"line": "VARCHAR", "chlorophyll": "DOUBLE", "date": "DATE"}),
        "bottle_cast_2000_2020": (161024, {"Sta_ID": "VARCHAR", "Date": "DATE", "pH2": "DOUBLE"}),
        "bottle_field_descriptions": (62, {"Field Name": "VARCHAR"}),
        "carbonate_chem_bottle": (4391, {"Latitude": "DOUBLE", "TA": "DOUBLE", "Time_UTC": "TIME"}),
        "larvae_wide": (11892, {"column_1": "BIGINT", "Engraulis.mordax": "DOUBLE"}),
        "zooscan_ostracods": (1381, {"Station date": "DATE", "Abundance (No. per m2)": "DOUBLE"}),
        "zooscan_PRPOOS_all": (1394, {"Cruise": "VARCHAR", "Line": "DOUBLE"}),
    }
    with duckdb.connect(built) as connection:
        assert {name for (name,) in connection.sql("SHOW TABLES").fetchall()} == expected.keys()
        for name, (count, types) in expected.items():
            table = connection.table(name)
            assert len(table) == count
            assert types.items() <= dict(zip(table.columns, map(str, table.types), strict=True)).items()
        for check in (
            "bool_and(month(Date) = Month OR month(Date + 1) = Month) FROM bottle_cast_2000_2020",
            "isfinite(avg(TA)) FROM carbonate_chem_bottle",
            "bool_and(common_name = 'Northern anchovy') FROM anch_eggs",
        ):
            assert connection.sql(f"SELECT {check}").fetchall() == [(True,)]
