"""The quick ways to read and sort a table give what the plain ways give."""

import duckdb
import numpy as np
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.data.tables.scans import BareRows
from leadline.table_diff import reading
from leadline.table_diff.alignment import _sort_in_place
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.parsing import USUAL_NULLS, as_number, bare_readings, unreadable
from leadline.table_diff.schema import TableSchema
from leadline.table_diff.values import GrowingArray

COLUMNS = {
    "time": {"type": "timestamp"},
    "site": {"type": "text"},
    "replicate": {"type": "integer"},
    "wet": {"type": "boolean"},
    "depth": {"type": "number"},
}
SCHEMA = TableSchema.model_validate({"key": ["time", "site"], "columns": COLUMNS})
HEADER = ",".join(COLUMNS)
ROW = "2021-06-01 12:00:00,s1,1,true,0.5"
DAYS = ["2021-06-01", "2020-02-29", "2021-02-29", "0999-12-31", "1582-10-10", "1969-12-31", "9999-12-31"]
CLOCKS = [
    "12",
    "23:59",
    "12:30:59",
    "24:00:00",
    "23:59:60",
    "12:30:59.1",
    "12:30:59.123456",
    "12:30:59.1234567",
]
ZONES = ["", "Z", "+00:00", "-06", "+0530", "-06:00", "+23:59"]
FINITE = ["1", "-0", "+1", "+-1", ".5", "5.", "007", "0.1", "1E-320", "0x1F", "1_000", "9007199254740993"]
NUMBERS = [*FINITE, "1e999", "-Infinity", "nan", "-NAN", "nan(1)"]
SPELLINGS = {
    "timestamp": DAYS
    + [f"{d}{gap}{c}{zone}" for d in DAYS for gap in "T " for c in CLOCKS for zone in ZONES],
    "number": NUMBERS,
    "integer": NUMBERS,
    "boolean": ["true", "True", "TRUE", "tRUE", "false", "False", "FALSE", "1", "0", "1.0", "2", "t", "yes"],
    "text": ["s1", "NA", "007", "Crête", "a b", "a\\b", "# remark"],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("reading") / "table.csv"


def read_by_arrow(path, cell, kind):
    path.write_text(f"x,{cell}\n")
    for batches in bare_readings(BareRows(path, 0, ",", 2), [(1, kind)], SCHEMA.missing):
        try:
            return next(batches)[0][0].as_py()
        except pyarrow.ArrowInvalid:
            continue
    return None


@pytest.mark.parametrize("kind", ["timestamp", "number", "integer", "boolean"])
def test_every_spelling_that_arrow_reads_means_the_same_in_sql(path, kind):
    tried = {cell: read_by_arrow(path, cell, kind) for cell in [*SPELLINGS[kind], "", *USUAL_NULLS]}
    read = {cell: number for cell, number in tried.items() if number is not None}
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        query = f"SELECT {as_number('cell', 'VARCHAR', kind, SCHEMA.missing)} FROM unnest(?) AS cells(cell)"
        by_sql = np.ravel(connection.execute(query, [list(read)]).fetchall())
    ours, theirs = (np.where(unreadable(n, kind), np.inf, n) for n in (np.array([*read.values()]), by_sql))
    np.testing.assert_array_equal(ours, theirs)
    assert len(tried) / 2 < len(read) < len(tried)


def cells_of(path, schema=SCHEMA):
    try:
        table = reading.read_gold(path, schema)
    except InputError as error:
        return str(error)
    return [table.show_row(row, list(table.cells)) for row in range(table.size)]


ANY_ROW = st.tuples(
    *(
        st.just(usual) | st.sampled_from(["", "NA", "null"]) | st.sampled_from(SPELLINGS[column["type"]])
        for usual, column in zip(ROW.split(","), COLUMNS.values(), strict=True)
    )
).map(",".join)
ODD_ROW = st.sampled_from(
    ["", ",,,,", "# a remark,,,,", "The end", HEADER, f"{ROW},", f"{ROW},9", ',"s"1,1,1,1']
)


@settings(max_examples=40)
@given(
    st.sampled_from(["", "A title\n\n"]),
    st.lists(ANY_ROW | ODD_ROW, max_size=2),
    st.sampled_from(["", "\n"]),
    st.sampled_from(",;\t"),
)
def test_a_file_has_the_same_cells_whichever_reader_takes_it(path, title, rows, end, separator):
    path.write_text(title + "\n".join([HEADER, ROW, ROW, ROW, *rows]).replace(",", separator) + end)
    quickly = cells_of(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BareRows, "of", lambda file: None)
        assert quickly == cells_of(path)


@pytest.mark.parametrize("zone", ["", "Z"])
def test_what_programs_write_needs_no_sql_to_be_typed(path, monkeypatch, zone):
    monkeypatch.delattr(reading, "as_number")
    path.write_bytes(f"A title\r\n\r\n{HEADER}\r\n2021-06-01T12:00:00{zone},NA,2,False,NA\r\n".encode())
    assert cells_of(path) == [
        {"time": "2021-06-01T12:00:00Z", "site": "NA", "replicate": 2, "wet": False, "depth": None}
    ]


def test_the_schema_alone_says_what_is_null(path):
    path.write_text(f"{HEADER}\n{ROW}\n{ROW.replace('0.5', 'NA')}\n{ROW.replace('0.5', '-9999')}\n")
    rows = cells_of(path, SCHEMA.model_copy(update={"missing": ("-9999",)}))
    assert [row["depth"] for row in rows] == [0.5, "NA", -9999]


def test_a_word_far_below_the_numbers_loses_no_row(path):
    path.write_text("\n".join([HEADER, *[ROW] * 70_000, ROW.replace("0.5", "deep")]))
    table = reading.read_gold(path, SCHEMA)
    assert (table.size, table.show("depth", 69_999), table.show("depth", 70_000)) == (70_001, 0.5, "deep")


def test_one_column_of_the_candidate_can_stand_for_two_of_the_gold(tmp_path):
    (gold := tmp_path / "gold.csv").write_text("id,a b,a_b\ns1,1,x\n")
    (candidate := tmp_path / "candidate.csv").write_text("id,a_b\ns1,1\n")
    found = compare_tables(gold, candidate, TableSchema(key=["id"]), every_column=True)
    assert found.cell_agreement == {"a b": 1, "a_b": 0}


@given(st.lists(st.lists(st.sampled_from([0.0, -0.0, 1.5, np.nan]), max_size=3), max_size=4))
def test_a_growing_array_is_its_batches_joined(batches):
    growing = GrowingArray(np.float64)
    for batch in batches:
        growing.extend(np.array(batch, np.float64))
    assert growing.finished().tobytes() == np.concatenate([[], *batches]).tobytes()


def test_one_value_repeated_takes_no_memory():
    growing = GrowingArray(np.float64)
    for _ in range(3):
        growing.extend(np.full(1000, np.nan))
    assert (growing.finished().shape, growing.finished().strides) == ((3000,), (0,))


@given(
    st.lists(
        st.builds(lambda bits, less: 2**bits - less, st.integers(55, 62) | st.just(1), st.integers(0, 1))
    )
)
def test_codes_of_any_size_are_sorted_with_their_rows(numbers):
    codes = np.array(numbers, np.intp)
    rows = _sort_in_place(codes)
    assert codes.tolist() == [numbers[row] for row in rows] == sorted(numbers)
    assert sorted(rows) == list(range(len(numbers)))
