"""Random tables in each layout come back as they were written. The values are synthetic."""

import json
import shutil
import sqlite3
import zipfile
from datetime import date

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leadline
from leadline.core.errors import InputError
from leadline.data.notes import gathering
from leadline.data.releases.opening import open_release
from leadline.data.tables import table_files
from leadline.data.tables.loading import load_table
from tests.data.test_tables import workbook

NAMES, UNITS = ["depth", "temp", "oxygen"], ["m", "degC", "umol/kg"]


def body(rows, separator, missing, start=lambda number: ""):
    cells = ([missing if cell is None else str(cell) for cell in row] for row in rows)
    return "".join(start(number) + separator.join(row) + "\n" for number, row in enumerate(cells, start=1))


def ames(rows, comma):
    gap = ", " if comma else " "
    described = [
        f"{name}, {unit}" if comma else f"{name} ({unit})" for name, unit in zip(NAMES, UNITS, strict=True)
    ]
    lines = [
        "Doe, J.",
        'A "lab',
        "A probe",
        "A flight",
        f"1{gap}1",
        gap.join(["2020", "1", "2", "2020", "3", "4"]),
        "0",
    ]
    lines += [described[0], "2", f"1{gap}1", f"-9999{gap}-9999", *described[1:], "0", "1", gap.join(NAMES)]
    return "\n".join([f"{len(lines) + 1}{gap}1001", *lines, body(rows, gap, "-9999.0")])


def settings_and_notes(rows):
    above = "".join(f"Setting {number},{number}\n" for number in range(60))
    below = "".join(f"Note: remark {number}, at length\n" for number in range(80))
    return f"{above}{','.join(NAMES)}\n{body(rows, ',', 'NA')}\n{below}"


TAB = "\t"
LAYOUTS = {
    "a guess": settings_and_notes,
    "USGS RDB": lambda rows: f'# A gauge, 5" wide\n{TAB.join(NAMES)}\n14n\t14n\t14n\n{body(rows, TAB, "")}',
    "PANGAEA": lambda rows: (
        f'/* DATA DESCRIPTION:\nCitation:\t"A core\n*/\n{TAB.join(NAMES)}\n{body(rows, TAB, "")}'
    ),
    "ICARTT": lambda rows: ames(rows, comma=True),
    "NASA Ames": lambda rows: ames(rows, comma=False),
    "SeaBASS": lambda rows: (
        f"/begin_header\n! A remark\n/missing=-999\n/delimiter=space\n/fields={','.join(NAMES)}\n"
        f"/units={','.join(UNITS)}\n/end_header\n{body(rows, '  ', '-999')}"
    ),
    "WOCE exchange": lambda rows: (
        f"CTD,20200101LAB\n# A cast, repeated\nNUMBER_HEADERS = 2\nCASTNO = "
        f"1\n{','.join(NAMES)}\n{','.join(UNITS)}\n"
        f"{body(rows, ',  ', '-999.000')}END_DATA\nA remark, a, b, c, d\n"
    ),
    "Campbell TOA5": lambda rows: (
        f'"TOA5","Site","CR1000","1","OS","a.cr1","2","Hourly"\n{",".join(NAMES)}\n{",".join(UNITS)}\n"","Avg","Smp"\n'
        + body(rows, ",", '"NAN"')
    ),
    "ESS-DIVE's reporting format": lambda rows: (
        f"# HeaderRows_4\n# HeaderRows_Format: Column_Header; Unit\n# temp; degC; A, "
        f"probe\n{','.join(NAMES)}\n" + body(rows, ",", "-9999")
    ),
    "text separated by spaces": lambda rows: (
        f"# A record, in 3 parts\n#\n# {'  '.join(NAMES)}\n{body(rows, '   ', 'NaN')}"
    ),
    "R's write.table": lambda rows: '"depth" "temp" "oxygen"\n' + body(rows, " ", "NA", lambda n: f'"{n}" '),
}
VALUE = st.integers(-40_000, 90_000).map(lambda hundredths: hundredths / 100)
ROWS = st.tuples(
    st.tuples(VALUE, VALUE, VALUE), st.lists(st.tuples(VALUE, VALUE, st.none() | VALUE), max_size=30)
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    with duckdb.connect() as connection:

        def read(text, name="t.txt", **resource):
            (folder / name).write_text(text)
            (folder / "datapackage.json").write_text(
                json.dumps({"resources": [{"path": name, **resource}]}) if resource else ""
            )
            with gathering():
                return load_table(connection, "t", folder / name), connection.sql("FROM t").fetchall()

        yield read


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=8)
@given(ROWS, st.booleans())
def test_a_random_table_comes_back(read, layout, drawn, directly):
    rows = [drawn[0], *drawn[1]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_files, "DIRECT_BYTES", 0 if directly else 10**9)
        reading, found = read(LAYOUTS[layout](rows))
    assert (reading.dialect.source, list(reading.types)[-3:]) == (layout, NAMES)
    assert [row[-3:] for row in found] == rows


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "#YY  MM DD WSPD WDIR\n#yr  mo dy m/s degT\n2021 01 05 99.0  99\n2021 11 16 MM 999\n2021 "
            "11 17 2.5 1\n",
            [(2021, 1, 5, None, 99), (2021, 11, 16, None, None), (2021, 11, 17, 2.5, 1)],
        ),
        ("latitude,n\ndegrees_north,1\n1.5,2\n", [(1.5, 2)]),
        ("site,n\nA,1\n# moved, then lost, for good\nB,2\n* An estimate\n", [("A", 1), ("B", 2)]),
        ("colour,n\n#f00,1\n#0f0,2\n", [("#f00", 1), ("#0f0", 2)]),
        ("size,n\nTotal,3\nsmall,1\nTotal,4\n", [("Total", 3), ("small", 1), ("Total", 4)]),
        ("year,n\n2020,1\n2021,3\nMean,2\nSD,1.4\nSource: us\n", [(2020, 1), (2021, 3)]),
        ("Station name\nSite 1\nSite 2\n", [("Site 1",), ("Site 2",)]),
        ("x,t\na,021.5\nb,-03.2\n", [("a", 21.5), ("b", -3.2)]),
        (
            "tag,n\n985.12102114771200001,1\n985.12102114771200002,2\n",
            [("985.12102114771200001", 1), ("985.12102114771200002", 2)],
        ),
        ("a\tb\n1\tx\t2\n2\ty\t3\n", [(1, "x", 2), (2, "y", 3)]),
    ],
)
def test_what_is_data_is_kept_and_nothing_else(read, text, rows):
    assert read(text, "t.csv")[1] == rows


def test_a_scale_and_a_detection_limit_are_applied(read):
    text = (
        ames([(1, 123, -8888)], comma=True)
        .replace("1, 1\n-9999", "0.1, 1\n-9999")
        .replace("A probe", "LLOD_FLAG: -8888")
    )
    reading, rows = read(text)
    assert (rows, reading.dialect.fields["temp"].unit) == ([(1, 12.3, None)], "degC")


@pytest.mark.parametrize(
    ("text", "cause", "resource", "rows"),
    [
        (
            "site,n\nA,1\nB,2\nTotal,3\n",
            "looks like a total",
            {"dialect": {"headerRows": [1], "commentRows": [4]}},
            [("A", 1), ("B", 2)],
        ),
        (
            "site,n\nA,1\n#B,2\nC,3\n",
            "starts with #",
            {"dialect": {"commentChar": "#"}},
            [("A", 1), ("C", 3)],
        ),
        (
            's,gear,n\nA,",4\nB,",5\n',
            "a quote joins",
            {"dialect": {"quoteChar": ""}},
            [("A", '"', 4), ("B", '"', 5)],
        ),
        (
            "name\nAl\nBo;Cy\nDi;Ed\nFa;Gu\n",
            "may be one column",
            {"dialect": {"delimiter": ","}},
            [("Al",), ("Bo;Cy",), ("Di;Ed",), ("Fa;Gu",)],
        ),
        (
            "plot,n\n1.1,1\n1.10,2\n",
            "'1.10' may be an id",
            {"schema": {"fields": [{"name": "plot", "type": "string"}]}},
            [("1.1", 1), ("1.10", 2)],
        ),
        (
            "a,b\nfurlongs,stones\n1,2\n3,4\n",
            "has words where",
            {"dialect": {"headerRows": [1], "commentRows": [2]}},
            [(1, 2), (3, 4)],
        ),
        (
            "Site,North\nBy,Al\n\nd,t\n1,2\n3,4\n5,6\n7,8\n",
            "has words where",
            {"dialect": {"headerRows": [4]}},
            [(1, 2), (3, 4), (5, 6), (7, 8)],
        ),
    ],
)
def test_a_guess_is_in_doubt_until_it_is_declared(read, text, cause, resource, rows):
    assert any(cause in each.text for each in read(text, "t.csv")[0].doubts)
    assert read(text, "t.csv", **resource)[1] == rows


def test_declared_types_are_applied_and_held_to(read):
    fields = [
        {"name": "day", "type": "date", "format": "%d/%m/%Y"},
        {"name": "mass", "type": "number", "decimalChar": ",", "groupChar": ".", "missingValues": ["bdl"]},
        {"name": "wet", "type": "boolean", "trueValues": ["ja"], "falseValues": ["nein"]},
        {"name": "n", "type": "integer"},
    ]
    text = "day;mass;wet;n\n01/02/2024;1.234;ja;007\n03/04/2024;bdl;nein;-1\n"
    schema = {"fields": fields, "missingValues": ["", -1]}
    assert read(text, schema=schema)[1] == [
        (date(2024, 2, 1), 1234, True, 7),
        (date(2024, 4, 3), None, False, None),
    ]
    with pytest.raises(InputError, match=r"'n' is declared as integer.*'1.5' does not fit"):
        read(text.replace("007", "1.5"), schema=schema)
    with pytest.raises(InputError, match="has no column 'wet'"):
        read(text.replace("wet", "dry"), schema=schema | {"fieldsMatch": "equal"})


@pytest.fixture
def folder(tmp_path):
    source = tmp_path / "year=1" / "release"
    for name, content in {
        "2024/casts.csv": (
            'Our casts\nday;mass;n\n;kg;\n13.02.2024;"1,5";-9999\n01.03.2024;2;4\n\nSource: our log\n'
        ),
        "gauge.rdb": LAYOUTS["USGS RDB"]([(1, 2, 3)]),
        "book.xlsx": workbook([["a", "b"], [1, 2]], [["c", "d"], [3, 4]]),
        "grid.zarr/.zarray": "{}",
        "grid.nc": b"CDF\x01\0\0",
        "raw.dat": b"\0\x01\x02",
        "README.md": "Our words",
    }.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    duckdb.sql(
        f"COPY (SELECT 1 AS n, 2020 AS yr UNION SELECT 2, 2021) TO '{source}/tows' (FORMAT parquet, "
        f"PARTITION_BY yr)"
    )
    with sqlite3.connect(source / "log.sqlite") as log:
        log.executescript(
            "CREATE TABLE ships(id INTEGER PRIMARY KEY, name TEXT, built DATE, tons); INSERT INTO "
            "ships VALUES (1, ' A', '2001-02-03', 1), (2, NULL, NULL, 2.5)"
        )
    return source


def rows_of(release, tmp_path):
    release.build(tmp_path / "built.duckdb")
    with duckdb.connect(tmp_path / "built.duckdb") as database:
        return {name: sorted(database.sql(f'FROM "{name}"').fetchall()) for name in release.tables}


def test_every_kind_of_file_is_in_the_release_wherever_it_lies(folder, tmp_path):
    release = open_release("v1", str(folder), tmp_path / "cache")
    assert rows_of(release, tmp_path) == {
        "2024_casts": [(date(2024, 2, 13), 1.5, -9999), (date(2024, 3, 1), 2, 4)],
        "gauge": [(1, 2, 3)],
        "book_Sheet1": [(1, 2)],
        "book_Sheet2": [(3, 4)],
        "tows": [(1, 2020), (2, 2021)],
        "ships": [(1, " A", date(2001, 2, 3), 1), (2, None, None, 2.5)],
    }
    assert sorted(release.others) == ["README.md", "grid.nc", "grid.zarr/.zarray", "raw.dat"]
    with zipfile.ZipFile(tmp_path / "v1.zip", "w") as archive:
        for path in filter(lambda each: each.is_file(), folder.rglob("*")):
            archive.write(path, f"v1/{path.relative_to(folder)}")
    zipped = open_release("v1", str(tmp_path / "v1.zip"), tmp_path / "cache")
    assert zipped.digest == release.digest
    (folder / "grid.nc").write_bytes(b"CDF\x01\0\x01")
    assert open_release("v1", str(folder), tmp_path / "cache").digest != release.digest


@pytest.mark.parametrize("layout", ["folder", "zip", "partitions"])
def test_a_croissant_record_of_any_files_gives_the_same_release(folder, tmp_path, layout):
    if layout == "zip":
        shutil.make_archive(str(tmp_path / "zipped" / "v1"), "zip", folder)
    source = {"folder": folder, "zip": tmp_path / "zipped", "partitions": folder / "tows"}[layout]
    digest = open_release("v1", str(source), tmp_path / "cache").digest
    record = leadline.read_tables(source=source).croissant()
    (source / "croissant.json").write_text(json.dumps(record))
    for each in (source, source / "croissant.json"):
        assert open_release("v1", str(each), tmp_path / "cache").digest == digest
    del record["distribution"][0]["contentUrl"]
    (source / "croissant.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="lacks a contentUrl"):
        open_release("v1", str(source / "croissant.json"), tmp_path / "cache")


def test_the_draft_states_how_the_files_were_read(folder, tmp_path):
    before = open_release("v1", str(folder), tmp_path / "cache")
    draft = leadline.read_tables(source=folder).datapackage()
    (casts,) = [each for each in draft["resources"] if each["name"] == "2024_casts"]
    assert casts["dialect"] == {"delimiter": ";", "headerRows": (2,), "commentRows": [3, 7]}
    day, mass, _ = casts["schema"]["fields"]
    assert (day["format"], mass["decimalChar"], mass["unit"]) == ("%d.%m.%Y", ",", "kg")
    (folder / "datapackage.json").write_text(json.dumps(draft))
    assert open_release("v1", str(folder), tmp_path / "cache").digest == before.digest


def test_a_generated_sqlite_column_is_read_like_any_other(tmp_path):
    with sqlite3.connect(tmp_path / "casts.sqlite") as casts:
        casts.executescript(
            "CREATE TABLE casts(celsius REAL, kelvin AS (celsius + 273), twice AS (celsius * 2) STORED);"
            "INSERT INTO casts VALUES (1.5)"
        )
    release = open_release("v1", str(tmp_path / "casts.sqlite"), tmp_path / "cache")
    assert rows_of(release, tmp_path) == {"casts": [(1.5, 274.5, 3.0)]}


def test_a_file_with_no_header_is_refused_until_it_is_declared(read):
    with pytest.raises(InputError, match="looks like data"):
        read("1,2\n3,4\n", "t.csv")
    schema = {"fields": [{"name": "a"}, {"name": "b"}]}
    assert read("1,2\n3,4\n", "t.csv", dialect={"header": False}, schema=schema)[1] == [(1, 2), (3, 4)]


LABELS = ["A", "B", "A total", "Total nitrogen", "nitrogen", "Subtotal", "Mean", "it's total", "totally"]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(["", *LABELS])), max_size=6))
def test_a_large_file_has_its_totals_doubted_without_being_read_row_by_row(read, labels):
    text = "site,what,n\n" + "".join(f"{a},{b},1\n" for a, b in [("A", "B"), *labels, ("B", "A")])
    slowly = read(text, "t.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_files, "DIRECT_BYTES", 0)
        patch.delattr(table_files, "_stage_row_by_row")
        assert read(text, "t.csv") == slowly


def test_a_total_below_an_empty_line_of_a_large_file_is_doubted_on_its_own_line(read, monkeypatch):
    monkeypatch.setattr(table_files, "DIRECT_BYTES", 0)
    reading, _ = read("site,n\nA,1\n\nB,2\nSubtotal,3\nC,4\n", "t.csv")
    assert [each.others for each in reading.doubts] == [({"dialect": {"commentRows": [5]}},)]
