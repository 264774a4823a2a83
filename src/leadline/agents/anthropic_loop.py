"""Claude, or any other model behind Anthropic's Messages API."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field, ValidationError, model_validator

from leadline.agents.models.calls import Caller
from leadline.agents.models.loop import NO_OUTPUT, Answered, History, LoopAgent, parse_arguments
from leadline.agents.models.prices import Tokens
from leadline.agents.models.providers import ANTHROPIC
from leadline.agents.models.replies import ModelReply, ToolCall, Wire
from leadline.agents.models.served import LONGEST_REPLY
from leadline.agents.models.transfers import StreamedReply, transfer
from leadline.core.cases import Input
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace

THINKS_UNASKED = re.compile(r"claude-(fable|mythos|(opus|sonnet|haiku)-([5-9]|\d\d)\b)")
"""These return their thoughts only when asked. Asking changes nothing else, and so no key."""
CACHED = {"cache_control": {"type": "ephemeral"}}
BLOCK_MARKS = "cache_control on a block"


class MessagesReply(StreamedReply):
    path = "/v1/messages"
    endings = {
        "end_turn": "complete",
        "stop_sequence": "complete",
        "tool_use": "complete",
        "pause_turn": "paused",
        "refusal": "refused",
        "max_tokens": "too long",
        "model_context_window_exceeded": "context full",
    }

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Wire] = []

    def feed(self, event: Wire) -> None:
        self.model, self.stop_reason = event.get("model") or "", event.get("stop_reason") or ""
        self._blocks, self.whole = event.get("content") or [], bool(self.stop_reason)
        details = event.get("stop_details") or {}
        self.refusal = ": ".join(filter(None, map(details.get, ("category", "explanation"))))
        self.tokens = messages_tokens(event["usage"]) if event.get("usage") else None

    def read(self, events: Iterator[Wire]) -> None:
        import anthropic

        written = defaultdict[int, str](str)
        typed: Any = _typed(events, written)
        stream = anthropic.MessageStream[None](typed, anthropic.not_given)

        def take_snapshot(**changes: None) -> None:
            message: Wire = stream.current_message_snapshot.to_dict(warnings=False)
            for index, arguments in written.items():
                message["content"][index]["partial_json"] = arguments
            self.feed(message | changes)

        for event in stream:
            if event.type == "message_stop":
                take_snapshot()
            elif event.type in ("message_start", "content_block_start", "message_delta"):
                take_snapshot(stop_reason=None)
                self.thinks_unseen = bool(self._of_type("thinking"))

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self._of_type("text"))

    @property
    def reasoning(self) -> str:
        return "".join(block.get("thinking", "") for block in self._of_type("thinking"))

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(block["id"], block["name"], block.get("partial_json") or json.dumps(block["input"]))
            for block in self._of_type("tool_use")
        ]

    @property
    def content(self) -> list[Wire]:
        """The blocks to send back. Thinking goes back unchanged, and the API refuses blank text."""
        blocks = [dict(each) for each in self._blocks if each.get("text", "kept").strip()]
        for block in blocks:
            if written := block.pop("partial_json", ""):
                block["input"] = parse_arguments(written) or {}
        return blocks

    @property
    def begun(self) -> bool:
        return bool(self._blocks)

    def stored(self) -> Wire:
        return {
            "type": "message",
            "model": self.model,
            "stop_reason": self.stop_reason,
            "content": self._blocks,
        }

    def _of_type(self, kind: str) -> list[Wire]:
        return [block for block in self._blocks if block["type"] == kind]


def _typed(events: Iterator[Wire], written: defaultdict[int, str]) -> Iterator[object]:
    """The events as the SDK's types, but for the tools' arguments, which go to `written`.

    The SDK would complete unfinished JSON, and give up a paid reply for broken JSON. Both are the model's own
    mistakes, which it must be told of.
    """
    from anthropic import types

    for event in events:
        if "partial_json" in (event.get("delta") or {}):
            written[event["index"]] += event["delta"]["partial_json"]
        elif kind := getattr(types, f"Raw{event['type'].title().replace('_', '')}Event", None):
            try:
                yield kind.model_validate(event)  # Many times faster than `construct`.
            except ValidationError:  # Other servers leave fields out, and the API gains new kinds of block.
                yield kind.construct(**{"usage": {}} | event if "delta" in event else event)


def messages_tokens(usage: Wire) -> Tokens:
    written = int(usage.get("cache_creation_input_tokens") or 0)
    for_an_hour = int((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0)
    return Tokens(
        input=int(usage.get("input_tokens") or 0),
        cache_write=written,
        cache_read=int(usage.get("cache_read_input_tokens") or 0),
        output=int(usage.get("output_tokens") or 0),
        hour_cache_write=min(for_an_hour, written),
        web_searches=int((usage.get("server_tool_use") or {}).get("web_search_requests") or 0),
        inference_geo=str(usage.get("inference_geo") or ""),
    )


class AnthropicAgent(LoopAgent):
    provider = ANTHROPIC
    reply_type = MessagesReply

    max_tokens: int = Field(default=32_000, gt=0, description="128,000 at the efforts xhigh and max")
    thinking: bool = Field(default=False, description="For a model that does not think unless it is asked")

    @model_validator(mode="before")
    @classmethod
    def _room_to_think(cls, given: Wire) -> Wire:
        """At the highest efforts, 32,000 tokens would cut a reply in mid-thought."""
        return {"max_tokens": LONGEST_REPLY} | given if given.get("effort") in ("xhigh", "max") else given

    @property
    def _made_to_think(self) -> bool:
        return self.thinking and not THINKS_UNASKED.search(self.id)

    def identity(self) -> Json:
        return super().identity() | ({"thinking": True} if self._made_to_think else {})

    def unsupported(self) -> set[str]:
        # Anthropic's own API has no sampling settings, but other servers of this format take them.
        return {"seed", "temperature", "top_p", "top_k"} if self.at_own_endpoint else {"seed"}

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        may_go = "thinking" in request and len(request["messages"]) == 1 and not self._made_to_think
        if may_go and re.search("thinking|display", refusal):
            self._learned.add("thinking")
        elif "cache_control" in refusal and "cache_control" in request:
            self._learned.add("cache_control")
        elif "cache_control" in refusal and "cache_control" in request["messages"][-1]["content"][-1]:
            self._learned.add(BLOCK_MARKS)
        else:
            return super().adapt(request, refusal)
        return True

    def ask(self, caller: Caller, task: Input, workspace: Workspace, history: History) -> ModelReply:
        request = self.request(task, workspace, history)
        if "tools" in request and "cache_control" not in request and BLOCK_MARKS not in self._learned:
            # Some clouds and gateways take the mark only on a block. The API allows none on thinking.
            last = request["messages"][-1]
            *earlier, block = last["content"] if history else [{"type": "text", "text": last["content"]}]
            last["content"] = [*earlier, block if "thinking" in block["type"] else block | CACHED]
        return transfer(caller, self.connect(workspace), MessagesReply, request, workspace, {}).reply

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in workspace.condition.tools
        ]
        request: Wire = {"model": self.id, "stream": True, **self.settings()}
        if self.effort != "default":
            request["output_config"] = {"effort": self.effort}
        if self.thinking or THINKS_UNASKED.search(self.id):
            request["thinking"] = {"type": "adaptive", "display": "summarized"}
        if task.system:
            request["system"] = task.system
        if tools:
            # With no tools there is no second turn, and a cache write would be paid for and never read.
            request |= {"tools": tools, **CACHED}
        return request | {"messages": [{"role": "user", "content": task.prompt}]}

    def next_messages(self, reply: ModelReply, answered: Answered) -> list[Wire]:
        assert isinstance(reply, MessagesReply)
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": result.output if result.output.strip() else NO_OUTPUT,
                "is_error": result.failed,
            }
            for call, result in answered
        ]
        turns = {"assistant": reply.content, "user": results}
        return [{"role": role, "content": content} for role, content in turns.items() if content]
