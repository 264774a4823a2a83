import json
import subprocess

import pytest

from leadline.testing import assert_gate
from tests.support.needs import shared_data
from tests.support.standards import leadline, original

RANKING, BASELINE = "gold/standards/ranking.yaml", "gold/standards/baseline.json"


def verdict(*words, expect):
    return json.loads(leadline("gate", "--json", *words, expect=expect).stdout)


@pytest.mark.slow
def test_a_changed_weight_fails_names_the_cases_and_can_be_accepted(standards):
    for words in (["init", "-q"], ["add", "conf", "gold"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *words], check=True)
    standards.edit(RANKING, "subject_overlap: 0.3", "subject_overlap: 0.9")

    report = leadline("gate", "study=standards", expect=1).stdout
    assert report.startswith("## Gate for standards: FAILED")
    assert "| ranking | " in report and "| snapshot |" not in report
    assert "| soil-no-media-types | expected_recall | 1 | 0 | lower |" in report
    with pytest.raises(AssertionError, match="soil-no-media-types"):
        assert_gate("standards")

    message = leadline("gate", "--accept").stdout
    assert "Accept a new baseline of standards" in message
    assert "- soil-no-media-types: expected_recall 1 -> 0" in message
    written = json.loads((standards.folder / BASELINE).read_text())
    head = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True).stdout.strip()
    assert written["identity"]["git_revision"] == f"{head}+dirty"
    assert (
        len(written["scores"]["soil-emptied"]) == 5
        and written["scores"]["soil-emptied"]["expected_recall"] is None
    )
    assert_gate("standards")
    assert "already holds" in leadline("gate", "--accept").stdout

    standards.edit(RANKING, "subject_overlap: 0.9", "subject_overlap: 0.3")
    assert "higher" in {change["change"] for change in verdict(expect=1)["changes"]}


def test_a_changed_input_fails_even_if_no_score_moves(standards, monkeypatch):
    standards.edit("gold/standards/cases.yaml", "bases:", "# A remark.\nbases:")
    monkeypatch.setenv("ADVISOR_MODE", "fast")
    found = verdict(expect=1)
    assert ([each["name"] for each in found["inputs"]], found["changes"]) == (
        ["cases", "configuration.ADVISOR_MODE"],
        [],
    )


def test_the_original_baseline_is_read_and_has_our_shape(standards):
    theirs = shared_data("advisor/baseline.json")
    found = verdict("--baseline", theirs, *original(), expect=1)
    assert (found["compared"], found["changes"]) == (40, [])
    assert [each["name"] for each in found["inputs"]] == ["policy", "profiles", "ranking"]

    leadline("gate", "--accept", *original())
    ours, theirs = (json.loads(path.read_text()) for path in (standards.folder / BASELINE, theirs))
    assert ours["scores"] == theirs["scores"]
    assert set(theirs["identity"]) - set(ours["identity"]) == {"spec_version"}


@pytest.mark.slow
def test_overrides_narrow_a_baseline_of_several_cells(standards):
    standards.edit(
        "conf/study/standards.yaml", "  - model: advisor\n", "  - model: advisor\n  - model: oracle\n"
    )
    leadline("gate", "--accept")
    assert (
        "oracle_default_registry/soil-baseline"
        in json.loads((standards.folder / BASELINE).read_text())["scores"]
    )
    found = verdict("model=oracle", "cases=[soil-baseline]", expect=0)
    assert (found["compared"], found["left_out"]) == (5, 55)
    assert "every case" in leadline("gate", "--accept", "cases=[soil-baseline]", expect=2).stderr

    standards.edit("conf/study/standards.yaml", "  - model: oracle\n", "")
    assert {each["change"] for each in verdict(expect=1)["changes"]} == {"case missing"}


def test_an_incomplete_run_neither_passes_nor_is_accepted(standards):
    standards.add_function("unlucky")
    before = (standards.folder / BASELINE).read_bytes()
    assert (
        "28 trials of unlucky_default_registry ended in an error"
        in leadline("gate", "model=unlucky", expect=1).stdout
    )
    assert "cannot be a baseline" in leadline("gate", "model=unlucky", "--accept", expect=1).stderr
    assert (standards.folder / BASELINE).read_bytes() == before


def test_the_gate_spends_nothing_unasked(standards):
    assert "max_usd is 0" in leadline("gate", "model=haiku-5-5", expect=2).stderr


def test_a_missing_or_damaged_baseline_is_bad_input_and_accept_mends_it(standards):
    (standards.folder / BASELINE).unlink()
    assert "--accept" in leadline("gate", expect=2).stderr
    standards.write(BASELINE, "<<<<<<< HEAD\n")
    assert "line 1" in leadline("gate", expect=2).stderr
    leadline("gate", "--accept")
    leadline("gate")


@pytest.mark.slow
def test_the_stochastic_gate_lets_noise_pass_and_catches_a_planted_regression(standards):
    standards.add_function("moody", timidity=0.1, seed=1)
    words = ("model=moody", "repeats=3")
    leadline("gate", "--accept", *words)

    assert verdict(*words, "model.config.seed=2", expect=1)["changes"]
    leadline("gate", "--stochastic", *words, "model.config.seed=2")
    report = leadline(
        "gate", "--stochastic", *words, "model.config.timidity=0.5", "model.config.seed=3", expect=1
    )
    [line] = [line for line in report.stdout.splitlines() if "| outcome_matches | 28 |" in line]
    assert line.endswith("| REGRESSED |")


def test_the_manuals_changed_weight(standards):
    standards.edit(RANKING, "lexical: 0.5", "lexical: 0.1")
    report = leadline("gate", "study=standards", expect=1).stdout
    assert "| protein-unhelpful-title | expected_recall | 0.75 | 1 | higher |" in report
