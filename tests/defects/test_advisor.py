import json

from tests.support.needs import shared_data
from tests.support.standards import five, leadline, original


def test_the_original_inputs_give_the_original_scores_and_findings(standards):
    accepted = json.loads(shared_data("advisor/baseline.json").read_text())
    evaluation = standards.run(*original())

    scores = {
        each.case.id: {name: each.value(name) for name in evaluation.study.headline}
        for each in evaluation.results
    }
    assert scores == accepted["scores"]
    assert sum(map(len, scores.values())) == 40
    for name in ("cases", "snapshot"):
        assert evaluation.hashes[name] == accepted["identity"][f"{name}_sha256"]

    leadline("report", *original(), "--out", "report")
    for name in ("index.html", "report.md"):
        page = (standards.folder / "report" / name).read_text()
        assert "Environment Ontology (ENVO) is expected in 3 cases, and is never recommended." in page
        assert "AGROVOC is expected in 3 cases, and is recommended only in soil-unhelpful-title." in page
        assert "Food Ontology (FOODON) is ruled out, yet is recommended in soil-baseline." in page


def test_the_oracle_meets_every_shipped_label(standards):
    results = standards.run("model=oracle").results
    assert len({result.case.group for result in results}) >= 3
    assert {value for result in results for value in five(result)} == {1, None}


def test_the_advisor_abstains_for_each_of_its_reasons(standards):
    results = standards.run("cases=[soil-emptied,ocean-registry-down,survey-nonsense]").results
    standards.edit("gold/standards/ranking.yaml", "confidence_floor: 0.45", "confidence_floor: 1.1")
    assert [result.grade.answer for result in (*results, standards.one())] == [
        "abstained (insufficient_input)",
        "abstained (registry_unavailable)",
        "abstained (no_candidates_retrieved)",
        "abstained (no_qualifying_resource)",
    ]


def test_the_advisor_shows_evidence_and_drops_a_deprecated_record_that_it_retrieved(standards):
    outcome = standards.one(case="protein-baseline").records[0].outcome
    reply = json.loads(outcome.answer)
    recommended = {each["id"] for each in reply["recommendations"]}
    assert any("pdb-legacy" in step.details["retrieved"] for step in outcome.transcript)
    assert "mmcif" in recommended and "pdb-legacy" not in recommended
    assert {each["content"]["fairsharing_id"] for each in reply["evidence"]} == recommended
    assert all("lexical" in each["reason"] for each in reply["recommendations"])


def test_a_key_holds_what_the_advisor_sees_and_no_label(standards):
    def key():
        return standards.one().trial.key

    first = key()
    assert "agrovoc" not in json.dumps(standards.one().trial.keyed)
    standards.edit("gold/standards/cases.yaml", "exclude: [foodon, worms]", "exclude: [nalt]")
    standards.edit("gold/standards/policy.yaml", "agents:\n", "agents:\n  other: advise\n")
    assert key() == first
    standards.edit("gold/standards/snapshot.jsonl", "plain-text", "plain")
    assert key() != first
