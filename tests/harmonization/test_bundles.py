import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.studies.harmonization.bundles import Bundle, read_bundle
from tests.support.needs import REPOSITORY, shared_data

EXAMPLE = json.loads((REPOSITORY / "skills/soil-curator/references/bundle.json").read_text())
NAME = EXAMPLE["package_id"]
WORDS = st.sampled_from([*Bundle.model_fields, "decision", "files", "datasets", "include", "index", NAME])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | WORDS | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=10,
)


def real_bundles():
    gold = json.loads(shared_data("soil/gold/sm_data_harmonization_mapping.json").read_text())
    for folder in sorted(shared_data("soil/folds").iterdir()):
        content = json.loads((folder / "curator_bundle.json").read_text())
        for index in map(int, folder.name.partition("holdout-")[2].split("-")):
            yield index, read_bundle(content, gold[index]["dataset_identifier"]), gold[index]


def test_the_skills_example_has_the_strict_form():
    assert read_bundle(EXAMPLE, NAME).faults == ()


def test_every_real_bundle_is_read_and_has_interface_faults():
    readings = {index: reading for index, reading, _ in real_bundles()}
    assert len(readings) == 19
    assert {reading.decision for reading in readings.values()} == {"INCLUDE"}
    assert all(reading.faults and reading.files["data_payload_files"] for reading in readings.values())


@pytest.mark.parametrize("index", [7, 9, 10, 15, 18, 23])
def test_real_payload_lists_are_read_in_each_of_their_shapes(index):
    reading, entry = next((reading, entry) for own, reading, entry in real_bundles() if own == index)
    assert reading.files["data_payload_files"] == set(entry["data_payload_files"])


def test_a_sentence_in_place_of_a_term_is_not_guessed_at():
    reading = next(reading for index, reading, _ in real_bundles() if index == 5)
    assert (reading.location_source, reading.is_timeseries) == ("varadharajan_lookup", True)
    assert (reading.qc_flag, reading.interval_min) == (None, None)


def test_the_real_example_runs_have_the_strict_form():
    for path in shared_data("soil/example_runs").glob("*/curator_bundle.json"):
        content = json.loads(path.read_text())
        assert read_bundle(content, content["package_id"]).faults == ()


def test_a_bundle_for_another_package_is_not_read():
    assert read_bundle([EXAMPLE], "another").decision is None
    assert read_bundle([EXAMPLE, EXAMPLE], NAME).decision is None


def test_a_lone_bundle_that_misnames_its_package_is_read_with_a_fault():
    reading = read_bundle(EXAMPLE | {"package_id": "doi:10.1000/x"}, NAME)
    assert reading.decision == "INCLUDE"
    assert reading.faults == (f"package_id is not {NAME}",)


@given(ANY_JSON)
def test_anything_can_be_read(content):
    assert read_bundle(content, NAME).faults


@given(st.sampled_from(sorted(EXAMPLE.keys() - {"curator_decision"})), ANY_JSON)
def test_one_bad_field_never_costs_the_decision(field, value):
    assert read_bundle(EXAMPLE | {field: value}, NAME).decision == "INCLUDE"
