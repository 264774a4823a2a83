"""Keeps a cell's traces in step with its trials. MLflow's usual tracing is asynchronous, and drops some."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from mlflow.entities import Span
from mlflow.store.entities import PagedList
from mlflow.tracing.client import TracingClient
from mlflow.utils import chunk_list

from leadline.core.errors import LeadlineError
from leadline.core.hashing import hash_json
from leadline.core.results import Result
from leadline.tracking.mlflow.runs import PLACE, CellRun
from leadline.tracking.mlflow.spans import trace_info, trace_spans

Item = TypeVar("Item")

TRACES_PER_CALL = 100
SPANS_PER_CALL = 500
HAS_SPANS = "mlflow.trace.spansLocation"


class Traces:
    def __init__(self, client: TracingClient, experiment_id: str) -> None:
        self.client = client
        self.experiment_id = experiment_id

    def write(self, run_id: str, run: CellRun) -> None:
        """Add what is missing and remove what is stale. A trace's id is a hash of what it shows."""
        place = run.tags[PLACE]
        wanted = {f"tr-{hash_json([self.experiment_id, place, h])[:32]}": r for h, r in run.traces.items()}
        held = self._held(place)
        whole = {trace_id for trace_id in wanted if held.get(trace_id)}
        self._delete([trace_id for trace_id in held if trace_id not in whole])
        self._add(run, {trace_id: result for trace_id, result in wanted.items() if trace_id not in whole})
        for trace_ids in chunk_list(list(wanted), TRACES_PER_CALL):
            self.client.store.link_traces_to_run(trace_ids, run_id)
        if self._held(place) != dict.fromkeys(wanted, True):
            raise LeadlineError("MLflow did not keep every trace.")

    def remove(self, place: str) -> None:
        self._delete(list(self._held(place)))

    def _add(self, run: CellRun, results: Mapping[str, Result]) -> None:
        now = time.time()
        waiting: list[Span] = []
        for trace_id, result in results.items():
            spans = trace_spans(trace_id, result, now)
            # One call writes the trace with all its scores, where `log_feedback` takes one for each score.
            self.client.start_trace(trace_info(trace_id, self.experiment_id, run, result, spans[0]))
            waiting += spans
            if len(waiting) >= SPANS_PER_CALL:
                self.client.log_spans(self.experiment_id, waiting)
                waiting = []
        self.client.log_spans(self.experiment_id, waiting)

    def _held(self, place: str) -> dict[str, bool]:
        """The ids of the cell's traces, each with whether its spans arrived."""
        traces = all_pages(
            lambda token: self.client.search_traces(
                locations=[self.experiment_id],
                filter_string=f"metadata.`{PLACE}` = '{place}'",
                max_results=500,
                include_spans=False,
                page_token=token,
            )
        )
        return {trace.info.trace_id: HAS_SPANS in trace.info.tags for trace in traces}

    def _delete(self, trace_ids: list[str]) -> None:
        for chunk in chunk_list(trace_ids, TRACES_PER_CALL):
            self.client.delete_traces(self.experiment_id, trace_ids=chunk)


def all_pages(search: Callable[[str | None], PagedList[Item]]) -> Iterator[Item]:
    page = search(None)
    yield from page
    while page.token:
        page = search(page.token)
        yield from page
