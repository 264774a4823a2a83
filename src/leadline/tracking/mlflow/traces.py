"""Keeps a cell's traces in step with its trials, and carries over what people added in MLflow."""

import copy
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.entities import Assessment, Run, Span, TraceInfo
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list

from leadline.core.cells import parse_names
from leadline.core.errors import LeadlineError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.tracking.mlflow.runs import COMMIT, NAME, PLACE, CellRun
from leadline.tracking.mlflow.spans import SOURCE, trace_info, trace_spans

REPLACED = "replaced"
"""The tag of a trace that shows no current result, but could not be deleted."""
OWN_RUN_TAGS = {"partial", COMMIT, "mlflow.runName", "mlflow.user"}
OWN_FILES = {"results.json", "failed_checks.txt", "parameters", "index.html"}
OWN_TRACE_TAGS = {
    "study",
    "model",
    "effort",
    "condition",
    "case",
    "repeat",
    "status",
    "run",
    "trial",
    "replayed",
    REPLACED,
}


def carry_to_run(client: MlflowClient, old: Run, new_id: str) -> None:
    """Copy a run's added tags, description, name and files. MLflow keeps the description in a tag."""
    new = client.get_run(new_id)
    for key, value in old.data.tags.items():
        if not (key.startswith("leadline.") or key in OWN_RUN_TAGS or key in new.data.tags):
            client.set_tag(new_id, key, value, synchronous=True)
    if old.data.tags.get(NAME, old.info.run_name) != old.info.run_name:
        client.update_run(new_id, name=old.info.run_name)
    for file in client.list_artifacts(old.info.run_id):
        if file.path not in OWN_FILES:
            with tempfile.TemporaryDirectory() as folder:
                client.download_artifacts(old.info.run_id, file.path, folder)
                client.log_artifacts(new_id, folder)


def is_annotated(trace: TraceInfo) -> bool:
    return bool(_added_tags(trace)) or any(map(_is_added, trace.assessments))


def carry_to_trace(client: TracingClient, old: TraceInfo, new_id: str) -> None:
    """Copy a trace's added tags and assessments, notes among them. What is there already is skipped."""
    new = client.get_trace_info(new_id)
    for key, value in _added_tags(old).items():
        if key not in new.tags:
            client.set_trace_tag(new_id, key, value)
    there = {_identity(each): each.assessment_id for each in new.assessments}
    new_ids = {each.assessment_id: there.get(_identity(each)) for each in old.assessments}
    # An assessment comes after the one that it overrides.
    for added in sorted(filter(_is_added, old.assessments), key=lambda each: each.create_time_ms or 0):
        if _identity(added) not in there:
            twin = copy.copy(added)
            twin.assessment_id, twin.valid, twin.overrides = None, True, new_ids.get(added.overrides)
            new_ids[added.assessment_id] = client.log_assessment(new_id, twin).assessment_id


def _added_tags(trace: TraceInfo) -> dict[str, str]:
    return {
        key: value
        for key, value in trace.tags.items()
        if not (key in OWN_TRACE_TAGS or key.startswith(("mlflow.trace", "mlflow.artifactLocation")))
    }


def _is_added(assessment: Assessment) -> bool:
    """One of ours that was edited counts as added."""
    is_edited = assessment.last_update_time_ms != assessment.create_time_ms
    return is_edited or assessment.source.source_id != SOURCE.source_id


def _identity(assessment: Assessment) -> tuple[object, ...]:
    """The same on a trace and on its successor."""
    if not _is_added(assessment):
        return (assessment.name,)
    return assessment.name, assessment.source.source_id, assessment.span_id, assessment.create_time_ms


Item = TypeVar("Item")

TRACES_PER_CALL = 100
BYTES_PER_CALL = 900_000
"""A batch of spans is one request, and nginx takes 1 MB by default."""
HAS_SPANS = "mlflow.trace.spansLocation"


class Traces:
    def __init__(self, client: MlflowClient, experiment_ids: Sequence[str]) -> None:
        self.client = TracingClient(client.tracking_uri)
        self._link_to_run = client.link_traces_to_run
        self.experiment_ids = list(experiment_ids)
        self.experiment_id = experiment_ids[0]

    def write(self, run_id: str, run: CellRun, *, resend: bool) -> None:
        """Add the run's missing traces. A trace's id is a hash of what it shows.

        `resend` sends every span again, since an interrupted export may have sent only some of a trace's.
        """
        place, now = run.tags[PLACE], time.time()
        wanted = {f"tr-{hash_json([self.experiment_id, place, h])[:32]}": r for h, r in run.traces.items()}
        held = {each.trace_id: each for each in self._at(place)}

        def missing_spans() -> Iterator[Span]:
            for trace_id, result in wanted.items():
                if trace_id in held and HAS_SPANS in held[trace_id].tags and not resend:
                    continue
                spans = trace_spans(trace_id, result, now)
                if trace_id not in held:
                    # One call writes the trace with all its scores, where `log_feedback` takes one for each.
                    self.client.start_trace(trace_info(trace_id, self.experiment_id, run, result, spans[0]))
                yield from spans

        for batch in _batches(missing_spans()):
            self.client.log_spans(self.experiment_id, batch)
        for trace_id in wanted.keys() & held.keys():
            if REPLACED in held[trace_id].tags:
                self.client.delete_trace_tag(trace_id, REPLACED)
        for trace_ids in chunk_list(list(wanted), TRACES_PER_CALL):
            self._link_to_run(trace_ids, run_id)
        if wanted.keys() - {each.trace_id for each in self._at(place) if HAS_SPANS in each.tags}:
            raise LeadlineError("MLflow did not keep every trace.")

    def retire(self, places: Collection[str], run_ids: Collection[str]) -> None:
        """Delete the traces at these places that none of these runs shows.

        What people added moves to the new trace of the same trial. Until there is one, the old trace stays.
        """
        stale = {each.trace_id: each for place in places for each in self._at(place)}
        stale |= {each.trace_id: each for each in self._search(f"tags.{REPLACED} = 'true'")}
        shown = [each for run_id in run_ids if stale for each in self._search(run_id=run_id)]
        successors = {_trial_of(each): each.trace_id for each in shown}
        needless, staying = [], []
        for trace_id in stale.keys() - {each.trace_id for each in shown}:
            trace = stale[trace_id]
            if is_annotated(trace) and _trial_of(trace) not in successors:
                staying.append(trace)
                continue
            if is_annotated(trace):
                carry_to_trace(self.client, trace, successors[_trial_of(trace)])
            needless.append(trace)
        for experiment_id, traces in grouped(needless, lambda each: each.experiment_id).items():
            for chunk in chunk_list(traces, TRACES_PER_CALL):
                trace_ids = [each.trace_id for each in chunk]
                if not permitted(self.client.delete_traces, experiment_id, trace_ids=trace_ids):
                    staying += chunk
        for trace in staying:
            if REPLACED not in trace.tags:
                self.client.set_trace_tag(trace.trace_id, REPLACED, "true")

    def _at(self, place: str) -> list[TraceInfo]:
        return self._search(f"metadata.`{PLACE}` = '{place}'")

    def _search(self, condition: str | None = None, run_id: str | None = None) -> list[TraceInfo]:
        traces = all_pages(
            lambda token: self.client.search_traces(
                locations=self.experiment_ids,
                filter_string=condition,
                run_id=run_id,
                max_results=500,
                include_spans=False,
                page_token=token,
            )
        )
        return [trace.info for trace in traces if PLACE in trace.info.trace_metadata]


def _trial_of(trace: TraceInfo) -> tuple[object, ...]:
    """The same however a trial is scored. The duration tells two attempts at it apart."""
    condition = parse_names(condition=trace.tags.get("condition", "")).condition
    return trace.tags.get("trial"), trace.tags.get("case"), condition, trace.execution_duration


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    total = 0
    for span in spans:
        size = span.to_otel_proto().ByteSize()
        if batch and total + size > BYTES_PER_CALL:
            yield batch
            batch, total = [], 0
        batch.append(span)
        total += size
    if batch:
        yield batch


def permitted(call: Callable[..., object], *arguments: object, **named: object) -> bool:
    """Make the call, and return whether the server allowed it. Its permission `EDIT` cannot delete."""
    try:
        call(*arguments, **named)
    except MlflowException as refusal:
        if refusal.error_code != "PERMISSION_DENIED":
            raise
        return False
    return True


def all_pages(search: Callable[[str | None], PagedList[Item]]) -> Iterator[Item]:
    page = search(None)
    yield from page
    while page.token:
        page = search(page.token)
        yield from page
