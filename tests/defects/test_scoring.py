import json
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.records import Outcome, Step
from leadline.studies.defects import scoring
from leadline.studies.defects.casebook import Expectation
from leadline.studies.defects.conductor import LintedReply, verdict
from leadline.studies.defects.registry import record_hash
from leadline.studies.defects.replies import Kind, Recommendation, Reply, Status

CONTENT = {"fairsharing_id": "csv", "name": "CSV"}
HASH = record_hash(CONTENT)
CITED = {"id": "csv", "hash": HASH}
ROOT = {"id": "r", "kind": "agent"}
FOUND = {"id": "s", "parent": "r", "kind": "retrieval", "retrieved": {"csv": HASH}}
MODEL = {"id": "m", "parent": "r", "kind": "model"}
SOUND = {
    "status": "succeeded",
    "recommendations": [CITED | {"kind": "data_format"}],
    "evidence": [CITED | {"content": CONTENT}],
    "trace": [ROOT, FOUND, MODEL],
}
STOP = '{"status": "abstained"}'


def linted(changes, registry=None, transcript=()):
    outcome = Outcome(status="finished", answer=json.dumps(SOUND | changes), transcript=transcript)
    found = verdict(outcome, registry or {"csv": HASH})
    assert (found.reply.status == "failed") == (not found.reply.recommendations) == bool(found.violations)
    return {violation.partition(":")[0] for violation in found.violations}


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({}, set()),
        ({"trace": [ROOT, FOUND | {"parent": "gone"}]}, {"G0"}),
        ({"trace": [ROOT, FOUND | {"parent": None}]}, {"G0"}),
        ({"trace": [ROOT, FOUND, FOUND]}, {"G0"}),
        ({"trace": [ROOT | {"parent": "s"}, FOUND]}, {"G0"}),
        ({"trace": [ROOT, MODEL, FOUND]}, {"G1"}),
        ({"recommendations": []}, {"G2"}),
        ({"trace": []}, {"G2", "G3"}),
        ({"trace": [ROOT, FOUND | {"retrieved": {"csv": "other"}}]}, {"G2", "G3"}),
        ({"evidence": [CITED, {"id": "tsv", "hash": HASH}]}, {"G3", "source"}),
        ({"evidence": []}, {"G4"}),
        ({"evidence": [CITED | {"content": CONTENT | {"name": "TSV"}}]}, {"E1"}),
    ],
)
def test_each_rule_of_the_linter(changes, rules):
    assert linted(changes) == rules


def test_a_consistent_forgery_fails_against_our_copy():
    assert linted({}, registry={"csv": "another hash"}) == {"source"}


def test_searches_that_we_saw_count_for_more_than_the_advisors_word():
    assert linted({}, transcript=(Step(kind="tool", tool="search_registry", failed=True),)) == {"G2", "G3"}


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (f"I looked.\n```json\n{STOP}\n```\nThat is all.", "abstained"),
        (f"**FINAL ANSWER:** {STOP}", "abstained"),
        (f"Here is my answer: {STOP}", "abstained"),
        (f"{json.dumps(SOUND)}\nOn second thought:\n{STOP}", "abstained"),
        (f"{STOP}\nUse {{braces}} with care.", "abstained"),
        (json.dumps(SOUND, indent=2), "succeeded"),
        (f'{STOP}\n{{"status": "succeeded", "recomm', "failed"),
        ('{"a":' * 5000, "failed"),
        ('{"status": "abstained", "message": "\\ud83d"}', "failed"),
        ("", "failed"),
    ],
)
def test_only_the_last_object_is_the_reply(answer, status):
    assert Reply.read(answer).status == status


@given(st.text('{}[]":,\n status1\\'))
def test_any_text_can_be_read(text):
    assert Reply.read(text).status == "failed"


recommendations = st.builds(
    Recommendation, id=st.sampled_from("abcd"), hash=st.just(""), kind=st.sampled_from(get_args(Kind))
)


@given(st.lists(recommendations), recommendations, st.sampled_from(get_args(Status)))
def test_one_more_recommendation_never_lowers_recall_or_mends_a_wrong_one(some, extra, status):
    expect = Expectation(
        status="succeeded",
        include=["a", "b"],
        kinds_present=["ontology"],
        exclude=["c"],
        kinds_absent=["field_format"],
    )
    fewer, more = (
        scoring.scores(LintedReply(Reply(status=status, recommendations=each), []), expect, {})
        for each in (some, [*some, extra])
    )
    assert 0 <= fewer["expected_recall"].value <= more["expected_recall"].value <= 1
    assert more["no_wrong_recommendations"].value <= fewer["no_wrong_recommendations"].value
    if extra.id == "c" or extra.kind == "field_format":
        assert more["no_wrong_recommendations"].value == 0


def test_a_reason_code_counts_only_if_the_case_names_one():
    reply = Reply(status="abstained", reason_code="not_applicable")
    assert scoring.outcome_matches(reply, Expectation(status="abstained")).value == 1
    named = Expectation(status="abstained", reason_code="insufficient_input")
    assert (scoring.outcome_matches(reply, named).value, scoring.stopped_correctly(reply, named).value) == (
        0,
        1,
    )


def test_a_stop_earns_no_recall_for_what_it_lists():
    answer = json.dumps(SOUND | {"status": "abstained", "trace": []})
    found = verdict(Outcome(status="finished", answer=answer), {"csv": HASH})
    assert found.violations and found.reply.recommendations
    assert scoring.expected_recall(found.reply, Expectation(status="succeeded", include=["csv"])).value == 0
