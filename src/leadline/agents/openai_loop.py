"""Any model behind an OpenAI-compatible chat endpoint: OpenAI, vLLM, Ollama or llama.cpp."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from leadline.agents.models.calls import Caller
from leadline.agents.models.loop import NO_OUTPUT, UNSUPPORTED, Answered, History, LoopAgent, parse_arguments
from leadline.agents.models.prices import openai_tokens
from leadline.agents.models.providers import OPENAI, Provider
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.agents.models.responses import ResponsesReply, as_responses_request
from leadline.core.cases import Input
from leadline.core.running.workspace import Workspace

RESPONSES = "/v1/responses"
"""Where OpenAI sends a chat request with tools for its newer models."""
NEWER_LIMIT = "the newer name of max_tokens"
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
        self.signed: Wire = {}
        """Signed reasoning that must go back with the message, as Gemini's and OpenRouter's."""
        self._calls: list[Wire] = []
        self._call_at: dict[int | None, Wire] = {}

    def feed(self, event: Wire) -> None:
        self.model = event.get("model") or self.model
        for choice in event.get("choices") or []:
            part = choice.get("delta") or choice.get("message") or {}
            for name in self.texts:
                self.texts[name] += part.get(name) or ""
            self._extend_signed(part)
            self.refusal = self.texts["refusal"]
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

    def message(self) -> Wire:
        """As it goes back to the server."""
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | ({"extra_content": sent["extra_content"]} if "extra_content" in sent else {})
            for call, sent in zip(self.calls, self._calls, strict=True)
        ]
        thoughts = {name: self.texts[name] for name in REASONING_FIELDS if self.texts[name]}
        return {"role": "assistant", "content": self.text, "tool_calls": calls, **thoughts, **self.signed}

    def stored(self) -> Wire:
        choice = {"message": self.message(), "finish_reason": self.stop_reason}
        return {"object": "chat.completion", "model": self.model, "choices": [choice]}

    @classmethod
    def body_of(cls, text: str, calls: Sequence[ToolCall], stop_reason: str) -> Wire:
        sent = [
            {"id": each.id, "function": {"name": each.name, "arguments": each.arguments}} for each in calls
        ]
        choice = {"message": {"content": text, "tool_calls": sent}, "finish_reason": stop_reason}
        return {"object": "chat.completion", "choices": [choice]}

    def _extend_signed(self, part: Wire) -> None:
        if part.get("extra_content"):
            self.signed["extra_content"] = part["extra_content"]
        for piece in part.get("reasoning_details") or []:
            details = self.signed.setdefault("reasoning_details", [])
            last = details[-1] if details else {}
            field = next((name for name in ("text", "summary") if name in last), None)
            if field and all(last.get(name) == piece.get(name) for name in ("type", "index")):
                # One block comes in pieces, and its signature with the last.
                last |= {name: value for name, value in piece.items() if value} | {
                    field: (last[field] or "") + (piece.get(field) or "")
                }
            else:
                details.append(dict(piece))

    def _extend_call(self, part: Wire) -> None:
        """Some servers give every call the same index or none, so a new id also starts a call."""
        index, given_id, function = part.get("index"), part.get("id") or "", part.get("function") or {}
        call = self._call_at.get(index)
        if call is None or (function.get("name") and given_id not in ("", call["id"])):
            call = self._call_at[index] = {"id": given_id, "name": "", "arguments": ""}
            self._calls.append(call)
        call["name"] = function.get("name") or call["name"]
        call["arguments"] += function.get("arguments") or ""
        if part.get("extra_content"):
            call["extra_content"] = part["extra_content"]


class OpenAIAgent(LoopAgent):
    provider: ClassVar[Provider] = OPENAI
    reply_type: ClassVar[type[Reply]] = ChatReply

    def unsupported(self) -> set[str]:
        return {"top_k"} if self.at_own_endpoint else set()

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        if "messages" in request and "tools" in request and RESPONSES in refusal:
            self._learned.add(RESPONSES)
        elif "max_tokens" in request and "max_completion_tokens" in refusal and UNSUPPORTED.search(refusal):
            self._learned.add(NEWER_LIMIT)
        else:
            return super().adapt(request, refusal)
        return True

    def restored(self, body: Wire) -> Reply:
        if body.get("object") != "response":
            return super().restored(body)
        self._learned.add(RESPONSES)
        (reply := ResponsesReply()).feed(body)
        return reply

    def ask(self, caller: Caller, task: Input, workspace: Workspace, history: History) -> Reply:
        if RESPONSES not in self._learned or not workspace.condition.tools:
            return super().ask(caller, task, workspace, history)
        chat = self.request(task, workspace, [])
        turns = [
            (reply, [(call, result.output or NO_OUTPUT) for call, result in answered])
            for reply, answered in history
        ]
        return caller.call(ResponsesReply, as_responses_request(chat, turns)).reply

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        request: Wire = {"model": self.id, "stream": True, "stream_options": {"include_usage": True}}
        request |= self.settings()
        if self.max_tokens and (self.at_own_endpoint or NEWER_LIMIT in self._learned):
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
        message = reply.message()
        for sent, (call, _) in zip(message["tool_calls"], answered, strict=True):
            sent["function"]["arguments"] = _valid(call)
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": result.output or NO_OUTPUT}
            for call, result in answered
        ]
        return [message, *results]


def _valid(call: ToolCall) -> str:
    """Servers parse the arguments of earlier turns, and refuse a request in which they are broken."""
    return call.arguments if parse_arguments(call.arguments) else "{}"
