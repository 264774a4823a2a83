"""What `history` and `compare` take from git's commits."""

import pytest

import leadline
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from tests.support.small_study import ReadinessLab
from tests.tracking.test_commits import SHEET, merge_as_subtree, run


def commit(lab, release, right, damage=lambda text: text):
    """The first `right` of five cases are right."""
    shared = {"model": "m", "condition": "c", "status": "finished"}
    rows = [
        ScoreRow(**shared, case=f"C{n}", group=f"C{n}", scores={"correct": {"value": n < right}})
        for n in range(5)
    ]
    sheet = ScoreSheet(
        study="main",
        factors={"release": release},
        agents={rows[0].cell: {"model": "m"}},
        headline={"correct": "accuracy"},
        rows=rows,
    )
    lab.write(SHEET, damage(sheet.to_text()))
    run(lab.folder, "init -b main", "add -A", "commit -m scores")


def shown(history):
    return [(point.version, point.value) for point in history.points]


@pytest.fixture
def lab(tmp_path):
    lab = ReadinessLab(tmp_path / "lab")
    for release, right in [("a", 0), ("a", 1), ("b", 2), ("b", 3)]:
        commit(lab, release, right)
    return lab


def test_only_the_last_sheet_of_each_version_is_read_whole(lab, monkeypatch):
    read, parse = [], ScoreSheet.parse
    monkeypatch.setattr(ScoreSheet, "parse", lambda text, where: read.append(where) or parse(text, where))
    assert shown(leadline.history(project=lab.folder)) == [("a", 0.2), ("b", 0.6)]
    assert len(read) == 2


def test_an_earlier_commit_stands_in_for_a_damaged_one(lab):
    commit(lab, "b", 4, lambda text: text.replace("finished", "done"))
    history = leadline.history(project=lab.folder)
    assert shown(history) == [("a", 0.2), ("b", 0.6)]
    assert "A commit's scores are left out" in history.warnings[0]


def test_scores_that_cannot_be_read_are_not_taken_for_none(tmp_path):
    lab = ReadinessLab(tmp_path / "lab")
    lab.write(".gitignore", ".leadline")
    assert "No version has scores yet" in lab.shell.leadline("history").stderr
    commit(lab, "a", 4, lambda text: text.replace("finished", "done"))
    shown = lab.shell.leadline("history")
    assert "scores are left out" in shown.stdout
    assert "leadline run" not in shown.stderr


def test_history_and_compare_outlast_a_merge_into_another_projects_subfolder(lab, tmp_path):
    host = ReadinessLab(tmp_path / "host")
    commit(host, "other", 5)
    merge_as_subtree(host.folder, lab.folder)
    merged = host.folder / "evals"
    assert shown(leadline.history(project=merged)) == [("a", 0.2), ("b", 0.6)]
    assert shown(leadline.history(project=host.folder)) == [("other", 1)]
    comparison = leadline.compare("HEAD^2~2", "HEAD", "study=main", project=merged)
    assert (comparison.before.mean().value, comparison.after.mean().value) == (0.2, 0.6)
    with pytest.raises(leadline.InputError, match="has no data/scores"):
        leadline.compare("HEAD^1", "HEAD", "study=main", project=merged)
