"""A trial as an MLflow trace: a span for each step, and an assessment for each score."""

import json
import re
from collections.abc import Collection, Iterator

from mlflow.entities import (
    Assessment,
    AssessmentError,
    AssessmentSource,
    Expectation,
    Feedback,
    Span,
    TraceInfo,
    TraceLocation,
    TraceState,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode
from pydantic import JsonValue

from leadline.core.cases import HELD_OUT
from leadline.core.cells import parse_names
from leadline.core.hashing import hash_json
from leadline.core.records import REPLAYED, Json, Record, Step, Usage
from leadline.core.results import CORRECT, DOUBTFUL, Result
from leadline.core.trials import Trial
from leadline.tracking.mlflow.runs import PLACE, CellRun, attempt_id, legal_name

SOURCE = AssessmentSource("CODE", "leadline")
PREVIEW = 500
LONGEST_REFERENCE = 2000
LONGEST_REASON = 10_000
FAMILY = "leadline.family"
"""In a trace's metadata: a hash that all traces of one trial share, so that a search for them is short."""
CHARGED = "leadline.charged"
"""A trace's tag: the attempts whose cost its spans give to the dashboard. No other trace gives the same."""


def family(result: Result) -> str:
    """A later stage may be shared by trials whose first stages had other conditions."""
    trial = result.trial
    return hash_json([trial.contestant.identity, None if trial.stage else trial.condition.identity()])


def paid_attempts(result: Result) -> set[str]:
    return {attempt_id(record) for record in result.records if record.outcome.usage.usd}


def trace_info(
    trace_id: str, experiment_id: str, run: CellRun, result: Result, root: Span, charged: Collection[str]
) -> TraceInfo:
    cell, mark = result.cell, _mark(result)
    # Names that stay true when a later version or setting takes the plain ones.
    condition = cell.versioned_condition if cell.versions else cell.base_condition
    tags = cell.labels | {"model": cell.base_model, "condition": condition}
    tags |= {"case": result.case.id, "repeat": str(result.trial.repeat), "status": result.status}
    tags |= {"mark": mark, "run": run.name, "trial": result.trial.key}
    tags |= {REPLAYED: result.bought_on} if result.bought_on else {}
    tags |= {CHARGED: " ".join(sorted(charged))} if charged else {}
    answer = result.records[-1].outcome.answer if result.grade.answer is None else result.grade.answer
    cost = json.dumps({"total_cost": result.spent_usd})
    return TraceInfo(
        trace_id=trace_id,
        trace_location=TraceLocation.from_experiment_id(experiment_id),
        request_time=root.start_time_ns // 1_000_000,
        execution_duration=round(1000 * (result.seconds or 0)),
        state=TraceState.ERROR if result.status == "error" else TraceState.OK,
        # MLflow pairs two runs' traces by their requests, and its list opens on these two columns.
        request_preview=f"{root.name}: {_asked(result)}".removesuffix(": ")[:PREVIEW],
        response_preview=f"{mark}: {answer} ({run.name})"[:PREVIEW],
        trace_metadata={
            "mlflow.trace_schema.version": "3",
            "mlflow.trace.tokenUsage": json.dumps(_tokens(result.usage)),
            **({} if result.cost_usd is None else {"mlflow.trace.cost": cost}),
            PLACE: run.tags[PLACE],
            FAMILY: family(result),
            "mlflow.traceInputs": json.dumps({"case": result.case.id, "repeat": result.trial.repeat}),
        },
        tags={"mlflow.traceName": root.name, **tags},
        assessments=list(_assessments(trace_id, result)),
    )


def _mark(result: Result) -> str:
    if result.case.id == HELD_OUT:
        return "held out"
    if (value := result.value()) is None:
        return "error" if result.status == "error" else "unscored"
    return "doubtful" if result.value(DOUBTFUL) else "correct" if value >= 1 else "wrong"


def _asked(result: Result) -> object:
    """What a case asks under any condition, where its input says so apart from the prompt."""
    return result.case.input.data.get("question") or result.case.tags.get("package") or ""


def _assessments(trace_id: str, result: Result) -> Iterator[Assessment]:
    for name, score in result.grade.scores.items():
        reason = score.reason[:LONGEST_REASON]
        if score.error:
            error = AssessmentError("SCORER_ERROR", reason)
            yield Feedback(legal_name(name), error=error, source=SOURCE, trace_id=trace_id)
        elif score.value is not None:
            value = bool(score.value) if name == CORRECT and score.value in (0, 1) else score.value
            yield Feedback(
                legal_name(name), value, source=SOURCE, trace_id=trace_id, rationale=reason or None
            )
    reference = result.case.reference
    if reference is not None and len(json.dumps(reference)) <= LONGEST_REFERENCE:
        yield Expectation("reference", reference, SOURCE, trace_id)


def trace_spans(trace_id: str, result: Result, now: float, charged: Collection[str]) -> list[Span]:
    """A result's spans, the root first. A trial that was stored without its time starts `now`."""
    tree = _Tree(trace_id, charged)
    stages = [(stage.trial, stage.record) for stage in result.stages if stage.record]
    name = f"{result.case.id} r{result.trial.repeat}"[:200]
    if len(stages) == 1:
        tree.add_trial(name, *stages[0], now, parent=None)
        return tree.spans
    starts, ends = zip(*(_times(record, now) for _, record in stages), strict=True)
    shown = _shown("CHAIN", {"prompt": result.case.input.prompt}, result.grade.answer)
    root = tree.add(name, None, (min(starts), max(ends)), shown, failed=result.status == "error")
    for trial, record in stages:
        tree.add_trial(trial.stage or "trial", trial, record, now, parent=root)
    return tree.spans


class _Tree:
    def __init__(self, trace_id: str, charged: Collection[str]) -> None:
        self.trace_id = trace_id
        self.charged = charged
        self.spans: list[Span] = []

    def add_trial(
        self, name: str, trial: Trial, record: Record, now: float, parent: SpanContext | None
    ) -> None:
        outcome = record.outcome
        start, end = _times(record, now)
        # An imported trial's system prompt is not known.
        told = {"prompt"} if trial.contestant.imported else {"system", "prompt"}
        asked = trial.briefed().model_dump(include=told, exclude_defaults=True)
        shown = _shown("AGENT", dict(sorted(asked.items(), reverse=True)), outcome.answer)
        shown |= _charge(trial, record) if attempt_id(record) in self.charged else {}
        shown |= {"trial": record.key, "status": outcome.status, "reason": outcome.reason}
        agent = self.add(name, parent, (start, end), shown, failed=outcome.status == "error")
        previous = start
        for step in outcome.transcript:
            # MLflow sorts spans by their start, so steps without a time are set a moment apart.
            finish = max(start + (step.at or 0), previous + 1e-5)
            self.add(step.tool[:200] or step.kind, agent, (previous, finish), _step(step), step.failed)
            previous = finish

    def add(
        self, name: str, parent: SpanContext | None, times: tuple[float, float], shown: Json, failed: bool
    ) -> SpanContext:
        trace_number = int(self.trace_id.removeprefix("tr-"), 16)
        context = SpanContext(trace_number, len(self.spans) + 1, is_remote=False)
        attributes = {"mlflow.traceRequestId": self.trace_id, **shown}
        span = ReadableSpan(
            name=name,
            context=context,
            parent=parent,
            resource=Resource.get_empty(),
            attributes={key: json.dumps(value) for key, value in attributes.items()},
            status=Status(StatusCode.ERROR if failed else StatusCode.OK),
            start_time=int(times[0] * 1e9),
            end_time=int(times[1] * 1e9),
        )
        self.spans.append(Span(span))
        return context


def _charge(trial: Trial, record: Record) -> Json:
    """The dashboard adds up the costs of spans that name a model, or else a provider."""
    protocol = str(trial.contestant.identity.get("protocol", ""))
    return {
        "mlflow.llm.cost": {"total_cost": record.outcome.spent_usd},
        "mlflow.llm.model": parse_names(trial.contestant.model).model,
        "mlflow.llm.provider": protocol.partition("/")[0].removeprefix("@") or "other",
    }


def _times(record: Record, now: float) -> tuple[float, float]:
    start = record.started or now
    return start, start + (record.outcome.seconds or 0)


def _step(step: Step) -> Json:
    kind = {"model": "LLM", "tool": "TOOL", "note": "UNKNOWN"}[step.kind]
    shown = _shown(kind, step.arguments, step.text)
    if step.kind == "tool":
        shown = _shown(
            kind, {name: _as_code(value) for name, value in step.arguments.items()}, _as_code(step.text)
        )
    if step.usage:
        shown["mlflow.chat.tokenUsage"] = _tokens(step.usage)
        shown["spent_usd"] = 0.0 if REPLAYED in step.details else step.usage.usd
    if REPLAYED in step.details:
        shown[REPLAYED] = step.details[REPLAYED]
    return shown


def _as_code(value: JsonValue) -> JsonValue:
    """MLflow shows text as Markdown, which would turn `2*3*7` into 237."""
    if not isinstance(value, str) or not value:
        return value
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", value)))
    return f"{fence}\n{value.rstrip()}\n{fence}"


def _shown(kind: str, inputs: Json, outputs: JsonValue) -> Json:
    shown: Json = {"mlflow.spanType": kind, "mlflow.spanOutputs": outputs}
    return {**shown, "mlflow.spanInputs": inputs} if inputs else shown


def _tokens(usage: Usage) -> Json:
    """Usage as MLflow counts it: its input tokens include those that a cache read or wrote."""
    return {
        "input_tokens": usage.tokens - usage.output_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    }
