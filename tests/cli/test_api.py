import pytest

import leadline as api


def test_results_and_comparisons_load_from_another_folder(leadline, project, tmp_path, monkeypatch):
    assert api.load_results().empty
    leadline("run", "-m", "release=v1,v2", "cases=[Q1,Q2]", "tracking=off")
    monkeypatch.chdir(tmp_path)
    results = api.load_results("release=v1", project=project.folder)
    assert results.set_index("case").correct.to_dict() == {"Q1": False, "Q2": True}
    (cell,) = api.compare_runs("release=v1", "release=v2", project=project.folder)["cells"]
    assert cell["flips"] == [{"case": "Q1", "before": 0, "after": 1}]
    with pytest.raises(api.InputError, match="not in a Leadline project"):
        api.load_results()


def test_tables_are_compared_on_any_key(project):
    comparison = api.compare_tables("v2/tows.csv", "v1/tows.csv", key=["station"])
    assert (comparison.row_f1, comparison.unequal_rows) == (1, 1)


def test_a_users_agent_and_scorer_plug_in_by_target(leadline, project):
    (project.folder / "own_parts.py").write_text(
        "import leadline\n"
        "class Constant(leadline.Agent):\n"
        "    value: int\n"
        "    def run(self, task, workspace):\n"
        "        return f'FINAL ANSWER: {self.value}'\n"
        "def length(result, scale):\n"
        "    return scale * len(result.grade.answer)\n"
    )
    (project.folder / "conf/model/constant.yaml").write_text("_target_: own_parts.Constant\nvalue: 20\n")
    scorer = "study.scorers={length:{_target_:own_parts.length,scale:3}}"
    leadline("run", "model=constant", "condition=closed", "cases=[Q1,Q2]", "tracking=off")
    assert [(row["correct"], row["length"]) for row in leadline("results", "--json", scorer)] == [
        (False, 6),
        (True, 6),
    ]
    assert leadline("plan", "--json", "model=constant", "condition=closed", "model.value=3")["reused"] == 0
