import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from mlflow import MlflowClient
from mlflow.tracing.client import TracingClient

from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Check
from leadline.core.plans import graded, stored_results
from leadline.core.results import Score
from leadline.tracking.mlflow.export import export, pages
from leadline.tracking.mlflow.location import Location, free_port, serving
from tests.support.closed_port import CLOSED
from tests.support.mlflow import client_of, ran, runs_of, scores_of, traces_of
from tests.support.needs import REPOSITORY
from tests.support.toy import Doubler, evaluate, toy_cell, toy_study

EXPORT_IN_A_PROCESS = """
import sys
from pathlib import Path
from leadline.tracking.mlflow.export import export
from tests.support.toy import evaluate, run_cell, toy_cell, toy_study
study, cell = toy_study(Path(sys.argv[1])), toy_cell(model=sys.argv[2])
run_cell(study, cell)
print(export(evaluate(study, cell)))
"""


def export_in_a_process(folder, model="doubler"):
    command = [sys.executable, "-c", EXPORT_IN_A_PROCESS, folder, model]
    return subprocess.Popen(
        command, cwd=REPOSITORY, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_a_cell_is_a_run_and_a_trial_is_a_trace(study, tmp_path):
    report = tmp_path / "index.html"
    report.write_text("report")
    evaluation = ran(study, toy_cell(Doubler(wrong=(2,), failing=(5,), usd=0.25)))
    assert export(evaluation, report) == 1
    [run] = runs_of(study)
    assert run.info.status == "FINISHED"
    expected = {"partial.accuracy": 0.75, "partial.cost_usd": 1.0, "partial.input_tokens": 40}
    expected |= {"planned": 5, "scored": 4, "errors": 1}
    assert expected.items() <= run.data.metrics.items()
    assert run.data.metrics["partial.accuracy.low"] < 0.75 < run.data.metrics["partial.accuracy.high"]
    assert not {"accuracy", "partial.never"} & set(run.data.metrics)
    expected = {"model": "doubler", "condition": "plain", "agent.config.wrong": "[2]", "valid": "true"}
    assert expected.items() <= run.data.params.items()
    assert run.data.params["hash.code"] == evaluation.hashes["code"]
    datasets = {used.dataset.name: used.dataset.digest for used in run.inputs.dataset_inputs}
    assert datasets == {name: digest[:32] for name, digest in study.hashes().items()}
    files = {file.path for file in client_of(study).list_artifacts(run.info.run_id)}
    assert files == {"index.html", "results.json"}
    assert run.info.artifact_uri.startswith(study.project.state.as_uri())

    traces = {trace.info.tags["case"]: trace for trace in traces_of(study, run)}
    assert scores_of(traces.values()) == {"n1": True, "n2": False, "n3": True, "n4": True}
    assert scores_of(traces.values(), "never") == {}
    assert traces["n5"].info.state == "ERROR"
    assert [span.outputs for span in traces["n3"].data.spans] == ["6", "6"]
    assert traces["n3"].info.token_usage["total_tokens"] == 12
    assert traces["n3"].info.cost["total_cost"] == 0.25


def test_a_second_export_changes_nothing(study):
    export(ran(study, toy_cell()))
    database = Location.of(study.project).database
    before = database.read_bytes()
    assert export(evaluate(study, toy_cell())) == 0
    assert database.read_bytes() == before


def test_a_new_report_reaches_the_same_run(study, tmp_path):
    evaluation, report = ran(study, toy_cell()), tmp_path / "index.html"
    for text, added in (("first", 1), ("second", 0)):
        report.write_text(text)
        assert export(evaluation, report) == added
    assert [page.read_text() for page in study.project.state.rglob("index.html")] == ["second"]


def test_a_rescored_cell_leaves_no_twin(study):
    export(ran(study, toy_cell()))
    rescored = toy_study(study.project.root, factor=3)
    assert export(evaluate(rescored, toy_cell())) == 1
    assert [run.data.metrics["accuracy"] for run in runs_of(study)] == [0]
    assert [set(scores_of([trace]).values()) for trace in traces_of(study)] == [{False}] * 5


def test_a_cell_that_grows_keeps_its_traces_and_a_part_does_not_replace_the_whole(study):
    export(ran(study, toy_cell()))
    first = {trace.info.trace_id for trace in traces_of(study)}
    assert export(ran(study, toy_cell(repeats=2))) == 1
    assert export(evaluate(study, toy_cell(cases=("n1",)))) == 0
    [run] = runs_of(study)
    assert run.data.metrics["scored"] == len(traces_of(study, run)) == len(traces_of(study)) == 10
    assert first < {trace.info.trace_id for trace in traces_of(study)}


def test_each_release_keeps_its_own_run(study, monkeypatch):
    for release in ("v1", "v2"):
        monkeypatch.setattr(study, "factors", lambda release=release: {"release": release})
        export(ran(study, toy_cell()))
    found = {run.data.params["release"]: len(traces_of(study, run)) for run in runs_of(study)}
    assert found == {"v1": 5, "v2": 5}


def test_two_agents_that_trade_one_name_stay_two_runs(study):
    good, bad = toy_cell(), toy_cell(Doubler(wrong=(1,)))
    ran(study, good, bad)
    for configured, accuracy in ((good, 1.0), (bad, 0.8)):
        export(Evaluation(study, graded(study, stored_results(study, [configured], lambda _: True), {})))
        found = {run.data.params["model"]: run.data.metrics["accuracy"] for run in runs_of(study)}
        assert (len(runs_of(study)), found["doubler"], len(traces_of(study))) == (2, accuracy, 10)


@pytest.mark.parametrize(("owner", "call"), [(TracingClient, "log_spans"), (MlflowClient, "set_terminated")])
def test_the_next_export_completes_an_interrupted_one(study, monkeypatch, owner, call):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    evaluation = ran(study, toy_cell())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, call, interrupt)
        export(evaluation)
    assert export(evaluation) == 1
    [run] = runs_of(study)
    assert [(len(t.data.spans), len(t.info.assessments)) for t in traces_of(study, run)] == [(2, 2)] * 5


def test_spans_that_mlflow_drops_fail_the_export(study, monkeypatch):
    monkeypatch.setattr(TracingClient, "log_spans", lambda *_: [])
    with pytest.raises(LeadlineError, match="did not keep every trace"):
        export(ran(study, toy_cell()))


def test_a_deleted_run_experiment_or_database_comes_back(study):
    evaluation, client = ran(study, toy_cell()), client_of(study)
    export(evaluation)
    client.delete_run(runs_of(study)[0].info.run_id)
    assert export(evaluation) == 1
    client.delete_experiment(runs_of(study)[0].info.experiment_id)
    export(evaluation)
    assert len(runs_of(study)) == 1
    Location.of(study.project).database.unlink()
    assert export(evaluation) == 1
    assert len(runs_of(study)) == 1
    assert len(traces_of(study, runs_of(study)[0])) == 5


def test_odd_names_long_values_and_failed_checks(study, monkeypatch):
    prompt = "Be careful. " * 1000
    monkeypatch.setattr(study, "checks", lambda _: {"no leak": Check(False, "It read the gold.")})
    cell = toy_cell(model="it's/<b>")
    cell = replace(cell, contestant=cell.contestant.model_copy(update={"identity": {"system": prompt}}))
    names = ["pass@3", "pass^3", "f1 (%)", "f1 [%]", "../x", "cost_usd", "größe"]
    scorers = {name: lambda _, value=place / 10: value for place, name in enumerate(names)}
    scorers["broken"] = lambda _: Score.failed("It crashed.")
    export(Evaluation(study, graded(study, ran(study, cell).results, scorers)))
    [run] = runs_of(study)
    assert {0.1, 0.2, 0.3, 0.4, 0.5, 0.6} <= {round(value, 9) for value in run.data.metrics.values()}
    assert (run.data.metrics["pass_at_3"], run.data.metrics["cost_usd"]) == (0, 0)
    assert (run.data.params["valid"], run.data.params["check.no leak"]) == ("false", "false")
    assert run.data.params["agent.system"].startswith("sha256:")
    assert next(study.project.state.rglob("agent.system.txt")).read_text() == prompt
    [broken] = [a for a in traces_of(study)[0].info.assessments if a.name == "broken"]
    assert (broken.value, broken.error.error_message) == (None, "It crashed.")


def test_a_result_of_several_trials_is_one_trace_with_a_span_for_each(study):
    [result] = ran(study, toy_cell(Doubler(usd=1), cases=("n1",))).results
    stages = [replace(result.stages[0], trial=replace(result.trial, stage=name)) for name in ("one", "two")]
    export(Evaluation(study, [replace(result, stages=tuple(stages))]))
    [trace] = traces_of(study)
    assert sorted(span.name for span in trace.data.spans) == ["model", "model", "n1 r1", "one", "two"]
    assert trace.info.cost["total_cost"] == 2


@pytest.mark.parametrize("mark", [{"held_out": True}, {"tags": {"held_out": "true"}}])
def test_a_held_out_case_counts_in_the_totals_and_shows_nowhere(study, monkeypatch, mark):
    first, *others = study.cases()
    monkeypatch.setattr(study, "cases", lambda: [first.model_copy(update=mark), *others])
    export(ran(study, toy_cell()))
    assert runs_of(study)[0].data.metrics["scored"] == 5
    assert set(scores_of(traces_of(study))) == {"n2", "n3", "n4", "n5"}
    assert '"n1"' not in next(study.project.state.rglob("results.json")).read_text()


def test_an_unknown_cost_is_left_out_and_not_shown_as_zero(study):
    [result] = ran(study, toy_cell(cases=("n1",))).results
    [record] = result.records
    unpriced = record.model_copy(update={"outcome": record.outcome.model_copy(update={"priced": False})})
    export(Evaluation(study, [replace(result, stages=(replace(result.stages[0], record=unpriced),))]))
    assert [name for name in runs_of(study)[0].data.metrics if "cost" in name] == []


def test_the_table_shows_accuracy_and_cost(study):
    export(ran(study, toy_cell()))
    tags = client_of(study).get_experiment_by_name("toy").tags
    view = json.loads(tags["mlflow.sharedViewState." + pages(study.project, "toy")["table"].split("=")[-1]])
    assert {"metrics.`accuracy`", "metrics.`cost_usd`"} <= set(view["selectedColumns"])


def test_a_damaged_database_is_named_with_its_cure(study):
    Location.of(study.project).database.write_text("not a database" * 100)
    with pytest.raises(LeadlineError, match=r"No trial is lost\. If .*mlflow\.db is damaged.*leadline ui"):
        export(ran(study, toy_cell()))


def test_a_server_that_is_down_is_named_without_its_password(study, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2@{CLOSED}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(LeadlineError, match="Check MLFLOW_TRACKING_URI") as caught:
        export(ran(study, toy_cell()))
    assert "hunter2" not in str(caught.value)


def test_a_relative_database_lies_in_the_real_project(study, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///runs.db")
    project = replace(study.project, root=study.project.root / "throwaway")
    assert Location.of(project).database == project.home / "runs.db"


@pytest.mark.slow
def test_a_locked_database_fails_plainly_and_the_export_can_be_repeated(study):
    evaluation = ran(study, toy_cell())
    with closing(sqlite3.connect(Location.of(study.project).database)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(LeadlineError, match=r"(?s)locked.*No trial is lost\. Close the program"):
            export(evaluation)
    assert export(evaluation) == 1


@pytest.mark.slow
def test_a_real_server_takes_runs_artifacts_and_traces(study, tmp_path, monkeypatch):
    theirs = Location.of(study.project)
    study, port = toy_study(tmp_path / "ours"), free_port()
    with serving(theirs, port, tmp_path / "server.log"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        evaluation = ran(study, toy_cell(Doubler(wrong=(1,), usd=0.5)))
        assert (export(evaluation), export(evaluation)) == (1, 0)
        assert export(evaluate(toy_study(study.project.root, factor=3), evaluation.results[0].cell)) == 1
        [run] = runs_of(study)
        traces = traces_of(study, run)
        assert [(len(t.data.spans), len(t.info.assessments)) for t in traces] == [(2, 2)] * 5
        assert set(scores_of(traces_of(study)).values()) == {False}
    assert len(list(theirs.artifacts.rglob("results.json"))) == 2
    assert not (study.project.state / "mlflow.db").exists()


@pytest.mark.slow
def test_jobs_that_start_together_on_an_empty_store(tmp_path):
    folder = tmp_path / "a b%20c?d#é"
    jobs = [export_in_a_process(folder, model) for model in "abcda"]
    assert sorted(job.communicate()[0].split()[0] for job in jobs) == list("01111")
    study = toy_study(folder)
    assert sorted(run.data.params["model"] for run in runs_of(study)) == list("abcd")
    # The four names are one agent, so their runs show the same five trials.
    assert [len(traces_of(study, run)) for run in [None, *runs_of(study)]] == [5] * 5
    assert len(list(study.project.state.rglob("results.json"))) == 4


def test_a_run_has_its_trials_times_and_a_copy_of_the_project_keeps_its_own_artifacts(
    study, tmp_path_factory
):
    evaluation = ran(study, toy_cell())
    export(evaluation)
    (run,) = runs_of(study)
    assert run.info.start_time == int(1000 * min(each.records[0].started for each in evaluation.results))
    client_of(study).set_tag(run.info.run_id, "mlflow.note.content", "The one to cite.")
    client_of(study).set_trace_tag(traces_of(study)[0].info.trace_id, "checked", "yes")
    copy = toy_study(shutil.copytree(study.project.root, tmp_path_factory.mktemp("copy") / "project"))
    before = sorted(Location.of(study.project).artifacts.rglob("*"))
    export(ran(copy, toy_cell(model="other")))
    export(evaluate(copy, toy_cell()))
    assert sorted(Location.of(study.project).artifacts.rglob("*")) == before
    everywhere = [each.experiment_id for each in client_of(copy).search_experiments()]
    runs = {each.data.params["model"]: each for each in runs_of(copy)}
    assert len(client_of(copy).search_runs(everywhere)) == 2
    assert [copy.project.root.as_uri() in each.info.artifact_uri for each in runs.values()] == [True, True]
    assert runs["doubler"].data.tags["mlflow.note.content"] == "The one to cite."
    assert sum("checked" in each.info.tags for each in traces_of(copy, runs["doubler"])) == 1
