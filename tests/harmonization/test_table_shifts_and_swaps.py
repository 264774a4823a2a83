"""Shifts by whole days and swapped columns are named, where chance could not give them."""

import random
from datetime import date, datetime, timedelta

import pytest

import leadline
from leadline.operations import results
from leadline.table_diff.results import describe
from tests.support.harmonization import synthetic_lab
from tests.support.tables import write_csv

KINDS = ("day_shift", "swapped_columns")
draw = random.Random(1)
GOLD = [
    {
        "id": f"r{row}",
        "day": date(2020, 1, 1) + timedelta(row // 2),
        "site": "AB"[row % 2],
        "seen": datetime(2021, 1, 1) + timedelta(minutes=draw.randrange(10**6)),
        "lat": round(draw.uniform(40, 50), 3),
        "lon": round(draw.uniform(0, 9), 3),
        "name": f"taxon {draw.randrange(30)}",
    }
    for row in range(120)
]
ALL, EARLY, SCATTERED = range(120), range(40), draw.sample(range(120), 30)


@pytest.fixture
def compare(tmp_path):
    def run(candidate, key="id", gold=GOLD):
        paths = write_csv(tmp_path / "gold.csv", gold), write_csv(tmp_path / "candidate.csv", candidate)
        return leadline.compare_tables(*paths, key=key.split(","))

    return run


def shifted(name, days, rows=ALL, table=GOLD):
    return [row | {name: row[name] + timedelta(days * (at in rows))} for at, row in enumerate(table)]


def swapped(first, second, rows=ALL, table=GOLD):
    return [
        row | {first: row[second], second: row[first]} if at in rows else row for at, row in enumerate(table)
    ]


def said(found):
    return [
        each.message for each in found.diagnoses if each.kind not in ("unreadable_values", "duplicate_keys")
    ]


@pytest.mark.parametrize(
    ("name", "key", "days", "rows", "words"),
    [
        ("day", "id", 2, ALL, "2 days late in 120 rows"),
        ("day", "id", 1, SCATTERED, "1 day late in 30 rows"),
        ("seen", "id", -1462, EARLY, "1,462 days early in 40 rows"),
        ("day", "day,site", 2, ALL, "2 days late in 120 rows"),
        ("day", "day,site", -7, EARLY, "7 days early in 40 rows"),
        ("day", "day,site", 2, SCATTERED, "2 days late in 30 rows"),
        ("seen", "seen", 365, ALL, "365 days late in 120 rows"),
    ],
)
def test_a_shift_by_whole_days(compare, name, key, days, rows, words):
    found = compare(shifted(name, days, rows), key)
    assert said(found) == [f"The candidate's {name} is {words}."]
    assert found.diagnoses[0].details == {"days": days}


@pytest.mark.parametrize(
    ("first", "second", "key", "rows"),
    [
        ("lat", "lon", "id", ALL),
        ("lat", "lon", "id", SCATTERED),
        ("lon", "name", "id", ALL),
        ("seen", "lat", "id", ALL),
        ("lat", "lon", "lat,lon", ALL),
        ("id", "name", "id", ALL),
        ("day", "site", "day,site", ALL),
    ],
)
def test_two_swapped_columns(compare, first, second, key, rows):
    assert said(compare(swapped(first, second, rows), key)) == [
        f"The candidate's {first} and {second} are swapped in {len(rows)} rows."
    ]


def test_three_rows_are_enough_if_all_fit_and_two_are_not(compare):
    for size, kind in ((3, "day_shift"), (2, "unequal_cells")):
        gold = GOLD[::9][:size]
        assert [each.kind for each in compare(shifted("day", 2, table=gold), gold=gold).diagnoses] == [kind]


def test_they_are_found_beside_other_faults_and_set_aside_only_after_repair(compare):
    candidate = [
        row | {"name": row["name"].upper()} for row in swapped("lat", "lon", table=shifted("day", 3))
    ]
    candidate = [row | {"site": f"plot {row['site']}"} for row in candidate]
    found = compare(candidate, "day,site")
    assert {each.kind: each.repaired for each in found.diagnoses} == {
        "renamed": True,
        "day_shift": True,
        "swapped_columns": True,
        "unequal_cells": False,
    }
    assert (found.row_f1, found.after_repair.row_f1) == (0, 1)


def unrelated_tables(seed):
    """Two draws of few values, from series that may be regular, overlap or have dates out at random."""
    chance = random.Random(seed)
    size, values, step = chance.choice([6, 12, 40, 150]), chance.choice([1, 2, 3, 8]), chance.choice([1, 7])
    kept, jitter = chance.choice([1, 0.7]), chance.choice([(-1, 1), (-2, 0, 2), range(-9, 10)])

    def table(start, errors):
        return [
            {
                "day": date(2020, 1, 1) + timedelta(step * (start + row)),
                "seen": date(2020, 1, 1) + timedelta(row + chance.choice(errors)),
                **{name: chance.randrange(values) for name in "abc"},
            }
            for row in range(size)
            if not row or chance.random() < kept
        ]

    gold, candidate = table(0, [0]), table(chance.choice([0, 0, 2, 400]), jitter)
    if chance.random() < 0.5:
        return gold, candidate, "day"
    return *(
        [row | {"id": at} for at, row in enumerate(each) if row.pop("day")] for each in (gold, candidate)
    ), "id"


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.slow)])
def test_chance_gives_neither(compare, seeds):
    for seed in seeds:
        gold, candidate, key = unrelated_tables(seed)
        named = [each for each in compare(candidate, key, gold).diagnoses if each.kind in KINDS]
        # A handful of dates may all be out alike. To say so is then a description, and no inference.
        for each in named:
            partners = {row[key]: row["seen"] for row in candidate}
            days = {(partners.get(row[key], date.min) - row["seen"]).days for row in gold}
            assert (each.column, {each.details.get("days")}, len(gold) <= 10) == ("seen", days, True), seed


def test_examples_show_the_part_that_differs(compare):
    start, end = "Found on a chalk slope. " * 9, " by the road." * 9
    gold = [{"id": f"{start}{row}", "note": f"{start}north{end}"} for row in range(3)]
    found = compare(
        [gold[0] | {"note": f"{start}south{end}"}, gold[1], gold[2] | {"id": f"{start}7"}], gold=gold
    )
    [example] = found.diagnoses[-1].examples
    assert "slope. north by" in example.gold["note"]
    assert "slope. south by" in example.candidate["note"]
    text = describe(found)
    assert "slope. 2" in text
    assert "slope. 7" in text
    assert start not in text


@pytest.mark.slow
def test_plain_show_gives_a_harmonizer_s_diagnoses(tmp_path):
    lab, words = synthetic_lab(tmp_path), ["model=string-matching", "condition=harmonizer"]
    result = next(each for each in lab.run(*words).results if each.grade.details["diagnoses"])
    found = leadline.show(result.answering_trial.key, *words, project=lab.root)
    shown = results.describe(found, full=False).partition("# Diagnoses\n")[2]
    assert shown.splitlines() == result.grade.details["diagnoses"]
