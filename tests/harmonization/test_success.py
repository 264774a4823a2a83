"""No wrong table counts as a success, and a failure is blamed on the stage that caused it."""

import random

import pandas as pd
import pytest

from leadline.core.records import Outcome, Record
from leadline.core.results import Score
from leadline.core.storage.store import Store
from leadline.core.template import template_path
from leadline.data.yaml_files import load_yaml
from leadline.studies.harmonization.bundles import Reading
from leadline.studies.harmonization.corpus.datasets import Gold, GoldTable
from leadline.studies.harmonization.schema import load_schema
from leadline.studies.harmonization.scoring.curator import blame
from leadline.studies.harmonization.scoring.grading import require_known_parts
from leadline.studies.harmonization.scoring.harmonizer import Submission, equivalence
from leadline.studies.harmonization.scoring.measures import Measures
from leadline.studies.harmonization.weights import ScoreWeights
from tests.support.needs import shared_data

WATER, POTENTIAL = "volumetric_water_content_m3_m3", "water_potential_kPa"
WEIGHTS = load_yaml(template_path("gold/soil/weights.yaml"), ScoreWeights)


def package(seed, rows=100, filled=3):
    """Only `filled` rows have a water potential."""
    chance = random.Random(seed)
    table = pd.DataFrame(
        {
            "datetime_UTC": pd.date_range("2021-06-01", periods=rows, freq="h", tz="UTC"),
            "site_id": [f"S{row % 4}" for row in range(rows)],
            "depth_m": 0.1,
            "replicate": 1,
            "is_timeseries": True,
            "interval_min": 240.0,
            WATER: [round(chance.uniform(0.05, 0.5), 4) for _ in range(rows)],
            POTENTIAL: float("nan"),
        }
    )
    table.loc[chance.sample(range(rows), filled), POTENTIAL] = [-chance.uniform(5, 90) for _ in range(filled)]
    places = pd.DataFrame(
        {
            "site_id": ["S0", "S1", "S2", "S3"],
            "latitude": 38.9,
            "longitude": [-106.1, -106.2, -106.3, -106.4],
            "qc_flag": None,
        }
    )
    return table, places


def judged(folder, gold, given):
    store, files = Store(folder / "store"), {}
    for side, tables in (("gold", gold), ("given", given)):
        for name, table in zip(("harmonized.csv", "locations.csv"), tables, strict=True):
            table.to_csv(folder / f"{side}-{name}", index=False)
            files[name] = store.keep_file(folder / f"{side}-{name}")
    ran = Record(key="k", keyed={}, labels={}, outcome=Outcome(status="finished", files=files))
    tables = [GoldTable.at(folder / f"gold-{name}") for name in files]
    measures = Measures(load_schema(), store, folder / "cache")
    return equivalence(Submission(execution=ran), Gold({}, {}, True, *tables), measures, WEIGHTS)


def invented(table, count):
    return pd.concat([table, table.head(count).assign(site_id="elsewhere")])


FAULTS = {
    "invented rows": (lambda t, p: (invented(t, len(t) * 39 // 100), p), "that the gold lacks"),
    "repeated rows": (lambda t, p: (pd.concat([t, t.head(2).assign(**{WATER: 0.77})]), p), "repeated key"),
    "lost rows": (lambda t, p: (t.head(len(t) * 9 // 10), p), "missing"),
    "wrong unit": (lambda t, p: (t.assign(**{POTENTIAL: t[POTENTIAL] / 1000}), p), POTENTIAL),
    "left empty": (lambda t, p: (t.assign(**{POTENTIAL: None}), p), POTENTIAL),
    "left out": (lambda t, p: (t.drop(columns=POTENTIAL), p), POTENTIAL),
    "rows of a column lost": (lambda t, p: (t[t[POTENTIAL].isna()], p), f"{POTENTIAL}|missing"),
    "values moved": (lambda t, p: (t.assign(**{POTENTIAL: t[POTENTIAL].shift()}), p), POTENTIAL),
    "wrong optional column": (lambda t, p: (t.assign(interval_min=4), p), "interval_min"),
    "longitude's sign": (lambda t, p: (t, p.assign(longitude=-p.longitude)), "locations, longitude"),
    "wrong flag": (lambda t, p: (t, p.assign(qc_flag=["g2", None, None, None])), "locations, qc_flag"),
    "lost site": (lambda t, p: (t, p.head(3)), "locations, it has 1 of"),
    "invented site": (lambda t, p: (t, invented(p, 1)), "locations, it has 1 row"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("seed", "rows", "filled"), [(1, 100, 3), (2, 400, 1), (3, 60, 60)])
def test_a_planted_fault_fails_with_its_cause(tmp_path, fault, seed, rows, filled):
    plant, cause = FAULTS[fault]
    gold = package(seed, rows, filled)
    success = judged(tmp_path, gold, plant(*gold)).success
    assert success.value == 0
    assert any(each in success.reason for each in cause.split("|")), success.reason


@pytest.mark.parametrize("left_out", [[], ["interval_min"]])
def test_a_right_table_passes_with_or_without_its_optional_column(tmp_path, left_out):
    table, places = package(1)
    found = judged(tmp_path, (table, places), (table.drop(columns=left_out).iloc[::-1], places))
    assert (
        found.success.value
        == found.scores["output_equivalence"].value
        == found.scores["table_equal"].value
        == 1
    )


def test_a_bundle_is_blamed_only_where_its_fault_bears(tmp_path):
    table, places = gold = package(1)
    faults = ("notes: unknown key", "location_resolution.source: Input should be a term")
    bundle = Reading(decision="INCLUDE", files={"data_payload_files": frozenset("a")}, faults=faults)

    def blamed(given, **scores):
        failed = judged(tmp_path, gold, given).unexplained
        return blame(bundle, {name: Score.of(value) for name, value in scores.items()}, failed, load_schema())

    assert blamed((table.assign(**{WATER: table[WATER] * 100}), places), payload_file_f1=0.5) == ((), ())
    assert blamed((table.head(50), places), payload_file_f1=0.5) == (("payload_file_f1",), ())
    assert blamed((table, places.head(1)), payload_file_f1=0.5) == ((), faults[1:])


def test_the_original_weights_file_loads_with_the_same_weights():
    path = shared_data("soil") / "config" / "metrics_weights.yaml"
    original = load_yaml(path, ScoreWeights)
    require_known_parts(original, load_schema(), path)
    assert original.model_dump(exclude={"version"}) == WEIGHTS.model_dump(exclude={"version"})
