"""Gold in each of its forms, and what is refused before anything is spent."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.studies.harmonization.schema import load_schema
from leadline.table_diff.comparison import compare_tables
from tests.support.harmonization import CORES, PIT, WELLS, edited_copy, real_lab, synthetic_lab
from tests.support.needs import shared_data

# Written from a description of the original corpus's interface.
COMMON = """
import json
from types import SimpleNamespace as Result
import pandas as pd

class Context:
    ref_idx = 0

    @classmethod
    def load(cls, {parameters}):
        ctx = cls()
        ctx.map_json, ctx.base_dir = json.loads(mapping_path.read_text()), base_dir
        {setup}
        return ctx

    def dsid(self, i):
        return self.map_json[i]["dataset_identifier"]

    def read_ds_csv(self, i, name, **options):
        return pd.read_csv(self.base_dir / self.dsid(i) / name, **options)
"""
MODULE = """
import pandas as pd
from common import Result

def harmonize(ctx):
    raw = ctx.read_ds_csv(10, ctx.map_json[10]["data_payload_files"][0], skiprows=[1], na_values=[-9999])
    long = raw.melt("Date")
    site = long.variable.str[:4]
    table = pd.DataFrame(dict(
        datetime_UTC=pd.to_datetime(long.Date).dt.tz_localize("America/Denver").dt.tz_convert("UTC"),
        site_id=site,
        depth_m=site.map(dict(PLM1=0.3, PLM2=0.28, PLM3=0.2)),
        replicate=1,
        is_timeseries=True,
        volumetric_water_content_m3_m3=long.value.astype(str),
        gravimetric_water_content_gH2O_gs=None,
        water_potential_kPa=None,
    ))
    places = [pd.DataFrame([dict(site_id=s, latitude=39, longitude=-107, qc_flag="g1")]) for s in set(site)]
    return Result(dataset_id=ctx.dsid(10), {parts})
"""
FIRST = ("base_dir, out_dir, mapping_path", "out_dir.mkdir()", "harmonized=table, locations=places")
SECOND = ("mapping_path, base_dir", "", "harmonized_data=table, location_data=pd.concat(places)")


@pytest.fixture
def lab(tmp_path):
    return synthetic_lab(tmp_path, [PIT])


@pytest.mark.parametrize(("generation", "python"), [(FIRST, None), (SECOND, sys.executable)])
def test_both_generations_of_gold_code_give_the_real_table(tmp_path, generation, python):
    parameters, setup, parts = generation
    lab = real_lab(tmp_path, datasets=[10], tables=None, code="code", python=python)
    lab.write("code/common.py", COMMON.format(parameters=parameters, setup=setup))
    lab.write("code/dataset_10.py", MODULE.format(parts=parts))
    gold = lab.study().folds["d10"].target.gold
    rebuilt = shared_data("soil/expert_rebuilt/dataset_10_rebuilt.csv")
    assert compare_tables(rebuilt, gold.table.path, load_schema()).equal
    assert (gold.labels.location_source, gold.labels.qc_flag) == ("varadharajan_lookup", "g1")


def test_gold_and_the_oracle_run_on_the_named_interpreter_and_agents_do_not(lab):
    lab.shell.edit(f"corpus/code/dataset_{PIT}.py", "INDEX =", "import hypothesis\n\nINDEX =")
    with pytest.raises(InputError, match=r"(?s)dataset_15.py failed.*hypothesis.*corpus.python"):
        lab.study()
    lab.configure({"python": sys.executable})
    heuristic, oracle = lab.run("condition=harmonizer").results
    assert oracle.value("table_equal") == 1
    assert oracle.stages[-1].trial.contestant.identity["interpreter"]
    assert heuristic.stages[-1].trial.contestant.identity["interpreter"] is None


def test_missing_bundles_are_derived_and_say_so(tmp_path):
    study = real_lab(tmp_path).study()
    wells, survey = (study.folds[case].target.gold for case in ("d10", "d15"))
    assert wells.derived
    assert "derived" in wells.bundle["open_questions"][0]
    assert (wells.facts.rows, wells.labels.is_timeseries, wells.labels.manipulated) == (309, True, None)
    assert (survey.labels.is_timeseries, survey.labels.location_source) == (False, "data_payload")
    assert survey.labels.files["data_payload_files"] == {"TDR_survey_ER_20190701.csv"}


def test_derived_labels_equal_the_generators_own(tmp_path):
    lab = synthetic_lab(tmp_path, [5, CORES])
    supplied = lab.study().folds
    for case, fold in lab.configure({"bundles": None}).study().folds.items():
        for label in ("decision", "files", "is_timeseries", "interval_min", "location_source", "qc_flag"):
            assert getattr(fold.target.gold.labels, label) == getattr(
                supplied[case].target.gold.labels, label
            )


def test_finished_tables_take_their_sites_from_a_merged_location_table(tmp_path):
    merged = shared_data("soil/expert_heads/location_data_harmonized_with_uuid.head.csv")
    gold = real_lab(tmp_path, datasets=[10], locations=str(merged)).study().folds["d10"].target.gold
    with gold.locations.path.open() as file:
        assert {(row["site_id"], row["source_dataset_id"]) for row in csv.DictReader(file)} == {
            (f"PLM{number}", WELLS) for number in (1, 2, 3)
        }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ctx.dsid(INDEX), rows,", "ctx.dsid(INDEX), [],", "d15: "),
        ("row['Location']", "''", "d15: site_id has no values"),
        ("rows = []", "raise ValueError('no such sheet')", "no such sheet"),
    ],
)
def test_unusable_gold_is_refused(lab, old, new, message):
    lab.shell.edit(f"corpus/code/dataset_{PIT}.py", old, new)
    with pytest.raises(InputError, match=message):
        lab.study()


def test_gold_out_of_range_is_a_warning_in_the_report(lab):
    lab.shell.edit(f"corpus/code/dataset_{PIT}.py", "vwc=value", "vwc=value and 100 * value")
    evaluation = lab.run("model=oracle", "condition=curator")
    assert any("outside 0 to 1" in each for each in evaluation.study.findings(evaluation.results).limitations)


def test_a_gold_file_name_that_is_not_in_the_package_is_a_warning(lab):
    lab.write("corpus/mapping.json", json.dumps(lab.entries()).replace("merged_readings", "merged"))
    assert "dataset 15 names merged.csv, which is not in" in lab.shell.leadline("plan", "study=lab").stderr


def test_a_mapping_with_an_entry_taken_out_is_refused(lab):
    lab.write("corpus/mapping.json", json.dumps(lab.entries()[1:]))
    with pytest.raises(InputError, match="entry 0: its index must be the number 0"):
        lab.study()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (f"corpus/bundles/dataset_{PIT}.json", '"INCLUDE"', '"EXCLUDE"', "says the opposite"),
        (f"corpus/bundles/dataset_{PIT}.json", '"confidence"', '"confidance"', "confidance: unknown key"),
        ("gold/soil/weights.yaml", "decision: 0.30", "decision: 0.31", "sum to 1.01"),
        ("gold/soil/weights.yaml", "file_f1", "files_f1", "has no part files_f1"),
        ("conf/study/lab.yaml", "corpus/code", "corpus/kode", "corpus.code is .*kode, which does not exist"),
    ],
)
def test_bad_files_are_named(lab, file, old, new, message):
    lab.shell.edit(file, old, new)
    with pytest.raises(InputError, match=message):
        lab.study()


def test_a_reference_changes_with_its_gold_alone(tmp_path):
    lab = synthetic_lab(tmp_path, [PIT, CORES])
    edited_copy(tmp_path / "corpus/code", tmp_path / "v2", f"dataset_{PIT}.py", ", -7)", ", -6)")
    before, after = lab.study(), lab.study("study.corpus.code=v2")
    assert [case for case in before.folds if before.observed()[case] != after.observed()[case]] == ["d15"]
    assert before.hashes()["gold"] != after.hashes()["gold"]
    assert before.hashes()["release"] == after.hashes()["release"]


def test_the_pinned_copy_stands_in_for_a_corpus_that_is_gone(lab):
    study, pinned = lab.study(), lab.project.pinned("lab")
    lab.write("corpus/code/stale.txt", "")
    study.pin(pinned)
    Path(lab.root, "corpus/code/stale.txt").unlink()
    study.pin(pinned)
    kept = files_under(pinned)
    assert not any("stale" in name for name in kept)
    shutil.rmtree(lab.root / "corpus")
    restored = lab.study()
    restored.pin(pinned)
    assert (restored.hashes(), files_under(pinned)) == (study.hashes(), kept)
    with pytest.raises(InputError, match="does not exist"):
        lab.study("study.corpus.code=mistyped/code")


@pytest.mark.parametrize(("separator", "point"), [(",", "."), (";", ",")])
def test_a_site_that_the_gold_repeats_counts_once(lab, separator, point):
    gold = lab.study().folds["d15"].target.gold
    header, *rows = gold.locations.path.read_text().splitlines(keepends=True)
    repeated = "".join([header, *rows, *rows]).replace(",", separator).replace(".", point)
    lab.write("tables/dataset_15.csv", gold.table.path.read_text())
    lab.write("tables/dataset_15_Locations.csv", repeated)
    places = lab.configure({"tables": "tables"}).study().folds["d15"].target.gold.locations
    assert compare_tables(places.path, gold.locations.path, load_schema().locations).equal


def test_gold_that_leaves_part_of_a_table_unscored_says_so(lab):
    table = lab.study().folds["d15"].target.gold.table.path.read_text()
    lab.write("tables/dataset_15.csv", table.replace("water_potential_kPa", "potential"))
    limitations = " ".join(lab.configure({"tables": "tables"}).study().findings([]).limitations)
    assert "no location table for d15" in limitations
    assert "no column water_potential_kPa but 1 column outside the schema, such as 'potential'" in limitations
