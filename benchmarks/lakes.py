"""A synthetic survey of lakes in four linked tables, with questions on it. A seed decides all of it."""

import csv
import json
import random
from datetime import date, timedelta
from itertools import product
from pathlib import Path

LAKES, YEARS = range(1, 21), range(2013, 2025)
SPECIES = ("perch", "roach", "pike", "bream", "char")
Tables = dict[str, list[dict[str, object]]]

SAMPLES = "samples join visits using (visit_id) join lakes using (lake_id)"
CATCHES = "catches join visits using (visit_id) join lakes using (lake_id)"
WHERE = "where lake = '{lake}' and year(visit_date) between {first} and {last}"
PATTERNS = (
    ("retrieval", "the mean of good temperatures", f"select avg(temp_c) from {SAMPLES} {WHERE} and qual = 1"),
    ("retrieval", "the highest good oxygen", f"select max(oxygen_mg_l) from {SAMPLES} {WHERE} and qual = 1"),
    (
        "integration",
        "the total mass of perch",
        f"select sum(mass_g) from {CATCHES} {WHERE} and species = 'perch'",
    ),
    (
        "integration",
        "the median of good temperatures above 10 m",
        f"select median(temp_c) from {SAMPLES} {WHERE} and depth_m < 10 and qual = 1",
    ),
    (
        "analysis",
        "the slope of good oxygen against depth",
        f"select regr_slope(oxygen_mg_l, depth_m) from {SAMPLES} {WHERE} and qual = 1",
    ),
)


def survey(rows: int, seed: int) -> Tables:
    """A tenth of the rows are visits, each with six samples and three catches."""
    chance = random.Random(seed)
    tables: Tables = {"lakes": [], "visits": [], "samples": [], "catches": []}
    for lake in LAKES:
        area = round(chance.lognormvariate(3, 1), 1)
        region = chance.choice(["north", "south", "coast"])
        tables["lakes"].append({"lake_id": lake, "lake": f"L{lake}", "region": region, "area_ha": area})
    for visit in range(rows // 10):
        day = date(chance.choice(YEARS), 4, 1) + timedelta(chance.randrange(200))
        lake, secchi = LAKES[visit % len(LAKES)], round(chance.uniform(0.5, 9), 1)
        tables["visits"].append({"visit_id": visit, "lake_id": lake, "visit_date": day, "secchi_m": secchi})
        for depth in (0, 2, 5, 10, 15, 25):
            is_good = chance.random() < 0.9
            temp = chance.gauss(21 - 2 * abs(day.month - 7) - 0.4 * depth + (0 if is_good else 12), 1.5)
            oxygen = None if chance.random() < 0.03 else round(chance.gauss(11 - 0.2 * depth, 1), 2)
            measured = {"temp_c": round(temp, 2), "oxygen_mg_l": oxygen, "qual": 1 if is_good else 4}
            tables["samples"].append({"visit_id": visit, "depth_m": depth, **measured})
        for species in chance.sample(SPECIES, 3):
            caught = {"fish_count": chance.randint(1, 60), "mass_g": round(chance.lognormvariate(6, 1), 1)}
            tables["catches"].append({"visit_id": visit, "species": species, **caught})
    return tables


def with_fault(tables: Tables) -> Tables:
    """The temperatures of every fifth lake are in Fahrenheit."""
    faulty = {visit["visit_id"] for visit in tables["visits"] if visit["lake_id"] % 5 == 0}
    samples = [
        row | {"temp_c": round(row["temp_c"] * 1.8 + 32, 2)} if row["visit_id"] in faulty else row
        for row in tables["samples"]
    ]
    return tables | {"samples": samples}


def write_release(folder: Path, tables: Tables) -> None:
    folder.mkdir(parents=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def write_questions(path: Path, count: int, seed: int) -> None:
    asked = random.Random(seed).sample(list(product(PATTERNS, LAKES, YEARS[::3])), count)
    questions = [
        {
            "id": f"Q{number}",
            "tier": tier,
            "kind": "number",
            "tol": {"rel": 0.001},
            "text": f"What is {what} in lake L{lake} from {first} to {first + 2}?",
            "sql": sql.format(lake=f"L{lake}", first=first, last=first + 2),
        }
        for number, ((tier, what, sql), lake, first) in enumerate(asked)
    ]
    path.write_text(json.dumps({"questions": questions}))
