"""One HTTP request to a model, read as it streams, and cut as soon as the trial must end."""

import contextlib
import json
import socket
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from leadline.agents.models.calls import LINGER_SECONDS, POLL_SECONDS, Caller
from leadline.agents.models.faults import Refused, Stalled, Transient, retry_after
from leadline.agents.models.providers import Client
from leadline.agents.models.replies import ModelReply, Wire
from leadline.core.running.workspace import Workspace, awake

if TYPE_CHECKING:
    from httpx2 import Response


class StreamedReply(ModelReply):
    path: ClassVar[str]
    thinks_unseen = False
    """The model has begun to think, and pings may be all that comes while it does."""

    @abstractmethod
    def read(self, events: Iterator[Wire]) -> None:
        """Take a stream, and keep the counts of tokens up to date, since it may be cut."""


class HttpTransfer:
    """Reads in a thread of its own, since nothing can interrupt a thread that waits for a socket."""

    def __init__(self, post: Callable[[], "Response"], reply: StreamedReply, workspace: Workspace) -> None:
        self.reply = reply
        self.received: list[Wire] = []
        """The stream's events, or else the one body."""
        self.streamed = False
        self.accepted = True
        """False if the connection was never made."""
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
        from anthropic import APIConnectionError

        try:
            with contextlib.closing(self._post()) as self._response:
                self._read(self._response)
        except (httpx2.HTTPError, APIConnectionError, OSError) as error:
            self.accepted = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if not self.reply.whole:
                self._failure = Transient(f"The connection failed ({type(error).__name__}: {error}).")
        except (ValueError, LookupError, TypeError, AttributeError, AssertionError) as error:
            self._failure = Transient(f"The reply is not in the API's format ({type(error).__name__}).")
        except Exception as error:
            self._failure, self.accepted = error, self._response is not None

    def _read(self, response: "Response") -> None:
        if not response.is_success:
            body = response.read().decode(errors="replace")
            raise Refused(body, response.status_code, retry_after(response.headers))
        self.streamed = "application/json" not in response.headers.get("content-type", "")
        if self.streamed:
            self.reply.read(self._events(response))
        else:
            self.reply.feed(self._take(response.read().decode()))
        if not self.reply.whole:
            raise Transient("The stream ended before the reply did.")

    def _events(self, response: "Response") -> Iterator[Wire]:
        from anthropic import Stream

        for sent in Stream.raw_events(response):
            if self._abandoned:
                return
            if sent.data.strip() not in ("", "[DONE]"):
                yield (event := self._take(sent.data))
                if event["type"] != "ping" or self.reply.thinks_unseen:
                    self._heard_at = awake()
                    self._workspace.check_time()

    def _take(self, data: str) -> Wire:
        event: Wire = json.loads(data)
        if event.get("error") or event.get("type") == "error":
            raise Refused(data)
        self.received.append(event)
        return event


def transfer(
    caller: Caller,
    client: Client,
    reply_type: type[StreamedReply],
    request: Wire,
    workspace: Workspace,
    headers: Mapping[str, str],
) -> HttpTransfer:
    """Buy one reply. Half a surrogate pair, which no API takes, is sent as a question mark."""
    body = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    post = partial(client.post, reply_type.path, body, headers)
    return caller.send(lambda: HttpTransfer(post, reply_type(), workspace), request, body)
