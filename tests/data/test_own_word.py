"""What a file says of itself is believed, and a file that gives no table says why. Values are synthetic."""

import base64
import hashlib
import io
import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import date, timedelta

import duckdb
import pyarrow
import pyarrow.parquet
import pytest

import leadline
from leadline.core.errors import InputError
from leadline.data.releases.opening import open_release
from tests.data.test_tables import workbook
from tests.support.small_study import study_on

GOOD = {"good.csv": "site,n\nA,1\n"}


@pytest.fixture
def read(tmp_path):
    """A release of these files, and a query's rows."""

    def opened(files, sql="SHOW TABLES", source=""):
        for name, content in files.items():
            (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            content = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        release = open_release("v1", str(tmp_path / "source" / source), tmp_path / "cache")
        release.build(tmp_path / "built.duckdb")
        with duckdb.connect(tmp_path / "built.duckdb") as connection:
            return release, connection.execute(sql).fetchall()

    return opened


def package(*fields, **resource):
    resource = {"name": "t", "path": "t.csv", "schema": {"fields": fields}} | resource
    return {"datapackage.json": {"resources": [resource]}}


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def commit(number, **actions):
    lines = "\n".join(json.dumps({kind: action}) for kind, action in actions.items())
    return {f"t/_delta_log/{number:020}.json": lines}


def archive(fields, skipped=0):
    return {
        "meta.xml": '<archive xmlns="http://rs.tdwg.org/dwc/text/"><core rowType="x" '
        'fieldsTerminatedBy="\\t" '
        f'fieldsEnclosedBy="" ignoreHeaderLines="{skipped}"><files><location>t.txt</location></files>'
        f'<id index="0"/>{fields}</core></archive>'
    }


AMES = "18 1001\nA\nB\nC\nD\n1 1\n2019 5 2\n0\nTime (s)\n2\n1 0.1\n999 9999\nO3 (ppb)\nAir (K)\n0\n2\n"
BUOY = "#YY MM DD GDR GST PRES WSPD\n#yr mo dy degT m/s hPa m/s\n"
NAME = '<field index="1" term="http://rs.tdwg.org/dwc/terms/scientificName"/>'
DATED = {"name": "d", "type": "date"}
RIGHT = {
    "encoding": (
        {"t.csv": "a,n\nŁódź,1\n".encode("cp1250")} | package(encoding="windows-1250"),
        "FROM t",
        [("Łódź", 1)],
    ),
    "a list of files": (
        {"a.csv": "n,m\n1,2", "x/b.csv": "n,m\n3,4\n", "c.csv": "5,6\n"}
        | package(path=["a.csv", "x/b.csv", "c.csv"]),
        "SELECT sum(n), (SELECT count(*) FROM duckdb_tables()) FROM t",
        [(9, 1)],
    ),
    "a list of Parquet files": (
        {"a.parquet": parquet(n=[1]), "b.parquet": parquet(n=[2])} | package(path=["a.parquet", "b.parquet"]),
        "FROM t",
        [(1,), (2,)],
    ),
    "inline objects": (
        package(path=[], data=[{"a": "x", "n": 1}, {"a": "y"}]),
        "FROM t",
        [("x", 1), ("y", None)],
    ),
    "inline lists": (package(path=[], data=[["a", "n"], ["x", 1.5]]), "FROM t", [("x", 1.5)]),
    "fields in order": (
        {"t.csv": "Site name,n\n1.10,2\n"} | package({"name": "site", "type": "string"}, {"name": "n"}),
        "SELECT site FROM t",
        [("1.10",)],
    ),
    "a right hash": (
        {"t.csv": "n\n1\n"} | package(hash=hashlib.md5(b"n\n1\n").hexdigest()),
        "FROM t",
        [(1,)],
    ),
    "dressed numbers": (
        {"t.csv": "n\n€95\n-€5.5\n12%\nEUR -3\n"}
        | package({"name": "n", "type": "number", "bareNumber": False}),
        "FROM t",
        [(95,), (-5.5,), (12,), (-3,)],
    ),
    "two-digit years": (
        {"t.csv": "d\n01/02/55\n01/02/39\n"} | package(DATED | {"format": "%d/%m/%y"}),
        "FROM t",
        [(date(1955, 2, 1),), (date(2039, 2, 1),)],
    ),
    "months": (
        {"t.csv": "d,n\n2004-Feb,1\n"} | package(DATED | {"format": "any"}),
        "SELECT d FROM t",
        [(date(2004, 2, 1),)],
    ),
    "nines of a buoy": (
        {"t.txt": f"{BUOY}2021 06 03 999 99.0 999.0 3.0\n2021 06 04 99 99.0 9999.0 4.0\n"},
        "SELECT avg(GDR), count(*) FILTER (GST > 15), avg(PRES) FROM t",
        [(99, 0, 999)],
    ),
    "padded measures": (
        {"t.sb": "/begin_header\n/fields=station,wdir\n/units=none,degrees\n/end_header\n07 015\n"},
        "FROM t",
        [("07", 15)],
    ),
    "units under names": (
        {"t.na": f"{AMES}time ozone temp\ns ppb K\n0 31 2881\n"},
        "SELECT ozone, temp FROM t",
        [(31, 288.1)],
    ),
    "a row of formats": (
        {"t.csv": "Year, Day, Area, Origin\nYYYY, DD, 10^3 sq km, The scene used\n2001, 10, 4.0, a\n"},
        "SELECT Year FROM t",
        [(2001,)],
    ),
    "Darwin Core": (
        {"t.txt": '1\t"Big" tit\n2\tWren\n'} | archive(NAME + '<field term="x/country" default="NO"/>'),
        "SELECT id, scientificName, country FROM t",
        [(1, '"Big" tit', "NO"), (2, "Wren", "NO")],
    ),
    "Darwin Core with a header": (
        {"t.txt": "key\tname\n1\tWren\n"} | archive(NAME, skipped=1),
        "SELECT key, name FROM t",
        [(1, "Wren")],
    ),
    "declared names of spaced columns": (
        {"t.txt": "# A gas\n 2010  1.5\n 2011  2.5\n"}
        | package(
            {"name": "y"},
            {"name": "n"},
            path="t.txt",
            dialect={"header": False, "delimiter": " ", "commentChar": "#"},
        ),
        "SELECT sum(n) FROM t",
        [(4,)],
    ),
    "Spark's leftovers": (
        {
            name: parquet(n=[1])
            for name in ("t/y=1/0.parquet", "t/y=1/_x/0.parquet", "t/_temporary/0/y=1/0.parquet")
        },
        "SELECT count(*), (SELECT count(*) FROM duckdb_tables()) FROM t",
        [(1, 1)],
    ),
    "Delta's log": (
        {"t/a.parquet": parquet(n=[1]), "t/b c.parquet": parquet(n=[2])}
        | commit(0, add={"path": "a.parquet"})
        | commit(1, remove={"path": "a.parquet"}, add={"path": "b%20c.parquet"}),
        "FROM t",
        [(2,)],
    ),
    "durations": (
        {"t.parquet": parquet(d=pyarrow.array([144_000], pyarrow.duration("s")))},
        "FROM t",
        [(timedelta(hours=40),)],
    ),
    "a sheet's number": (
        {"t.xlsx": workbook([["a", "n"], ["x", 1]], [["b", "m"], ["y", 2]])}
        | package({"name": "b"}, {"name": "m", "type": "string"}, path="t.xlsx", dialect={"sheetNumber": 3}),
        "FROM t_Sheet2",
        [("y", "2")],
    ),
    "a decomposed name": ({"e\u0301.csv": "n\n1\n"}, "SHOW TABLES", [("\u00e9",)]),
}
CAUSES = {
    "line 3 has 3 cells": {"t.csv": "a,n\nx,1\ny,2,3\nz,4\n"},
    "NUL": {"t.ict": "a,n\nx,1\n\0"},
    "no line names": {"t.txt": "# A gas\n 2010 1 1.5\n 2011 2 2.5\n"},
    "no even columns": {"t.txt": "Some prose.\nAnd more.\n"},
    "cut short": {"t.sb": "/begin_header\n/missing=-9\n"},
    "line 4 looks like the header": {
        "t.csv": "Gauge,Mill\nId,2\nZone,UTC\nday,m\n2015-03-01,1.1\n2015-03-02,1.2\n"
    },
    "lacks the `hash`": {"t.csv": "n\n1\n"} | package(hash="sha256:00"),
    "lacks b.csv": {"a.csv": "n\n1\n"} | package(path=["a.csv", "b.csv"]),
    "another order": {"a.csv": "n,m\nx,y\n", "b.csv": "m,n\ny,x\n"} | package(path=["a.csv", "b.csv"]),
    "has no column 'x'": {"t.csv": "a,b\n1,2\n"} | package({"name": "b"}, {"name": "x"}),
    "lacks some commits": {"t/a.parquet": parquet(n=[1])} | commit(3, add={"path": "a.parquet"}),
    "deletion vectors": {"t/a.parquet": parquet(n=[1])}
    | commit(0, add={"path": "a.parquet", "deletionVector": {"cardinality": 1}}),
    "cannot be read as a table": {"t.parquet": parquet(n=[1])[:-9]},
}


@pytest.mark.parametrize("case", RIGHT)
def test_a_file_is_read_as_it_says(read, case):
    files, sql, rows = RIGHT[case]
    assert read(files, sql)[1] == rows


@pytest.mark.parametrize("cause", CAUSES)
def test_a_file_that_gives_no_table_says_why_and_stops_nothing(read, tmp_path, cause):
    release, tables = read(GOOD | CAUSES[cause])
    assert tables == [("good",)]
    assert cause in release.unread["t"]
    described = leadline.read_tables(source=tmp_path / "source")
    assert [each["name"] for each in described.datapackage()["resources"]] == ["good"]
    assert any(cause in each.text for each in described.notes)


def test_no_guess_stands_in_for_a_damaged_package(read):
    release, tables = read(GOOD | {"x/t.csv": "n\n-9\n", "x/datapackage.json": "{"})
    assert tables == [("good",)]
    assert "not valid JSON" in release.unread["x_t"]


@pytest.mark.parametrize(
    "case", ["encoding", "a list of files", "inline objects", "Darwin Core", "nines of a buoy"]
)
def test_a_draft_keeps_the_digest(read, tmp_path, case):
    before, _ = read(RIGHT[case][0])
    draft = leadline.read_tables(source=tmp_path / "source").datapackage()
    assert read({"datapackage.json": draft})[0].digest == before.digest


def test_sqlite_has_empty_cells_shadow_tables_and_views_that_need_extensions(read, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as source:
        source.executescript("""
            CREATE TABLE t (n INTEGER, s TEXT); INSERT INTO t VALUES (1, ''), ('', 'x');
            CREATE VIRTUAL TABLE box USING rtree(id, low, high); CREATE VIEW v AS SELECT ST_X(n) FROM t""")
    release, rows = read({"a.db": (tmp_path / "a.db").read_bytes()}, "FROM t")
    assert (rows, sorted(release.tables)) == ([(1, ""), (None, "x")], ["box", "t"])
    assert "ST_X" in release.unread["v"]


def test_a_croissant_record_names_formats_tars_and_types(read):
    text = b"code,n\n1.10,1\n1.20,2\n"
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        (member := tarfile.TarInfo("inner.csv")).size = len(text)
        tar.addfile(member, io.BytesIO(text))
    files = {"download": text, "all.tar.gz": packed.getvalue()}
    md5 = {name: base64.b64encode(hashlib.md5(each).digest()).decode() for name, each in files.items()}
    source = {"fileObject": {"@id": "inner"}, "extract": {"column": "code"}}
    record = {
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "distribution": [
            {"@id": "plain", "contentUrl": "download", "encodingFormat": "text/csv", "md5": md5["download"]},
            {"@id": "tar", "contentUrl": "all.tar.gz", "md5": md5["all.tar.gz"]},
            {
                "@id": "inner",
                "contentUrl": "inner.csv",
                "encodingFormat": "text/csv",
                "containedIn": {"@id": "tar"},
            },
        ],
        "recordSet": {"field": {"@id": "code", "dataType": ["https://schema.org/Text"], "source": source}},
    }
    release, rows = read(files | {"croissant.json": record}, 'SELECT code FROM "inner"', "croissant.json")
    assert (rows, sorted(release.tables)) == ([("1.10",), ("1.20",)], ["download", "inner"])


@pytest.mark.parametrize("table", ["good", "T"])
def test_only_a_question_that_needs_a_faulty_file_is_refused(read, tmp_path, table):
    question = {
        "id": "Q",
        "tier": "retrieval",
        "kind": "number",
        "text": "Sum?",
        "sql": f"SELECT sum(n) FROM {table}",
    }
    (questions := tmp_path / "questions.yml").write_text(json.dumps({"questions": [question]}))
    read(GOOD | CAUSES["line 3 has 3 cells"])
    (project := tmp_path / "project").mkdir()
    if table == "good":
        assert study_on(project, tmp_path / "source", questions).references() == {"Q": 1}
        return
    with pytest.raises(InputError, match=r"Q needs the table 't'.*line 3 has 3 cells"):
        study_on(project, tmp_path / "source", questions).references()
