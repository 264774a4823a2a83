"""A study's trials as Inspect AI logs: one for each cell, as a log holds one model."""

import json
import logging
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from inspect_ai import log as logs
from inspect_ai.event import Event, InfoEvent, ModelEvent, ScoreEvent, ToolEvent
from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.scorer import Score as InspectScore
from inspect_ai.tool import ToolCall, ToolCallError

from leadline.core.cases import Input
from leadline.core.cells import file_name
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.records import Json, Record, Step, Usage
from leadline.core.results import Result, Stage
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable
from leadline.stats.intervals import Estimate
from leadline.tracking.inspect.scores import METADATA_KEY

log = logging.getLogger(__name__)


def model_usage(usage: Usage) -> ModelUsage:
    return ModelUsage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        total_tokens=usage.tokens,
        input_tokens_cache_write=usage.cache_write_tokens,
        input_tokens_cache_read=usage.cache_read_tokens,
        total_cost=usage.usd,
    )


def _opening(task: Input) -> list[ChatMessage]:
    system: list[ChatMessage] = [ChatMessageSystem(content=task.system)] if task.system else []
    return [*system, ChatMessageUser(content=task.prompt)]


class Transcript:
    """The stages of one result, one after the other."""

    def __init__(self, model: str, stages: Sequence[Stage]) -> None:
        self.messages: list[ChatMessage] = []
        self.events: list[Event] = []
        self._model = model
        self._shown = 0
        self._started = 0.0
        for stage in stages:
            if stage.record:
                self._add_stage(stage, stage.record)

    def _add_stage(self, stage: Stage, record: Record) -> None:
        outcome = record.outcome
        self._started = record.started or 0.0
        self.messages += _opening(stage.trial.case.input)
        if stage.trial.stage:
            self._add(Step(kind="note", text=f"Stage: {stage.trial.stage}", at=0))
        for step in outcome.transcript:
            self._add(step)
        said = [step.text for step in outcome.transcript if step.kind == "model" and step.text]
        if outcome.answer and said[-1:] != [outcome.answer]:
            self._add(Step(kind="model", text=outcome.answer, at=outcome.seconds))

    def _add(self, step: Step) -> None:
        moment = datetime.fromtimestamp(self._started + (step.at or 0), UTC)
        when = {"timestamp": moment, "working_start": step.at or 0}
        if step.kind == "note":
            self.events.append(InfoEvent(source="leadline", data={"note": step.text, **step.details}, **when))
        elif step.kind == "model":
            self._add_reply(step, when)
        else:
            self._add_call(step, when)

    def _add_reply(self, step: Step, when: dict[str, Any]) -> None:
        output = ModelOutput.from_content(self._model, step.text)
        output.usage = model_usage(step.usage) if step.usage else None
        # Only what is new since the last reply, or a long trial's log would grow with its length squared.
        fresh = self.messages[self._shown :]
        self.events.append(
            ModelEvent(
                model=self._model,
                input=fresh,
                tools=[],
                tool_choice="auto",
                config=GenerateConfig(),
                output=output,
                **when,
            )
        )
        self.messages.append(output.message)
        self._shown = len(self.messages)

    def _add_call(self, step: Step, when: dict[str, Any]) -> None:
        call = ToolCall(id=f"call_{len(self.events)}", function=step.tool, arguments=dict(step.arguments))
        if not isinstance(asking := self.messages[-1], ChatMessageAssistant):
            self.messages.append(asking := ChatMessageAssistant(content=""))
        asking.tool_calls = [call]
        error = ToolCallError("unknown", step.text) if step.failed else None
        # A scorer may read the details, as the grounding linter does.
        metadata = {METADATA_KEY: step.details} if step.details else None
        self.messages.append(
            ChatMessageTool(
                content=step.text, tool_call_id=call.id, function=step.tool, error=error, metadata=metadata
            )
        )
        self.events.append(
            ToolEvent(
                id=call.id,
                function=step.tool,
                arguments=step.arguments,
                result=step.text,
                error=error,
                **when,
            )
        )


def export_logs(evaluation: Evaluation, out: Path, *, held_out: bool = False) -> list[Path]:
    """`out` is a folder, or an `.eval` file if there is one cell."""
    sheet, run = ScoreSheet.from_evaluation(evaluation), uuid.uuid4().hex
    table = ResultsTable.of(evaluation)
    shown = table if held_out else table.where(held_out=False)
    if hidden := len(table) - len(shown):
        log.info("%d trials of held-out cases are left out. --held-out exports them too.", hidden)
    sheet = sheet if held_out else _without_held_out(sheet)
    cells = shown.cells
    if out.suffix == ".eval" and len(cells) > 1:
        raise InputError(
            f"A log holds one cell, and {len(cells)} fit. Give --out a folder, or name the cell."
        )
    paths = []
    for each in cells:
        path = out if out.suffix == ".eval" else out / f"{file_name(sheet.study)}_{each.cell.name}.eval"
        path.parent.mkdir(parents=True, exist_ok=True)
        logs.write_eval_log(_log(each, sheet, run), path.absolute())
        paths.append(path)
    return paths


def _without_held_out(sheet: ScoreSheet) -> ScoreSheet:
    """The head of a sheet goes into every log, and holds each case's id and reference."""
    observed = {case: value for case, value in sheet.observed.items() if case not in sheet.held_out}
    cases = {case: facts for case, facts in sheet.cases.items() if case not in sheet.held_out}
    return sheet.model_copy(update={"observed": observed, "cases": cases, "held_out": ()})


def log_metadata(sheet: ScoreSheet, result: Result) -> Json:
    """What turns the log of this result's cell back into a score sheet."""
    name = result.cell.name
    own = sheet.model_copy(
        update={"agents": {name: sheet.agents[name]}, "settings": {name: sheet.settings[name]}}
    )
    cell = ScoreRow.of(result).model_dump(include={"model", "effort", "condition", "role"})
    return {METADATA_KEY: {"sheet": own.model_dump(mode="json", exclude={"rows"}), "cell": cell}}


def sample_metadata(result: Result) -> Json:
    kept = {"group", "held_out", "reference", "status", "cost_usd", "seconds", "answer", "trial"}
    kept |= {"draw", "bought_on", "replayed_usd", "withheld"}
    row = ScoreRow.of(result).model_dump(mode="json", include=kept)
    return {**result.case.tags, "trial": result.trial.key, METADATA_KEY: row}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def inspect_score(result: Result, name: str) -> InspectScore:
    """A score that does not apply is unscored, which Inspect's metrics skip. They would count "N" as 0."""
    score, answer = result.grade.scores[name], as_text(result.grade.answer)
    if score.value is None:
        return InspectScore.unscored(answer=answer, explanation=score.reason, metadata={"error": score.error})
    return InspectScore(value=score.value, answer=answer, explanation=score.reason)


def failure(result: Result) -> str:
    return result.error or "This trial has not been run."


def _log(table: ResultsTable, sheet: ScoreSheet, run: str) -> logs.EvalLog:
    cell, results, scored = table.cell, table.results, table.counts["scored"]
    ids = list(table.groups)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return logs.EvalLog(
        status="success",
        eval=logs.EvalSpec(
            run_id=run,
            task_id=uuid.uuid4().hex,
            created=now,
            task=sheet.study,
            task_args={"effort": cell.contestant.effort, "condition": cell.condition, **sheet.factors},
            tags=[cell.contestant.role, *(["invalid"] if sheet.failed_checks else [])],
            dataset=logs.EvalDataset(name=sheet.study, samples=len(ids), sample_ids=ids),
            model=cell.contestant.model,
            config=logs.EvalConfig(epochs=table.repeats),
            packages={name: version(name) for name in ("leadline", "inspect_ai")},
            metadata=log_metadata(sheet, results[0]),
        ),
        samples=list(map(_sample, results)),
        results=logs.EvalResults(
            total_samples=len(table),
            completed_samples=scored,
            scores=[_mean(name, mean, scored) for name, mean in table.scores.items() if mean],
        ),
        stats=logs.EvalStats(started_at=now, completed_at=now, model_usage=_usage(results[0], table.usage)),
    )


def _mean(name: str, mean: Estimate, scored: int) -> logs.EvalScore:
    values = {"mean": mean.value, "low_95": mean.low, "high_95": mean.high}
    metrics = {
        key: logs.EvalMetric(name=key, value=value) for key, value in values.items() if value is not None
    }
    return logs.EvalScore(
        name=name,
        scorer=name,
        metrics=metrics,
        scored_samples=mean.n,
        unscored_samples=max(0, scored - mean.n),
    )


def _usage(result: Result, usage: Usage) -> dict[str, ModelUsage]:
    return {result.cell.contestant.model: model_usage(usage)} if usage.tokens or usage.usd else {}


def _sample(result: Result) -> logs.EvalSample:
    model, target = result.cell.contestant.model, as_text(result.case.reference)
    transcript = Transcript(model, result.stages)
    scores = {name: inspect_score(result, name) for name in result.grade.scores}
    ended = {"timestamp": transcript.events[-1].timestamp} if transcript.events else {}
    marks = [ScoreEvent(score=score, scorer=name, target=target, **ended) for name, score in scores.items()]
    limits = [record.outcome.reason for record in result.records if record.outcome.status == "limit"]
    error = logs.EvalError(message=failure(result), traceback="", traceback_ansi="")
    return logs.EvalSample(
        id=result.case.id,
        epoch=result.trial.repeat,
        input=result.case.input.prompt,
        target=target,
        messages=transcript.messages,
        events=[*transcript.events, *marks],
        output=ModelOutput.from_content(model, result.records[0].outcome.answer if result.records else ""),
        scores=scores,
        metadata=sample_metadata(result),
        model_usage=_usage(result, result.usage),
        total_time=result.seconds,
        working_time=result.seconds,
        error=None if result.complete else error,
        limit=logs.EvalSampleLimit(type="custom", limit=0, reason=limits[0]) if limits else None,
    )
