import json
import re

import pytest

import leadline
from leadline.results.listing import ROW_COLUMNS
from tests.support.needs import REPOSITORY
from tests.support.small_study import small_project

PARTS = """
import leadline

class Twenty(leadline.Agent):
    def run(self, task, workspace):
        return "FINAL ANSWER: 20"

class Down(leadline.Agent):
    def run(self, task, workspace):
        raise RuntimeError("The service is down.")

def seven(result):
    return 7

def nothing(result):
    return None

def broken(result):
    raise KeyError("depth")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = small_project(tmp_path / "project").folder
    (folder / "row_parts.py").write_text(PARTS)
    for name in ("Twenty", "Down"):
        (folder / f"conf/model/{name.lower()}.yaml").write_text(f"_target_: row_parts.{name}\n")
    monkeypatch.chdir(folder)
    leadline.run("model=twenty", "condition=closed", "repeats=2", "tracking=off")
    return folder


def test_the_manuals_recipe_gives_the_reports_interval(folder):
    page = (REPOSITORY / "docs/statistics.md").read_text()
    [recipe] = [code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "load_results" in code]
    names = {}
    exec(re.sub(r"load_results\(.*\)", 'load_results("model=twenty")', recipe), names)
    [cell] = leadline.run("model=twenty", "condition=closed", "repeats=2", "tracking=off").cells
    ours, theirs = names["estimate"], cell.scores["correct"]
    assert 0 < ours.value < 1
    assert (ours.value, ours.low, ours.high) == (theirs.value, theirs.low, theirs.high)


def test_a_users_score_takes_no_columns_place(folder):
    targets = {"group": "seven", "trial": "seven", "spare": "nothing", "depth": "broken"}
    scorers = ",".join(f"{name}:{{_target_:row_parts.{target}}}" for name, target in targets.items())
    plain, scored = leadline.load_results(), leadline.load_results(f"study.scorers={{{scorers}}}")
    assert set(ROW_COLUMNS) <= set(plain.columns) and plain.columns[-1] == "trial"
    assert scored[["group", "trial"]].equals(plain[["group", "trial"]])
    assert set(scored["score.group"]) == set(scored["score.trial"]) == {7}
    assert scored.spare.isna().all() and scored.depth.isna().all()
    assert set(map(json.dumps, scored.scorer_errors)) == {json.dumps({"depth": "KeyError: 'depth'"})}


def test_partial_marks_keep_their_mean(folder, monkeypatch):
    marks = {"Q1": 0.25, "Q2": 1}
    monkeypatch.setattr(
        "leadline.studies.readiness.base.QuestionStudy.grade",
        lambda _, result: leadline.Grade(scores={"correct": leadline.Score.of(marks[result.case.id])}),
    )
    assert leadline.load_results("cases=[Q1,Q2]").correct.mean() == 0.625


def test_a_row_says_what_it_rests_on_and_why_it_failed(folder):
    leadline.run("model=down", "condition=closed", "cases=[Q1]", "tracking=off")
    [row] = leadline.load_results("model=down").to_dict("records")
    assert row["status"] == "error" and "The service is down." in row["error"]
    assert (row["valid"], row["held_out"], row["replayed"]) == (True, False, False)
    assert row["release"] in ("v1", "v2") and row["tags"] == {"tier": row["tier"]}
