"""Finds the experiment that belongs to a project's study, or makes it."""

import os

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, TraceState

from leadline.core.git import git_text
from leadline.core.hashing import hash_json
from leadline.core.storage.project import Project
from leadline.tracking.commits import MARKER, PROJECT_ID
from leadline.tracking.mlflow.location import Location
from leadline.tracking.mlflow.runs import PLACE, legal_name
from leadline.tracking.mlflow.traces import all_pages

OWNER = "leadline.project"
HOST = "host"
"""The owner's name in a project's own database, where it must outlast a new git history."""
SUCCESSOR = "leadline.successor"
"""On an experiment that a move left behind: the name of the one that takes over its runs."""


def open_experiment(client: MlflowClient, project: Project, study: str) -> list[str]:
    """The id of the study's experiment, made if need be, and then of those that it takes over from."""
    location = Location.of(project)
    owner = HOST if location.is_in_project else project_id(project)
    name = "/".join(filter(None, [os.environ.get("MLFLOW_EXPERIMENT_NAME"), study]))
    first, second = map(client.get_experiment_by_name, (name, second_name := f"{name} ({owner[:8]})"))
    experiment = first
    if second or (first and not _is_ours(client, first, project, owner)):
        name, experiment = second_name, second
    folder = None if location.is_server else (location.artifacts / legal_name(name)).as_uri()
    if experiment and experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    if experiment and owner == HOST and _was_moved(experiment, location):
        # MLflow cannot change where an experiment keeps its files.
        client.set_experiment_tag(experiment.experiment_id, SUCCESSOR, name)
        client.rename_experiment(experiment.experiment_id, f"{name} (before move {experiment.experiment_id})")
        current = client.create_experiment(name, folder, experiment.tags | {OWNER: owner})
    elif experiment:
        current = experiment.experiment_id
        if OWNER not in experiment.tags:
            client.set_experiment_tag(current, OWNER, owner)
    else:
        current = client.create_experiment(name, folder, {OWNER: owner})
    known = all_pages(lambda token: client.search_experiments(page_token=token)) if owner == HOST else ()
    return [current, *(each.experiment_id for each in known if each.tags.get(SUCCESSOR) == name)]


def project_id(project: Project) -> str:
    """The same in every clone: the id that `init` wrote, or else a hash of where the project began."""
    written = project.home / PROJECT_ID
    if written.is_file() and (text := written.read_text(encoding="utf-8-sig").strip()):
        return text
    history = git_text(
        project.home, "log", "--follow", "--diff-filter=AC", "--format=%H", "--name-only", "-1", "--", MARKER
    )
    return hash_json(history.split() if history else str(project.home))[:32]


def _was_moved(experiment: Experiment, location: Location) -> bool:
    """Whether its files go to where the project lay before it was moved or copied."""
    folder = str(experiment.artifact_location).rpartition("/")[0]
    return folder.endswith(location.artifacts.name) and folder != location.artifacts.as_uri()


def _is_ours(client: MlflowClient, experiment: Experiment, project: Project, owner: str) -> bool:
    """One that names no owner is ours unless it shows another project's trials."""
    if OWNER in experiment.tags or owner == HOST:
        return bool(experiment.tags.get(OWNER, HOST) == owner)
    runs = all_pages(lambda token: client.search_runs([experiment.experiment_id], page_token=token))
    return experiment.lifecycle_stage == "active" and not any(
        _is_foreign(client, run, project) for run in runs if PLACE in run.data.tags
    )


def _is_foreign(client: MlflowClient, run: Run, project: Project) -> bool:
    """Two projects can run trials with the same keys, but not in the same millisecond."""
    traces = client.search_traces(
        locations=[run.info.experiment_id], run_id=run.info.run_id, include_spans=False
    )
    shown = [each.info for each in traces if each.info.state == TraceState.OK and "trial" in each.info.tags]
    return bool(shown) and not any(
        record.started is None or abs(1000 * record.started - info.request_time) < 2
        for info in shown
        for record in project.store.results(info.tags["trial"])
    )
