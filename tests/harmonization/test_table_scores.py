"""The strict scores, and what a model's table can hold without harm."""

import gzip
import json
import random

import duckdb
import pytest

from leadline.core.errors import InputError
from leadline.studies.harmonization.schema import load_schema
from leadline.table_diff import reading
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.schema import TableSchema

SOIL = load_schema()
HEADER = "datetime_UTC,site_id,depth_m,replicate,volumetric_water_content_m3_m3\n"
ROW = "2021-06-01T12:00:00Z,s1,0.3,1,0.2\n"
VWC = "volumetric_water_content_m3_m3"


@pytest.fixture
def compare(tmp_path):
    def run(gold, candidate, key=None):
        for name, content in (("gold.csv", gold), ("candidate.csv", candidate)):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        schema = TableSchema(key=key) if key else SOIL
        return compare_tables(
            tmp_path / "gold.csv", tmp_path / "candidate.csv", schema, every_column=bool(key)
        )

    return run


def kinds(comparison):
    return [diagnosis.kind for diagnosis in comparison.diagnoses]


def test_duplicate_keys_match_in_any_order(compare):
    gold = "site,value\ns1,0.2\ns1,0.3\n"
    found = compare(gold, "site,value\ns1,0.3\ns1,0.2\n", ["site"])
    assert (found.equal, found.matched_rows, kinds(found)) == (True, 2, ["duplicate_keys"] * 2)
    third = compare(gold, "site,value\ns1,0.3\ns1,0.2\ns1,0.2\n", ["site"])
    assert (third.equal, third.row_precision, third.row_recall, third.unequal_rows) == (False, 2 / 3, 1, 0)


def test_noise_that_flips_the_order_of_duplicates_does_not_part_them(compare):
    gold = "site,a,b\ns1,0.2000001,1.5\ns1,0.2000002,2.5\n"
    assert compare(gold, "site,a,b\ns1,0.2000002,1.5\ns1,0.2000001,2.5\n", ["site"]).equal


def test_thousands_of_rows_under_one_key_are_paired_exactly(compare):
    rows = [f"s1,{number % 7}.5,{number}.5\n" for number in range(3000)]
    changed = ["s1,-1.5,0.5\n", *rows[1:]]
    random.Random(0).shuffle(changed)
    found = compare("site,a,b\n" + "".join(rows), "site,a,b\n" + "".join(changed), ["site"])
    assert (found.unequal_rows, found.cell_agreement["b"]) == (1, 1)
    assert "approximate_pairing" not in kinds(found)


def test_thousands_of_unequal_rows_under_one_key_are_paired_by_their_other_cells(compare):
    gold, candidate = (
        "".join(f"s1,{sign * number**2}.5,{number}.5\n" for number in range(1, 1200)) for sign in (1, -1)
    )
    found = compare("site,a,b\n" + gold, "site,a,b\n" + candidate, ["site"])
    assert found.cell_agreement == {"a": 0, "b": 1}
    assert "approximate_pairing" in kinds(found)


def test_every_spelling_of_one_instant_matches(compare):
    spellings = [
        "2021-06-01T06:00-06:00",
        "2021-06-01T12:00Z",
        "2021-06-01 12:00:00+00:00",
        "2021-06-01 12:00",
        "2021-06-01T12:00:00.000000000Z",
        "2021-06-01 06:00:00 -0600",
        "2021-06-01 17:30:00+05:30",
        "2021-06-01 12:00:00 UTC",
        "2021-06-01 06:00:00 America/Denver",
        "2021-06-01 12:00:00",
        "2021-06-01 06:00:00 MDT",
        "2021-06-01 05:00:00 MST",
        "2021-06-01 04:00:00 PST",
        "2021-06-01 06:00:00 GMT-06:00",
        "2021-06-01t12:00:00z",
        "2021-06-01T12Z",
        "2021-06-01 12",
        "20210601T120000Z",
        "20210601T0600-06",
        "2021/06/01 12:00:00",
        "1 Jun 2021 12:00",
        '"June 1, 2021 12:00 PM"',
    ]
    found = compare(
        HEADER + ROW * len(spellings), HEADER + "".join(f"{time},s1,0.3,1,0.2\n" for time in spellings)
    )
    assert found.equal, found.diagnoses


@pytest.mark.parametrize(
    "date", ["06/01/2021 12:00", "06/01/21 12:00", "infinity", "2021-06-01 12:00:00 Nowhere"]
)
def test_a_date_that_could_be_misread_is_reported_and_not_guessed(compare, date):
    found = compare(HEADER + ROW, f"{HEADER}{date},s1,0.3,1,0.2\n")
    assert (found.matched_rows, kinds(found)[0]) == (0, "unreadable_values")


def test_a_table_saved_in_another_locale_is_equal(compare):
    plain = "site,day,depth\nCr\u00eate,2021-06-14,0.5\nFen,2021-07-02,1204.5\n"
    local = "site;day;depth\nCre\u0302te;14.06.2021;0,5\nFen;02.07.2021;1.204,5\n"
    assert compare(plain, local, ["site", "day"]).equal and compare(local, plain, ["site", "day"]).equal
    assert compare(local, plain.replace("0.5", "5"), ["site", "day"]).unequal_rows == 1


def test_float_keys_whole_numbers_and_nulls_match(compare):
    gold = HEADER + "2021-06-01,s1,0.3,1,0.2\n,s1,,,\n"
    assert compare(gold, HEADER + f"2021-06-01,s1,{0.1 + 0.2},1.0,0.2\nNaT,s1,NA,nan,None\n").equal


def test_a_cell_reads_the_same_beside_numbers_as_beside_words(compare):
    infinite = ROW.replace(",0.2", ",Inf")
    assert compare(
        HEADER + infinite + ROW.replace(",0.2", ","), HEADER + infinite + ROW.replace(",0.2", ",NA")
    ).equal


def test_float_keys_match_across_a_rounding_boundary(compare):
    assert compare("x,v\n0.12345678949999999,1\n", "x,v\n0.12345678950000001,1\n", ["x"]).equal


@pytest.mark.parametrize(
    ("gold", "candidate"),
    [
        ("9007199254740993,1", "9007199254740992,1"),
        ("900719925474099,1", "900719925474098,1"),
        ("007,1", "7,1"),
        ("1e-13,1", "2e-13,1"),
        ("1622548800.001,1", "1622548800.002,1"),
        ("a,10000001", "a,10000002"),
        ("a,\nb,1", "a,oops\nb,1"),
        ("NA,1\nb,1", ",1\nb,1"),
        ("a,inf", "a,-inf"),
    ],
)
def test_near_misses_stay_different(compare, gold, candidate):
    assert not compare(f"id,v\n{gold}\n", f"id,v\n{candidate}\n", ["id"]).equal


def test_values_agree_up_to_the_tolerance_and_no_further(compare):
    assert compare(HEADER + ROW, HEADER + ROW.replace(",0.2", ",0.2000011")).equal
    assert compare(HEADER + ROW, HEADER + ROW.replace(",0.2", ",0.2000013")).unequal_rows == 1


def test_a_column_that_the_gold_lacks_is_not_applicable(compare):
    found = compare(HEADER + ROW, HEADER.replace("\n", ",interval_min\n") + ROW.replace("\n", ",60\n"))
    assert found.equal
    assert found.cell_agreement == {VWC: 1, "interval_min": None}


def test_a_column_that_the_candidate_lacks_agrees_nowhere_even_with_nulls(compare):
    found = compare("id,a,b\n1,5,\n", "id,a\n1,5\n", ["id"])
    assert (found.equal, found.cell_agreement, kinds(found)) == (False, {"a": 1, "b": 0}, ["missing_column"])


def test_gold_without_its_key_is_bad_input(compare):
    with pytest.raises(InputError, match=r"gold\.csv has no column 'datetime_UTC'.*--key"):
        compare("id,v\n1,2\n", HEADER + ROW)


def test_csv_gzip_and_parquet_hold_the_same_table(tmp_path):
    text = tmp_path / "table.csv"
    text.write_text(HEADER + ROW + "2021-06-01T13:00:00Z,s1,,2,\n")
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(text.read_bytes()))
    narrow = (
        f"datetime_UTC::TIMESTAMPTZ AS datetime_UTC, depth_m::FLOAT AS depth_m, {VWC}::DECIMAL(5, 3) AS {VWC}"
    )
    duckdb.sql(f"COPY (SELECT * REPLACE ({narrow}) FROM '{text}') TO '{tmp_path}/table.parquet'")
    for other in ("table.csv.gz", "table.parquet"):
        assert compare_tables(text, tmp_path / other, SOIL).equal


def test_an_untidy_file_equals_its_tidy_form(compare):
    other = ROW.replace("s1", "s2")
    assert compare(HEADER + ROW + other, HEADER + ROW + HEADER + ",,,,\n" + other).equal
    assert compare(HEADER + ROW + other, HEADER + ROW.replace(",s1,", ", s1 ,") + other).equal


@pytest.mark.parametrize(
    "candidate",
    [
        b"",
        b"\x00\x01\x02" * 50,
        b"\x1f\x8b\x08 broken",
        b"PAR1\x15 broken PAR1",
        HEADER,
        "other\n1\n",
        HEADER + '2021-06-01,"unclosed,0.3,1,0.2\n',
        HEADER + ROW + "1,2,3,4,5,6,7\n",
        HEADER + "294000-01-01,s1,1e308,-1e308,1e999\n" + ROW.replace(",0.2", ",-1e308"),
        HEADER + "2021-06-01,'); DROP TABLE file; --,0.3,1,\x1b[2J\n",
        'datetime_UTC,"a""; SELECT error(\'x\'); --",site id,SITE-ID\n2021-06-01,1,2,3\n',
        HEADER + "2021-06-01," + "s" * 300_000 + ",0.3,1,0.2\n",
    ],
    ids=range(12),
)
def test_nothing_in_a_candidate_stops_the_scorer(compare, candidate):
    found = compare(HEADER + ROW + ROW.replace("12:00", "13:00"), candidate)
    assert not found.equal
    assert found.diagnoses
    assert len(json.dumps(found.model_dump(), allow_nan=False)) < 10_000


def test_nested_parquet_cells_are_only_wrong(tmp_path):
    (tmp_path / "gold.csv").write_text(HEADER + ROW)
    cells = f"[1] AS datetime_UTC, {{'a': 1}} AS site_id, '\\xFF'::BLOB AS depth_m, INTERVAL 1 DAY AS {VWC}"
    duckdb.sql(f"COPY (SELECT {cells}) TO '{tmp_path}/odd.parquet'")
    found = compare_tables(tmp_path / "gold.csv", tmp_path / "odd.parquet", SOIL)
    assert (found.row_f1, kinds(found).count("unreadable_values")) == (0, 3)


def test_column_names_stay_names(compare):
    table = '"a""; SELECT error(\'x\'); --",it\'s {0} $1 ?\n1,2.5\n'
    assert compare(table, table, ["a\"; SELECT error('x'); --"]).cell_agreement == {"it's {0} $1 ?": 1}


def test_a_runaway_candidate_is_refused(compare, monkeypatch):
    monkeypatch.setattr(reading, "MOST_CANDIDATE_ROWS", 5)
    assert "limit of 5 rows" in compare(HEADER + ROW, HEADER + ROW * 6).unreadable


def test_a_missing_candidate_scores_zero(tmp_path):
    (tmp_path / "gold.csv").write_text(HEADER + ROW)
    found = compare_tables(tmp_path / "gold.csv", tmp_path / "none.csv", SOIL)
    assert (found.row_f1, found.overall_cell_agreement, set(found.subscores.values())) == (0, 0, {0})
    assert "does not exist" in found.unreadable


def test_coordinates_are_scored_on_the_location_tables_whatever_the_sites_are_called(tmp_path):
    header = "site_id,latitude,longitude\n"
    (tmp_path / "gold.csv").write_text(header + "A,38.9,-106.9\nB,38.8,-106.8\nC,,\n")
    (tmp_path / "other.csv").write_text(header + "ER-A,38.90002,-106.9\nER-B,38.801,-106.8\nER-C,,\n")
    found = compare_tables(tmp_path / "gold.csv", tmp_path / "other.csv", SOIL.locations)
    assert (found.row_f1, found.subscores) == (0, {"coordinates": 3 / 4})
