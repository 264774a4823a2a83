"""`history` takes a version's scores from the cache only while all that they rest on is unchanged."""

import json
import shutil

import pytest

import leadline
from leadline.core.storage import packs
from leadline.core.storage.project import Project
from leadline.operations import pipeline, scored_versions
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.results.scoresheets import ScoreSheet
from leadline.studies.readiness.rulings import Ruling
from leadline.studies.readiness.study import ReadinessStudy
from tests.releases.conftest import ReleasesLab
from tests.support import needs
from tests.support.small_study import question

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def two_releases(tmp_path_factory):
    """The oracle has run on both, v2 has moved Q1 with no decision, and the cache is full."""
    needs.program("bwrap")
    team = ReleasesLab(tmp_path_factory.mktemp("cached") / "team")
    team.run()
    team.add("v2", s1=11)
    team.run()
    shutil.copytree(team.folder, team.folder.with_name("saved"), symlinks=True)
    return team


@pytest.fixture
def team(two_releases):
    shutil.rmtree(two_releases.folder)
    shutil.copytree(two_releases.folder.with_name("saved"), two_releases.folder, symlinks=True)
    return two_releases


@pytest.fixture
def marked(monkeypatch):
    """The release of each trial that is marked."""
    releases, grade = [], ReadinessStudy.grade

    def noting(study, result):
        releases.append(study.config.release)
        return grade(study, result)

    monkeypatch.setattr(ReadinessStudy, "grade", noting)
    return releases


def selection(team, *words):
    return select(Project.find(team.folder), Request.parse(words))


def sheets(team, *words):
    return [each.sheet for each in scored_versions.stored_scores(selection(team, *words))]


def first_result(team):
    trial = selection(team, "release=v1").stored().results[0].trial
    return Project.find(team.folder).store.folder(trial.key) / "result.jsonl"


def rule(team):
    ruling = Ruling(case="Q2", answer="20", reference=20, correct=False, why="By luck")
    team.study("v1").record_rulings([ruling])


def add_readme(team):
    (team.folder / "about.md").write_text("Eggs by station.")
    team.shell.edit("conf/study/main.yaml", "releases:", "readme: about.md\nreleases:")


EDITS = {
    "a correction": lambda team: team.decide("corrected", "v2"),
    "a defect": lambda team: team.decide("defect", "v2"),
    "growth": lambda team: team.decide("grown", "v2"),
    "a ruling": rule,
    "a tolerance": lambda team: team.ask(Q1={"tol": {"abs": 5}}),
    "a new question": lambda team: team.ask(question(9, sql="select 1", text="One?")),
    "a readme": add_readme,
    "a lost trial": lambda team: first_result(team).unlink(),
    "a damaged trial": lambda team: first_result(team).write_text("{}"),
    "another repeat": lambda team: team.run("release=v1", "cases=[Q1]", "repeats=2"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_after_any_edit_the_scores_are_those_of_marking_again(team, edit):
    before = sheets(team)
    EDITS[edit](team)
    afresh = list(map(ScoreSheet.from_evaluation, selection(team).stored_versions()))
    assert sheets(team) == afresh != before


def test_a_new_release_marks_only_its_own_trials_and_new_code_marks_all(team, marked, monkeypatch):
    team.decide("grown", "v2")
    team.history()
    team.add("v3", s1=12)
    team.decide("grown", "v3")
    team.run()
    marked.clear()
    assert team.history() == [("v1", 1), ("v2", 1), ("v3", 1)]
    leadline.write_report(project=team.folder)
    assert set(marked) == {"v3"}
    assert sheets(team) == list(map(ScoreSheet.from_evaluation, selection(team).stored_versions()))
    assert [len(each.rows) for each in sheets(team, "cases=[Q1]")] == [1, 1, 1]
    marked.clear()
    monkeypatch.setattr(scored_versions, "code_hash", lambda: "another")
    team.history()
    assert set(marked) == {"v1", "v2", "v3"}


def test_a_users_scorer_is_always_asked_again(team):
    team.shell.edit("conf/study/main.yaml", "releases:", "scorers: {own: {_target_: own.score}}\nreleases:")
    (team.folder / "own.py").write_text(
        "from pathlib import Path\n\n"
        "def score(result):\n    return float(Path(__file__).with_name('own.txt').read_text())\n"
    )
    for value in (0.25, 0.5):
        (team.folder / "own.txt").write_text(str(value))
        assert {row.value("own") for sheet in sheets(team) for row in sheet.rows} == {value}


def test_a_pack_is_read_again_only_when_the_store_lacks_one_of_its_trials(team, monkeypatch):
    project = Project.find(team.folder)
    pipeline.run_and_pack(selection(team))
    result = first_result(team)
    with monkeypatch.context() as patch:
        patch.setattr(packs, "restore_pack", lambda *_: pytest.fail("A pack was read again."))
        packs.restore_packs(project, "main")
    result.unlink()
    packs.restore_packs(project, "main")
    assert result.exists()


def test_the_plan_holds_one_hash_for_a_past_releases_cell(team):
    def plan():
        pipeline.plan(selection(team))
        return json.loads((team.folder / "data/plans/main.json").read_text())

    first = plan()
    assert list(first["past"]) == [f"{cell}@v1" for cell in first["cells"]]
    team.ask(Q1={"until": "v1"})
    second = plan()
    team.ask(Q1={"until": "v1", "text": "Reworded?"})
    third = plan()
    assert first["past"] == second["past"] != third["past"]
    assert second["cells"] == third["cells"]
