"""A model server on loopback whose replies a test scripts.

    with ScriptedServer(in_turn(use("bash", command="ls"), "FINAL ANSWER: 3")) as server:
        AnthropicAgent(id="claude-sonnet-5-5", base_url=server.url)
        subprocess.run(command, env=os.environ | server.environment)

A script is a function from a `Request` to a `Reply` or plain text. The server speaks Anthropic's Messages API
at `url`, and OpenAI's chat completions and Responses at `url + "/v1"`.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wire_formats

KEY = "dummy-key-for-tests"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple = ()
    """Pairs of a tool's name and its arguments: a dict, or text to send as it is."""
    thinking: str = ""
    stop: str | None = None
    """The stop reason in the API's own words. By default it follows from `calls`."""
    input_tokens: int = 100
    """Without the cached ones."""
    output_tokens: int = 20
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    status: int = 200
    error: str = ""
    """The message of an HTTP error, or of an error in mid-stream."""
    error_type: str = ""
    headers: dict = field(default_factory=dict)
    fault: str | None = None
    """`silence` before any byte; `error`, `cut`, `reset`, `hang` or `endless` midway; `linger` at the end."""
    raw: bytes | None = None
    """A body to send in place of the reply."""


def use(tool, /, **arguments):
    return Reply(calls=((tool, arguments),))


def http_error(status, message="scripted error", *, error_type="", retry_after=0):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Reply(status=status, error=message, error_type=error_type, headers=headers)


def in_turn(*replies):
    """Each conversation gets these replies, one a turn. The last repeats."""
    return lambda request: replies[min(request.turn, len(replies) - 1)]


def in_order(*replies):
    """Requests get these replies as they arrive, retries included. The last repeats."""
    return lambda request: replies[min(request.number, len(replies) - 1)]


@dataclass(frozen=True)
class Request:
    number: int
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def prompt(self):
        """All the text in the user's turns, without tool results."""
        return "\n".join(
            _text(each["content"]) for each in self.messages if each.get("role") == "user"
        ).strip()

    @property
    def turn(self):
        """How many replies the conversation holds already."""
        ours = [
            each.get("role") == "assistant" or each.get("type", "").endswith("_call")
            for each in self.messages
        ]
        return sum(now and not before for before, now in zip([False, *ours], ours, strict=False))

    @property
    def tools(self):
        offered = [tool for part in (self.body, *self.messages) for tool in part.get("tools", [])]
        return [tool.get("function", tool).get("name", tool.get("type")) for tool in offered]

    @property
    def tool_results(self):
        results = []
        for message in self.messages:
            if message.get("role") == "tool" or "output" in message:
                results.append(_text(message.get("output", message.get("content"))))
            elif isinstance(message.get("content"), list):
                results += [_text(each["content"]) for each in message["content"] if "tool_use_id" in each]
        return results


def _text(content):
    return (
        content if isinstance(content, str) else "\n".join(each["text"] for each in content if "text" in each)
    )


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 128
    any_path = False
    """For a script that plays another API, with raw replies."""

    def __init__(self, script="FINAL ANSWER: 1"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        """A function, or one reply for every request. A test may replace it at any time."""
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
        }
        self.closing = threading.Event()
        self.hung_up = threading.Event()
        """Set when a client leaves in the middle of a reply."""
        self._arrival = threading.Condition()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def wait_for(self, count, seconds=120):
        with self._arrival:
            assert self._arrival.wait_for(lambda: len(self.requests) >= count, seconds), (
                "too few requests came"
            )

    def answer(self, path, headers, body):
        with self._arrival:
            request = Request(len(self.requests), path, headers, body)
            self.requests.append(request)
            self._arrival.notify_all()
        reply = self.script(request) if callable(self.script) else self.script
        return request, Reply(reply) if isinstance(reply, str) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.server.hung_up.set()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, reply = self.server.answer(self.path, headers, body)
        api = wire_formats.APIS.get(self.path.partition("?")[0])
        if api is None and not self.server.any_path:
            reply = http_error(404, f"no such path: {self.path}")
        if reply.fault == "silence":
            self._hang()
        elif reply.raw is not None:
            self._send(reply, reply.raw, "text/event-stream")
        elif reply.status != 200:
            self._send(reply, json.dumps(wire_formats.error(reply)).encode())
        elif body.get("stream"):
            self._stream(reply, api.events(request, reply))
        else:
            self._send(reply, json.dumps(api.whole(request, reply)).encode())

    def _begin(self, reply, headers):
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, reply, body, content_type="application/json"):
        self._begin(reply, {"content-type": content_type, "content-length": len(body)})
        self.wfile.write(body)

    def _stream(self, reply, events):
        self._begin(reply, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        events = events if reply.fault in (None, "linger") else events[:3]
        for event in events:
            self._write(event)
        if reply.fault == "error":
            self._write(wire_formats.error(reply))
        while reply.fault == "endless" and not self.server.closing.wait(0.02):
            self._write(events[-1])
        if reply.fault in ("hang", "linger"):
            self._hang()
        elif reply.fault == "reset":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, event):
        data = wire_formats.server_sent(event)
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _hang(self):
        self.rfile.read(1)
        self.close_connection = True
        self.server.hung_up.set()
