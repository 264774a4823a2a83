"""Writes a cell's run into its project's experiment. The next export completes an interrupted one."""

import json
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Experiment, InputTag, Metric, Param, Run, TraceState
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list, validation

from leadline.core.disk.files import replacing
from leadline.core.git import git_text
from leadline.core.hashing import hash_file, hash_json
from leadline.core.storage.project import Project
from leadline.tracking.commits import MARKER
from leadline.tracking.mlflow.location import Location, sqlite_uri
from leadline.tracking.mlflow.notes import carry_to_run
from leadline.tracking.mlflow.runs import AGENT, IDENTITY, PAGE, PLACE, VERSION_ORDER, CellRun, legal_name
from leadline.tracking.mlflow.traces import Traces, all_pages, permitted

PROJECT_ID = "conf/project-id"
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


VIEW = "leadline"
VERSIONS = "leadline-versions"
SAVED_VIEW = "mlflow.sharedViewState."
DIGEST_LENGTH = 32
NOT_REPLACED = "attributes.status != 'KILLED'"
"""A replaced run that the server does not let us delete is marked as killed."""


def connect(project: Project, study: str) -> "Writer":
    """Open the study's experiment, and create it and its database if they are missing."""
    location = Location.of(project)
    if location.database and not location.database.exists():
        # Made under another name, since MLflow cannot open a database whose creation was interrupted.
        with replacing(location.database) as scratch:
            _disconnect(sqlite_uri(scratch))
            Path(f"{location.database}-journal").unlink(missing_ok=True)
    _disconnect(location.uri)
    client = MlflowClient(location.uri)
    return Writer(client, open_experiment(client, project, study))


def _disconnect(uri: str) -> None:
    """Open the store and close its connections, which would go on writing to a file that was deleted."""
    if engine := getattr(TracingClient(uri).store, "engine", None):
        engine.dispose()


class Writer:
    def __init__(self, client: MlflowClient, experiment_ids: Sequence[str]) -> None:
        """It writes in the first experiment, and takes over the runs of the others."""
        self.client = client
        self.experiment_ids = list(experiment_ids)
        self.experiment_id = experiment_ids[0]
        self.traces = Traces(client, experiment_ids)

    def write(self, runs: Sequence[CellRun]) -> tuple[list[Run], int]:
        """Leave each cell with one finished run. Returns those runs, and how many of them are new."""
        logged = self._logged()
        finished = [each for each in logged if each.info.status == "FINISHED"]
        usable = [each for each in finished if each.info.experiment_id == self.experiment_id]
        kept = [
            next((each for each in usable if run.is_shown_by(each.data.tags)), None)
            or self._create(run, resend=len(finished) < len(logged))
            for run in runs
        ]
        kept_ids = {each.info.run_id for each in kept}
        new = len(kept_ids - {each.info.run_id for each in logged})
        # The agent comes first, as a name can pass from one agent to another.
        heirs = {each.data.tags[tag]: each.info.run_id for each in kept for tag in (AGENT, PLACE)}
        stale = [
            (each, heir)
            for each in logged
            if each.info.run_id not in kept_ids
            and (heir := heirs.get(each.data.tags[AGENT]) or heirs.get(each.data.tags[PLACE]))
        ]
        if new or stale:
            ours = {each.info.run_id: each for each in (*kept, *(old for old, _ in stale))}
            agents = {each.data.tags.get(IDENTITY) for each in ours.values()} - {None}
            others = [
                each
                for each in logged
                if each.info.run_id not in ours and each.data.tags.get(IDENTITY) in agents
            ]
            self.traces.retire(kept, [old for old, _ in stale], others)
            for run in runs:
                self.traces.charge(run)
        for old, heir in stale:
            self._retire(old, heir)
        return kept, new

    def attach(self, run: Run, page: Path) -> None:
        if run.data.tags.get(PAGE) != (digest := hash_file(page)):
            self.client.log_artifact(run.info.run_id, str(page))
            self.client.set_tag(run.info.run_id, PAGE, digest, synchronous=True)

    def save_table_view(self, headline: Sequence[str], factors: Sequence[str]) -> None:
        """Save the columns of the experiment's table, which shows no metric until a view selects it."""
        figures = [legal_name(name) for name in (*headline, "cost_usd")]
        partial = [f"partial.{name}" for name in figures]
        metrics = [f"metrics.`{name}`" for name in (*figures, "scored", "errors", *partial)]
        names = ("model", "effort", "condition", *factors, "valid")
        view = {
            "selectedColumns": [*metrics, *(f"params.`{legal_name(name)}`" for name in names)],
            "orderByKey": metrics[0],
            "orderByAsc": False,
            "searchFilter": NOT_REPLACED,
        }
        self._save_view(VIEW, view)

    def chart_versions(self, metrics: Mapping[str, Mapping[str, float]], score: str) -> None:
        """Add metrics to the runs with these `PLACE` tags, and save a view that charts `score` by version."""
        now = int(time.time() * 1000)
        for run in self._logged():
            own = metrics.get(run.data.tags[PLACE], {})
            if not own.items() <= run.data.metrics.items():
                batch = [Metric(name, value, now, 0) for name, value in own.items()]
                self.traces.client.store.log_batch(run.info.run_id, batch, [], [])
        section = {
            "uuid": VERSIONS,
            "name": "The score by version, on the cases that all versions share",
            "display": True,
        }
        chart = {
            "uuid": "score",
            "type": "BAR",
            "metricKey": score,
            "metricSectionId": VERSIONS,
            "runsCountToCompare": 100,
        }
        view = {
            "orderByKey": f"metrics.`{VERSION_ORDER}`",
            "orderByAsc": True,
            "searchFilter": f"metrics.`{VERSION_ORDER}` > 0 and {NOT_REPLACED}",
            "runsHiddenMode": "SHOW_ALL",
            "chartsSearchFilter": score,
            "compareRunSections": [section | {"isReordered": False, "columns": 1, "cardHeight": 560}],
            "compareRunCharts": [chart | {"deleted": False, "isGenerated": False}],
        }
        self._save_view(VERSIONS, view)

    def pages(self) -> dict[str, str]:
        charted = SAVED_VIEW + VERSIONS in self.client.get_experiment(self.experiment_id).tags
        chart = f"#/experiments/{self.experiment_id}/runs?compareRunsMode=CHART&viewStateShareKey={VERSIONS}"
        return {
            "table": f"#/experiments/{self.experiment_id}/runs?viewStateShareKey={VIEW}",
            # Without the label, MLflow hides traces that are older than a week.
            "traces": f"#/experiments/{self.experiment_id}/traces?startTimeLabel=ALL",
            **({"chart": chart} if charted else {}),
        }

    def _save_view(self, name: str, view: Mapping[str, object]) -> None:
        if self.client.get_experiment(self.experiment_id).tags.get(SAVED_VIEW + name) != json.dumps(view):
            self.client.set_experiment_tag(self.experiment_id, SAVED_VIEW + name, json.dumps(view))

    def _logged(self) -> list[Run]:
        """Our runs, without any that a person made in the same experiment."""
        runs = all_pages(
            lambda token: self.client.search_runs(self.experiment_ids, NOT_REPLACED, page_token=token)
        )
        return [run for run in runs if PLACE in run.data.tags]

    def _retire(self, old: Run, heir: str) -> None:
        carry_to_run(self.client, old, heir)
        if not permitted(self.client.delete_run, old.info.run_id):
            self.client.update_run(old.info.run_id, "KILLED", f"(replaced) {old.info.run_name}"[:250])

    def _create(self, run: CellRun, *, resend: bool) -> Run:
        now = int(time.time() * 1000)
        start, end = run.times or (now, now)
        run_id = self.client.create_run(self.experiment_id, start, run.tags, run.name).info.run_id
        parameters = [Param(name, value) for name, value in run.parameters.items()]
        self.client.log_batch(run_id, params=parameters, synchronous=True)
        metrics = [Metric(name, value, now, 0) for name, value in run.metrics.items()]
        for chunk in chunk_list(metrics, validation.MAX_METRICS_PER_BATCH):
            # Straight to the store, as the client would also add them to the user's own active model.
            self.traces.client.store.log_batch(run_id, chunk, [], [])
        self.client.log_inputs(run_id, [_dataset(name, digest) for name, digest in run.datasets.items()])
        for name, text in run.texts.items():
            self.client.log_text(run_id, text, name)
        self.traces.write(run_id, run, resend=resend)
        self.client.set_terminated(run_id, end_time=end)
        return self.client.get_run(run_id)


def _dataset(name: str, digest: str) -> DatasetInput:
    dataset = Dataset(name, digest[:DIGEST_LENGTH], "leadline", json.dumps({"sha256": digest}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])
