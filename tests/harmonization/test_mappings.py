import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.studies.harmonization.mappings.comparison import compare_mappings, mapping_problems
from leadline.studies.harmonization.mappings.entries import RULE_FIELDS, RULES, read_entry
from leadline.studies.harmonization.schema import load_schema
from leadline.studies.harmonization.scoring.measures import documentation_completeness, vocabulary_validity
from tests.support.needs import shared_data

SOIL = load_schema()
VWC = "volumetric_water_content_m3_m3"


def rule(column, prose, conversion=None, **more):
    fields = dict(zip(RULE_FIELDS, (column, conversion, ["a.csv"], "x", prose), strict=True))
    return {"pattern_1": fields | more}


def entry(**rules):
    files = {"data_payload_files": ["a.csv"], "location_metadata_files": None, "sensor_metadata_files": None}
    return {
        "index": 3,
        "dataset_identifier": "d3",
        "doi": None,
        "archive_repository": "here",
        **files,
        RULES: rules,
    }


DEPTH = rule("depth_m", "Cut from the column name's suffix.", "Divided by 100.")
WATER = rule(VWC, "Wide columns become long rows.", "None; the source is not in percent to begin with.")
NO_POTENTIAL = rule("water_potential_kPa", "Never measured, so left null.")
GOLD = entry(depth=DEPTH, volumetric_water_content=WATER)


def fraction(count):
    return "{}/{}".format(*count)


def test_exact_scores_equal_the_published_ones_in_all_eleven_folds():
    gold = shared_data("soil/gold/sm_data_harmonization_mapping.json")
    checked = 0
    for metrics in shared_data("soil/folds").glob("*/evaluation_metrics.json"):
        published = json.loads(metrics.read_text())["json_mapping_equivalence"]
        if "note" in published:
            continue
        candidate = read_entry(metrics.with_name("mapping.json"))
        found = compare_mappings(read_entry(gold, candidate["index"]), candidate, SOIL)
        assert {name: fraction(count) for name, count in found.exact.items()} == published[
            "field_exact_matches_by_name"
        ]
        assert fraction((sum(found.top_level.values()), 7)) == published["top_level_exact_matches"]
        assert fraction(found.categories) == published["gold_mapping_categories_present"]
        assert list(found.extra_categories) == published["extra_agent_categories"]
        checked += 1
    assert checked == 11


def test_every_real_gold_entry_is_valid_and_equals_itself():
    entries = json.loads(shared_data("soil/gold/sm_data_harmonization_mapping.json").read_text())
    found = [compare_mappings(one, one, SOIL) for one in entries]
    assert [(one.equal, one.problems) for one in found] == [(True, ())] * 28
    assert sum(one.exact["transformation"][1] for one in found) == 153
    assert [one.semantic.f1 for one in found if one.semantic] == [1] * 19


def test_other_words_for_the_same_steps_agree_in_meaning_only():
    candidate = entry(
        depth=rule("depth_m", "Parse it out of each header.", "cm to m"),
        volumetric_water_content=rule(VWC, "Melt."),
        soil_water_potential=NO_POTENTIAL,
    )
    found = compare_mappings(GOLD, candidate, SOIL)
    assert (found.exact["transformation"], found.semantic.f1, found.equal) == ((0, 2), 1, False)


def test_declared_types_replace_the_prose():
    candidate = entry(
        depth=rule("depth_m", "Parse and divide by 100.", transformation_types=["scale", "magic"])
    )
    semantic = compare_mappings(GOLD, candidate, SOIL).semantic
    assert (semantic.precision, semantic.recall) == (1 / 2, 1 / 3)
    assert vocabulary_validity(candidate, [], SOIL).reason == "'magic' is not a transformation type"


def test_rules_that_cannot_be_classified_never_agree_by_that_alone():
    gold, candidate = (entry(depth=rule("depth_m", prose)) for prose in ("Ask the owner.", "Roll dice."))
    assert compare_mappings(gold, candidate, SOIL).semantic.f1 == 0
    assert compare_mappings(gold, gold, SOIL).semantic.f1 == 1


@pytest.mark.parametrize("depth", [DEPTH["pattern_1"], [DEPTH["pattern_1"]], {"patterns": DEPTH}])
def test_another_nesting_is_read_and_reported(depth):
    found = compare_mappings(GOLD, entry(depth=depth, volumetric_water_content=WATER), SOIL)
    assert set(found.exact.values()) == {(2, 2)}
    assert found.problems == ("'depth' must hold rules under pattern_1, pattern_2 and so on",)


def test_a_missing_rule_matches_in_no_field_not_even_a_null_one():
    found = compare_mappings(entry(depth=rule("depth_m", None)), entry(), SOIL)
    assert (set(found.exact.values()), found.missing_categories) == ({(0, 1)}, ("depth",))


def test_exclusion_is_any_text():
    excluded, also_excluded = GOLD | {RULES: "None. A model's output."}, GOLD | {RULES: "EXCLUDED: no soil"}
    assert compare_mappings(excluded, also_excluded, SOIL).equal
    assert not compare_mappings(excluded, GOLD, SOIL).same_decision
    assert compare_mappings(GOLD, excluded, SOIL).semantic.f1 == 0


def test_validation_names_each_fault():
    faulty = deepcopy(GOLD) | {"index": "3", "notes": ""}
    del faulty["doi"]
    faulty[RULES]["depth"]["pattern_1"]["source_files"] = "a.csv"
    assert mapping_problems(faulty) == [
        "doi is missing",
        "index must be a whole number",
        "'notes' is not a known field",
        "'depth.pattern_1': source_files must be a list of texts, or null",
    ]


@pytest.mark.parametrize(
    ("candidate", "filled", "value"),
    [
        (GOLD, {"depth_m", VWC}, 1),
        (entry(depth=DEPTH, soil_water_potential=NO_POTENTIAL), {"depth_m", "is_timeseries"}, 1),
        (GOLD, {"depth_m", VWC, "site_id"}, 2 / 3),
        (GOLD, {"depth_m"}, 1 / 2),
        (entry(soil_water_potential=NO_POTENTIAL), {"water_potential_kPa"}, 0),
        (entry(depth=rule("depth_m", " ")), {"depth_m"}, 0),
        (None, set(), 0),
    ],
)
def test_documentation_covers_all_and_only_what_was_filled(candidate, filled, value):
    assert documentation_completeness(candidate, filled, SOIL).value == value


def test_a_misspelt_destination_is_no_valid_term():
    score = vocabulary_validity(entry(depth=rule("Depth_m", ""), volumetric_water_content=WATER), [], SOIL)
    assert (score.value, score.reason) == (1 / 2, "depth goes to depth_m, not 'Depth_m'")


NAMES = st.sampled_from(
    [RULES, "depth", "pattern_1", "patterns", "transformation_types", "index", "\ud800", *RULE_FIELDS]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=12,
)


@given(ANY_JSON)
def test_nothing_in_a_candidate_stops_the_scorers(junk):
    for candidate in (
        junk,
        {RULES: junk},
        {RULES: {"\ud800": DEPTH}},
        entry(depth=junk),
        entry(depth={"pattern_1": junk}),
    ):
        found = compare_mappings(GOLD, candidate, SOIL)
        assert not json.loads(found.model_dump_json())["equal"]
        assert 0 <= documentation_completeness(candidate, {"depth_m"}, SOIL).value <= 1
        assert 0 <= vocabulary_validity(candidate, [], SOIL).value <= 1


@pytest.mark.parametrize(
    ("content", "index", "message"),
    [
        ([GOLD], 4, "one entry with index 4, and holds 0. It has: 3"),
        ([GOLD, GOLD], 3, "holds 2"),
        ([GOLD, GOLD | {"index": 5}], None, "--index: 3, 5"),
        ({"a": 1}, 3, "is not a change-mapping"),
    ],
)
def test_an_entry_is_chosen_by_its_index_and_never_guessed(tmp_path, content, index, message):
    (tmp_path / "mapping.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        read_entry(tmp_path / "mapping.json", index)
