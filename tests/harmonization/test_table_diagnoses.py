"""Faults planted in a synthetic table are named, and set aside only beside the strict scores."""

import random
from datetime import datetime, timedelta

import pytest

from leadline.studies.harmonization.schema import load_schema
from leadline.table_diff.comparison import compare_tables
from tests.support.tables import write_csv

SOIL = load_schema()
TIME, VWC, POTENTIAL = "datetime_UTC", "volumetric_water_content_m3_m3", "water_potential_kPa"
START = datetime(2021, 3, 12)
draw = random.Random(1)
GOLD = [
    {
        TIME: START + timedelta(hours=hour),
        "site_id": site,
        "depth_m": depth,
        "replicate": 1,
        VWC: round(draw.uniform(0.1, 0.4), 3),
        POTENTIAL: round(draw.uniform(-900, -5), 1),
    }
    for hour in range(72)
    for site in ("Meadow 1", "Meadow 2")
    for depth in (0.1, 0.3)
]


def changed(rows=GOLD, **changes):
    return [row | {name: change(row[name]) for name, change in changes.items()} for row in rows]


def late(hours):
    return lambda time: time + timedelta(hours=hours)


@pytest.fixture
def compare(tmp_path):
    def run(candidate, gold=GOLD):
        paths = write_csv(tmp_path / "gold.csv", gold), write_csv(tmp_path / "candidate.csv", candidate)
        return compare_tables(*paths, SOIL)

    return run


def faults(found):
    return {(diagnosis.kind, diagnosis.column) for diagnosis in found.diagnoses}


PLANTED = {
    "hidden shift": ({TIME: late(1)}, "clock_shift", {"hours": 1, "hidden": True}),
    "half-hour zone": ({TIME: late(-5.5)}, "clock_shift", {"hours": -5.5, "hidden": False}),
    "percent": ({VWC: lambda value: value * 100}, "unit_factor", {"factor": 100}),
    "megapascals": ({POTENTIAL: lambda value: value / 1000}, "unit_factor", {"factor": 0.001}),
    "head of water": ({POTENTIAL: lambda value: value * -10.1972}, "unit_factor", {"factor": -10.1972}),
    "suction": ({POTENTIAL: abs}, "sign_flip", {"factor": -1}),
    "offset": ({POTENTIAL: lambda value: value + 101.325}, "unit_offset", {"offset": 101.325}),
    "centimetres": ({"depth_m": lambda depth: depth * 100}, "unit_factor", {"factor": 100}),
    "height": ({"depth_m": lambda depth: -depth}, "sign_flip", {"factor": -1}),
    "suffix": ({"site_id": lambda site: f"{site}_soil"}, "renamed", {"suffix": "_soil"}),
    "lost prefix": ({"site_id": lambda site: site[-1]}, "renamed", {"gold_prefix": "Meadow "}),
    "spelling": ({"site_id": lambda site: f"MEADOW-0{site[-1]}"}, "renamed", {"labels": 2}),
    "other names": (
        {"site_id": {"Meadow 1": "west", "Meadow 2": "east"}.get},
        "renamed",
        {"renames": {"east": "Meadow 2", "west": "Meadow 1"}},
    ),
    "counted from 0": ({"replicate": lambda _: 0}, "renamed", {"renames": {"0": "1"}}),
    "null replicate": ({"replicate": lambda _: None}, "null_key", {"table": "candidate"}),
}


@pytest.mark.parametrize(("changes", "kind", "details"), PLANTED.values(), ids=PLANTED)
def test_one_fault_is_named_and_explains_everything(compare, changes, kind, details):
    found = compare(changed(**changes))
    [diagnosis] = found.diagnoses
    assert (diagnosis.kind, diagnosis.column, diagnosis.repaired) == (kind, *changes, True)
    assert {name: diagnosis.details[name] for name in details} == details
    assert diagnosis.examples
    assert (found.after_repair.row_f1, found.after_repair.unequal_rows) == (1, 0)
    assert not found.equal
    assert found.matched_rows == found.unequal_rows


@pytest.mark.parametrize(
    "names",
    [
        ("hidden shift", "percent"),
        ("hidden shift", "other names"),
        ("hidden shift", "percent", "suction"),
        ("half-hour zone", "centimetres", "spelling", "null replicate", "percent"),
        ("other names", "counted from 0", "megapascals"),
    ],
    ids=" and ".join,
)
def test_faults_that_hide_each_other_are_all_found(compare, names):
    planted = [PLANTED[name] for name in names]
    found = compare(
        changed(**{column: change for changes, *_ in planted for column, change in changes.items()})
    )
    assert faults(found) == {(kind, *changes) for changes, kind, _ in planted}
    assert (found.after_repair.row_f1, found.after_repair.unequal_rows) == (1, 0)


@pytest.mark.parametrize(("winter", "summer"), [(0, 1), (7, 8)])
def test_a_shift_that_changes_with_the_season(compare, winter, summer):
    def clock(time):
        return late(winter if time < START + timedelta(hours=41) else summer)(time)

    found = compare(changed(**{TIME: clock}))
    [diagnosis] = found.diagnoses
    assert {shift["hours"] for shift in diagnosis.details["shifts"]} == {winter, summer} - {0}
    assert (found.after_repair.row_f1, found.after_repair.unequal_rows) == (1, 0)


def test_subscores_blame_only_the_column_at_fault(compare):
    found = compare(changed(**{TIME: late(1), VWC: lambda value: value * 100}))
    assert found.subscores == {"datetime": 0, "depth": 1, "units": 0.5}


def test_noise_is_not_explained_away(compare):
    noise = random.Random(2)
    found = compare(changed(**{VWC: lambda value: round(value + noise.uniform(0.01, 0.1), 3)}))
    assert (faults(found), found.after_repair) == ({("unequal_cells", VWC)}, None)


def test_one_value_found_among_many_is_no_unit_factor(compare):
    gold = changed(**{POTENTIAL: lambda _: -15})
    candidate = [row | {POTENTIAL: -number / 1000} for number, row in enumerate(gold)]
    assert faults(compare(candidate, gold)) == {("unequal_cells", POTENTIAL)}


def test_a_coincidence_among_coarse_values_is_no_clock_shift(compare):
    coarse = changed(**{VWC: lambda value: round(value, 1), POTENTIAL: lambda _: None})
    noise = random.Random(3)
    found = compare(changed(coarse, **{VWC: lambda _: noise.choice([0.1, 0.2, 0.3, 0.4])}), coarse)
    assert (faults(found), found.after_repair) == ({("unequal_cells", VWC)}, None)


def test_another_site_is_not_a_renamed_one(compare):
    other = changed(
        GOLD[2::4],
        site_id=lambda _: "Forest",
        **{VWC: lambda value: value**2, POTENTIAL: lambda value: -(value**2)},
    )
    found = compare([row for row in GOLD if row["site_id"] == "Meadow 1"] + other)
    missing, extra = found.diagnoses
    assert (missing.kind, missing.rows, extra.kind, extra.rows) == ("missing_rows", 144, "extra_rows", 72)
    assert "all those whose site_id is 'Meadow 2'" in missing.message
    assert extra.examples[0].candidate["site_id"] == "Forest"


def test_extra_rows_with_no_measurement(compare):
    blank = changed(GOLD[:5], **{TIME: late(500), VWC: lambda _: None, POTENTIAL: lambda _: None})
    [diagnosis] = compare(GOLD + blank).diagnoses
    assert diagnosis.message == "The candidate has 5 rows that the gold lacks, none with a measurement."


def test_a_key_null_in_some_rows(compare):
    found = compare(changed(GOLD[:3], **{TIME: lambda _: None}) + GOLD[3:])
    assert faults(found) == {("null_key", TIME), ("missing_rows", None), ("extra_rows", None)}


def test_a_sentinel_that_went_through_a_wrong_unit(compare):
    gold = changed(GOLD[:2], **{VWC: lambda _: None}) + GOLD[2:]
    raw = changed(GOLD[:2], **{VWC: lambda _: -9999}) + GOLD[2:]
    found = compare(changed(raw, **{VWC: lambda value: value / 100}), gold)
    assert faults(found) == {("unit_factor", VWC), ("sentinels", VWC)}
    assert found.after_repair.unequal_rows == 0


def test_examples_show_cells_as_they_were_written(compare):
    found = compare(
        changed(replicate=lambda _: None, site_id=lambda site: f"x{site}", **{VWC: lambda value: value * 100})
    )
    example = found.diagnoses[-1].examples[0]
    assert (example.gold["replicate"], example.candidate["site_id"]) == (1, "xMeadow 1")
