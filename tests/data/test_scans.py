import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.data.scans import scan_table
from leadline.data.tables import load_table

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
            return read(connection, lambda: connection.sql("FROM t").to_arrow_table().to_pylist())
        except InputError as error:
            return str(error)


@settings(max_examples=40)
@given(st.lists(ROWS, max_size=3), st.lists(ODD_ROWS, max_size=1), st.sampled_from(["", "\n", "\r\n"]))
def test_a_scan_gives_the_rows_that_loading_gives(database, tmp_path_factory, rows, odd_rows, end):
    path = tmp_path_factory.getbasetemp() / "scanned.csv"
    path.write_bytes(("\n".join(["site,depth,note", "s1,1,x", "s2,2,y", *odd_rows, *rows]) + end).encode())
    scanned = outcome(database, lambda connection, use: scan_table(connection, "t", path, use))
    loaded = outcome(
        database, lambda connection, use: load_table(connection, "t", path, as_text=True) or use()
    )
    database.execute("DROP TABLE IF EXISTS t")
    assert scanned == loaded


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["1,5;0,5;14.06.2021", "2,5;1.204,5;NA"], [("1,5", "0.5", "2021-06-14"), ("2,5", "1204.5", "NA")]),
        (["007;1,204.5;6/14/2021 1:05 PM"], [("007", "1204.5", "2021-06-14 13:05:00")]),
        (["a;0,5;01/02/2021", "b;bdl;03/04/2021"], [("a", "0,5", "01/02/2021"), ("b", "bdl", "03/04/2021")]),
        (["a;0,5;21/06/01"], [("a", "0.5", "21/06/01")]),
    ],
)
def test_local_spellings_become_plain_where_the_column_settles_them(database, tmp_path, rows, expected):
    (path := tmp_path / "local.csv").write_text("\n".join(["Site;depth;day", *rows]))
    found = scan_table(database, "t", path, lambda: database.sql("FROM t").fetchall(), texts=["site"])
    assert found == expected


def test_a_plain_file_is_never_loaded(database, tmp_path):
    (tmp_path / "plain.csv").write_text('site,time\n"s 1",2021-06-01 12:00\n')
    with database.cursor() as connection:
        assert (
            scan_table(
                connection, "t", tmp_path / "plain.csv", connection.sql("FROM duckdb_tables()").fetchall
            )
            == []
        )
