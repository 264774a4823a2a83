"""Any provider that pydantic-ai reaches, such as Gemini, in Leadline's own loop and ledger."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any, ClassVar

from pydantic import Field

from leadline.agents.models.calls import Caller
from leadline.agents.models.faults import Refused, Stalled, Transient
from leadline.agents.models.loop import NO_OUTPUT, Answered, History, LoopAgent
from leadline.agents.models.prices import Tokens, list_price
from leadline.agents.models.providers import OPENAI, Provider
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.agents.models.streams import POLL_SECONDS
from leadline.core.cases import Input
from leadline.core.clock import awake
from leadline.core.errors import InputError
from leadline.core.running.workspace import Workspace


class LibraryReply(Reply):
    """A `ModelResponse` as JSON, which holds the provider's ids and signatures."""

    path = ""
    endings = {"stop": "complete", "tool_call": "complete", "length": "too long", "content_filter": "refused"}

    def __init__(self) -> None:
        super().__init__()
        self._response: Wire = {"parts": []}

    def feed(self, event: Wire) -> None:
        self._response, usage = event, event["usage"]
        self.model, self.stop_reason = event.get("model_name") or "", event.get("finish_reason") or ""
        self.whole = bool(self.stop_reason)
        read, written = usage["cache_read_tokens"], usage["cache_write_tokens"]
        if usage["input_tokens"]:  # It includes the cached ones.
            self.tokens = Tokens(
                max(usage["input_tokens"] - read - written, 0), written, read, usage["output_tokens"]
            )

    @property
    def text(self) -> str:
        return "".join(part["content"] for part in self._parts("text"))

    @property
    def reasoning(self) -> str:
        return "".join(part["content"] for part in self._parts("thinking"))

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


class PydanticAIAgent(LoopAgent):
    """It is always given its key, so that no SDK goes looking for a cloud's credentials."""

    provider: ClassVar[Provider] = replace(
        OPENAI, name="pydantic_ai", own_url="https://example.org/v1", url_variable=""
    )
    reply_type: ClassVar[type[Reply]] = LibraryReply

    id: str = Field(pattern=r"^[\w-]+:.+", description="PROVIDER:MODEL, as pydantic-ai names it")
    key_variable: str = Field(pattern=r"^[A-Za-z_]\w*$", description="Holds the key")

    @property
    def endpoint(self) -> str:
        return super().endpoint if self.base_url else self.id.partition(":")[0]

    @property
    def at_own_endpoint(self) -> bool:
        return not self.base_url

    def unsupported(self) -> set[str]:
        return set()

    def listed_usd(self, tokens: Tokens) -> float | None:
        provider, _, model = self.id.partition(":")
        return list_price(provider.partition("-")[0], model, tokens)

    def check_ready(self) -> None:
        super().check_ready()
        self._model()

    def first_request(self, task: Input, workspace: Workspace) -> Wire:
        settings: Wire = self.settings() | ({} if self.effort == "default" else {"thinking": self.effort})
        if self.seed is not None:
            settings["seed"] = self.seed + workspace.repeat - 1
        texts = {"system-prompt": task.system, "user-prompt": task.prompt}
        parts = [{"part_kind": kind, "content": text} for kind, text in texts.items() if text]
        tools = [
            {"name": tool.name, "description": tool.description, "parameters_json_schema": tool.parameters}
            for tool in workspace.condition.tools
        ]
        return settings | {"tools": tools, "messages": [{"kind": "request", "parts": parts}]}

    def next_messages(self, reply: Reply, answered: Answered) -> list[Wire]:
        assert isinstance(reply, LibraryReply)
        parts = [
            {
                "part_kind": "tool-return",
                "tool_name": call.name,
                "tool_call_id": call.id,
                "content": result.output or NO_OUTPUT,
            }
            for call, result in answered
        ]
        return [reply.stored(), {"kind": "request", "parts": parts}]

    def ask(self, caller: Caller, task: Input, workspace: Workspace, history: History) -> Reply:
        request = self.request(task, workspace, history)
        body = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        return caller.send(lambda: _Transfer(self._model, request, workspace), request, body).reply

    def _model(self) -> Any:
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model
        from pydantic_ai.providers import infer_provider_class

        def provider(name: str) -> Any:
            kind, given = infer_provider_class(name), {"api_key": self.key(), "base_url": self.base_url}
            given = {name: value for name, value in given.items() if value}
            if refused := given.keys() - signature(kind).parameters.keys():
                raise InputError(f"pydantic-ai's provider {name} takes no {' or '.join(sorted(refused))}.")
            return kind(**given)

        try:
            return infer_model(self.id, provider)
        except (ImportError, ValueError, UserError) as error:
            raise InputError(f"pydantic-ai cannot reach {self.id}: {error}") from None


class _Transfer:
    """One streamed request. Each has its own event loop and client, as trials run in threads."""

    def __init__(self, model: Callable[[], Any], request: Wire, workspace: Workspace) -> None:
        self.reply, self.accepted = LibraryReply(), True
        self._model, self._request, self._workspace = model, request, workspace
        self._heard_at = awake()

    def run(self, stall_seconds: float) -> None:
        from pydantic_ai.exceptions import AgentRunError, ModelHTTPError

        try:
            asyncio.run(self._watch(stall_seconds))
        except ModelHTTPError as error:
            self.accepted = error.in_stream
            body = error.body if isinstance(error.body, str) else json.dumps(error.body, default=str)
            raise Refused(body, error.status_code, error.retry_after) from None
        except (AgentRunError, OSError) as error:
            raise Transient(f"The call failed ({type(error).__name__}: {error}).") from None
        if not self.reply.whole:
            raise Transient("The stream ended before the reply did.")

    async def _watch(self, stall_seconds: float) -> None:
        reading = asyncio.create_task(self._read())
        try:
            while not (await asyncio.wait([reading], timeout=POLL_SECONDS))[0]:
                self._workspace.wait(0)  # Raises if the run was stopped.
                if awake() - self._heard_at > stall_seconds:
                    raise Stalled(f"The provider sent nothing for {stall_seconds:g} s.")
        finally:
            reading.cancel()
        await reading

    async def _read(self) -> None:
        from pydantic_ai.direct import model_request_stream
        from pydantic_ai.messages import ModelMessagesTypeAdapter as Messages
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.tools import ToolDefinition

        settings: Any = {"max_retries": 0, **self._request}
        tools = ModelRequestParameters(
            function_tools=[ToolDefinition(**each) for each in settings.pop("tools")]
        )
        messages = Messages.validate_python(settings.pop("messages"))
        async with (
            self._model() as model,
            model_request_stream(
                model, messages, model_settings=settings, model_request_parameters=tools
            ) as stream,
        ):
            try:
                async for _ in stream:
                    self._heard_at = awake()
                    self._workspace.check_time()
            finally:
                self.reply.feed(Messages.dump_python([stream.get()], mode="json")[0])
