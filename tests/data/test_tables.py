import bz2
import csv
import gzip
import io
import lzma
from datetime import date, datetime, time

import duckdb
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.tables import table_files
from leadline.data.tables.headers import match_columns
from leadline.data.tables.loading import load_table, read_numbered_rows, read_rows, read_table

CLEAN = "site,day,depth,n\nCrête,2021-06-14,0.5,12\n007,2021-07-02,-1.25,\nC,2021-12-25,10,3\n"
HEADER, BODY = CLEAN.split("\n", 1)
NAMES = HEADER.split(",")
ROWS = [
    ("Crête", date(2021, 6, 14), 0.5, 12),
    ("007", date(2021, 7, 2), -1.25, None),
    ("C", date(2021, 12, 25), 10.0, 3),
]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """From a file's content to its column names and rows."""
    path = tmp_path_factory.mktemp("tables") / "it's [a] year=1.csv"
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")

        def load(content, **options):
            path.write_bytes(saved := content.encode() if isinstance(content, str) else content)
            load_table(connection, 'a "table"', path, **options)
            assert path.read_bytes() == saved
            table = connection.sql('FROM "a ""table"""')
            return table.columns, table.fetchall()

        yield load


@pytest.fixture(params=["row by row", "directly"])
def either_way(request, monkeypatch):
    if request.param == "directly":
        monkeypatch.setattr(table_files, "DIRECT_BYTES", 0)


def workbook(*sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    change(sheet)
    book.save(content := io.BytesIO())
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed endings": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252 gzipped": gzip.compress(CLEAN.encode("cp1252")),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles": 'Survey of 5" cores\nExported 2024, by hand\n\n' + CLEAN,
    "padded titles": "Survey,,,\nSite:,North,,\n,,,\n" + CLEAN,
    "title over two lines": '"Survey\n\nof cores"\n' + CLEAN,
    "comments": "# made by a, b, c, d\n" + CLEAN + "# the end\n",
    "units": f"{HEADER}\n,YYYY-MM-DD,m,count\n{BODY}",
    "dashes for units": f"{HEADER}\n,,-,-\n{BODY}",
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "footnote": CLEAN + ",,,\nSource: our survey,,,\n",
    "repeated header": CLEAN.replace("\nC,", f"\n{HEADER}\nC,"),
    "padding": CLEAN.replace(",", " ,  ").replace("\n", "\xa0\n"),
    "quoted padding": "".join('"  ' + line.replace(",", '" ,  " ') + '"\n' for line in CLEAN.splitlines()),
    "empty column": CLEAN.replace("\n", ",\n"),
    "trailing separators": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "short row": CLEAN.replace(",\n", "\n"),
    "NaN": CLEAN.replace(",\n", ',"NaN"\n'),
    "xlsx": workbook([["Read me first"]], [["Survey"], [], NAMES, *ROWS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_the_same_however_it_was_saved(load, either_way, form):
    assert load(SAVED[form]) == (NAMES, ROWS)


def test_a_clean_file_needs_no_notes(load, caplog):
    load(CLEAN)
    assert caplog.messages == []


def test_parquet_keeps_its_types(load, tmp_path):
    duckdb.sql("SELECT '1' AS \" a \", 1.5::DOUBLE AS b").write_parquet(str(file := tmp_path / "t.parquet"))
    assert load(file.read_bytes()) == (["a", "b"], [("1", 1.5)])
    assert read_rows(file) == [{"a": "1", "b": "1.5"}]


def column(load, cells, separator=","):
    text = f"id{separator}x\n" + "".join(f'r{separator}"{cell}"\n' for cell in cells)
    return [value for _, value in load(text)[1]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["TRUE", "false", "NA"], [True, False, None]),
        (["−3", "+4", "-"], [-3, 4, None]),
        (["1e-6", ".5", "nan", "-inf"], [1e-6, 0.5, None, float("-inf")]),
        (["1,234.5", "2"], [1234.5, 2.0]),
        (["1.234,5", "2"], [1234.5, 2.0]),
        (["1.234"], [1.234]),
        (["13/02/2024", "1/3/2024"], [date(2024, 2, 13), date(2024, 3, 1)]),
        (["2/13/2024", "1/3/2024"], [date(2024, 2, 13), date(2024, 1, 3)]),
        (["01.01.2024"], [date(2024, 1, 1)]),
        (["6/20/51 1:05 PM", "6/2/16"], [datetime(1951, 6, 20, 13, 5), datetime(2016, 6, 2)]),
        (["3-Feb-2024", "4 september 2024"], [date(2024, 2, 3), date(2024, 9, 4)]),
        (["March 3, 2024"], [date(2024, 3, 3)]),
        (["2024/02/03 04:05:06"], [datetime(2024, 2, 3, 4, 5, 6)]),
        (["2021-06-01T06:00-06:00", "2021-06-01 12:00:00 UTC"], [datetime(2021, 6, 1, 12)] * 2),
        (["00:42", "12:30 am"], [time(0, 42), time(0, 30)]),
        (["NA", "NH"], ["NA", "NH"]),
    ],
)
def test_values_are_typed(load, cells, values):
    assert repr(column(load, cells)) == repr(values)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "'01/02/2024' is ambiguous between month/day/year and day/month/year"),
        (["01/02/2024 10:00"], "ambiguous"),
        (["24-12-31"], "ambiguous"),
        (["13/02/2024", "02/13/2024"], "does not fit"),
        (["2024-02-30", "2024-02-01"], "'2024-02-30' does not fit among dates"),
        (["2024-02-01 10:00Z", "2024-02-01 10:00"], "does not fit"),
        (["1,234", "12"], "'1,234' is ambiguous"),
        (["0412", "1234"], "leading zero of '0412'"),
        (["093.3"], "leading zero"),
        (["12345678901234567890123", "1"], "does not fit"),
        (["1.5", "2", "<0.01"], "'<0.01' does not fit"),
        (["12%", "90 120", "5 m"], "not a bare number"),
    ],
)
def test_a_column_in_doubt_stays_text_with_a_note(load, caplog, cells, cause):
    assert column(load, cells) == cells
    assert cause in caplog.text


def test_the_rest_of_the_file_settles_a_comma(load):
    assert column(load, ["1,234"], separator=";") == [1.234]
    assert load('a,b\n"1,234",0.5\n')[1] == [(1234, 0.5)]
    assert load("a;b\n1.234;0,5\n")[1] == [("1.234", 0.5)]


def test_the_last_of_many_rows_decides_the_type(load):
    _, rows = load("a,b,c\n" + "1,1,1/2/2024\n" * 30_000 + "0.5,007,13/2/2024\n")
    assert (len(rows), rows[0], rows[-1]) == (
        30_001,
        (1.0, "1", date(2024, 2, 1)),
        (0.5, "007", date(2024, 2, 13)),
    )


def test_as_text_keeps_spellings(load):
    assert load("a;b\n 1,50 ;NaN\n;007\n", as_text=True)[1] == [("1,50", "NaN"), (None, "007")]


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        (",a,A,column_1\n0,1,2,3\n", ["column_1_", "a", "A_3", "column_1"], 1),
        ("country,2019,2020\nFR,5,3\nDE,4,1\n", ["country", "2019", "2020"], 2),
        ("#id,depth\nA,1\n", ["#id", "depth"], 1),
        ("id,a,b\nS1,bdl,bdl\nS2,1,2\nS3,1,2\n", ["id", "a", "b"], 3),
        ("id,answer\nU1,not available\nR1,1\nR2,2\n", ["id", "answer"], 3),
        ("site,wind\nT1,north\nT2,5\nT3,6\n", ["site", "wind"], 3),
        ("| a | b |\n|:--|--:|\n| x | 1 |\n", ["a", "b"], 1),
        ("id,a,b\nS1,1,2\nNo such site,,\n", ["id", "a", "b"], 2),
        ("Survey, 2024\nid,a,b,c\nS1,1,,\nS2,2,,\n", ["id", "a", "b", "c"], 2),
        ('id,sql\nR1,"select\n\t1;\n\n\t2;"\nR2,select 1;\n', ["id", "sql"], 2),
        ("name\nRed; green\nBlue\n", ["name"], 2),
        ('"depth\n(m)",n\n1,2\n3,4\n', ["depth (m)", "n"], 2),
        ("Our ships\n\nname\nCrest\nHorizon\n", ["name"], 2),
        ("id,no3,chl\n,micromoles per liter,mg Chl m-3\nA,1,2\n", ["id", "no3", "chl"], 1),
        ("0,1\n5,6\n", ["0", "1"], 1),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_the_header_is_found_and_data_is_kept(load, either_way, text, names, count):
    found, rows = load(text)
    assert (found, len(rows)) == (names, count)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "D,2022-01-01,1,5,2\n", "line 5 has 5 cells, but the header has 4"),
        ("a,b\nr1,1,2\nr2,3,4\n", "line 2 has 3 cells, but the header has 2"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2 has 3 cells"),
        ("depth\n1,5\n2,5\n", "line 2 has 2 cells"),
        (CLEAN.replace("007", '"007'), "line 3: a quote is not closed"),
        (BODY, "line 1 looks like data"),
        ("\n,,\n", "is empty"),
        ("<!DOCTYPE html><p>Sign in", "a web page"),
        ("\ufeff\n<html>a,b", "a web page"),
        ('[\n  {"a": 1, "b": 2}\n]', "is JSON"),
        (bz2.compress(CLEAN.encode()), "packed with"),
        (lzma.compress(CLEAN.encode()), "packed with"),
        (b"\xd0\xcf\x11\xe0", "not a readable workbook.*no password"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"PAR1\x15 and no more", "cannot be read as a table"),
        (workbook([["a", "b"], [1, "=A2*2"]]), "B2 has a formula but no value"),
        (",".join(f"c{n}" for n in range(limits.COLUMNS + 1)), "limit of 5,000 columns"),
        ("a" * (limits.ROW_BYTES + 1), "limit of 2 MB"),
    ],
    ids=range(18),
)
def test_a_bad_table_is_refused_with_its_cause(load, either_way, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


@pytest.mark.parametrize(
    ("last", "note"),
    [
        ("1,2", "fewer cells than the header, the first on line 3002"),
        ("#7,2,3", "line 3002 starts with #, and is read as data"),
    ],
)
def test_an_odd_row_far_down_is_kept_and_noted(load, either_way, caplog, last, note):
    assert len(load("a,b,c\n" + "1,2,3\n" * 3000 + last)[1]) == 3001
    assert note in caplog.text


def test_a_workbook_keeps_the_zeros_that_it_shows(load):
    def pad(sheet):
        sheet["A2"].number_format = "000"
        sheet["B2"].number_format = sheet["C2"].number_format = "000.0"

    rows = [["id", "line", "depth", "n"], [7, 93.3, 1.25, 7]]
    assert load(workbook(rows, change=pad))[1] == [("007", "093.3", 1.25, 7)]


def test_a_workbook_with_percentages_gets_a_note(load, caplog):
    def as_percent(sheet):
        sheet["B2"].number_format = "0.0%"

    assert load(workbook([["id", "share"], ["a", 0.125]], change=as_percent))[1] == [("a", 0.125)]
    assert "read as fractions" in caplog.text


def test_rows_are_found_by_expected_names_and_lines(tmp_path):
    (path := tmp_path / "runs.csv").write_text('Runs\n Run ID ,ANSWER,Other\n007,"a\nb",\n\nx,1.0,y\n')
    assert read_numbered_rows(path, ["run_id", "answer", "absent"]).by_line == {
        3: {"run_id": "007", "answer": "a\nb", "Other": ""},
        6: {"run_id": "x", "answer": "1.0", "Other": "y"},
    }
    assert read_table(path).column_names == ["Run ID", "ANSWER", "Other"]


def test_two_columns_for_one_expected_name_are_refused():
    assert match_columns(["Site ID", "site_id"], ["site_id"]) == {"site_id": "site_id"}
    with pytest.raises(InputError, match="both 'Site ID' and 'site-id'"):
        match_columns(["Site ID", "site-id"], ["site_id"])


CELLS = st.text("abé1 ,;\t\"'\\\n#", max_size=6).map(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans())
def test_written_cells_come_back(load, rows, separator, directly):
    rows = [(f"r{n}", *cells) for n, cells in enumerate(rows)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("id", "x", "y"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_files, "DIRECT_BYTES", 0 if directly else 10**9)
        _, found = load(text.getvalue(), as_text=True)
    assert found == [tuple(cell or None for cell in row) for row in rows]


@given(st.text('a1 ,,"\n#', max_size=24))
def test_duckdb_and_python_agree_on_any_rows(load, tail):
    def outcome(direct_bytes):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(table_files, "DIRECT_BYTES", direct_bytes)
            try:
                return load("x,y\n" + "1,2\n" * 2500 + tail, as_text=True)[1][2500:]
            except InputError as refusal:
                return str(refusal)

    assert outcome(0) == outcome(10**9)
