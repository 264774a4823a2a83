"""Claude, or any other model behind Anthropic's Messages API."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from pydantic import Field

from leadline.agents.models.loop import NO_OUTPUT, Answered, LoopAgent, parse_arguments
from leadline.agents.models.prices import Tokens
from leadline.agents.models.providers import ANTHROPIC, Provider
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.core.cases import Input
from leadline.core.running.workspace import Workspace

THINKS_UNSEEN = re.compile(r"claude-(opus|sonnet|haiku)-5[-.]5")
"""Models that think adaptively unasked, and return the thoughts only when asked. Asking changes no key."""


class MessagesReply(Reply):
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
        self._blocks: dict[int, Wire] = {}
        self._usage: Wire = {}

    def feed(self, event: Wire) -> None:
        match event["type"]:
            case "content_block_delta":
                self._extend(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._begin(event["message"])
            case "message_delta":
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
                self._note_refusal(event["delta"])
                self._count(event.get("usage"))
            case "message_stop":
                self.whole = bool(self.stop_reason)
            case "message":
                self._begin(event)
                self.whole = bool(self.stop_reason)

    def shows_work(self, event: Wire) -> bool:
        # While a model thinks without showing its thoughts, pings are all that comes.
        return event["type"] != "ping" or any(each["type"] == "thinking" for each in self._blocks.values())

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
        blocks = [dict(each) for each in self._blocks.values() if each.get("text", "kept").strip()]
        for block in blocks:
            if written := block.pop("partial_json", ""):
                block["input"] = parse_arguments(written) or {}
        return blocks

    def stored(self) -> Wire:
        return {
            "type": "message",
            "model": self.model,
            "stop_reason": self.stop_reason,
            "content": [*self._blocks.values()],
        }

    @classmethod
    def body_of(cls, text: str, calls: Sequence[ToolCall], stop_reason: str) -> Wire:
        uses = [
            {"type": "tool_use", "id": each.id, "name": each.name, "partial_json": each.arguments}
            for each in calls
        ]
        return {
            "type": "message",
            "stop_reason": stop_reason,
            "content": [{"type": "text", "text": text}, *uses],
        }

    def _note_refusal(self, part: Wire) -> None:
        details = part.get("stop_details") or {}
        self.refusal = ": ".join(filter(None, map(details.get, ("category", "explanation")))) or self.refusal

    def _of_type(self, kind: str) -> list[Wire]:
        return [block for block in self._blocks.values() if block["type"] == kind]

    def _begin(self, message: Wire) -> None:
        self.model = message.get("model", "")
        self.stop_reason = message.get("stop_reason") or ""
        self._note_refusal(message)
        self._blocks = dict(enumerate(message.get("content") or []))
        self._count(message.get("usage"))

    @staticmethod
    def _extend(block: Wire, delta: Wire) -> None:
        for name, part in delta.items():
            if name != "type" and isinstance(part, str):
                block[name] = (block.get(name) or "") + part

    def _count(self, usage: Wire | None) -> None:
        """Later counts are totals, and replace the earlier ones."""
        if usage:
            self._usage |= {name: count for name, count in usage.items() if count is not None}
            self.tokens = messages_tokens(self._usage)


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
    )


class AnthropicAgent(LoopAgent):
    provider: ClassVar[Provider] = ANTHROPIC
    reply_type: ClassVar[type[Reply]] = MessagesReply

    max_tokens: int = Field(default=32_000, gt=0)

    def unsupported(self) -> set[str]:
        # Anthropic's own API has no sampling settings, but other servers of this format take them.
        return {"seed", "temperature", "top_p", "top_k"} if self.at_own_endpoint else {"seed"}

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        if "thinking" in request and len(request["messages"]) == 1 and re.search("thinking|display", refusal):
            self._learned.add("thinking")
            return True
        return super().adapt(request, refusal)

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in workspace.condition.tools
        ]
        request: Wire = {"model": self.id, "stream": True, **self.settings()}
        if self.effort != "default":
            request["output_config"] = {"effort": self.effort}
        if THINKS_UNSEEN.search(self.id):
            request["thinking"] = {"type": "adaptive", "display": "summarized"}
        if task.system:
            request["system"] = task.system
        if tools:
            # With no tools there is no second turn, and a cache write would be paid for and never read.
            request |= {"tools": tools, "cache_control": {"type": "ephemeral"}}
        return request | {"messages": [{"role": "user", "content": task.prompt}]}

    def next_messages(self, reply: Reply, answered: Answered) -> list[Wire]:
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
