"""Writes a cell's run into its project's experiment. The next export completes an interrupted one."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote, urlencode

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list, validation

from leadline.core.disk.files import replacing
from leadline.core.hashing import hash_file, hash_json
from leadline.core.storage.project import Project
from leadline.tracking.mlflow.experiments import open_experiment
from leadline.tracking.mlflow.lines import LINE, LineRun
from leadline.tracking.mlflow.location import Location, sqlite_uri
from leadline.tracking.mlflow.notes import DESCRIPTION, carry_to_run, with_our_text
from leadline.tracking.mlflow.runs import (
    AGENT,
    CAUSES,
    CONTENT,
    IDENTITY,
    PAGE,
    PLACE,
    TRIALS,
    CellRun,
    CellStory,
    legal_name,
)
from leadline.tracking.mlflow.traces import Traces, all_pages, permitted

VIEW = "leadline"
VERSIONS = "leadline-versions"
SAVED_VIEW = "mlflow.sharedViewState."
DIGEST_LENGTH = 32
DAY = timedelta(days=1)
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
            "searchFilter": f"metrics.planned > 0 and {NOT_REPLACED}",
        }
        self._save_view(VIEW, view)

    def is_explained(self, places: Collection[str]) -> bool:
        return all(CAUSES in run.data.tags for run in self._logged() if run.data.tags[PLACE] in places)

    def explain(self, accounts: Mapping[str, CellStory]) -> None:
        """Write what has changed in the accounts of the runs with these `PLACE` tags."""
        for run in self._logged():
            run_id, tags = run.info.run_id, run.data.tags
            account = accounts.get(tags[PLACE])
            # A run with other trials than this clone has is not for this clone to describe.
            if not account or tags.get(TRIALS) != str(len(account.cell.ended)):
                continue
            if not account.metrics.items() <= run.data.metrics.items():
                self._log_metrics(run_id, [(name, value, 0) for name, value in account.metrics.items()])
            self._describe(run, account.description)
            if tags.get(CAUSES) != (digest := hash_json(account.causes)):
                self.traces.tag_causes(run_id, account.causes)
                self.client.set_tag(run_id, CAUSES, digest, synchronous=True)

    def draw_lines(self, lines: Sequence[tuple[LineRun, str]]) -> None:
        """A line that has changed gets a new run, since MLflow cannot take a metric's point back."""
        logged = self._logged(LINE)
        usable = {
            each.data.tags[CONTENT]: each
            for each in logged
            if (each.info.status, each.info.experiment_id) == ("FINISHED", self.experiment_id)
        }
        kept: dict[str, str] = {}
        for line, description in lines:
            if not (run := usable.get(line.tags[CONTENT])):
                run = self.client.create_run(self.experiment_id, tags=line.tags, run_name=line.name)
                self._log_metrics(run.info.run_id, line.points)
                self.client.set_terminated(run.info.run_id)
            self._describe(run, description)
            kept[run.info.run_id] = line.identity
        heirs = {identity: run_id for run_id, identity in kept.items()}
        for old in logged:
            if old.info.run_id not in kept:
                self._retire(old, heirs.get(old.data.tags[LINE]))
        keys = {line.metric: line.key for line, _ in lines}
        views = {f"{VERSIONS}-{each}" if place else VERSIONS: each for place, each in enumerate(keys)}
        for name, metric in views.items():
            self._save_view(name, _chart_view(metric, keys[metric]))
        for name in set(self._chart_views()) - views.keys():
            permitted(self.client.delete_experiment_tag, self.experiment_id, SAVED_VIEW + name)

    def pages(self) -> dict[str, str]:
        root, now = f"#/experiments/{self.experiment_id}", datetime.now(UTC)
        first = min((run.info.start_time / 1000 for run in self._logged()), default=now.timestamp())
        # The dashboard has no label for all times, and opens on the last week.
        times = {"startTime": datetime.fromtimestamp(first, UTC) - DAY, "endTime": now + DAY}
        period = urlencode({name: f"{each:%Y-%m-%dT%H:%M:%SZ}" for name, each in times.items()})
        charts = {
            f"chart{name.removeprefix(VERSIONS).replace('-', ' ', 1)}": quote(name)
            for name in self._chart_views()
        }
        return {
            "table": f"{root}/runs?viewStateShareKey={VIEW}",
            # Without the label, MLflow hides traces that are older than a week.
            "traces": f"{root}/traces?startTimeLabel=ALL",
            **{
                page: f"{root}/runs?compareRunsMode=CHART&viewStateShareKey={key}"
                for page, key in charts.items()
            },
            "costs": f"{root}/overview/usage?startTimeLabel=CUSTOM&{period}",
        }

    def _chart_views(self) -> list[str]:
        tags = sorted(self.client.get_experiment(self.experiment_id).tags)
        return [each.removeprefix(SAVED_VIEW) for each in tags if each.startswith(SAVED_VIEW + VERSIONS)]

    def _save_view(self, name: str, view: Mapping[str, object]) -> None:
        if self.client.get_experiment(self.experiment_id).tags.get(SAVED_VIEW + name) != json.dumps(view):
            self.client.set_experiment_tag(self.experiment_id, SAVED_VIEW + name, json.dumps(view))

    def _logged(self, kind: str = PLACE) -> list[Run]:
        """Our runs that have this tag, without any that a person made in the same experiment."""
        runs = all_pages(
            lambda token: self.client.search_runs(self.experiment_ids, NOT_REPLACED, page_token=token)
        )
        return [run for run in runs if kind in run.data.tags]

    def _describe(self, run: Run, text: str) -> None:
        before = run.data.tags.get(DESCRIPTION, "")
        if (after := with_our_text(before, text)) != before:
            self.client.set_tag(run.info.run_id, DESCRIPTION, after, synchronous=True)

    def _log_metrics(self, run_id: str, points: Sequence[tuple[str, float, int]]) -> None:
        """Each point is a name, a value and a step."""
        now = int(time.time() * 1000)
        metrics = [Metric(name, value, now, step) for name, value, step in points]
        for chunk in chunk_list(metrics, validation.MAX_METRICS_PER_BATCH):
            # Straight to the store, as the client would also add them to the user's own active model.
            self.traces.client.store.log_batch(run_id, chunk, [], [])

    def _retire(self, old: Run, heir: str | None) -> None:
        if heir:
            carry_to_run(self.client, old, heir)
        if not permitted(self.client.delete_run, old.info.run_id):
            self.client.update_run(old.info.run_id, "KILLED", f"(replaced) {old.info.run_name}"[:250])

    def _create(self, run: CellRun, *, resend: bool) -> Run:
        now = int(time.time() * 1000)
        start, end = run.times or (now, now)
        run_id = self.client.create_run(self.experiment_id, start, run.tags, run.name).info.run_id
        parameters = [Param(name, value) for name, value in run.parameters.items()]
        self.client.log_batch(run_id, params=parameters, synchronous=True)
        self._log_metrics(run_id, [(name, value, 0) for name, value in run.metrics.items()])
        self.client.log_inputs(run_id, [_dataset(name, digest) for name, digest in run.datasets.items()])
        for name, text in run.texts.items():
            self.client.log_text(run_id, text, name)
        self.traces.write(run_id, run, resend=resend)
        self.client.set_terminated(run_id, end_time=end)
        return self.client.get_run(run_id)


def _chart_view(metric: str, key: str) -> dict[str, object]:
    """The key to the steps is the section's name, since MLflow titles a chart with its metric."""
    section = {"uuid": VERSIONS, "name": key, "display": True, "isReordered": False}
    chart = {"uuid": "score", "type": "LINE", "metricKey": metric, "metricSectionId": VERSIONS}
    chart |= {"xAxisKey": "step", "scaleType": "linear"}
    shown = {"displayPoints": True, "lineSmoothness": 0, "runsCountToCompare": 100}
    return {
        "searchFilter": f"tags.line = '{metric}' and {NOT_REPLACED}",
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section | {"columns": 1, "cardHeight": 560}],
        "compareRunCharts": [{**chart, **shown, "deleted": False, "isGenerated": False}],
    }


def _dataset(name: str, digest: str) -> DatasetInput:
    dataset = Dataset(name, digest[:DIGEST_LENGTH], "leadline", json.dumps({"sha256": digest}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "evaluation")])
