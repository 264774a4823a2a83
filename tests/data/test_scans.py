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


def test_a_plain_file_is_never_loaded(database, tmp_path):
    (tmp_path / "plain.csv").write_text('site,time\n"s 1",2021-06-01 12:00\n')
    with database.cursor() as connection:
        assert (
            scan_table(
                connection, "t", tmp_path / "plain.csv", connection.sql("FROM duckdb_tables()").fetchall
            )
            == []
        )
