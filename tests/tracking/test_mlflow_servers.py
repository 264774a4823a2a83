"""A real MLflow server, behind a proxy that limits what it is asked."""

import threading
from dataclasses import replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.records import Step
from leadline.tracking.mlflow.export import export
from leadline.tracking.mlflow.location import Location, free_port, serving, sqlite_uri
from tests.support.mlflow import ran, runs_of, scores_of, traces_of
from tests.support.toy import evaluate, toy_cell, toy_study

NGINX_LIMIT = 2**20


class Proxy(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = self.server.rule(self.path, body) or self.forward(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def forward(self, body):
        connection = HTTPConnection("127.0.0.1", self.server.behind)
        connection.request(self.command, self.path, body, {**self.headers, "Accept-Encoding": "identity"})
        with connection.getresponse() as response:
            return response.status, response.read()

    def log_message(self, *_):
        pass

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay


@pytest.fixture(scope="module")
def port(tmp_path_factory, empty_database):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    (folder / "mlflow.db").write_bytes(empty_database.read_bytes())
    with serving(Location(sqlite_uri(folder / "mlflow.db"), folder / "files"), port, folder / "log"):
        yield port


@pytest.fixture
def proxy(port, monkeypatch, study):
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.behind = port
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", study.project.root.name)
        yield proxy
        proxy.shutdown()


def with_steps(study, steps, length):
    [result] = ran(study, toy_cell(cases=("n1",))).results
    [record] = result.records
    transcript = (Step(kind="tool", tool="bash", text="x" * length),) * steps
    record = record.model_copy(
        update={"outcome": record.outcome.model_copy(update={"transcript": transcript})}
    )
    return Evaluation(study, [replace(result, stages=(replace(result.stages[0], record=record),))])


@pytest.mark.slow
def test_a_long_trial_passes_a_proxy_in_parts_even_if_one_part_fails_at_first(study, proxy):
    batches = []

    def rule(path, body):
        batches.extend([path] if path == "/v1/traces" else [])
        if len(body) > NGINX_LIMIT:
            return 413, b"Request Entity Too Large"
        return (400, b"Try later") if path == "/v1/traces" and len(batches) == 2 else None

    proxy.rule, evaluation = rule, with_steps(study, 150, 20_000)
    with pytest.raises(LeadlineError, match="Try later"):
        export(evaluation)
    export(evaluation)
    assert [len(trace.data.spans) for trace in traces_of(study, runs_of(study)[0])] == [151]
    with pytest.raises(LeadlineError, match="larger than the server's proxy takes"):
        export(with_steps(study, 1, 2 * NGINX_LIMIT))


@pytest.mark.slow
def test_a_user_who_may_not_delete_can_rescore(study, proxy):
    proxy.rule = lambda path, _: (403, b"Permission denied") if "/delete" in path else None
    export(ran(study, toy_cell()))
    rescored = evaluate(toy_study(study.project.root, factor=3), toy_cell())
    assert (export(rescored), export(rescored)) == (1, 0)
    runs = {run.info.run_name: run for run in runs_of(study)}
    assert {name: run.data.metrics["accuracy"] for name, run in runs.items()} == {
        "doubler plain": 0,
        "(replaced) doubler plain": 1,
    }
    current = [each for each in traces_of(study) if "replaced" not in each.info.tags]
    assert (len(current), set(scores_of(current).values())) == (5, {False})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "reply", "cure"),
    [
        ("/version", (200, b"3.3.0"), "MLflow 3.4 or later"),
        ("/runs/create", (403, b"Permission denied"), "permission EDIT"),
    ],
)
def test_a_refusal_names_its_own_cure(study, proxy, asked, reply, cure):
    proxy.rule = lambda path, _: reply if path.endswith(asked) else None
    with pytest.raises(LeadlineError, match=cure):
        export(ran(study, toy_cell()))


def test_all_but_a_database_or_a_folder_is_a_server():
    servers = [
        "https://lab/mlflow",
        "databricks",
        "databricks://profile",
        "arn:aws:sagemaker:x",
        "azureml://x",
    ]
    others = [
        "sqlite:////lab.db",
        "postgresql+psycopg2://lab/runs",
        "mysql://lab/runs",
        "file:///runs",
        "runs",
    ]
    assert [uri for uri in servers + others if Location(uri, Path()).is_server] == servers
