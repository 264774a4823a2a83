"""The scorer on tables that real agents and the study's authors wrote."""

import csv
import gzip
import io
import random

import pytest

from leadline.studies.harmonization.schema import load_schema
from leadline.table_diff.checks import profile_table
from leadline.table_diff.comparison import compare_tables
from leadline.table_diff.reading import StrictSchema
from tests.support.needs import shared_data
from tests.support.tables import write_csv

SOIL = load_schema()
VWC = "volumetric_water_content_m3_m3"


def fold_table(fold, name="heldout_harmonized.csv"):
    [path] = shared_data("soil/folds").glob(f"fold-{fold:02}-*/{name}*")
    return path


def rows_of(path):
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return list(csv.DictReader(io.StringIO(content.decode())))


@pytest.mark.slow
def test_every_real_table_equals_itself_and_itself_shuffled(tmp_path):
    soil = shared_data("soil")
    tables = [*soil.glob("folds/*/*harmonized*.csv*"), *soil.glob("expert_*/dataset_*.csv")]
    assert len(tables) == 18
    for path in tables:
        rows = rows_of(path)
        random.Random(0).shuffle(rows)
        for other in (path, write_csv(tmp_path / "shuffled.csv", rows)):
            found = compare_tables(path, other, SOIL, every_column=True)
            assert (found.equal, found.matched_rows, found.row_f1) == (True, len(rows), 1), path
            assert {diagnosis.kind for diagnosis in found.diagnoses} <= {"duplicate_keys"}


@pytest.mark.slow
def test_a_strict_reading_changes_no_cell_of_a_real_agent_s_table(tmp_path):
    strict = StrictSchema(**{field: getattr(SOIL, field) for field in StrictSchema.model_fields})
    tables = list(shared_data("soil").glob("folds/*/*harmonized*.csv*"))
    assert len(tables) == 10
    for path in tables:
        plain = tmp_path / "harmonized.csv"
        plain.write_bytes(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        assert compare_tables(path, plain, strict).equal, path
        assert profile_table(plain, strict).columns == profile_table(path, SOIL).columns, path


def test_a_one_hour_shift_is_found_behind_full_recall():
    found = compare_tables(shared_data("soil/expert_heads/dataset_07_head.csv"), fold_table(5), SOIL)
    assert (found.row_recall, found.cell_agreement[VWC]) == (1, 30 / 49)
    shift, extra = found.diagnoses
    assert (shift.kind, shift.details["hours"], shift.details["hidden"]) == ("clock_shift", -1, True)
    assert (extra.kind, found.after_repair.cell_agreement[VWC]) == ("extra_rows", 1)


def test_a_site_prefix_a_null_depth_and_four_sentinels():
    found = compare_tables(shared_data("soil/expert_rebuilt/dataset_10_rebuilt.csv"), fold_table(8), SOIL)
    diagnoses = {diagnosis.kind: diagnosis for diagnosis in found.diagnoses}
    assert diagnoses.keys() == {"renamed", "null_key", "sentinels"}
    assert diagnoses["renamed"].details["prefix"] == "ER-"
    assert diagnoses["null_key"].column == "depth_m"
    assert (diagnoses["sentinels"].rows, diagnoses["sentinels"].details["values"]) == (4, [-9999])
    assert (found.row_f1, found.after_repair.row_f1, found.after_repair.unequal_rows) == (0, 1, 0)


def test_dataset_15_shares_283_keys_and_all_their_values():
    gold = shared_data("soil/expert_rebuilt/dataset_15_rebuilt.csv")
    found = compare_tables(gold, fold_table(2, "heldout_harmonized_dataset_15"), SOIL)
    assert (found.matched_rows, found.candidate_rows, found.gold_rows, found.unequal_rows) == (
        283,
        286,
        300,
        0,
    )


def test_the_published_precision_of_a_table_with_one_site_too_many(tmp_path):
    gold = write_csv(tmp_path / "gold.csv", [row for row in rows_of(fold_table(3)) if row["site_id"] != "tb"])
    found = compare_tables(gold, fold_table(3), SOIL)
    assert (found.row_precision, found.row_recall) == (pytest.approx(0.5514485514485514), 1)
    assert found.diagnoses[0].message.endswith("all those whose site_id is 'tb'.")


def test_a_sentinel_inside_the_allowed_range_is_counted():
    profile = profile_table(fold_table(1, "heldout_dataset_27"), SOIL).columns["water_potential_kPa"]
    assert (profile.sentinels, profile.out_of_range) == (11_798, 0)
