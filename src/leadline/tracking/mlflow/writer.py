"""Writes a cell's run to MLflow, in an order that lets the next export complete an interrupted one."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list, validation

from leadline.core.disk.files import replacing
from leadline.core.hashing import hash_json
from leadline.tracking.mlflow.location import Location, LoggedRun, sqlite_uri
from leadline.tracking.mlflow.runs import (
    ARTIFACTS,
    CHARTED,
    PLACE,
    VERSION_ORDER,
    CellRun,
    legal_name,
)
from leadline.tracking.mlflow.traces import Traces, all_pages

VIEW = "leadline"
VERSIONS = "leadline-versions"
SAVED_VIEW = "mlflow.sharedViewState."
DIGEST_LENGTH = 32


def connect(location: Location, experiment: str) -> "Writer":
    """Open the experiment, and create it and its database if they are missing."""
    if location.database and not location.database.exists():
        # Made under another name, since MLflow cannot open a database whose creation was interrupted.
        with replacing(location.database) as scratch:
            _disconnect(sqlite_uri(scratch))
            Path(f"{location.database}-journal").unlink(missing_ok=True)
    _disconnect(location.uri)
    client = MlflowClient(location.uri)
    return Writer(client, _experiment_id(client, location, experiment))


def _disconnect(uri: str) -> None:
    """Open the store and close its connections, which would go on writing to a file that was deleted."""
    if engine := getattr(TracingClient(uri).store, "engine", None):
        engine.dispose()


def _experiment_id(client: MlflowClient, location: Location, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        folder = None if location.is_server else (location.artifacts / legal_name(name)).as_uri()
        return client.create_experiment(name, folder)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


class Writer:
    def __init__(self, client: MlflowClient, experiment_id: str) -> None:
        self.client = client
        self.experiment_id = experiment_id
        self.traces = Traces(TracingClient(client.tracking_uri), experiment_id)

    def write(self, run: CellRun, artifacts: Sequence[Path], artifacts_hash: str) -> bool:
        """Leave this cell with one finished run, and return whether it is new."""
        rivals = run.rivals(self.logged())
        current = run.current(rivals)
        for stale in rivals:
            if stale is not current:
                self._retire(stale, run.tags[PLACE])
        kept = current or self._create(run)
        if artifacts and kept.tags.get(ARTIFACTS) != artifacts_hash:
            for path in artifacts:
                if path.is_dir():
                    self.client.log_artifacts(kept.id, str(path), path.name)
                else:
                    self.client.log_artifact(kept.id, str(path))
            self.client.set_tag(kept.id, ARTIFACTS, artifacts_hash, synchronous=True)
        return current is None

    def save_table_view(self, headline: Sequence[str], factors: Sequence[str]) -> None:
        """Save the columns of the experiment's table, which shows no metric until a view selects it."""
        metrics = [f"metrics.`{legal_name(name)}`" for name in (*headline, "cost_usd", "scored", "errors")]
        names = ("model", "effort", "condition", *factors, "valid")
        view = {
            "selectedColumns": [*metrics, *(f"params.`{legal_name(name)}`" for name in names)],
            "orderByKey": metrics[0],
            "orderByAsc": False,
        }
        self.client.set_experiment_tag(self.experiment_id, SAVED_VIEW + VIEW, json.dumps(view))

    def chart_versions(self, metrics: Mapping[str, Mapping[str, float]], score: str) -> None:
        """Add metrics to the runs with these `PLACE` tags, and save a view that charts `score` by version."""
        now = int(time.time() * 1000)
        for run in self.logged():
            if (own := metrics.get(run.tags.get(PLACE, ""))) and run.tags.get(CHARTED) != hash_json(own):
                batch = [Metric(name, value, now, 0) for name, value in own.items()]
                self.traces.client.store.log_batch(run.id, batch, [], [RunTag(CHARTED, hash_json(own))])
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
            "searchFilter": f"metrics.`{VERSION_ORDER}` > 0",
            "runsHiddenMode": "SHOW_ALL",
            "chartsSearchFilter": score,
            "compareRunSections": [section | {"isReordered": False, "columns": 1, "cardHeight": 560}],
            "compareRunCharts": [chart | {"deleted": False, "isGenerated": False}],
        }
        self.client.set_experiment_tag(self.experiment_id, SAVED_VIEW + VERSIONS, json.dumps(view))

    def pages(self) -> dict[str, str]:
        charted = SAVED_VIEW + VERSIONS in self.client.get_experiment(self.experiment_id).tags
        chart = f"#/experiments/{self.experiment_id}/runs?compareRunsMode=CHART&viewStateShareKey={VERSIONS}"
        return {
            "table": f"#/experiments/{self.experiment_id}/runs?viewStateShareKey={VIEW}",
            # Without the label, MLflow hides traces that are older than a week.
            "traces": f"#/experiments/{self.experiment_id}/traces?startTimeLabel=ALL",
            **({"chart": chart} if charted else {}),
        }

    def logged(self) -> list[LoggedRun]:
        runs = all_pages(lambda token: self.client.search_runs([self.experiment_id], page_token=token))
        return [LoggedRun(run.info.run_id, run.info.status == "FINISHED", run.data.tags) for run in runs]

    def _retire(self, stale: LoggedRun, place: str) -> None:
        """Delete a run. If its successor has the same `PLACE`, its traces stay for that one to reuse."""
        if stale.tags[PLACE] != place:
            self.client.set_terminated(stale.id, "KILLED")
            self.traces.remove(stale.tags[PLACE])
        self.client.delete_run(stale.id)

    def _create(self, run: CellRun) -> LoggedRun:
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
        self.traces.write(run_id, run)
        self.client.set_terminated(run_id, end_time=end)
        return LoggedRun(run_id, True, run.tags)


def _dataset(name: str, digest: str) -> DatasetInput:
    dataset = Dataset(name, digest[:DIGEST_LENGTH], "leadline", json.dumps({"sha256": digest}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])
