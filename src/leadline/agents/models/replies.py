"""One reply of a model, and its form when pydantic-ai gives it."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from leadline.agents.models.prices import Tokens, openai_tokens
from leadline.core.errors import LimitReached

Wire = dict[str, Any]
"""A JSON object as a provider sends or takes it."""

Ending = Literal["complete", "refused", "paused", "bad call", "too long", "context full"]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be valid JSON."""


class ModelReply(ABC):
    endings: ClassVar[dict[str, Ending]]

    def __init__(self) -> None:
        self.model = ""
        self.stop_reason = ""
        self.refusal = ""
        """What the provider says of a refusal, such as its category."""
        self.tokens: Tokens | None = None
        self.whole = False
        """The provider marked the end. A stream can close early with no other sign."""

    @abstractmethod
    def feed(self, event: Wire) -> None:
        """Take the reply as far as it has come, in the form that `stored` gives."""

    @property
    @abstractmethod
    def text(self) -> str: ...

    @property
    @abstractmethod
    def calls(self) -> list[ToolCall]: ...

    @property
    @abstractmethod
    def reasoning(self) -> str: ...

    @property
    def begun(self) -> bool:
        """The model has written something."""
        return bool(self.text or self.reasoning or self.calls)

    @property
    def ending(self) -> Ending | None:
        return self.endings.get(self.stop_reason)

    def facts(self) -> dict[str, str]:
        """What the transcript keeps beside the text."""
        return {
            "model": self.model,
            "stop_reason": self.stop_reason,
            "reasoning": self.reasoning,
            "refusal": self.refusal,
            **(self.tokens or Tokens()).facts(),
        }

    def stored(self) -> Wire | None:
        """The whole reply as a body that `feed` takes, with its ids and signatures."""
        return None

    def raise_for_limit(self) -> None:
        if self.ending == "too long":
            raise LimitReached("limit of tokens in one reply (max_tokens)")
        if self.ending == "context full":
            raise LimitReached("the model's context window")


THINKING_FIELDS = ("reasoning_content", "reasoning")
SIGNED_FIELDS = ("reasoning_details", "thinking_blocks", "extra_content")
"""Where OpenRouter, LiteLLM and Gemini put signed thinking in a chat message. It must go back unchanged."""
PROMPT_CUT = "the prompt was cut"
"""The stop reason of a reply to less than the whole conversation. It has no ending, so it is never reused."""


class LibraryReply(ModelReply):
    endings = {
        "stop": "complete",
        "tool_call": "complete",
        "length": "too long",
        "content_filter": "refused",
        # Providers' own words, for which pydantic-ai has none but "error".
        "eos": "complete",
        "OTHER": "complete",
        "LANGUAGE": "refused",
        "MALFORMED_FUNCTION_CALL": "bad call",
        "UNEXPECTED_TOOL_CALL": "bad call",
        "TOO_MANY_TOOL_CALLS": "bad call",
        "malformed_tool_use": "bad call",
    }

    def __init__(self, impossible_counts: range = range(0)) -> None:
        super().__init__()
        self._impossible_counts = impossible_counts
        self._response: Wire = {"parts": []}

    def feed(self, event: Wire) -> None:
        self._response, details = event, event.get("provider_details") or {}
        self.model, self.refusal = event.get("model_name") or "", details.get("refusal") or ""
        # Only the provider's own word marks the end: pydantic-ai calls a chat stream that was cut a `stop`.
        reason, own_word = event.get("finish_reason"), details.get("finish_reason") or ""
        is_known = reason == "content_filter" or (own_word and reason in self.endings)
        self.stop_reason = str(reason) if is_known else own_word
        # The flex price holds only if the reply says so. Vertex calls the tier a type of traffic.
        tier = str(details.get("service_tier") or details.get("traffic_type") or "").lower()
        if tokens := _tokens(event.get("usage") or {}, details):
            self.tokens = replace(tokens, service_tier="flex" if "flex" in tier else "standard")
        self.whole = bool(self.stop_reason) and (self.tokens is not None or event.get("state") == "complete")
        if self.whole and self.tokens and self.tokens.prompt in self._impossible_counts:
            self.stop_reason = PROMPT_CUT

    @property
    def text(self) -> str:
        return self._joined("text") or self.refusal

    @property
    def reasoning(self) -> str:
        return self._joined("thinking")

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(
                part["tool_call_id"],
                part["tool_name"],
                args if isinstance(args := part["args"] or {}, str) else json.dumps(args),
            )
            for part in self._parts("tool-call")
        ]

    def stored(self) -> Wire:
        return self._response

    def _parts(self, kind: str) -> list[Wire]:
        return [part for part in self._response["parts"] if part["part_kind"] == kind]

    def _joined(self, kind: str) -> str:
        """Parts with ids are messages or summaries of their own, and others are pieces of one text."""
        parts = [part for part in self._parts(kind) if part["content"]]
        gap = "\n\n" if all(part.get("id") for part in parts) else ""
        return gap.join(part["content"] for part in parts)


def _tokens(usage: Wire, details: Wire) -> Tokens | None:
    if "usage" in details:
        return openai_tokens(details["usage"], "prompt_tokens", "completion_tokens")
    if not usage.get("input_tokens"):
        return None
    read, written = usage["cache_read_tokens"], usage["cache_write_tokens"]
    return Tokens(max(usage["input_tokens"] - read - written, 0), written, read, usage["output_tokens"])


def converted(stored: Wire) -> Wire:
    """A stored reply in today's form. Earlier releases stored OpenAI's two formats as they came."""
    match stored.get("object"):
        case "chat.completion":
            (choice,) = stored["choices"]
            reason, parts = choice["finish_reason"], _chat_parts(choice["message"])
            signed = {name: value for name, value in choice["message"].items() if name in SIGNED_FIELDS}
        case "response":
            reason, signed = stored["incomplete_details"]["reason"], {}
            parts = [part for item in stored["output"] for part in _item_parts(item)]
        case _:
            return stored
    renamed = {"completed": "stop", "eos": "stop", "tool_calls": "tool_call", "max_output_tokens": "length"}
    return {
        "kind": "response",
        "state": "complete",
        "model_name": stored.get("model"),
        "provider_name": "openai",
        "finish_reason": renamed.get(reason, reason),
        "provider_details": {"finish_reason": reason, "signed": signed},
        "parts": [part | {"provider_name": "openai"} for part in parts],
    }


def _chat_parts(message: Wire) -> list[Wire]:
    parts = [
        {"part_kind": "thinking", "id": name, "content": message[name]}
        for name in THINKING_FIELDS
        if message.get(name)
    ]
    if message["content"]:
        parts.append({"part_kind": "text", "content": message["content"]})
    return parts + [
        _call_part(call["id"], call["function"])
        | {"provider_details": {"extra_content": call.get("extra_content")}}
        for call in message["tool_calls"]
    ]


def _item_parts(item: Wire) -> list[Wire]:
    own = {"id": item.get("id")}
    match item["type"]:
        case "reasoning":
            summary = "\n\n".join(part["text"] for part in item.get("summary") or ())
            signature = item.get("encrypted_content")
            return [own | {"part_kind": "thinking", "content": summary, "signature": signature}]
        case "message":
            text = "".join(part.get("text", "") for part in item["content"])
            return [
                own | {"part_kind": "text", "content": text, "provider_details": {"phase": item.get("phase")}}
            ]
        case "function_call":
            return [own | _call_part(item["call_id"], item)]
    return []


def _call_part(call_id: str, function: Wire) -> Wire:
    return {
        "part_kind": "tool-call",
        "tool_call_id": call_id,
        "tool_name": function["name"],
        "args": function["arguments"],
    }
