"""Runs an agent that is a whole program in the sandbox, and serves it over HTTP on one loopback port."""

import json
import re
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from leadline.agents.models.replies import Wire
from leadline.core.conditions import Tool
from leadline.core.disk.files import remove_folder
from leadline.core.errors import LimitReached, TrialError
from leadline.core.execution import Command, Completed
from leadline.core.running.workspace import Workspace, awake
from leadline.sandbox.host_paths import short_folder

PORT = 4747
URL = f"http://127.0.0.1:{PORT}"
LARGEST_REQUEST = 32 * 2**20
# A running program's deadline cannot be moved, so the time that a provider wastes is lost to it.
TOLERATED_LOSS = 0.05
BREACH = re.compile(r"\[killed: (.+)\]\s*\Z")
MCP_NAME = "leadline"
MCP_PATH = "/mcp"
MCP_VERSION = "2025-06-18"
METHOD_NOT_FOUND, INVALID_PARAMETERS = -32601, -32602


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = b""
    content_type: str = "application/json"

    @classmethod
    def of(cls, value: object, status: int = 200) -> "HttpResponse":
        return cls(status, json.dumps(value).encode())

    @classmethod
    def of_events(cls, events: list[Wire]) -> "HttpResponse":
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return cls(200, stream.encode(), "text/event-stream")

    @classmethod
    def refusal(cls, message: str, status: int = 400) -> "HttpResponse":
        return cls.of(
            {"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status
        )


Route = Callable[[Wire, Mapping[str, str]], HttpResponse]
"""From a POST's body and headers to its answer."""


class Services:
    """Answers one request at a time, so that requests made together cannot slip past a limit together."""

    def __init__(self, routes: Mapping[str, Route]) -> None:
        self._routes = routes
        self._turn = threading.Lock()
        self._open = True
        self._failure: Exception | None = None

    @contextmanager
    def listening(self) -> Iterator[Path]:
        """Yield the socket. Leaving waits for a request in progress, so that its cost is on record."""
        path = short_folder() / "socket"
        try:
            with _Server(str(path), _Handler) as server:
                server.services = self
                threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
                try:
                    yield path
                finally:
                    self._open = False
                    with self._turn:
                        server.shutdown()
        finally:
            remove_folder(path.parent)

    def check(self) -> None:
        """Raise what a request ran into, such as a limit. That ends the trial, whatever the program does."""
        if self._failure:
            raise self._failure

    def answer(self, path: str, body: Wire, headers: Mapping[str, str]) -> HttpResponse:
        if path not in self._routes:
            return HttpResponse.refusal("There is no such service.", 404)
        with self._turn:
            if self._open and not self._failure:
                try:
                    return self._routes[path](body, headers)
                except Exception as failure:
                    self._failure = failure
        return HttpResponse.refusal("The trial is over.")


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128
    services: Services


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        self._send(HttpResponse.refusal("Use POST.", 405))

    def do_POST(self) -> None:
        body = self._body()
        if body is None:
            self._send(
                HttpResponse.refusal("Send one JSON object of at most 32 MB, with its Content-Length.")
            )
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            self._send(self.server.services.answer(self.path.partition("?")[0], body, headers))

    def _body(self) -> Wire | None:
        with suppress(ValueError, RecursionError):
            length = int(self.headers.get("content-length", "0"))
            if 0 <= length <= LARGEST_REQUEST:
                body = json.loads(self.rfile.read(length) or "{}", parse_constant=str)
                return body if isinstance(body, dict) else None
        return None

    def _send(self, answer: HttpResponse) -> None:
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("Content-Length", str(len(answer.body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(answer.body)


def run_program(command: Command, routes: Mapping[str, Route], workspace: Workspace) -> Completed:
    """Raise whatever a service ran into, or return what the program did."""
    services = Services(routes)
    for tool in workspace.condition.tools:
        tool.prepare(workspace)  # Once the program runs, its deadline cannot be moved.

    def on_line(line: str) -> None:
        if command.on_line:
            command.on_line(line)
        services.check()

    clock_gap = awake() - workspace.seconds
    with services.listening() as socket:
        completed = workspace.execute(replace(command, services={PORT: socket}, on_line=on_line))
    if completed.network:
        workspace.note("The proxy's decisions.", {"network": list(completed.network)})
    allowed = workspace.condition.limits.seconds
    lost = awake() - workspace.seconds - clock_gap
    if completed.timed_out and lost > TOLERATED_LOSS * allowed:
        raise TrialError(f"Time ran out after the provider's faults had taken {lost:.0f} s of {allowed:g} s.")
    services.check()
    return completed


def raise_for_limit(completed: Completed, workspace: Workspace) -> None:
    if completed.timed_out:
        raise LimitReached(f"time limit of {workspace.condition.limits.seconds:g} s")
    if completed.exit_code and (breach := BREACH.search(completed.stderr)):
        raise LimitReached(breach[1])


def describe_exit(completed: Completed) -> str:
    return f"ended with status {completed.exit_code}: {completed.stderr.strip()[-1000:] or 'no message'}"


def plain_routes(workspace: Workspace) -> dict[str, Route]:
    def call(name: str, arguments: Wire, _: Mapping[str, str]) -> HttpResponse:
        return HttpResponse.of(workspace.call(name, **arguments).model_dump(include={"output", "failed"}))

    tools = workspace.condition.tools
    routes: dict[str, Route] = {f"/tools/{tool.name}": partial(call, tool.name) for tool in tools}
    return routes | {"/tools": lambda *_: HttpResponse.of(_listing(tools))}


def answer_mcp(
    workspace: Workspace, tools: Sequence[Tool], message: Wire, _: Mapping[str, str]
) -> HttpResponse:
    """The part of MCP's streamable HTTP transport that a server of tools alone needs."""
    if "id" not in message:
        return HttpResponse(202)
    return HttpResponse.of({"jsonrpc": "2.0", "id": message["id"], **_mcp_result(message, workspace, tools)})


def _mcp_result(message: Wire, workspace: Workspace, tools: Sequence[Tool]) -> Wire:
    match message:
        case {"method": "initialize"}:
            server = {"serverInfo": {"name": MCP_NAME, "version": "1"}, "capabilities": {"tools": {}}}
            return {"result": {"protocolVersion": MCP_VERSION, **server}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": _listing(tools)}}
        case {"method": "tools/call", "params": {"name": str(name)} as params}:
            arguments = params.get("arguments") or {}
            if not isinstance(arguments, dict):
                return {"error": {"code": INVALID_PARAMETERS, "message": "The arguments must be an object."}}
            result = workspace.call(name, **arguments)
            return {
                "result": {"content": [{"type": "text", "text": result.output}], "isError": result.failed}
            }
    return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}


def _listing(tools: Sequence[Tool]) -> list[Wire]:
    return [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters} for tool in tools
    ]
