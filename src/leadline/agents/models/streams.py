"""One HTTP request to a model, read as it streams, and cut as soon as the trial must end."""

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from leadline.agents.models.faults import Refused, Stalled, Transient, retry_after
from leadline.agents.models.replies import Reply
from leadline.core.clock import awake
from leadline.core.running.workspace import Workspace

if TYPE_CHECKING:
    from httpx2 import Response

POLL_SECONDS = 0.1
# How long a server may keep a stream open after the reply's end.
LINGER_SECONDS = 0.5

Post = Callable[[], contextlib.AbstractContextManager["Response"]]


class Exchange:
    """Reads in a thread of its own, since nothing can interrupt a thread that waits for a socket."""

    def __init__(self, post: Post, reply: Reply, workspace: Workspace) -> None:
        self.reply = reply
        self.body = bytearray()
        self.content_type = ""
        self.accepted = True
        """False once it is certain that the provider did not take the request, and so bills nothing."""
        self._post = post
        self._workspace = workspace
        self._response: Response | None = None
        self._failure: Exception | None = None
        self._heard_at = awake()
        self._abandoned = False

    def run(self, stall_seconds: float) -> None:
        """Fill the reply.

        The trial's deadline is checked only when the model shows work: silence is never the agent's fault.
        """
        reader = threading.Thread(target=self._try_to_read, daemon=True)
        reader.start()
        try:
            reader.join(POLL_SECONDS)
            while reader.is_alive():
                self._workspace.wait(0)  # Raises if the run was stopped.
                silence = awake() - self._heard_at
                if self.reply.whole and silence > LINGER_SECONDS:
                    self._abandon()
                    return
                if silence > stall_seconds:
                    raise Stalled.after(stall_seconds)
                reader.join(POLL_SECONDS)
        except BaseException:
            self._abandon()
            reader.join(POLL_SECONDS)
            raise
        if self._failure:
            raise self._failure

    def _abandon(self) -> None:
        """Hang up, so that the provider stops writing tokens that nobody reads."""
        self._abandoned = True
        if self._response and not self._response.is_closed:
            with contextlib.suppress(OSError, KeyError):
                connection = self._response.extensions["network_stream"].get_extra_info("socket")
                connection.shutdown(socket.SHUT_RDWR)

    def _try_to_read(self) -> None:
        import httpx2

        try:
            with self._post() as self._response:
                self._read(self._response)
        except (httpx2.HTTPError, OSError) as error:
            self.accepted = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if not self.reply.whole:
                self._failure = Transient(f"The connection failed ({type(error).__name__}: {error}).")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            self._failure = Transient(f"The reply is not in the API's format ({type(error).__name__}).")
        except Exception as error:
            self._failure = error

    def _read(self, response: "Response") -> None:
        if not response.is_success:
            self.accepted = False
            body = response.read().decode(errors="replace")
            raise Refused(body, response.status_code, retry_after(response.headers))
        self.content_type = response.headers.get("content-type", "")
        chunks = self._chunks(response)
        for data in [b"".join(chunks)] if "application/json" in self.content_type else event_data(chunks):
            self._take(data)
        if not self.reply.whole:
            raise Transient("The stream ended before the reply did.")

    def _chunks(self, response: "Response") -> Iterator[bytes]:
        for chunk in response.iter_bytes():
            if self._abandoned:
                return
            self.body += chunk
            yield chunk

    def _take(self, data: bytes) -> None:
        if data.strip() == b"[DONE]":
            self.reply.feed_end()
            return
        event = json.loads(data)
        if event.get("error") or event.get("type") == "error":
            raise Refused(data.decode(errors="replace"))
        self.reply.feed(event)
        if self.reply.shows_work(event):
            self._heard_at = awake()
            self._workspace.check_time()


def event_data(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each server-sent event. The last may lack its blank line, but not its line's end."""
    rest, data = b"", list[bytes]()
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].strip())
            elif not line.strip():
                if any(data):
                    yield b"\n".join(data)
                data = []
    if any(data):
        yield b"\n".join(data)
