"""The oldest versions that `pyproject.toml` allows work. It downloads them, so it runs only when asked."""

import json
import sys

import pytest

from tests.support import needs
from tests.support.scripted import ScriptedServer, use
from tests.support.small_study import knows, small_project

pytestmark = pytest.mark.opt_in

EXTRAS = "openai,pydantic-ai,mcp,inspect,joblib,slurm"
READ_MLFLOW = """
import json, mlflow
mlflow.set_tracking_uri("sqlite:///.leadline/mlflow.db")
runs = mlflow.search_runs(experiment_names=["main"], output_format="list")
traces = mlflow.search_traces(locations=[runs[0].info.experiment_id], return_type="list")
print(json.dumps([[run.data.metrics["accuracy"] for run in runs], len(traces)]))
"""


def queries_then_answers(request):
    return knows(request) if request.turn else use("bash", command="ls")


def test_each_model_loop_the_export_and_the_report_work_at_the_lower_bounds(tmp_path):
    """Needs `uv` on PATH, and a package registry."""
    uv, programs = needs.program("uv"), tmp_path / "lowest" / "bin"
    needs.program("bwrap")
    lab = small_project(tmp_path / "lab")
    lab.run(uv, "venv", "--python", sys.executable, programs.parent)
    wanted = f"{needs.REPOSITORY}[{EXTRAS}]"
    lab.run(
        uv, "pip", "install", "--python", programs / "python", "--resolution", "lowest-direct", "-e", wanted
    )
    lab.first_on_path = programs
    with ScriptedServer(queries_then_answers) as server:
        lab.environment = server.environment
        served = (f"model.base_url={server.url}/v1", "model.price=0")
        for model in (
            ("model=sonnet-5-5",),
            ("model=openai",),
            ("model=gemini", "model.id=openai-chat:local", "model.key_variable=OPENAI_API_KEY", *served),
        ):
            lab.leadline("run", *model, "condition=release", "repeats=1", "max_usd=50")
        assert len(server.requests) == 3 * 5 * 2
    assert json.loads(lab.run("python", "-c", READ_MLFLOW).stdout) == [[1, 1, 1], 15]
    lab.leadline("report")
    assert "sonnet-5-5" in next(lab.folder.rglob("index.html")).read_text()
    lab.leadline("export", "inspect", "--out", "logs")
    assert len(list((lab.folder / "logs").glob("*.eval"))) == 3
