"""One streamed request through pydantic-ai. Importing this loads the library, so it is done at need."""

import asyncio
import concurrent.futures
import json
import os
import threading
import warnings
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import ModelMessagesTypeAdapter as Messages
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.tools import ToolDefinition

from leadline.agents.models.calls import LINGER_SECONDS, POLL_SECONDS
from leadline.agents.models.faults import Refused, Stalled, Transient
from leadline.agents.models.providers import CONNECT_SECONDS, silence_sdk_logs
from leadline.agents.models.replies import LibraryReply
from leadline.agents.models.served import ServedAgent
from leadline.core.running.workspace import Workspace, awake

KEY_HEADERS = {"authorization": "Bearer ", "x-api-key": "", "api-key": "", "x-goog-api-key": ""}
ACCOUNT_HEADERS = {"openai-organization", "openai-project"}
KINDS = {
    errors.ModelQuotaExceededError: "billing_error",
    errors.ModelContextWindowExceededError: "context_length_exceeded",
    errors.ModelAuthenticationError: "authentication_error",
    errors.ModelRateLimitError: "rate_limit_error",
    errors.ModelOverloadedError: "overloaded_error",
}
"""Errors that pydantic-ai recognises in each provider's words, whatever their status."""

silence_sdk_logs()
warnings.filterwarnings("ignore", "Handling of this event type")  # Azure's keep-alive events.

# Trials run in threads, and share one event loop so that they can share connections.
_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()
_current: ContextVar["LibraryTransfer"] = ContextVar("transfer")


class LibraryTransfer:
    def __init__(
        self, agent: ServedAgent, model: Model, body: bytes, reply: LibraryReply, workspace: Workspace
    ) -> None:
        self.agent, self.reply, self.accepted = agent, reply, True
        self.heard_at = awake()
        self._model, self._body, self._workspace = model, body, workspace
        self._stream: StreamedResponse | None = None
        self._queued = agent.service_tier == "flex"
        self._give_up = threading.Event()

    def run(self, stall_seconds: float) -> None:
        reading = asyncio.run_coroutine_threadsafe(self._read_until_given_up(), _loop)
        try:
            self._watch(reading, stall_seconds)
        finally:
            self._give_up.set()
            concurrent.futures.wait([reading])
        try:
            reading.result()
        except errors.ModelAPIError as error:
            if not (self.reply.whole and isinstance(error, errors.ModelConnectionError)):
                raise self._fault(error) from None
        except (errors.UserError, errors.ModelFeatureUnsupportedError) as error:
            raise Refused(str(error), 400) from None
        except (errors.AgentRunError, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise Transient(f"The reply is not in the API's format ({type(error).__name__}).") from None
        if not self.reply.whole:
            raise Transient("The stream ended before the reply did.")

    def _watch(self, reading: "concurrent.futures.Future[None]", stall_seconds: float) -> None:
        """The deadline is checked only when the model shows work: silence is never the agent's fault."""
        checked = polled = self.heard_at
        while concurrent.futures.wait([reading], POLL_SECONDS).not_done:
            if self._queued:  # Waiting for a cheap turn does not use the trial's time.
                self._workspace.refund_time(awake() - polled)
            polled = awake()
            self._workspace.wait(0)  # Raises if the run was stopped.
            silence, stream = awake() - self.heard_at, self._stream
            if stream and stream.finish_reason:
                if silence > LINGER_SECONDS and stream.usage.input_tokens:
                    return
            elif self.heard_at > checked:
                checked = self.heard_at
                self._workspace.check_time()
            if silence > (longest := self.agent.stall_seconds if self._queued else stall_seconds):
                raise Stalled.after(longest)

    async def _read_until_given_up(self) -> None:
        _current.set(self)
        reading = asyncio.create_task(self._read())
        while not (await asyncio.wait([reading], timeout=POLL_SECONDS))[0]:
            if self._give_up.is_set():
                reading.cancel()  # This hangs up, so that the provider stops writing what nobody reads.
        if not reading.cancelled():
            await reading

    async def _read(self) -> None:
        settings: Any = {"max_retries": 0, **json.loads(self._body)}
        tools = [ToolDefinition(**each, strict=False) for each in settings.pop("tools")]
        async with model_request_stream(
            self._model,
            Messages.validate_python(settings.pop("messages")),
            model_settings=settings,
            model_request_parameters=ModelRequestParameters(function_tools=tools),
            instrument=False,
        ) as self._stream:
            try:
                async for _ in self._stream:
                    self.heard_at, self._queued = awake(), False
            finally:
                (response,) = Messages.dump_python([self._stream.get()], mode="json")
                self.reply.feed(response)

    def _fault(self, error: errors.ModelAPIError) -> Exception:
        if isinstance(error, errors.ModelConnectionError) and not isinstance(error, errors.ModelHTTPError):
            self.accepted = error.phase not in ("pool", "connect")
            cause = error.__cause__ and (error.__cause__.__cause__ or error.__cause__)
            return Transient(f"The connection failed ({type(cause or error).__name__}: {error}).")
        if isinstance(error, errors.UnexpectedModelBehavior):
            return Transient(f"The reply is not in the API's format ({type(error).__name__}).")
        said = error.body or {"code": error.provider_error_code, "message": error.message}
        body = said if isinstance(said, str) else json.dumps(said, default=str)
        status = None if error.in_stream else getattr(error, "status_code", None)
        kind = next((name for kind, name in KINDS.items() if isinstance(error, kind)), "")
        return Refused(body, status, error.retry_after, kind)


class _WatchedStream(httpx2.AsyncByteStream):
    """Notes every event of a stream, as pydantic-ai passes on none for a model that is still reasoning."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._transfer = stream, _current.get()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            if b"data:" in chunk:
                self._transfer.heard_at = awake()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _listen(response: httpx2.Response) -> None:
    response.stream = _WatchedStream(response.stream)


async def _send_only_our_key(request: httpx2.Request) -> None:
    """An SDK adds tokens and headers that it finds in the environment. A password in the address stays."""
    agent = _current.get().agent
    signing = {name for name in KEY_HEADERS if name in request.headers}
    if not agent.at_provider:
        custom = "\n".join(os.environ.get(f"{sdk}_CUSTOM_HEADERS", "") for sdk in ("OPENAI", "ANTHROPIC"))
        named = {line.partition(":")[0].strip().lower() for line in custom.splitlines()}
        for name in (named | ACCOUNT_HEADERS) - signing:
            request.headers.pop(name, None)
    for name in signing:
        if not (name == "authorization" and request.url.userinfo):
            request.headers[name] = KEY_HEADERS[name] + agent.key()


@cache
def http_client(read_seconds: float) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(read_seconds, connect=CONNECT_SECONDS),
        follow_redirects=False,  # A redirect would take the key to another host.
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"request": [_send_only_our_key], "response": [_listen]},
    )
