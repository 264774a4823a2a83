"""A partial mark, a score with no declared range, and a failure of another scorer, wherever they show."""

import pytest

from leadline.core.errors import InputError
from leadline.core.results import Grade, Score
from leadline.report.changes import change_text
from leadline.report.comparison import comparison_tables
from leadline.report.scores import means_table, repeat_numbers
from leadline.results.baselines import GateBaseline
from leadline.results.causes import causes_of
from leadline.results.comparisons import Comparison
from leadline.results.contrasts import contrast
from leadline.results.gating import Rules, Scope, judge
from leadline.results.history import History
from leadline.results.listing import listed_rows
from leadline.results.table import ResultsTable
from leadline.results.versions import Version
from tests.support.literal_results import cell_rows, literal_table
from tests.support.toy import Doubler, ToyStudy, evaluate, run_cell, toy_cell, toy_study

FAILED = Score.failed("ValueError: could not convert the answer")


def graded(folder, monkeypatch, scores):
    """`scores` takes the number that was asked."""
    monkeypatch.setattr(ToyStudy, "grade", lambda _, result: Grade(scores=scores(int(result.case.id[1:]))))
    study, cell = toy_study(folder, size=3), toy_cell(Doubler(), "agent")
    run_cell(study, cell)
    return evaluate(study, cell)


def errors(*values):
    rows = [{"case": f"c{place}", "scores": {"error": each}} for place, each in enumerate(values)]
    return literal_table(rows, headline={"error": "mean error"})


def with_a_second_scorer(usd, **header):
    """Each case is right once and wrong once. The scorer fails on wrong answers, which cost `3 * usd`."""
    rows = cell_rows({case: [1, 0] for case in "abcd"})
    for row in rows:
        is_right = row["scores"]["correct"]
        row["scores"]["size"], row["cost_usd"] = (1, 1) if is_right else (FAILED, 3 * usd)
    return literal_table(rows, **header)


def test_a_partial_mark_is_listed_as_its_number(tmp_path, monkeypatch):
    evaluation = graded(tmp_path, monkeypatch, lambda n: {"correct": Score.of((n % 3) / 2)})
    marks = [row["correct"] for row in listed_rows(ResultsTable.of(evaluation))]
    assert sorted(map(repr, marks)) == ["0.5", "False", "True"]


def test_a_partial_mark_is_no_success():
    [(_, numbers)] = repeat_numbers(literal_table(cell_rows({"a": [0.1, 0.2], "b": [1, 0.9]})), ["correct"])
    assert (numbers["pass_at_k"].value, numbers["pass_all_k"].value) == (0.5, 0)


def test_compare_shows_a_score_beyond_1_as_no_percentage():
    tables = comparison_tables(Comparison(errors(2, 4), errors(3, 7)))
    [shown] = [each for each in tables if each.caption.startswith("mean error")]
    assert shown.rows[0][3:5] == ["3", "5"] and "change in points" not in shown.columns


def test_the_gate_does_not_guess_that_a_larger_error_is_better():
    accepted, run = GateBaseline.of(errors(2, 4)), errors(30, 70)
    with pytest.raises(InputError, match="which way is better for error"):
        judge(accepted, run, Rules(no_worse=True), Scope())
    assert not judge(accepted, run, Rules(no_worse=True, better={"error": "lower"}), Scope()).passed


def test_another_scorers_failure_takes_no_mark_or_cost_out_of_a_history():
    tables = {
        name: with_a_second_scorer(usd, factors={"release": name}) for name, usd in (("v1", 1), ("v2", 3))
    }
    history = History("literal", [Version(name, None, table) for name, table in tables.items()])
    assert [(each.value, each.cost_usd) for each in history.points] == [(0.5, 16), (0.5, 40)]


def test_another_scorers_failure_takes_no_cost_out_of_a_comparison():
    sides = with_a_second_scorer(1), with_a_second_scorer(3)
    [pair] = Comparison(*sides).pairs
    assert pair.cost_ratio.value == pytest.approx(2.5)
    assert change_text(contrast(*sides), "accuracy").endswith("at $5.00 a trial against $2.00")


def test_another_scorers_failure_hides_no_wrong_answer_from_why(tmp_path, monkeypatch):
    evaluation = graded(tmp_path, monkeypatch, lambda n: {"correct": Score.of(0), "size": FAILED})
    assert causes_of(evaluation).unexplained == 3


def test_the_mean_cost_of_an_unfinished_replay_leaves_out_the_trials_that_ended_first():
    rows = [{"case": "a", "cost_usd": 1, "withheld": True}, {"case": "b", "status": "missing"}]
    assert "cost" not in means_table(literal_table(rows), {"correct": "accuracy"}).columns
