"""Schema conformance, vocabulary validity and the check of a gold table."""

import pytest

from leadline.studies.harmonization.schema import load_schema
from leadline.studies.harmonization.scoring.measures import vocabulary_validity
from leadline.table_diff.checks import gold_problems, profile_table, schema_conformance
from tests.support.tables import write_csv

SOIL = load_schema()
VWC = "volumetric_water_content_m3_m3"
ROW = dict(zip(SOIL.columns, ["2021-06-01T12:00Z", "s1", 0.1, 1, True, 60, 0.2, None, -30], strict=True))


@pytest.fixture
def profile(tmp_path):
    def read(rows, schema=SOIL, header=None):
        return profile_table(write_csv(tmp_path / "table.csv", rows, header), schema)

    return read


def without(name):
    return {other: cell for other, cell in ROW.items() if other != name}


@pytest.mark.parametrize(
    "row", [ROW, without("interval_min"), ROW | {"is_timeseries": "1.0", "depth_m": "NA"}]
)
def test_a_conforming_table(profile, row):
    assert schema_conformance(profile([row])).value == 1
    assert not [problem for problem in gold_problems(profile([row])) if problem.fatal]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (without("replicate"), "no column replicate"),
        (ROW | {"remark": "x"}, "such as 'remark'"),
        (ROW | {"is_timeseries": "2"}, "is_timeseries is not of type boolean"),
        (ROW | {VWC: 20}, "outside 0 to 1"),
        (ROW | {"water_potential_kPa": -99999}, "sentinel"),
        (ROW | {"site_id": None}, "site_id has no values"),
        (ROW | {VWC: None, "water_potential_kPa": None}, "none of"),
    ],
)
def test_each_kind_of_fault_fails_one_check_of_four(profile, row, reason):
    score = schema_conformance(profile([row]))
    assert score.value == 0.75
    assert reason in score.reason


def test_a_table_with_no_rows_or_no_file_conforms_in_nothing_and_is_no_gold(profile, tmp_path):
    for empty in (profile([], header=list(ROW)), profile_table(tmp_path / "none.csv", SOIL)):
        assert schema_conformance(empty).value == 0
        assert [problem.fatal for problem in gold_problems(empty)] == [True]


@pytest.mark.parametrize(
    ("row", "fatal", "message"),
    [
        (ROW | {"site_id": None}, True, "site_id has no values"),
        (without("depth_m"), True, "the key column depth_m is missing"),
        (ROW | {"depth_m": None}, False, "the key column depth_m is null in every row"),
        (ROW | {VWC: 20}, False, f"{VWC} is outside 0 to 1 in 1 row"),
    ],
)
def test_problems_of_a_gold_table(profile, row, fatal, message):
    assert [(problem.fatal, problem.message) for problem in gold_problems(profile([row]))] == [
        (fatal, message)
    ]


def test_flags_and_mapping_terms_count_equally(profile):
    rows = [
        {"site_id": f"s{number}", "qc_flag": flag}
        for number, flag in enumerate(["nan", None, "g1;d1", "g2", "bad"])
    ]
    entry = {"harmonization_mappings": {"depth": {"pattern_1": {"destination_variable": "depth_m"}}}}
    score = vocabulary_validity(entry, [profile(rows, SOIL.locations), profile([ROW])], SOIL)
    assert (score.value, score.reason) == ((1 + 3 / 4) / 2, "qc_flag holds 'bad', not one of d1, g1, g2")
