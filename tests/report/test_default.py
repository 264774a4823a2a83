"""The report of a study that defines only its cases and how to grade them."""

import pytest

from leadline.core.findings import Figure
from leadline.core.results import Grade, Score
from leadline.report.build import default_findings
from leadline.report.summary import summary_table
from leadline.report.writing import write_report
from tests.support.toy import Doubler, ToyStudy, evaluate, run_cell, toy_cell, toy_study


@pytest.fixture(autouse=True)
def default_report(monkeypatch):
    monkeypatch.setattr(ToyStudy, "findings", default_findings)


def grade_by(monkeypatch, scores):
    """`scores` takes the number that was asked."""
    monkeypatch.setattr(ToyStudy, "grade", lambda _, result: Grade(scores=scores(int(result.case.id[1:]))))


def change_cases(monkeypatch, change):
    cases = ToyStudy.cases
    monkeypatch.setattr(
        ToyStudy, "cases", lambda study: [case.model_copy(update=change(case)) for case in cases(study)]
    )


def evaluated(folder, *agents, **config):
    study = toy_study(folder, **config)
    cells = [toy_cell(agent, f"agent-{number}") for number, agent in enumerate(agents or [Doubler()])]
    for cell in cells:
        run_cell(study, cell)
    return evaluate(study, *cells)


def written(evaluation, folder):
    assert write_report(evaluation, folder / "out")["figure_files"] == ["figures/scores.png"]
    return (folder / "out/report.md").read_text(), (folder / "out/index.html").read_text()


def test_every_cell_states_each_score_with_its_interval_and_counts(tmp_path):
    text, _ = written(evaluated(tmp_path, Doubler(wrong=(1, 2)), Doubler(failing=(4,)), size=4), tmp_path)
    assert (
        "| agent | condition | accuracy | never |" in text
        and "| agent-0 | plain | 50% (0–100) | n/a |" in text
    )
    assert "| agent-1 | plain | 100% (3–100); 3 of 4 trials | n/a |" in text
    assert "| agent-1 | plain | 4 | 3 | 0 | 1 | 0 |" in text


def test_a_score_beyond_0_to_1_is_a_plain_number_and_can_be_the_headline(tmp_path, monkeypatch):
    grade_by(monkeypatch, lambda n: {"words": Score.of(1000 * n), "loss": Score.of(-n / 10)})
    evaluation = evaluated(tmp_path, size=3)
    text, _ = written(evaluation, tmp_path)
    assert "| agent-0 | plain | 2,000 (" in text and ") | -0.2 (" in text
    assert "| agent | condition | words | loss |" in text
    blocks = default_findings(evaluation.study, evaluation.results).sections[0].blocks
    assert ["mean of words" in block.caption for block in blocks if isinstance(block, Figure)] == [True]
    monkeypatch.setattr(ToyStudy, "headline", {"loss": "loss"})
    assert (
        summary_table(evaluate(evaluation.study, evaluation.results[0].cell)).rows[0][2].startswith("-0.2 (")
    )


def test_one_case_or_one_cluster_gives_no_interval(tmp_path, monkeypatch):
    text, _ = written(evaluated(tmp_path, size=1), tmp_path)
    assert "| plain | 100% |" in text and "1 case in 1 cluster. An interval needs two" in text
    change_cases(monkeypatch, lambda case: {"group": "all"})
    assert "| plain | 50% |" in written(evaluated(tmp_path, Doubler(wrong=(1,)), size=2), tmp_path)[0]


def test_a_report_with_no_score_still_has_its_figure(tmp_path):
    study, failing = toy_study(tmp_path, size=2), toy_cell(Doubler(failing=(1, 2)), "failing")
    run_cell(study, failing)
    text, page = written(evaluate(study, failing, toy_cell()), tmp_path)
    assert "| failing | plain | n/a |" in text and "| failing | plain | 2 | 0 | 0 | 2 | 0 |" in text
    assert "| doubler | plain | 2 | 0 | 0 | 0 | 2 |" in text
    assert "The provider is down." in page


def test_a_scorers_error_is_counted_and_explained(tmp_path, monkeypatch):
    grade_by(monkeypatch, lambda n: {"correct": Score.of(1 / (n - 1) > 0)})
    text, page = written(evaluated(tmp_path, size=2), tmp_path)
    assert "| 100%; 1 of 2 trials; 1 scorer error |" in text
    assert "correct: scorer error. ZeroDivisionError" in page


def test_held_out_cases_show_only_in_totals(tmp_path, monkeypatch):
    hidden = {"held_out": True, "id": "HIDDEN", "reference": "SECRET"}
    change_cases(monkeypatch, lambda case: hidden if case.id == "n1" else {})
    text, page = written(evaluated(tmp_path, size=2), tmp_path)
    assert "| plain | 50% (0–100) |" in text and "1 held-out case" in text
    assert "HIDDEN" not in text + page and "SECRET" not in text + page
    assert "## Trials" not in written(evaluated(tmp_path, size=1), tmp_path)[0]
