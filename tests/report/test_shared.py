"""The tables and figures that every report shares, on literal tables of results."""

import pytest
from matplotlib.figure import Figure as Canvas

from leadline.core.results import Score
from leadline.report import scores
from leadline.report.contrasts import contrasts_figure, contrasts_table, ladder_json
from leadline.report.declaration import Declaration, ladder
from leadline.report.figures import Dot, lines_figure
from leadline.report.writing import render
from leadline.stats.intervals import Estimate
from tests.support.literal_results import cell_rows, literal_table

ACCURACY = {"correct": "accuracy"}
DOUBTED = {"correct": 0, "doubtful": 1}


def named(table):
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def declared(table, **more):
    return Declaration(title="Literal", table=table, scores=ACCURACY, **more)


def drawn(figure):
    canvas = Canvas()
    figure.draw(canvas)
    return canvas


def row_names(figure):
    return [label.get_text() for label in drawn(figure).axes[0].get_yticklabels()]


def test_doubtful_marks_stand_beside_the_accuracy_of_the_cell_and_of_their_tier():
    rows = cell_rows({"a": 1, "b": 0}, by={"tier": "easy"}, group="one")
    rows += cell_rows({"c": 1}, by={"tier": "hard"}, group="one")
    table = literal_table([*rows, {"case": "d", "scores": DOUBTED, "by": {"tier": "hard"}, "group": "one"}])
    assert named(scores.means_table(table, ACCURACY))[0]["accuracy"] == "50%; 1 doubtful: 50% to 75%"
    (row,) = named(scores.breakdown_table(table, "correct", "accuracy", "tier"))
    assert (row["easy"], row["hard"]) == ("50%", "50%; 1 doubtful: 50% to 100%")


def test_a_mean_says_when_it_rests_on_only_some_trials():
    table = literal_table(cell_rows({"a": 1, "b": None, "c": Score.failed("Broke.")}))
    assert named(scores.means_table(table, ACCURACY))[0]["accuracy"] == "100%; 1 of 3 trials; 1 scorer error"


def test_a_score_cannot_take_the_column_of_the_cost():
    table = literal_table([{"case": "a", "scores": {"cost": 7}, "cost_usd": 2, "seconds": 3}])
    assert named(scores.means_table(table, {"cost": "cost"})) == [
        {"agent": "agent", "condition": "plain", "cost (score)": "7", "cost": "$2.00", "seconds": "3.0"}
    ]


def test_many_scores_get_a_row_each():
    values = {f"s{n}": n / 10 for n in range(8)}
    found = scores.means_table(literal_table([{"case": "a", "scores": values}]), {n: n for n in values})
    assert named(found)[3] == {"score": "s3", "agent, plain": "30%"} and len(found.rows) == 8


def test_a_held_out_case_has_a_column_and_no_row_in_the_heat_map():
    rows = cell_rows({"a": 1, "b": 1}, by={"tier": "easy"})
    table = literal_table(rows + cell_rows({"HIDDEN": 0}, held_out=True, by={"tier": "easy"}))
    assert named(scores.breakdown_table(table, "correct", "accuracy", "tier"))[0]["held out"] == "0%"
    figure = scores.cases_figure(declared(table, mapped=["correct"], breakdowns=["tier"]))
    assert row_names(figure) == ["easy   a", "b"]


def test_repeats_give_their_spread_and_the_chance_of_passing():
    once = cell_rows({"a": 1}, condition="once")
    found = scores.repeat_numbers(literal_table(cell_rows({"a": [1, 0], "b": [1, 1]}) + once), ["correct"])
    (row,) = named(scores.repeats_table(found, ACCURACY))
    assert (row["k"], row["lowest repeat"], row["highest repeat"]) == (2, "0.500", "1.000")
    assert row["pass@k"].startswith("100%") and row["pass^k"].startswith("50%")


@pytest.fixture
def rungs():
    cases = "abcdefgh"
    rows = cell_rows(dict.fromkeys(cases, 0), condition="raw", cost_usd=2)
    rows += cell_rows(dict.fromkeys(cases, 1), condition="release", cost_usd=1)
    rows += [{"case": case, "condition": "skilled", "scores": DOUBTED, "cost_usd": 1} for case in cases]
    return ladder(literal_table(rows + cell_rows({"a": 1}, model="alone")).cells)


def test_each_step_is_shown_once_and_no_verdict_rests_on_doubts(rungs):
    first, second = named(contrasts_table(rungs, ACCURACY, "case"))
    assert (first["contrast"], first["on these cases"]) == ("raw → release", "higher, p = 0.0078")
    assert first["cost"].startswith("0.50")
    assert second["before → after"] == "100% → 0%; 8 doubtful: 0% to 100%"
    assert second["on these cases"] == second["on new cases"] == "incomplete"
    assert [each["gain"].value for each in ladder_json(rungs)["ladder"]] == [1, -1]


def test_the_contrasts_are_drawn_to_the_same_bytes_each_time(rungs):
    figure = contrasts_figure(rungs, ACCURACY, "case")
    assert [axes.get_title() for axes in drawn(figure).axes] == ["change in accuracy, points", "cost ratio"]
    assert render(figure) == render(figure)


def test_a_line_joins_its_places_in_order_and_a_name_stays_text():
    dots = [
        Dot("holdout", place, series, Estimate(value, None, None, 1, 1))
        for series, place, value in [("_a", "8", 1), ("_a", "16", 2), ("b", "16", 4), ("b", "8", 3)]
    ]
    canvas = drawn(lines_figure("curves", "", dots, ("budget", "score")))
    joined = [list(line.get_ydata()) for line in canvas.axes[0].lines if len(line.get_ydata()) == 2]
    assert joined == [[1, 2], [3, 4]]
    assert [text.get_text() for text in canvas.legends[0].texts] == ["_a", "b"]
