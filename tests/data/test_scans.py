import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.data.tables import scans
from leadline.data.tables.loading import load_table
from leadline.data.tables.scans import scan_table

CELLS = [
    "1",
    "",
    "a b",
    '"x,y"',
    '""',
    '"two\nlines"',
    "café au lait",
    " 1",
    "b ",
    '" c"',
    "\xa0d",
    'a"b',
    "# a remark",
]
ROWS = st.lists(st.sampled_from(CELLS[:7]), min_size=3, max_size=3).map(",".join)
ODD_ROWS = st.lists(st.sampled_from(CELLS), max_size=4).map(",".join) | st.just("site,depth,note")


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection


def outcome(database, read):
    with database.cursor() as connection:
        try:
            return read(connection, lambda _=None: connection.sql("FROM t").to_arrow_table().to_pylist())
        except InputError as error:
            return str(error)


@settings(max_examples=40)
@given(st.lists(ROWS, max_size=3), st.lists(ODD_ROWS, max_size=1), st.sampled_from(["", "\n", "\r\n"]))
def test_a_scan_gives_the_rows_that_loading_gives(database, tmp_path_factory, rows, odd_rows, end):
    path = tmp_path_factory.getbasetemp() / "scanned.csv"
    path.write_bytes(("\n".join(["site,depth,note", "s1,1,x", "s2,2,y", *odd_rows, *rows]) + end).encode())
    scanned = outcome(database, lambda connection, use: scan_table(connection, "t", path, use))
    loaded = outcome(
        database, lambda connection, use: load_table(connection, "t", path, as_text=True) and use()
    )
    database.execute("DROP TABLE IF EXISTS t")
    assert scanned == loaded


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1,5;0,5;14.06.2021", "2,5;1.204,5;NA"], [("1,5", "0.5", "2021-06-14"), ("2,5", "1204.5", "NA")]),
        (["007;1,204.5;6/14/2021 1:05 PM"], [("007", "1204.5", "2021-06-14 13:05:00")]),
        (["a;0,5;01/02/2021", "b;bdl;03/04/2021"], [("a", "0,5", "01/02/2021"), ("b", "bdl", "03/04/2021")]),
        (["a;0,5;21/06/01"], [("a", "0.5", "2001-06-21")]),
    ],
)
def test_local_spellings_become_plain_where_the_column_settles_them(database, tmp_path, rows, expected):
    (path := tmp_path / "local.csv").write_text("\n".join(["Site;depth;day", *rows]))
    found = scan_table(database, "t", path, lambda _: database.sql("FROM t").fetchall(), texts=["site"])
    assert found == expected


def test_a_plain_file_is_never_loaded(database, tmp_path):
    (path := tmp_path / "plain.csv").write_text('site,time\n"s 1",2021-06-01 12:00\n')
    with database.cursor() as connection:
        loaded = scan_table(
            connection, "t", path, lambda _: connection.sql("FROM duckdb_tables()").fetchall()
        )
    assert loaded == []


def scanned_rows(database, path):
    with database.cursor() as connection:
        return scan_table(connection, "t", path, lambda _: connection.sql("FROM t").fetchall())


def test_a_last_line_longer_than_the_buffer_is_not_dropped(database, tmp_path):
    # With two letters first, the buffers end between characters, and DuckDB sees no bad UTF-8.
    last = "aa" + "\u6c34" * 1_900_000 + "z"
    (path := tmp_path / "long.csv").write_text("site,note\n" + f"s1,{'x' * 996}\n" * 3500 + f"s2,{last}\n")
    assert len(last.encode()) > scans.BUFFER
    with pytest.raises(InputError, match=r"long\.csv holds more than the limit of 2 MB"):
        scanned_rows(database, path)


@pytest.mark.parametrize(
    "note", ["q" * 2000 + "\nb,2,z", "q\n" + "b,2,z\n" * 400 + "z"], ids=["one such line", "many"]
)
def test_lines_inside_a_cell_may_look_like_rows_in_a_file_of_any_size(database, tmp_path, note):
    # DuckDB reads 16 MB at a time.
    rows = [(f"s{number}", "1", note) for number in range(18_000_000 // len(note))]
    text = "".join(f'{site},{depth},"{note}"\n' for site, depth, note in rows)
    (path := tmp_path / "notes.csv").write_text("site,depth,note\n" + text)
    assert scanned_rows(database, path) == rows


@pytest.mark.parametrize(
    ("last", "is_bare"),
    [("s3,,z", True), ("", True), ('s3,3,"z"', False), ("# remark,,", False), ("site,depth,note", False)],
)
def test_bare_rows_have_no_quote_remark_or_second_header(database, tmp_path, last, is_bare):
    (path := tmp_path / "rows.csv").write_text(f'Title\n\n"site",depth,note\ns1,1,x\ns2,2,y\n{last}')
    with database.cursor() as connection:
        assert bool(scan_table(connection, "t", path, lambda bare: bare)) == is_bare
