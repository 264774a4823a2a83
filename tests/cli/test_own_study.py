import re
import textwrap

import pytest

import leadline
from leadline import InputError
from leadline.results.scoresheets import ScoreSheet

STUDY = """
from leadline import Case, Grade, Input, Score, Study

class Capitals(Study):
    def cases(self):
        return [
            Case(id=land, input=Input(prompt=land), reference=city, group=land)
            for land, city in [("Peru", "Lima"), ("Chile", "Santiago")]
        ]

    def grade(self, result):
        answer = result.records[0].outcome.answer
        return Grade(answer=answer, scores={"correct": Score.of(answer == result.case.reference)})
"""
STUDY_FILE = "_target_: capitals.Capitals\nmodels: [{model: guesser}]\nconditions: [closed]"
AGENT = """
from leadline import Agent

class Guesser(Agent):
    def run(self, task, workspace):
        if workspace.condition.tools:
            return workspace.call("bash", command=f"cat /data/atlas/{task.prompt}").output
        return "Lima"
"""


@pytest.fixture
def folder(project, tmp_path, monkeypatch):
    root = project.folder
    files = {
        "capitals.py": STUDY,
        "guesser.py": AGENT,
        "conf/model/guesser.yaml": "_target_: guesser.Guesser",
        "conf/study/capitals.yaml": STUDY_FILE,
        "atlas/Peru": "Lima",
        "atlas/Chile": "Santiago",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    monkeypatch.chdir(tmp_path)
    return root


def run(folder, *words):
    return leadline.run("study=capitals", "tracking=off", *words, project=folder)


def test_it_runs_from_another_folder_and_its_report_states_the_share(folder):
    assert run(folder).cells[0].scores["correct"].value == 0.5
    page = leadline.write_report("study=capitals", project=folder).page.read_text()
    assert "50%" in page
    assert "Santiago" in page


@pytest.mark.slow
def test_each_commit_that_changed_an_input_has_its_story(folder, project):
    (evaluation,) = run(folder).evaluations
    (folder / "data/scores").mkdir(parents=True)
    (folder / "data/scores/capitals.json").write_text(ScoreSheet.from_evaluation(evaluation).to_text())
    project.run("bash", "-c", "git init -q . && git add data && git commit -qm scores")
    project.edit("guesser.py", 'return "Lima"', 'return "Lima" if task.prompt == "Peru" else "Santiago"')
    run(folder)
    report = leadline.write_report("study=capitals", project=folder)
    assert re.match(r"From \w{7} to workspace, accuracy went from 50% to 100%", report.numbers["sentence"])
    assert "The model changed." in report.numbers["sentence"]
    assert "Rose on Chile" in report.page.with_name("report.md").read_text().partition("### workspace: ")[2]


def test_a_condition_gives_its_mounts_and_tools_and_an_edit_makes_it_stale(folder, bubblewrap):
    (folder / "conf/condition/atlas.yaml").write_text("mounts: {atlas: atlas}\ntools: [bash]")
    assert run(folder, "condition=atlas").cells[0].scores["correct"].value == 1
    (folder / "atlas/Chile").write_text("Valparaiso")
    assert leadline.plan("study=capitals", "condition=atlas", project=folder).run == 2
    assert leadline.plan("study=capitals", project=folder).cells[0].reasons == {"never run": 2}


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("data: release", "data: unknown key"),
        ("tools: [sql]", "go together"),
        ("tools: [sql]\ndatabase: atlas/x.duckdb\nmounts: {atlas: atlas}", "no mount holds the database"),
        ("mounts: {all: .}", "could read the gold"),
        ("mounts: {code: capitals.py}", "could read the gold"),
        ("mounts: {atlas: atlsa}", "does not exist"),
        ("mounts: {../x: atlas}", "should match pattern"),
    ],
)
def test_a_bad_condition_is_refused(folder, condition, message):
    (folder / "conf/condition/bad.yaml").write_text(condition)
    with pytest.raises(InputError, match=message):
        run(folder, "condition=bad")


def test_a_link_to_the_gold_is_refused(folder):
    (folder / "atlas/answers").symlink_to(folder / "capitals.py")
    (folder / "conf/condition/atlas.yaml").write_text("mounts: {atlas: atlas}")
    with pytest.raises(InputError, match="links to the gold"):
        run(folder, "condition=atlas")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("id=land", "id='x'", "more than one case has the id x"),
        ("group=land", "grup=land", r"capitals.py, line 7.*grup: unknown key"),
        ("def grade", "def mark", "must define grade"),
        ("Capitals(Study)", "Capitals", "not a subclass of leadline.Study"),
    ],
)
def test_a_faulty_study_is_named(folder, old, new, message):
    (folder / "capitals.py").write_text(STUDY.replace(old, new))
    with pytest.raises(InputError, match=message):
        run(folder)


def test_a_grade_of_the_wrong_type_is_a_scorer_error(folder):
    (folder / "capitals.py").write_text(STUDY.replace("return Grade(", "return dict("))
    done = run(folder)
    assert not done.ok
    assert "not a leadline.Grade" in done.results[0].grade.scores["correct"].reason


def test_a_shipped_agent_of_another_kind_is_refused_plainly(folder):
    with pytest.raises(InputError, match="model=oracle does not take part in custom studies"):
        run(folder, "model=oracle")
