"""An export destroys nothing that is another project's, or that a person added."""

import shutil
import subprocess

import pytest
from mlflow.entities import AssessmentSource, Feedback
from mlflow.tracing.client import TracingClient

from leadline.tracking.mlflow.experiments import OWNER, PROJECT_ID, project_id
from leadline.tracking.mlflow.export import export
from leadline.tracking.mlflow.location import Location
from tests.support.mlflow import client_of, ran, runs_of, scores_of, traces_of
from tests.support.toy import Doubler, evaluate, toy_cell, toy_study

PERSON = AssessmentSource("HUMAN", "reviewer")


def git(folder, *arguments):
    subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def committed(folder, repository=None):
    (folder / "conf").mkdir(parents=True)
    (folder / "conf/config.yaml").write_text(f"study: {folder.name}\n")
    git(repository or folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return toy_study(folder)


@pytest.fixture
def projects(tmp_path, empty_database, monkeypatch):
    """Two projects with the same study, and one MLflow store."""
    shutil.copy(empty_database, tmp_path / "lab.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///../lab.db")
    return committed(tmp_path / "one"), committed(tmp_path / "two")


def accuracies(study):
    client = client_of(study)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return sorted(run.data.metrics["accuracy"] for run in runs)


def rescore(study, factor=3, cell=None):
    return export(evaluate(toy_study(study.project.root, factor=factor), cell or toy_cell()))


def trace_of(study, case):
    [trace] = [each.info for each in traces_of(study) if each.info.tags["case"] == case]
    return trace


def tracing(study):
    return TracingClient(Location.of(study.project).uri)


def test_two_projects_keep_their_own_runs_and_traces(projects):
    one, two = projects
    export(ran(one, toy_cell()))
    export(ran(two, toy_cell(Doubler(wrong=(1,)))))
    assert accuracies(one) == [0.8, 1]
    rescore(two, cell=toy_cell(Doubler(wrong=(1,))))
    assert accuracies(one) == [0, 1]
    assert list(scores_of(traces_of(one)).values()) == [True] * 5
    assert export(evaluate(one, toy_cell())) == 0


def test_a_clone_is_the_same_project(projects, tmp_path):
    export(ran(projects[0], toy_cell()))
    git(tmp_path, "clone", "one", "clone")
    export(ran(toy_study(tmp_path / "clone"), toy_cell(Doubler(wrong=(1,)))))
    assert accuracies(projects[0]) == [0.8]


def test_a_project_is_known_by_its_id_or_else_by_its_first_commit(tmp_path):
    first, second = (committed(tmp_path / "lab" / name, tmp_path / "lab").project for name in "ab")
    before = project_id(first)
    assert before != project_id(second)
    git(tmp_path / "lab", "mv", "a", "moved")
    git(tmp_path / "lab", "commit", "-m", "Move")
    assert project_id(toy_study(tmp_path / "lab/moved").project) == before
    (second.home / PROJECT_ID).write_text(f"{before}\r\n", encoding="utf-8-sig")
    assert project_id(second) == before


def test_an_experiment_that_names_no_owner_goes_to_the_project_whose_trials_it_shows(projects):
    one, two = projects
    export(ran(one, toy_cell()))
    client_of(one).delete_experiment_tag(runs_of(one)[0].info.experiment_id, OWNER)
    export(ran(two, toy_cell()))
    assert accuracies(one) == [1, 1]
    rescore(one)
    assert accuracies(one) == [0, 1]
    assert [run.data.metrics["accuracy"] for run in runs_of(one)] == [0]


def test_what_people_added_to_a_trace_outlasts_rescoring(study):
    export(ran(study, toy_cell()))
    trace, client = trace_of(study, "n1"), tracing(study)
    own = {each.name: each.assessment_id for each in trace.assessments}
    client.log_assessment(trace.trace_id, Feedback("note", "Lucky guess.", source=PERSON, rationale="Why"))
    client.log_assessment(trace.trace_id, Feedback("correct", "no", source=PERSON, overrides=own["correct"]))
    client.set_trace_tag(trace_of(study, "n2").trace_id, "checked", "yes")
    for factor in (3, 2):
        rescore(study, factor)
        found = {
            (each.name, each.value, each.source.source_id, each.valid)
            for each in trace_of(study, "n1").assessments
        }
        assert found == {
            ("note", "Lucky guess.", "reviewer", True),
            ("correct", "no", "reviewer", True),
            ("correct", factor == 2, "leadline", False),
            ("reference", factor, "leadline", True),
        }
        assert len(trace_of(study, "n1").assessments) == 4
        assert trace_of(study, "n2").tags["checked"] == "yes"
        assert len(traces_of(study)) == 5


def test_a_note_stays_with_its_trial_when_the_agent_changes_and_changes_back(study):
    export(ran(study, toy_cell()))
    tracing(study).log_assessment(trace_of(study, "n1").trace_id, Feedback("note", "Odd.", source=PERSON))
    export(ran(study, toy_cell(Doubler(wrong=(1,)))))
    assert scores_of(traces_of(study, runs_of(study)[0]), "note") == {}
    replaced = [each for each in traces_of(study) if "replaced" in each.info.tags]
    assert (len(replaced), scores_of(replaced, "note")) == (1, {"n1": "Odd."})
    rescore(study)
    assert scores_of(traces_of(study, runs_of(study)[0]), "note") == {"n1": "Odd."}
    assert len(traces_of(study)) == 5


def test_what_people_added_to_a_run_or_an_experiment_outlasts_rescoring(study):
    export(ran(study, toy_cell()))
    client, old = client_of(study), runs_of(study)[0].info
    added = {"mlflow.note.content": "The one to cite.", "paper": "figure 2"}
    for key, value in added.items():
        client.set_tag(old.run_id, key, value)
        client.set_experiment_tag(old.experiment_id, key, value)
    client.update_run(old.run_id, name="Best")
    client.log_text(old.run_id, "Checked by hand.", "review/notes.txt")
    client.create_run(old.experiment_id, run_name="Mine")
    rescore(study)
    rescore(study, 4)
    runs = {run.info.run_name: run for run in runs_of(study)}
    assert sorted(runs) == ["Best", "Mine"]
    assert runs["Best"].data.metrics["accuracy"] == 0
    assert added.items() <= runs["Best"].data.tags.items()
    assert added.items() <= client.get_experiment(old.experiment_id).tags.items()
    files = client.list_artifacts(runs["Best"].info.run_id, "review")
    assert [each.path for each in files] == ["review/notes.txt"]
