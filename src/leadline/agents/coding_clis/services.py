"""What a program in the sandbox can ask of its trial, over HTTP on one loopback port."""

import json
import socketserver
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from leadline.agents.models.replies import Wire
from leadline.core.disk.files import remove_folder
from leadline.sandbox.host_paths import short_folder

PORT = 4747
URL = f"http://127.0.0.1:{PORT}"
LARGEST_REQUEST = 32 * 2**20


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    content_type: str = "application/json"

    @classmethod
    def of(cls, value: object, status: int = 200) -> "Answer":
        return cls(status, json.dumps(value).encode())

    @classmethod
    def of_events(cls, events: list[Wire]) -> "Answer":
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return cls(200, stream.encode(), "text/event-stream")

    @classmethod
    def refusal(cls, message: str, status: int = 400) -> "Answer":
        return cls.of(
            {"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status
        )


Route = Callable[[Wire, Mapping[str, str]], Answer]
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
            with _Server(path, self) as server:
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

    def answer(self, path: str, body: Wire, headers: Mapping[str, str]) -> Answer:
        if path not in self._routes:
            return Answer.refusal("There is no such service.", 404)
        with self._turn:
            if self._open and not self._failure:
                try:
                    return self._routes[path](body, headers)
                except Exception as failure:
                    self._failure = failure
        return Answer.refusal("The trial is over.")


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, path: Path, services: Services) -> None:
        super().__init__(str(path), _Handler)
        self.services = services


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def do_GET(self) -> None:
        self._send(Answer.refusal("Use POST.", 405))

    def do_POST(self) -> None:
        body = self._body()
        if body is None:
            self._send(Answer.refusal("Send one JSON object of at most 32 MB, with its Content-Length."))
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

    def _send(self, answer: Answer) -> None:
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("Content-Length", str(len(answer.body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(answer.body)
