import pytest

from leadline.core.plans import graded, look_up, stored_results
from leadline.report.numbers import metrics_json, report_json
from leadline.report.summary import warnings
from leadline.results.table import ResultsTable
from tests.support.toy import Doubler, evaluate, run_cell, toy_cell, toy_study


def test_errors_are_counted_apart_and_bound_the_accuracy(tmp_path):
    study, cell = toy_study(tmp_path, size=10), toy_cell(Doubler(wrong=(1,), failing=(2, 3, 4)))
    run_cell(study, cell)
    evaluation = evaluate(study, cell)
    summary = ResultsTable.of(evaluation)
    assert (len(summary), summary.counts["scored"], summary.counts["errors"]) == (10, 7, 3)
    assert summary.scores["correct"].value == pytest.approx(6 / 7)
    assert not evaluation.complete
    assert "6 of 7 scored are right, which is 60-90% of the 10 planned; 3 errors" in warnings(evaluation)[0]


def test_a_score_that_applies_to_no_case_is_never_zero(tmp_path):
    study, cell = toy_study(tmp_path), toy_cell()
    run_cell(study, cell)
    evaluation = evaluate(study, cell)
    assert report_json(evaluation)["cells"][0]["scores"]["never"] is None
    assert "never" not in metrics_json(evaluation)[cell.name]


def test_a_scorer_that_crashes_gives_an_error_and_not_a_wrong_answer(tmp_path, monkeypatch):
    study, cell = toy_study(tmp_path, size=2), toy_cell()
    run_cell(study, cell)
    own = graded(
        study, look_up(study, cell), {"nan": lambda result: float("nan"), "one": lambda result: True}
    )
    assert [own[0].grade.scores["nan"].error, own[0].value("one"), own[0].value()] == [True, 1, 1]
    monkeypatch.setattr(study, "grade", lambda result: 1 / 0)
    evaluation = evaluate(study, cell)
    summary = ResultsTable.of(evaluation)
    assert (summary.counts["scored"], summary.counts["scorer_errors"], summary.scores["correct"]) == (
        0,
        2,
        None,
    )
    assert not evaluation.complete


def test_two_agents_under_one_name_are_never_pooled(tmp_path):
    study, old, new = toy_study(tmp_path), toy_cell(Doubler(wrong=(1,))), toy_cell()
    run_cell(study, new)
    run_cell(study, old)
    results = graded(study, stored_results(study, [new], lambda cell: True), {})
    right = {result.cell.contestant.model: 0 for result in results}
    for result in results:
        right[result.cell.contestant.model] += result.value()
    assert right == {"doubler": 5, f"doubler~{old.fingerprint[:6]}": 4}


def test_only_what_was_asked_for_is_planned(tmp_path):
    study = toy_study(tmp_path)
    run_cell(study, toy_cell(cases=("n1", "n2")))
    run_cell(study, toy_cell(cases=("n2",), repeats=2))
    found = stored_results(study, [], lambda cell: True)
    assert [(each.case.id, each.trial.repeat) for each in found] == [("n1", 1), ("n2", 1), ("n2", 2)]
