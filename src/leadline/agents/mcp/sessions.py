"""One connection to a server, in the sandbox or over HTTP, through the official SDK."""

import json
import logging
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import anyio
import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, ConnectionClosedError, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from leadline.agents.coding_clis.programs import describe_exit
from leadline.agents.mcp.specs import READER, CallBroke, ListedTool, Listing, ServerSpec
from leadline.core.conditions import ToolResult
from leadline.core.disk.files import remove_folder, scratch_prefix
from leadline.core.errors import InputError, RunStopped, TrialError
from leadline.core.execution import Command, Completed, Sandbox
from leadline.core.privacy import redact
from leadline.core.records import Json, encodable
from leadline.core.running.workspace import Workspace, awake
from leadline.sandbox.backends.process import LONGEST_LINE

LIFETIME_SECONDS = 30 * 86_400
KEPT_BYTES = 4000
GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, CancelledError, RuntimeError)


class SandboxedServer:
    """It has a folder of its own, so no state passes from one trial to the next."""

    def __init__(self, spec: ServerSpec, sandbox: Sandbox, portal: BlockingPortal) -> None:
        self._spec, self._sandbox, self._portal = spec, sandbox, portal
        self._feed, self._writing = os.pipe()
        os.set_blocking(self._writing, False)
        self._arriving, self._arrived = anyio.create_memory_object_stream[SessionMessage | Exception](64)
        self._stop = threading.Event()
        self._ending: Future[Completed] = Future()
        self._asked: types.RequestId | None = None

    @contextmanager
    def running(self, decisions: list[Json]) -> Iterator[None]:
        folder = Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=self._spec.program.project.state))
        thread = threading.Thread(target=self._run, args=(folder,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._portal.call(self._arrived.close)
            thread.join()
            remove_folder(folder)
            decisions += [] if self._ending.exception() else self._ending.result().network

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        sending, sent = anyio.create_memory_object_stream[SessionMessage](0)

        async def write() -> None:
            async for each in sent:
                if isinstance(each.message, types.JSONRPCRequest):
                    self._asked = each.message.id
                rest = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                with suppress(BrokenPipeError):
                    while rest:
                        await anyio.wait_writable(self._writing)
                        rest = rest[os.write(self._writing, rest) :]

        try:
            async with anyio.create_task_group() as tasks, sending, sent:
                tasks.start_soon(write)
                yield self._arrived, sending
                tasks.cancel_scope.cancel()
        finally:
            os.close(self._writing)

    def describe_end(self) -> str:
        """How it ended, if it has."""
        if not wait([self._ending], 1).done:
            return ""
        if isinstance(fault := self._ending.exception(), InputError):
            raise fault
        if fault:
            return str(fault)
        return f"It {describe_exit(self._ending.result())}"

    def _run(self, folder: Path) -> None:
        program, variable = self._spec.program, self._spec.config.token_variable
        command = Command(
            program.argv,
            environment=self._spec.config.environment | ({variable: self._spec.token} if variable else {}),
            programs=program.folders,
            on_line=self._take,
            feed=self._feed,
            keep_bytes=KEPT_BYTES,
        )
        try:
            self._ending.set_result(
                self._sandbox.run(command, folder, self._spec.condition, LIFETIME_SECONDS, self._stop)
            )
        except Exception as fault:
            self._ending.set_exception(fault)
        os.close(self._feed)
        with suppress(*GONE):
            self._portal.call(self._arriving.close)

    def _take(self, line: str) -> None:
        """A line that is no message, such as a stray print, is passed over."""
        if not line.startswith("{"):
            return
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            if len(line) < LONGEST_LINE // 4 or self._asked is None:
                return
            text = f"The result is over {LONGEST_LINE // 2**20} MB, and was dropped. Ask for less."
            error = types.ErrorData(code=types.INVALID_PARAMS, message=text)
            message = types.JSONRPCError(jsonrpc="2.0", id=self._asked, error=error)
        with suppress(*GONE):
            self._portal.call(self._arriving.send, SessionMessage(message))


MOST_PAGES = 1000
POLL_SECONDS = 0.1
CLOSING_SECONDS = 5
CALLS = ("tools/call", "resources/read")
ANSWERS = ("application/json", "text/event-stream")
CRASHED_OR_SLOW = (500, 504)
T = TypeVar("T")

logging.getLogger("mcp").addHandler(logging.NullHandler())  # Its faults come back as exceptions too.


class Session:
    def __init__(
        self, spec: ServerSpec, portal: BlockingPortal, process: SandboxedServer | None, stop: threading.Event
    ) -> None:
        self._spec, self._portal, self._process, self._stop = spec, portal, process, stop
        self._token = spec.token
        self._bad_status: int | None = None
        """The HTTP status of a call that got no MCP answer."""
        self._client: Future[Client] = Future()
        self._closing = portal.call(anyio.Event)
        self._connection = portal.start_task_soon(self._stay_connected)

    def listing(self) -> Listing:
        client = self._connected()
        tools = self._run(partial(_all_pages, client.list_tools, "tools"), "list its tools")
        return Listing(
            instructions=self._clean(client.instructions or ""), tools=tuple(map(self._listed, tools))
        )

    def has_resources(self) -> bool:
        return bool(self._run(partial(_resources, self._connected()), "list its resources"))

    def call(self, tool: ListedTool, arguments: Json) -> ToolResult:
        client = self._connected()

        async def ask() -> ToolResult:
            try:
                if tool == READER:
                    return ToolResult(output=self._clean(await _read(client, arguments.get("uri"))))
                result = await client.call_tool(tool.name, arguments)
            except MCPError as error:
                if not self._is_tools_own(error):
                    raise
                return ToolResult(output=self._clean(error.message), failed=True)
            return ToolResult(output=self._clean(result_text(result)), failed=bool(result.is_error))

        try:
            return self._run(ask, f"answer a call of {tool.name}", self._spec.condition.limits.seconds)
        except TrialError as error:
            if self._bad_status in (None, *CRASHED_OR_SLOW):
                raise CallBroke(str(error)) from None
            raise TrialError(f"{error} (HTTP {self._bad_status})") from None

    def _is_tools_own(self, error: MCPError) -> bool:
        """The SDK makes up an error for an answer that it cannot use, so the code alone does not tell."""
        if error.code == types.INVALID_PARAMS and self._bad_status == 400:
            self._bad_status = None
        is_garbled = self._spec.config.url and error.code in (types.CONNECTION_CLOSED, types.PARSE_ERROR)
        return not (self._bad_status or is_garbled or isinstance(error, ConnectionClosedError))

    async def _watch(self, response: httpx2.Response) -> None:
        request, kind = response.request, response.headers.get("content-type", "").lower()
        is_call = request.method == "POST" and json.loads(request.content).get("method") in CALLS
        if (
            is_call
            and not response.is_redirect
            and not (response.status_code == 200 and kind.startswith(ANSWERS))
        ):
            self._bad_status = response.status_code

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
                http.event_hooks["response"].append(self._watch)
                transport = streamable_http_client(self._spec.config.url or "", http_client=http)
            client = Client(transport, cache=None, validate_tool_results=False)
            self._client.set_result(await stack.enter_async_context(client))
            await self._closing.wait()

    def _connected(self) -> Client:
        return self._result(self._client, "start", self._spec.config.seconds)

    def _run(self, ask: Callable[[], Awaitable[T]], what: str, most_seconds: float = float("inf")) -> T:
        task = self._portal.start_task_soon(ask)
        try:
            return self._result(task, what, min(self._spec.config.seconds, most_seconds))
        finally:
            task.cancel()

    def _result(self, task: Future[T], what: str, seconds: float) -> T:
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
        cause = (self._process and self._process.describe_end()) or f"{type(fault).__name__}: {fault}"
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
            if session.listing().by_name(spec.config.tools) != planned.by_name(spec.config.tools):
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


async def _all_pages(ask: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    found, cursor = [], None
    for _ in range(MOST_PAGES):
        found += getattr(page := await ask(cursor=cursor), field)
        if not (cursor := page.next_cursor):
            return found
    raise TrialError(f"It lists over {MOST_PAGES} pages of {field}.")


async def _resources(client: Client) -> list[str]:
    lines: list[str] = []
    kinds = {"resources": client.list_resources, "resource_templates": client.list_resource_templates}
    for field, ask in kinds.items() if client.server_capabilities.resources else ():
        try:
            lines += map(resource_line, await _all_pages(ask, field))
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
    return lines


async def _read(client: Client, uri: object) -> str:
    if not uri:
        return "\n".join(await _resources(client))
    return "\n".join(map(resource_text, (await client.read_resource(str(uri))).contents))


def result_text(result: types.CallToolResult) -> str:
    parts = list(map(_part_text, result.content))
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    if (data := result.structured_content) is not None and not _is_repeated(data, texts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts)


def resource_text(resource: types.TextResourceContents | types.BlobResourceContents) -> str:
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    return f"[The resource {resource.uri}, {len(resource.blob) * 3 // 4:,} bytes, which is not shown]"


def resource_line(listed: types.Resource | types.ResourceTemplate) -> str:
    uri = listed.uri if isinstance(listed, types.Resource) else listed.uri_template
    return f"{uri}: {listed.description or listed.name}"


def _is_repeated(data: object, texts: list[str]) -> bool:
    """Server libraries wrap a bare value in one key, and write each item of a list as a text of its own."""
    bare = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    values = list(map(_parsed, texts))
    return bool(texts) and (data in values or bare in (*texts, *values, texts, values))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part_text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[A link to the resource {resource_line(part)}]"
    if isinstance(part, types.EmbeddedResource):
        return resource_text(part.resource)
    size = len(part.data) * 3 // 4
    return f"[{part.type.title()} of type {part.mime_type}, {size:,} bytes, which is not shown]"
