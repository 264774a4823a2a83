"""Curator scores, composites and the error taxonomy, against values worked out in the tests."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from leadline.core.results import Score
from leadline.studies.harmonization.bundles import DECISIONS, Reading
from leadline.studies.harmonization.report.errors import cause_of, class_scores
from leadline.studies.harmonization.scoring.curator import curator_scores
from leadline.studies.harmonization.scoring.grading import Details
from leadline.studies.harmonization.weights import composite

LABELS = Reading(
    decision="INCLUDE",
    confidence=0.9,
    files={
        "data_payload_files": frozenset({"a.csv", "b.csv"}),
        "location_metadata_files": frozenset({"a.csv"}),
    },
    location_source="data_payload",
    qc_flag="none",
    is_timeseries=True,
    interval_min=60,
    manipulated=False,
    exemplar=4,
)


def values(bundle, labels=LABELS, included=True):
    clusters = {4: "wells", 5: "wells", 6: "pits"}
    scores = curator_scores(bundle, labels, clusters, included=included, confidence_mark=0.8)
    return {name: score.value for name, score in scores.items()}


def test_the_gold_scores_itself_perfectly():
    found = values(LABELS)
    assert found.pop("interval_error_min") == 0
    assert {name for name, value in found.items() if value != 1} == {
        f"sensor_file_{part}" for part in ("precision", "recall", "f1")
    }


def test_each_field_is_scored_by_itself():
    files = {"data_payload_files": frozenset({"a.csv"}), "sensor_metadata_files": frozenset({"b.csv"})}
    found = values(replace(LABELS, files=files, interval_min=45, qc_flag="g1", exemplar=5, confidence=0.5))
    assert (found["payload_file_precision"], found["payload_file_recall"]) == (1, 0.5)
    assert (found["location_file_f1"], found["sensor_file_f1"], found["file_f1"]) == (0, 0, 0.4)
    assert (found["interval"], found["interval_error_min"]) == (0.75, 15)
    assert (found["qc_flag"], found["exemplar_match"], found["deferral"]) == (0, 0.5, 0)
    assert found["decision"] == found["time_series"] == found["location_source"] == found["manipulation"] == 1


def test_an_unreadable_bundle_earns_nothing():
    assert set(values(Reading()).values()) == {0, None}


def test_a_score_without_a_label_does_not_apply():
    found = values(LABELS, replace(LABELS, confidence=None, manipulated=None, interval_min=None, exemplar=9))
    assert [found[name] for name in ("deferral", "manipulation", "interval", "exemplar_match")] == [None] * 4


def test_an_excluded_package_need_not_be_described():
    excluded = replace(LABELS, decision="EXCLUDE")
    assert values(Reading(decision="EXCLUDE"), excluded, False) == {
        "decision": 1,
        "manipulation": 0,
        "deferral": 1,
    }


def test_a_composite_shares_out_the_weight_of_what_does_not_apply():
    weights = {"a": 0.5, "b": 0.3, "c": 0.2}
    score = composite(weights, {"a": Score.of(1), "b": Score.of(0), "c": Score.not_applicable("")})
    assert (score.value, score.reason) == (0.625, "without c")
    assert composite(weights, {}).value is None


@given(st.lists(st.tuples(st.sampled_from([*DECISIONS, None]), st.sampled_from(DECISIONS)), min_size=1))
def test_decision_scores_equal_scikit_learns(pairs):
    scores = class_scores(pairs)
    expected = precision_recall_fscore_support(
        [gold for _, gold in pairs], [str(said) for said, _ in pairs], labels=list(scores), zero_division=0
    )
    for place, each in enumerate(scores.values()):
        ours = [each.precision or 0, each.recall or 0, each.f1, each.gold]
        assert ours == pytest.approx([column[place] for column in expected])


@pytest.mark.parametrize(
    ("fields", "on_gold_bundle", "cause"),
    [
        ({"gold_unsure": True, "curator_mistakes": ("decision",)}, 1, "ambiguous"),
        ({"decision": "EXCLUDE", "harmonizer_trial": None}, 0, "curator"),
        ({"decision": None, "harmonizer_trial": None}, 1, "interface"),
        ({"curator_mistakes": ("time_series",)}, 1, "curator"),
        ({"curator_mistakes": ("time_series",)}, None, "curator"),
        ({"curator_mistakes": ("time_series",)}, 0.2, "harmonizer"),
        ({"bundle_faults": ("doi: missing",)}, 1, "interface"),
        ({}, 1, "harmonizer"),
    ],
)
def test_each_failure_gets_one_cause(fields, on_gold_bundle, cause):
    usual = {"similarity": 0.5, "nearest": None, "decision": "INCLUDE", "harmonizer_trial": "key"}
    assert cause_of(Details(**usual | fields), on_gold_bundle) == cause
