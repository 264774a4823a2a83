"""Sandboxes that are kept between calls, since starting one costs more than most commands.

Nothing in one is ever cleaned. Calls share only its first process, that process's streams, and its
namespaces. All three are looked at after each call, here and in `inside/shell.sh`, and a sandbox that is not
as it began is ended.
"""

import fcntl
import os
import selectors
import socket
import sys
import termios
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache

import psutil

from leadline.core.execution import Command, Completed
from leadline.core.running.workspace import awake
from leadline.sandbox.backends.process import Capture, Launch, Process

WRITABLE = ("tmp", "dev/shm", "dev/pts")
"""The folders that a command can change, beside its workspace."""
LONGEST_REQUEST = 25_000
"""Characters. It fits a socket's buffer, so that sending it never waits."""
MOST_IDLE = 32
"""Each holds several file descriptors, of which a process may have as few as 1,024."""


class KeptProcess(Process):
    """A resident in its sandbox. `cleanup` ends it."""

    def __init__(self, launch: Launch, command: Command, control: socket.socket, cleanup: ExitStack) -> None:
        # bubblewrap dies with the thread that started it, so that must be one which stays.
        _starter(os.getpid()).submit(super().__init__, launch, command).result()
        self.cleanup = cleanup
        self._control = control
        self._said = b""
        self._first: psutil.Process | None = None
        self._began: list[object] | None = None

    @property
    def has_started(self) -> bool:
        return self._began is not None

    def serve(
        self, command: Command, seconds: float, stop: threading.Event, breach: Callable[[], str | None]
    ) -> Completed:
        """As `finish`, but the sandbox stays if the request ends by itself."""
        assert command.resident and self.child.stdout and self.child.stderr
        self._stdout, self._stderr = Capture(command.keep_bytes), Capture(command.keep_bytes)
        self._selector.modify(self.child.stdout, selectors.EVENT_READ, self._stdout)
        self._selector.modify(self.child.stderr, selectors.EVENT_READ, self._stderr)
        deadline = awake() + seconds
        if not self.has_started:
            self._selector.register(self._control, selectors.EVENT_READ, self)
            if self._line(deadline, stop, lambda: None)[0] is None:
                return self._end(stop, None)
            self._began = self._shared_state()
        with suppress(OSError):
            self._control.sendall(command.resident.request.encode(errors="replace") + b"\0")
        status, reason = self._line(deadline, stop, breach)
        if status is None or not status.isdigit():
            return self._end(stop, reason)
        # Every writer has ended, so all of the output is in the pipes.
        for stream, capture in ((self.child.stdout, self._stdout), (self.child.stderr, self._stderr)):
            waiting = (
                0
                if stream.closed
                else int.from_bytes(fcntl.ioctl(stream, termios.FIONREAD, bytes(4)), sys.byteorder)
            )
            capture.feed(stream.read(waiting) if waiting else b"")
        dropped = self._stdout.dropped + self._stderr.dropped
        return Completed(int(status), self._stdout.text(), self._stderr.text(), dropped_bytes=dropped)

    def feed(self, chunk: bytes) -> None:
        self._said += chunk

    def is_waiting(self) -> bool:
        """It is alive, and has nothing more to say."""
        return self.child.returncode is None and not (
            self._exit.closed or self._said or self._selector.select(0)
        )

    def is_as_it_began(self) -> bool:
        """It waits alone, and no call has changed what the next would share."""
        return bool(
            self._began and self.is_waiting() and self._shared_state() == self._began and self.count() == 1
        )

    def _line(
        self, deadline: float, stop: threading.Event, breach: Callable[[], str | None]
    ) -> tuple[bytes | None, str | None]:
        """Its next line, or else None and any limit that it broke."""
        reason = self._wait(lambda: b"\n" in self._said or self._exit.closed, deadline, stop, breach)
        line, ended, self._said = self._said.partition(b"\n")
        return line if ended else None, reason

    def _shared_state(self) -> list[object]:
        """The first process's scheduling, its pipes and its folders. Empty if they cannot be read."""
        assert self.child.stdout and self.child.stderr
        if not (root := self._launch.root()):
            return []
        try:
            first = self._first = self._first or psutil.Process(int(root.parts[2]))
            pipes = (self.child.stdout.fileno(), self.child.stderr.fileno())
            folders = map(os.stat, (f"{root}/{name}" for name in WRITABLE))
            return [
                (
                    first.nice(),
                    first.ionice(),
                    os.sched_getaffinity(first.pid),
                    os.sched_getscheduler(first.pid),
                ),
                [each.st_mode for each in (os.stat(f"/proc/{first.pid}/fd/0"), *map(os.fstat, pipes))],  # noqa: PTH116
                [fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) for pipe in pipes],
                # The size of a folder in memory counts its entries.
                [(each.st_mode, each.st_ctime_ns, each.st_size) for each in folders],
            ]
        except (OSError, ValueError, psutil.Error):
            return []


class IdleResidents:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[tuple[object, Hashable, KeptProcess]] = []

    def take(self, owner: object, kind: Hashable) -> KeptProcess | None:
        with self._lock:
            place = next(
                (n for n, each in enumerate(self._waiting) if each[0] is owner and each[1] == kind), None
            )
            process = None if place is None else self._waiting.pop(place)[2]
        if process and not process.is_waiting():
            process.cleanup.close()
            return None
        return process

    def put(self, owner: object, kind: Hashable, process: KeptProcess) -> None:
        with self._lock:
            self._waiting.append((owner, kind, process))
            oldest = self._waiting.pop(0)[2] if len(self._waiting) > MOST_IDLE else None
        if oldest:
            oldest.cleanup.close()

    def end(self, owner: object) -> None:
        with self._lock:
            ended = [each[2] for each in self._waiting if each[0] is owner]
            self._waiting = [each for each in self._waiting if each[0] is not owner]
        for process in ended:
            process.cleanup.close()


@cache
def _starter(process_id: int) -> ThreadPoolExecutor:
    """One for each process, as a fork keeps no threads."""
    return ThreadPoolExecutor(1)
