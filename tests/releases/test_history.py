import re
import shutil

import pytest

import leadline
from leadline import InputError
from leadline.core.storage.project import Project
from leadline.operations import pipeline
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support import needs
from tests.support.small_study import question

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def bubblewrap():
    needs.program("bwrap")


def commit_scores(team):
    """What `dvc repro` and a commit leave in git."""
    selection = select(Project.find(team.folder), Request())
    pipeline.run_and_pack(selection)
    pipeline.report(selection)
    (team.folder / ".gitignore").write_text(".leadline\n/v*\ndata/transcripts\n")
    team.shell.run("bash", "-c", "git init -q . && git add -A && git commit -qm scores")


@pytest.mark.slow
def test_a_clone_with_no_data_has_the_history_on_todays_references_also_after_a_move(team, tmp_path):
    commit_scores(team)
    team.add("v2", 1000)
    commit_scores(team)
    assert team.change("HEAD~1", "HEAD") == (1, 0, "undecided")
    team.decide("corrected", "v2")
    assert team.change("HEAD~1", "HEAD") == (0, 1, "higher")
    team.shell.run(
        "bash", "-c", "mkdir evals && git mv conf gold data params.yaml evals && git commit -qam move"
    )
    team.shell.run("git", "clone", "-q", ".", tmp_path / "clone")
    team.folder = tmp_path / "clone" / "evals"
    assert team.history() == [("v1", 0), ("v2", 1)]
    assert team.change("HEAD~2", "HEAD~1") == (0, 1, "higher")
    assert all(point.commit for point in leadline.history(project=team.folder).points)
    with pytest.raises(InputError, match="Neither side has the case 'q2'"):
        team.change("HEAD~2", "HEAD~1", "cases=[Q1,q2]")
    with pytest.raises(InputError, match="No version has the model 'orcale'"):
        team.history("model=orcale")
    team.shell.run("git", "clone", "-q", "--depth=1", f"file://{team.shell.folder}", tmp_path / "shallow")
    assert "git fetch --unshallow" in " ".join(leadline.history(project=tmp_path / "shallow/evals").warnings)


@pytest.mark.slow
def test_points_rest_on_the_same_cases_and_say_what_else_changed(team):
    commit_scores(team)
    team.ask(question(9, sql="select 1", text="One?"))
    team.add("v2", s1=11)
    team.decide("defect", "v2")
    team.run()
    shutil.rmtree(team.folder / ".leadline/store/cells")
    team.run()
    history = leadline.history(project=team.folder)
    assert [(each.cases, each.value, each.changed) for each in history.points] == [
        (8, 1, []),
        (8, 7 / 8, ["questions"]),
    ]
    assert "8 of 9" in history.warnings[0]
    report = leadline.write_report(project=team.folder)
    assert report.numbers["figure_files"][0] == "figures/history.png"
    assert "from 100% to 88% on 8 cases: lower" in report.page.read_text()


@pytest.mark.slow
def test_cases_weigh_the_same_whatever_their_repeats(team):
    team.add("v2", s2=0)
    team.decide("defect", "v2")
    team.run("cases=[Q1,Q2]"), team.run("cases=[Q1]", "repeats=9")
    report = leadline.write_report(project=team.folder)
    assert report.numbers["cells"][0]["accuracy"] == 0.5
    assert "uneven repeats" in report.page.read_text()
    assert "90%" not in report.page.with_name("report.md").read_text()
    assert team.history() == [("v2", 0.5)]
    assert team.change("workspace", "workspace") == (0.5, 0.5, "within noise")


@pytest.mark.slow
def test_compare_names_every_input_that_differs(team):
    (team.folder / "traps.md").write_text("Mind the units.")
    team.run("cases=[Q1]", "repeats=2")
    other = "repeats=2 study.traps=traps.md study.readme=traps.md study.subject=Eggs"
    team.run("cases=[Q1]", *other.split())
    found = leadline.compare("repeats=1", other, "cases=[Q1]", project=team.folder)
    assert {change.name for change in found.inputs} == {"traps", "readme", "subject", "repeats"}


@pytest.mark.slow
def test_no_worse_passes_gains_and_new_inputs_and_fails_drops_and_undecided_references(team):
    def gate():
        return leadline.run_gate(no_worse=True, project=team.folder)

    leadline.accept_gate(project=team.folder)
    team.ask(question(9, sql="select 1", text="One?"))
    team.add("v2", s9=5)
    assert gate().passed
    team.add("v3", s1=11, s9=5)
    output = team.shell.leadline("gate", "--no-worse", expect=1).stdout
    assert "| Q1 | v3 | 10 | 11 | tows.eggs | undecided |" in output
    team.decide("defect", "v3")
    assert [(each.case, each.score) for each in gate().changes if each.change == "lower"] == [
        ("Q1", "correct")
    ]
    assert not gate().passed
    leadline.accept_gate(project=team.folder)
    team.decide("corrected", "v3", ["Q1"])
    assert gate().passed
    assert not leadline.run_gate(project=team.folder).passed


@pytest.mark.slow
def test_a_report_says_when_an_agent_was_set_up_otherwise_on_another_release(team):
    (team.folder / "mine.py").write_text(
        "def solve(task, workspace, say):\n    return f'FINAL ANSWER: {say}'\n"
    )
    agent = "_target_: leadline.agents.function.FunctionAgent\nfunction: mine.py:solve\nconfig: {say: 10}\n"
    (team.folder / "conf/model/mine.yaml").write_text(agent)
    warning = "The model changed too, so v3 may not be the reason."

    def report(release):
        team.run("model=mine", "condition=release", f"release={release}")
        return leadline.write_report(f"release={release}", project=team.folder).page.read_text()

    assert "changed too" not in report("v1")
    team.add("v2")
    assert "changed too" not in report("v2")
    team.add("v3", s1=11)
    team.shell.edit("conf/model/mine.yaml", "say: 10", "say: 20")
    assert warning in report("v3")


READER = """
def solve(task, workspace):
    station = task.prompt.split("caught at ")[1][:2]
    found = workspace.call("sql", query=f"select eggs from tows where station = '{station}'")
    return f"FINAL ANSWER: {found.output.split()[-1]}"
"""


@pytest.mark.slow
def test_each_version_tells_of_the_condition_that_moved(team):
    (team.folder / "mine.py").write_text(READER)
    agent = {"_target_": "leadline.agents.function.FunctionAgent", "function": "mine.py:solve"}
    team.write("conf/model/mine.yaml", agent)
    team.add("v2", s1=11)
    team.decide("defect", "v2")
    mended = team.shell.leadline("release", "add", "v3", team.tables("v3")).stdout
    assert "On v3, no reference differs from its accepted value." in mended
    for release in ("v1", "v2", "v3"):
        for condition in ("closed", "release"):
            team.run("model=mine", f"condition={condition}", f"release={release}", "cases=[Q1,Q2]")
    report = leadline.write_report(project=team.folder)
    text = report.page.with_name("report.md").read_text().replace("\\", "")
    assert re.search(r"### v1: 100% \(condition release\)", text)
    assert re.search(r"### v3: 50% → 100%, [\w ,]+ \(condition release\)", text)
    others = "For 1 other pair of agent and condition, the verdict is within noise."
    assert re.search(rf"release condition\. On new cases.* {others}", report.numbers["sentence"])
