"""Any model behind an OpenAI-compatible chat endpoint: OpenAI, vLLM, Ollama or llama.cpp."""

from typing import ClassVar

from leadline.agents.models.loop import NO_OUTPUT, Answered, LoopAgent, parse_arguments
from leadline.agents.models.prices import Tokens
from leadline.agents.models.providers import OPENAI, Provider
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.core.cases import Input
from leadline.core.running.workspace import Workspace

REASONING_FIELDS = ("reasoning_content", "reasoning")


class ChatReply(Reply):
    path = "/chat/completions"
    endings = {
        "stop": "complete",
        "eos": "complete",
        "tool_calls": "complete",
        "content_filter": "refused",
        "length": "too long",
    }

    def __init__(self) -> None:
        super().__init__()
        self.texts = dict.fromkeys(("content", "refusal", *REASONING_FIELDS), "")
        self._calls: list[dict[str, str]] = []
        self._call_at: dict[int | None, dict[str, str]] = {}

    def feed(self, event: Wire) -> None:
        self.model = event.get("model") or self.model
        for choice in event.get("choices") or []:
            part = choice.get("delta") or choice.get("message") or {}
            for name in self.texts:
                self.texts[name] += part.get(name) or ""
            for call in part.get("tool_calls") or []:
                self._extend_call(call)
            self.stop_reason = choice.get("finish_reason") or self.stop_reason
        if usage := event.get("usage"):
            self.tokens = openai_tokens(usage, "prompt_tokens", "completion_tokens")
        if usage or event.get("object") == "chat.completion":
            self.feed_end()

    def feed_end(self) -> None:
        self.whole = bool(self.stop_reason)

    @property
    def text(self) -> str:
        return self.texts["content"] or self.texts["refusal"]

    @property
    def reasoning(self) -> str:
        return self.texts["reasoning_content"] or self.texts["reasoning"]

    @property
    def calls(self) -> list[ToolCall]:
        return [
            ToolCall(call["id"] or f"call_{number}", call["name"], call["arguments"])
            for number, call in enumerate(self._calls)
        ]

    def _extend_call(self, part: Wire) -> None:
        """Some servers give every call the same index or none, so a new id also starts a call."""
        index, given_id, function = part.get("index"), part.get("id") or "", part.get("function") or {}
        call = self._call_at.get(index)
        if call is None or (function.get("name") and given_id not in ("", call["id"])):
            call = self._call_at[index] = {"id": given_id, "name": "", "arguments": ""}
            self._calls.append(call)
        call["name"] = function.get("name") or call["name"]
        call["arguments"] += function.get("arguments") or ""


def openai_tokens(usage: Wire, input_name: str, output_name: str) -> Tokens:
    """These APIs count cached tokens within the input, and reasoning within the output."""
    total, details = int(usage.get(input_name) or 0), usage.get(f"{input_name}_details") or {}
    read, written = int(details.get("cached_tokens") or 0), int(details.get("cache_write_tokens") or 0)
    return Tokens(
        input=max(total - read - written, 0),
        cache_read=read,
        cache_write=written,
        output=int(usage.get(output_name) or 0),
    )


class OpenAIAgent(LoopAgent):
    provider: ClassVar[Provider] = OPENAI
    reply_type: ClassVar[type[Reply]] = ChatReply

    def unsupported(self) -> set[str]:
        return {"top_k"} if self.at_own_endpoint else set()

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        request: Wire = {"model": self.id, "stream": True, "stream_options": {"include_usage": True}}
        request |= self.settings()
        if self.max_tokens and self.at_own_endpoint:
            request["max_completion_tokens"] = request.pop("max_tokens")
        if self.seed is not None:
            request["seed"] = self.seed + workspace.repeat - 1
        if self.effort != "default":
            request["reasoning_effort"] = self.effort
        if workspace.condition.tools:
            request["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in workspace.condition.tools
            ]
        system = [{"role": "system", "content": task.system}] if task.system else []
        return request | {"messages": [*system, {"role": "user", "content": task.prompt}]}

    def next_messages(self, reply: Reply, answered: Answered) -> list[Wire]:
        assert isinstance(reply, ChatReply)
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": _valid(call)}}
            for call, _ in answered
        ]
        thoughts = {name: reply.texts[name] for name in REASONING_FIELDS if reply.texts[name]}
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": result.output or NO_OUTPUT}
            for call, result in answered
        ]
        return [{"role": "assistant", "content": reply.text, "tool_calls": calls, **thoughts}, *results]


def _valid(call: ToolCall) -> str:
    """Servers parse the arguments of earlier turns, and refuse a request in which they are broken."""
    return call.arguments if parse_arguments(call.arguments) else "{}"
