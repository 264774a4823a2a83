"""An export from a notebook leaves the user's own use of MLflow as it was."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY

NOTEBOOK = """
import logging, os, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from leadline.core.errors import LeadlineError
from leadline.tracking.mlflow.export import export
from leadline.tracking.mlflow.location import Location
from tests.support.toy import evaluate, run_cell, toy_cell, toy_study

def exported(project, model):
    study, cell = toy_study(Path(sys.argv[1], project)), toy_cell(model=model)
    run_cell(study, cell)
    written = export(evaluate(study, cell))
    return written, len(list(Location.of(study.project).artifacts.rglob("results.json")))

def settings():
    loggers = map(logging.getLogger, ("", "mlflow", "alembic", "sqlalchemy.engine"))
    return dict(os.environ), [(each.level, each.propagate, list(each.handlers)) for each in loggers]
"""
LEADLINE_FIRST = """
environment = dict(os.environ)
assert [exported("one", "a"), exported("two", "a"), exported("one", "a")] == [(1, 1), (1, 1), (0, 1)]
assert dict(os.environ) == environment, set(os.environ.items()) ^ set(environment.items())
import mlflow
assert not mlflow.is_tracking_uri_set()
assert logging.getLogger("mlflow").level == logging.INFO

before = settings()
with ThreadPoolExecutor(2) as threads:
    assert list(threads.map(exported, ["one", "two"], "bb")) == [(1, 2), (1, 2)]
Path(sys.argv[1], "two/.leadline/mlflow.db").unlink()
Path(sys.argv[1], "two/.leadline/mlflow.db").write_text("not a database" * 100)
try:
    exported("two", "c")
except LeadlineError:
    print("refused")
assert settings() == before
"""
MLFLOW_FIRST = """
os.environ["MLFLOW_DISABLE_AGENT_HINT"] = "1"
import mlflow
logging.getLogger("mlflow").setLevel(logging.WARNING)
mlflow.set_tracking_uri(uri := f"sqlite:///{sys.argv[1]}/own.db")
own = mlflow.set_experiment(experiment_id=mlflow.create_experiment("own", f"{sys.argv[1]}/artifacts"))
model = mlflow.set_active_model(name="own")
with mlflow.start_run() as run:
    before = settings()
    assert exported("one", "a") == (1, 1)
    assert settings() == before
    assert (mlflow.get_tracking_uri(), mlflow.active_run()) == (uri, run)
    assert not mlflow.get_logged_model(model.model_id).metrics
    mlflow.log_metric("mine", 1)
assert [each.data.metrics for each in mlflow.search_runs(output_format="list")] == [{"mine": 1}]
assert mlflow.search_traces(locations=[own.experiment_id], return_type="list") == []
print("kept")
"""


@pytest.mark.parametrize(
    ("cells", "printed"),
    [
        pytest.param(LEADLINE_FIRST, "refused\n", id="two projects"),
        pytest.param(MLFLOW_FIRST, "kept\n", id="own run"),
    ],
)
@pytest.mark.slow
def test_an_export_prints_nothing_and_leaves_the_process_as_it_was(tmp_path, cells, printed):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("_MLFLOW")}
    done = subprocess.run(
        [sys.executable, "-c", NOTEBOOK + cells, tmp_path],
        cwd=elsewhere,
        env={**inherited, "PYTHONPATH": str(REPOSITORY), "MLFLOW_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.stderr, done.stdout) == ("", printed)
    assert list(elsewhere.iterdir()) == []
