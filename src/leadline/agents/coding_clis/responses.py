"""A reply in the format of OpenAI's Responses API, which Codex speaks."""

import json
from dataclasses import replace

from leadline.agents.models.faults import Refused
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.agents.openai_loop import openai_tokens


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
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(item["call_id"], item["name"], item.get("arguments") or item.get("input", ""))
            for item in self._of_type("function_call", "custom_tool_call")
        ]

    def facts(self) -> dict[str, str]:
        # Codex does not print the scripts and patches that the model writes, only what they did.
        code = "\n\n".join(item["input"] for item in self._of_type("custom_tool_call"))
        return super().facts() | {"code": code}

    def _of_type(self, *kinds: str) -> list[Wire]:
        return [item for item in self._items if item["type"] in kinds]

    def _finish(self, response: Wire, status: str) -> None:
        self.model = response.get("model", "")
        self._items = response.get("output") or self._items
        if usage := response.get("usage"):
            tokens = openai_tokens(usage, "input_tokens", "output_tokens")
            self.tokens = replace(tokens, web_searches=len(self._of_type("web_search_call")))
        if status == "failed":
            raise Refused(json.dumps({"error": response.get("error")}))
        self.stop_reason = (response.get("incomplete_details") or {}).get("reason") or status
        self.whole = True
