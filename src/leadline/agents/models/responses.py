"""A reply in the format of OpenAI's Responses API."""

import json
from collections.abc import Sequence
from dataclasses import replace

from leadline.agents.models.faults import Refused
from leadline.agents.models.prices import openai_tokens
from leadline.agents.models.replies import Reply, ToolCall, Wire


class ResponsesReply(Reply):
    path = "/responses"
    endings = {"completed": "complete", "content_filter": "refused", "max_output_tokens": "too long"}

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Wire] = []

    def feed(self, event: Wire) -> None:
        match event:
            case {"type": "response.output_item.done"}:
                self._items.append(event["item"])
            case {"type": "response.completed" | "response.incomplete" | "response.failed"}:
                self._finish(event["response"], event["type"].removeprefix("response."))
            case {"object": "response"}:
                self._finish(event, event["status"])

    @property
    def text(self) -> str:
        messages = [item["content"] for item in self._of_type("message")]
        return "\n\n".join("".join(part.get("text", "") for part in parts) for parts in messages)

    @property
    def reasoning(self) -> str:
        return "\n\n".join(
            part["text"] for item in self._of_type("reasoning") for part in item.get("summary") or ()
        )

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(item["call_id"], item["name"], item.get("arguments") or item.get("input", ""))
            for item in self._of_type("function_call", "custom_tool_call")
        ]

    def facts(self) -> dict[str, str]:
        # Codex does not print the scripts and patches that the model writes, only what they did.
        code = "\n\n".join(item["input"] for item in self._of_type("custom_tool_call"))
        return super().facts() | {"code": code}

    def stored(self) -> Wire:
        reason = {"reason": self.stop_reason}
        return {
            "object": "response",
            "status": "completed",
            "model": self.model,
            "incomplete_details": reason,
            "output": self._items,
        }

    def _of_type(self, *kinds: str) -> list[Wire]:
        return [item for item in self._items if item["type"] in kinds]

    def _finish(self, response: Wire, status: str) -> None:
        self.model = response.get("model", "")
        self._items = response.get("output") or self._items
        parts = (part for item in self._of_type("message") for part in item["content"])
        self.refusal = "".join(part.get("refusal", "") for part in parts)
        if usage := response.get("usage"):
            tokens = openai_tokens(usage, "input_tokens", "output_tokens")
            self.tokens = replace(tokens, web_searches=len(self._of_type("web_search_call")))
        if status == "failed":
            raise Refused(json.dumps({"error": response.get("error")}))
        self.stop_reason = (response.get("incomplete_details") or {}).get("reason") or status
        self.whole = True


def as_responses_request(chat: Wire, history: Sequence[tuple[Reply, Sequence[tuple[ToolCall, str]]]]) -> Wire:
    """A first chat request in this API's form, with each later reply and its calls' outputs."""
    request: Wire = {name: chat[name] for name in ("model", "stream", "temperature", "top_p") if name in chat}
    # Nothing is kept at the provider, so its reasoning comes back encrypted, to be sent again.
    request |= {"store": False, "include": ["reasoning.encrypted_content"], "input": list(chat["messages"])}
    if limit := chat.get("max_tokens") or chat.get("max_completion_tokens"):
        request["max_output_tokens"] = limit
    if "reasoning_effort" in chat:
        request["reasoning"] = {"effort": chat["reasoning_effort"]}
    if "tools" in chat:
        request["tools"] = [
            {"type": "function", **tool["function"], "strict": False} for tool in chat["tools"]
        ]
    for reply, outputs in history:
        request["input"] += reply.stored()["output"] if isinstance(reply, ResponsesReply) else _items(reply)
        request["input"] += [
            {"type": "function_call_output", "call_id": call.id, "output": text} for call, text in outputs
        ]
    return request


def _items(reply: Reply) -> list[Wire]:
    calls = [
        {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.arguments}
        for each in reply.calls
    ]
    return [*([{"role": "assistant", "content": reply.text}] if reply.text else []), *calls]
