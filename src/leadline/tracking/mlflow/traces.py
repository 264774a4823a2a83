"""Keeps the traces in step with the trials. Runs that share a trial and its marks share its trace."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.entities import Run, Span, TraceInfo
from mlflow.exceptions import MlflowException
from mlflow.store.entities import PagedList
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list

from leadline.core.errors import LeadlineError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.results import Result
from leadline.tracking.mlflow.notes import CAUSE_TAGS, REPLACED, carry_to_trace, is_annotated
from leadline.tracking.mlflow.runs import PLACE, CellRun
from leadline.tracking.mlflow.spans import CHARGED, FAMILY, family, paid_attempts, trace_info, trace_spans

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
        wanted, held, now = self._wanted(run), self._kin(run), time.time()
        charged = _charged(held.values())

        def missing_spans() -> Iterator[Span]:
            for trace_id, result in wanted.items():
                if trace_id not in held:
                    charged.update(due := paid_attempts(result) - charged)
                    spans = trace_spans(trace_id, result, now, due)
                    # One call writes the trace with all its scores, where `log_feedback` takes one for each.
                    info = trace_info(trace_id, self.experiment_id, run, result, spans[0], due)
                    self.client.start_trace(info)
                    yield from spans
                elif resend or HAS_SPANS not in held[trace_id].tags:
                    yield from trace_spans(trace_id, result, now, _charged([held[trace_id]]))

        self._send(missing_spans())
        for trace_id in wanted.keys() & held.keys():
            if REPLACED in held[trace_id].tags:
                self.client.delete_trace_tag(trace_id, REPLACED)
        for trace_ids in chunk_list(list(wanted), TRACES_PER_CALL):
            self._link_to_run(trace_ids, run_id)
        if wanted.keys() - {each.trace_id for each in self._of(run_id) if HAS_SPANS in each.tags}:
            raise LeadlineError("MLflow did not keep every trace.")

    def retire(self, kept: Sequence[Run], stale: Sequence[Run], others: Sequence[Run]) -> None:
        """Delete the traces of the stale runs, unless a kept run or one of the others shows them.

        What people added moves to the new trace of the same trial. Until there is one, the old trace stays.
        """
        places = {each.data.tags[PLACE] for each in (*kept, *stale)}
        found = [each for place in places for each in self._search(f"metadata.`{PLACE}` = '{place}'")]
        found += [each for run in stale for each in self._of(run.info.run_id)]
        found += self._search(f"tags.{REPLACED} = 'true'")
        shown = {each.trace_id: each for run in kept for each in self._of(run.info.run_id)}
        successors = {_trial_of(each): each.trace_id for each in shown.values()}
        dropped = {each.trace_id: each for each in found if each.trace_id not in shown}
        for trace in filter(is_annotated, dropped.values()):
            if _trial_of(trace) in successors:
                carry_to_trace(self.client, trace, successors[_trial_of(trace)])
        unused = {trace_id for trace_id, each in dropped.items() if REPLACED not in each.tags}
        for run in others:
            for each in self._among(unused, run.info.run_id):
                unused.remove(each.trace_id)
                del dropped[each.trace_id]
        needless: list[TraceInfo] = []
        staying: list[TraceInfo] = []
        for trace in dropped.values():
            (staying if is_annotated(trace) and _trial_of(trace) not in successors else needless).append(
                trace
            )
        for experiment_id, traces in grouped(needless, lambda each: each.experiment_id).items():
            for chunk in chunk_list(traces, TRACES_PER_CALL):
                trace_ids = [each.trace_id for each in chunk]
                if not permitted(self.client.delete_traces, experiment_id, trace_ids=trace_ids):
                    staying += chunk
        for trace in staying:
            if REPLACED not in trace.tags:
                self.client.set_trace_tag(trace.trace_id, REPLACED, "true")

    def charge(self, run: CellRun) -> None:
        """Give the run's traces each cost that no trace has, since the one that had it was deleted."""
        paid = {trace_id: each for trace_id, each in self._wanted(run).items() if paid_attempts(each)}
        held = self._kin(run) if paid else {}
        charged, changed = _charged(held.values()), {}
        for trace_id in paid.keys() & held.keys():
            if due := paid_attempts(paid[trace_id]) - charged:
                charged |= due
                changed[trace_id] = due | _charged([held[trace_id]])
        now = time.time()
        trees = (trace_spans(trace_id, paid[trace_id], now, own) for trace_id, own in changed.items())
        self._send(span for tree in trees for span in tree if span.span_type == "AGENT")
        for trace_id, own in changed.items():
            self.client.set_trace_tag(trace_id, CHARGED, " ".join(sorted(own)))

    def tag_causes(self, run_id: str, tags: Mapping[str, Mapping[str, str]]) -> None:
        """Give each trace of the run its `CAUSE_TAGS`, which `tags` holds by the trace's hash, or none."""
        wanted = {self._id(digest): own for digest, own in tags.items()}
        for trace in self._of(run_id):
            for key in CAUSE_TAGS:
                value = wanted.get(trace.trace_id, {}).get(key)
                if value and value != trace.tags.get(key):
                    self.client.set_trace_tag(trace.trace_id, key, value)
                elif not value and key in trace.tags and FAMILY in trace.trace_metadata:
                    self.client.delete_trace_tag(trace.trace_id, key)

    def _id(self, digest: str) -> str:
        return f"tr-{hash_json([self.experiment_id, digest])[:32]}"

    def _wanted(self, run: CellRun) -> dict[str, Result]:
        return {self._id(digest): result for digest, result in run.traces.items()}

    def _send(self, spans: Iterable[Span]) -> None:
        for batch in _batches(spans):
            self.client.log_spans(self.experiment_id, batch)

    def _kin(self, run: CellRun) -> dict[str, TraceInfo]:
        """The traces in this experiment that may show one of the run's trials, by id."""
        families = set(map(family, run.traces.values()))
        found = (each for name in families for each in self._search(f"metadata.`{FAMILY}` = '{name}'"))
        return {each.trace_id: each for each in found if each.experiment_id == self.experiment_id}

    def _of(self, run_id: str) -> list[TraceInfo]:
        return self._search(run_id=run_id)

    def _among(self, trace_ids: Collection[str], run_id: str) -> list[TraceInfo]:
        """Those of these traces that the run shows."""
        chunks = (", ".join(map(repr, each)) for each in chunk_list(sorted(trace_ids), TRACES_PER_CALL))
        return [each for ids in chunks for each in self._search(f"attributes.request_id IN ({ids})", run_id)]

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
    return trace.tags.get("trial"), trace.tags.get("case"), trace.execution_duration


def _charged(traces: Iterable[TraceInfo]) -> set[str]:
    return {attempt for trace in traces for attempt in trace.tags.get(CHARGED, "").split()}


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
