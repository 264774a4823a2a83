"""Work that a stage skips because nothing changed is done again when something has."""

from pathlib import Path

import pytest
from mlflow import MlflowClient

from leadline.core.storage.project import Project
from leadline.tracking.mlflow.location import Location
from tests.support import needs
from tests.support.projects import plain_project
from tests.support.small_study import small_project


@pytest.fixture
def shell(tmp_path):
    return plain_project(tmp_path)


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
