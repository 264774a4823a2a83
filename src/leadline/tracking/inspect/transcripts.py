"""A stored trial as Inspect's messages and events."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from inspect_ai.event import Event, InfoEvent, ModelEvent, ToolEvent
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
from inspect_ai.tool import ToolCall, ToolCallError

from leadline.core.cases import Input
from leadline.core.records import Record, Step, Usage
from leadline.core.results import Stage
from leadline.tracking.inspect.extra import METADATA_KEY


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
