"""The pipeline's stages, without DVC."""

import zipfile
from pathlib import Path

import pytest
from mlflow import MlflowClient

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.operations import pipeline
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.tracking.mlflow.location import Location, sqlite_uri
from tests.support import needs
from tests.support.small_study import small_project


@pytest.fixture
def project(tmp_path):
    needs.program("bwrap")
    return Project.find(small_project(tmp_path / "project").folder)


def pages_in_mlflow(project, downloads):
    client = MlflowClient(Location.of(project).uri)
    experiments = [each.experiment_id for each in client.search_experiments()]
    # The report is of the release under test. Earlier releases and the history have runs too.
    runs = client.search_runs(experiments, "metrics.planned > 0 and params.release = 'v2'")
    return [
        Path(client.download_artifacts(run.info.run_id, "index.html", downloads)).read_text() for run in runs
    ]


@pytest.mark.slow
def test_mlflow_gets_the_report_even_where_dvc_would_skip_it(project, tmp_path, monkeypatch):
    pipeline.plan_all(project)
    assert pipeline.run_and_pack(select(project, Request()))
    cells = pipeline.report(select(project, Request())).cells
    page, own = project.root / "reports/main/index.html", Location.of(project).database
    assert pages_in_mlflow(project, tmp_path) == [page.read_text()] * len(cells)

    own.unlink()
    pipeline.plan_all(project)
    assert pages_in_mlflow(project, tmp_path) == [page.read_text()] * len(cells)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(tmp_path / "shared.db"))
    pipeline.plan_all(project)
    assert pages_in_mlflow(project, tmp_path) == [page.read_text()] * len(cells)


def test_a_key_is_not_shared_from_the_copy_of_a_study_that_left_the_pipeline(project):
    (folder := project.pinned("former")).mkdir(parents=True)
    (folder / "table.csv").write_text("a\n1\n")
    pipeline.plan_all(project)
    assert (folder / "table.csv").exists()
    with zipfile.ZipFile(folder / "raw.zip", "w") as archive:
        archive.writestr(".env", "TOKEN=dummy")
    with pytest.raises(InputError, match="DVC would share a key"):
        pipeline.plan_all(project)
