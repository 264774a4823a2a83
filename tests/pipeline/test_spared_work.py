"""Work that a stage skips because nothing changed is done again when something has."""

from pathlib import Path

import pytest
from mlflow import MlflowClient

from leadline.core.storage.project import Project
from leadline.operations.config import hydra_calls
from leadline.operations.config.composition import composed
from leadline.tracking.mlflow.location import Location
from tests.support import needs
from tests.support.projects import plain_project
from tests.support.small_study import small_project

WORDS = ["study=climate"]


@pytest.fixture
def shell(tmp_path):
    return plain_project(tmp_path)


@pytest.fixture
def compositions(monkeypatch):
    calls, afresh = [], hydra_calls.compose_afresh
    monkeypatch.setattr(hydra_calls, "compose_afresh", lambda *given: calls.append(given) or afresh(*given))
    return calls


def test_a_composition_is_kept_until_a_file_changes(shell, compositions):
    project = Project.find(shell.folder)
    assert composed(project, WORDS) == composed(project, WORDS)
    assert len(compositions) == 1
    shell.edit("conf/config.yaml", "concurrency: 8", "concurrency: 3")
    assert composed(project, WORDS)["concurrency"] == 3
    shell.edit("params.yaml", "release: v2", "release: v1")
    assert composed(project, WORDS)["studies"]["climate"]["release"] == "v1"


def test_a_setting_from_the_environment_is_read_each_time(shell, monkeypatch):
    shell.edit("conf/config.yaml", "sandbox: auto", "sandbox: ${oc.env:CHOSEN}")
    for chosen in ("none", "bubblewrap"):
        monkeypatch.setenv("CHOSEN", chosen)
        assert composed(Project.find(shell.folder), WORDS)["sandbox"] == chosen


def test_a_password_in_the_settings_is_not_copied(shell):
    shell.edit("conf/config.yaml", "shards: 1", "server: http://me:hunter2@127.0.0.1/\nshards: 1")
    project = Project.find(shell.folder)
    assert "hunter2" in composed(project, WORDS)["server"]
    assert not [path for path in project.cache.rglob("*.json") if "hunter2" in path.read_text()]


def runs_of(shell):
    client = MlflowClient(Location.of(Project.find(shell.folder)).uri)
    return client, client.search_runs([each.experiment_id for each in client.search_experiments()])


@pytest.mark.slow
def test_the_export_stage_restores_a_deleted_run_and_follows_a_new_report(tmp_path):
    needs.program("bwrap")
    shell = small_project(tmp_path / "project")
    for stage in ("pin", "plan", "run", "score", "report"):
        shell.leadline("stage", stage, "main")
    shell.leadline("stage", "export")
    client, runs = runs_of(shell)

    client.delete_run(runs[0].info.run_id)
    shell.leadline("stage", "export")
    assert len(runs_of(shell)[1]) == len(runs)

    (shell.folder / "reports/main/index.html").write_text("a new page")
    shell.leadline("stage", "export")
    for run in runs_of(shell)[1]:
        page = client.download_artifacts(run.info.run_id, "index.html", tmp_path)
        assert Path(page).read_text() == "a new page"
