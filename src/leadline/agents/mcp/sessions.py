"""One connection to a server, through the official SDK, for code that runs in threads."""

import json
import logging
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from leadline.agents.mcp.pipes import SandboxedServer
from leadline.agents.mcp.specs import ListedTool, Listing, ServerSpec
from leadline.core.clock import awake
from leadline.core.conditions import ToolResult
from leadline.core.errors import InputError, RunStopped, TrialError
from leadline.core.execution import Sandbox
from leadline.core.records import Json, encodable
from leadline.core.running.workspace import Workspace
from leadline.core.secrets import redact

MOST_PAGES = 1000
POLL_SECONDS = 0.1
CLOSING_SECONDS = 5
Answer = TypeVar("Answer")

logging.getLogger("mcp").addHandler(logging.NullHandler())  # Its faults come back as exceptions too.


class Session:
    def __init__(
        self, spec: ServerSpec, portal: BlockingPortal, process: SandboxedServer | None, stop: threading.Event
    ) -> None:
        self._spec, self._portal, self._process, self._stop = spec, portal, process, stop
        self._token = os.environ.get(spec.config.token_variable or "", "").strip()
        self._client: Future[Client] = Future()
        self._closing = portal.call(anyio.Event)
        self._connection = portal.start_task_soon(self._stay_connected)

    def listing(self) -> Listing:
        client, tools, cursor = self._connected(), list[ListedTool](), None
        for _ in range(MOST_PAGES):
            page = self._run(partial(client.list_tools, cursor=cursor), "list its tools")
            tools += map(self._listed, page.tools)
            if not (cursor := page.next_cursor):
                return Listing(instructions=self._clean(client.instructions or ""), tools=tuple(tools))
        raise TrialError(f"The server '{self._spec.name}' lists over {MOST_PAGES} pages of tools.")

    def call(self, tool: str, arguments: Json) -> ToolResult:
        client = self._connected()

        async def ask() -> ToolResult:
            try:
                result = await client.call_tool(tool, arguments)
            except MCPError as error:
                if error.code in (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT) or (
                    self._spec.config.url and error.code == types.INTERNAL_ERROR
                ):
                    raise  # The SDK reports a failure of HTTP as an internal error.
                return ToolResult(output=self._clean(error.message), failed=True)
            parts = list(map(_as_text, result.content))
            has_text = any(each.type == "text" for each in result.content)
            if result.structured_content is not None and not has_text:
                parts.append(json.dumps(result.structured_content, ensure_ascii=False))
            return ToolResult(output=self._clean("\n".join(parts)), failed=bool(result.is_error))

        return self._run(ask, f"answer a call of {tool}", self._spec.condition.limits.seconds)

    def close(self) -> None:
        self._portal.call(self._closing.set)
        wait([self._connection], CLOSING_SECONDS if self._client.done() else 0)
        self._connection.cancel()

    async def _stay_connected(self) -> None:
        async with AsyncExitStack() as stack:
            if self._process:
                transport = self._process.transport()
            else:
                headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=None))
                transport = streamable_http_client(self._spec.config.url or "", http_client=http)
            client = Client(transport, cache=None, validate_tool_results=False)
            self._client.set_result(await stack.enter_async_context(client))
            await self._closing.wait()

    def _connected(self) -> Client:
        return self._result(self._client, "start", self._spec.config.seconds)

    def _run(
        self, ask: Callable[[], Awaitable[Answer]], what: str, most_seconds: float = float("inf")
    ) -> Answer:
        task = self._portal.start_task_soon(ask)
        try:
            return self._result(task, what, min(self._spec.config.seconds, most_seconds))
        finally:
            task.cancel()

    def _result(self, task: Future[Answer], what: str, seconds: float) -> Answer:
        deadline, tasks = awake() + seconds, list[Future[Any]]([task, self._connection])
        while not wait(tasks, POLL_SECONDS, "FIRST_COMPLETED").done:
            if self._stop.is_set():
                raise RunStopped("The run was stopped.")
            if awake() > deadline:
                raise TrialError(f"The server '{self._spec.name}' did not {what} within {seconds:g} s.")
        if task.done() and not task.exception():
            return task.result()
        fault: BaseException | None = (task if task.done() else self._connection).exception()
        while isinstance(fault, BaseExceptionGroup):
            fault = fault.exceptions[0]
        cause = (self._process and self._process.last_words()) or f"{type(fault).__name__}: {fault}"
        raise TrialError(f"The server '{self._spec.name}' failed to {what}. {self._clean(cause)}")

    def _listed(self, tool: types.Tool) -> ListedTool:
        description = self._clean(tool.description or "")
        return ListedTool(name=tool.name, description=description, parameters=tool.input_schema)

    def _clean(self, text: str) -> str:
        return encodable(redact(text, [self._token], "[token]"))


@contextmanager
def open_session(
    spec: ServerSpec, sandbox: Sandbox, stop: threading.Event, decisions: list[Json] | None = None
) -> Iterator[Session]:
    """On leaving, the server's processes are dead, and `decisions` has those of its proxy."""
    spec.require_ready()
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        process = SandboxedServer(spec, sandbox, portal) if spec.config.command else None
        session = Session(spec, portal, process, stop)
        stack.callback(session.close)
        if process:
            stack.enter_context(process.running(decisions if decisions is not None else []))
        yield session


@contextmanager
def trial_session(spec: ServerSpec, planned: Listing, workspace: Workspace) -> Iterator[Session]:
    decisions: list[Json] = []
    try:
        with open_session(spec, workspace.sandbox, workspace.stop, decisions) as session:
            if session.listing().tools != planned.tools:
                key = "as_of" if spec.config.url else "version"
                raise InputError(
                    f"The server '{spec.name}' now has other tools than were planned. Change its `{key}`."
                )
            yield session
    finally:
        if decisions:
            workspace.note(
                f"The proxy's decisions for the server '{spec.name}'.", {"network": list(decisions)}
            )


def _as_text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[A link to the resource {part.uri}: {part.description or part.name}]"
    if not isinstance(part, types.EmbeddedResource):
        size = len(part.data) * 3 // 4
        return f"[{part.type.title()} of type {part.mime_type}, {size:,} bytes, which is not shown]"
    if isinstance(inner := part.resource, types.TextResourceContents):
        return inner.text
    return f"[The resource {inner.uri}, {len(inner.blob) * 3 // 4:,} bytes, which is not shown]"
