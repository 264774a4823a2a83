"""Feeds, reads, limits and ends one command's processes.

bubblewrap's --die-with-parent is not enough: a sandbox that is still starting survives it.
"""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from leadline.core.conditions import Limits
from leadline.core.execution import Command, Completed
from leadline.core.running.workspace import awake

# Its input ends when the last process that can write to it does.
SCRIPT = """
while read -r change group; do
    if [ "$change" = watch ]; then groups[$group]=1; else unset "groups[$group]"; fi
done
for group in "${!groups[@]}"; do kill -KILL -- "-$group"; done
"""


class Guardian:
    """One small shell process, started with the first command."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipe: int | None = None
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def watch(self, group: int) -> None:
        self._tell(f"watch {group}\n".encode())

    def forget(self, group: int) -> None:
        self._tell(f"forget {group}\n".encode())

    def _tell(self, line: bytes) -> None:
        with self._lock:
            if self._pipe is not None:
                with suppress(BrokenPipeError):
                    os.write(self._pipe, line)
                    return
                os.close(self._pipe)
                self._pipe = None
            self._pipe = _start()
            os.write(self._pipe, line)

    def _leave_to_parent(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
        self._lock, self._pipe = threading.Lock(), None


def _start() -> int:
    reading, writing = os.pipe()
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    actions = [(os.POSIX_SPAWN_DUP2, reading, 0), *silence]
    # In a process group of its own, so that a signal to Leadline's does not end it too.
    argv = ["bash", "--norc", "-c", SCRIPT, "leadline-guardian"]
    os.posix_spawn("/bin/bash", argv, {}, file_actions=actions, setpgroup=0)
    os.close(reading)
    return writing


GUARDIAN = Guardian()


LONGEST_LINE = 32 * 2**20


class Capture:
    def __init__(
        self,
        keep_bytes: int,
        on_line: Callable[[str], None] | None = None,
        translate: Callable[[bytes], bytes] | None = None,
    ) -> None:
        self.dropped = 0
        self._end_size = keep_bytes // 2
        self._start_size = keep_bytes - self._end_size
        self._on_line = on_line
        self._translate = translate
        self._start = bytearray()
        self._end = bytearray()
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> None:
        if not (self._on_line or self._translate):
            self._keep(chunk)
            return
        lines, newline, rest = chunk.rpartition(b"\n")
        self._unfinished += lines + newline
        if newline or len(self._unfinished) > LONGEST_LINE:
            self.flush()
        self._unfinished += rest

    def flush(self) -> None:
        lines = bytes(self._unfinished)
        self._unfinished.clear()
        if self._translate:
            lines = self._translate(lines)
        self._keep(lines)
        if self._on_line and lines:
            for line in lines.removesuffix(b"\n").split(b"\n"):
                self._on_line(line.decode(errors="replace"))

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self._start + gap + self._end).decode(errors="replace")

    def _keep(self, chunk: bytes) -> None:
        room = self._start_size - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        excess = max(0, len(self._end) - self._end_size)
        del self._end[:excess]
        self.dropped += excess


MEGABYTE = 2**20
SMALLEST_FILE = 4096


class Quota:
    """The room that one command has. In a full folder it can still read and delete."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder = folder
        self._limits = limits
        self._next_look = 0.0
        allowed, used = limits.workspace_mb * MEGABYTE, folder_size(folder)
        self._ceiling = max(allowed, used)
        self.file_bytes = int(min(limits.file_mb * MEGABYTE, max(0, allowed - used)))

    def breach(self) -> str | None:
        began = time.monotonic()
        if began < self._next_look:
            return None
        size = folder_size(self._folder)
        # A folder of many files is slow to measure, so measuring gets a tenth of the time at most.
        self._next_look = began + 10 * (time.monotonic() - began)
        if size > self._ceiling:
            return f"/workspace is over its limit of {self._limits.workspace_mb} MB. Delete files to go on"
        return None


def folder_size(folder: Path) -> float:
    """Bytes on disk. A folder that cannot be measured could hide anything, so it counts as endless."""
    total = 0
    waiting = [str(folder)]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    total += _size(entry)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return float("inf")
    return total


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return max(SMALLEST_FILE, entry.stat(follow_symlinks=False).st_blocks * 512)
    except FileNotFoundError:
        return 0


WATCH_SECONDS = 0.1
INTERRUPT_SECONDS = 5
DRAIN_SECONDS = 2
CHUNK = 2**16


class StartSignal:
    """A pipe that a new process reads before it does anything, so that it never runs unwatched."""

    def __init__(self, message: bytes, cleanup: ExitStack) -> None:
        self.number, writing = os.pipe()
        self._message = message
        self._reading = cleanup.enter_context(os.fdopen(self.number, "rb", buffering=0))
        self._writing = cleanup.enter_context(os.fdopen(writing, "wb"))

    def release(self) -> None:
        self._reading.close()
        with suppress(BrokenPipeError), self._writing:
            self._writing.write(self._message)


@dataclass(frozen=True)
class Launch:
    """How a back end starts a command, and what it knows of the processes that follow."""

    argv: Sequence[str]
    environment: Mapping[str, str]
    stdin: str
    gate: StartSignal
    interrupt: Callable[[int], None]
    """Sends SIGINT to the command, given the id of the process that was started."""
    cwd: Path | None = None
    descriptors: Sequence[int] = ()
    translate: Callable[[bytes], bytes] | None = None
    count_processes: Callable[[int], int] = lambda pid: 1
    strays: Callable[[int], Sequence[int]] = lambda pid: ()
    """Processes that killing the group would miss."""
    started: Callable[[int], bool] = lambda status: True
    """Whether the command itself ran, given the exit status."""
    root: Callable[[], Path | None] = lambda: None
    """The sandbox's own `/`, as the host reaches it."""


class Process:
    """A context manager: on leaving it, the command's processes are dead."""

    def __init__(self, launch: Launch, command: Command) -> None:
        self._launch = launch
        self._interrupt_first = command.interrupt_first
        self._stdout = Capture(command.keep_bytes, command.on_line, launch.translate)
        self._stderr = Capture(command.keep_bytes, None, launch.translate)
        self._unsent = memoryview(launch.stdin.encode(errors="replace"))
        # An ignored SIGINT is inherited, and a shell cannot undo that. The hook slows a start, so it is rare.
        is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
        self.child = subprocess.Popen(
            launch.argv,
            stdin=subprocess.PIPE if command.feed is None else command.feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            cwd=launch.cwd,
            env=launch.environment,
            pass_fds=(launch.gate.number, *launch.descriptors),
            start_new_session=True,
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL) if is_ignored else None,
        )

    def __enter__(self) -> "Process":
        assert self.child.stdout and self.child.stderr
        self._selector = selectors.PollSelector()
        if self.child.stdin:
            os.set_blocking(self.child.stdin.fileno(), False)
            self._selector.register(self.child.stdin, selectors.EVENT_WRITE)
        self._selector.register(self.child.stdout, selectors.EVENT_READ, self._stdout)
        self._selector.register(self.child.stderr, selectors.EVENT_READ, self._stderr)
        self._exit = _readable_at_exit(self.child)
        self._selector.register(self._exit, selectors.EVENT_READ)
        GUARDIAN.watch(self.child.pid)
        self._launch.gate.release()
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        GUARDIAN.forget(self.child.pid)
        for key in list(self._selector.get_map().values()):
            self._close(key.fileobj)  # type: ignore[arg-type]

    def count(self) -> int:
        return self._launch.count_processes(self.child.pid)

    def finish(self, seconds: float, stop: threading.Event, breach: Callable[[], str | None]) -> Completed:
        """Wait for the command's end, its deadline, `stop` or a breach of its limits."""
        return self._end(stop, self._wait(lambda: self._exit.closed, awake() + seconds, stop, breach))

    def _wait(
        self,
        done: Callable[[], bool],
        deadline: float,
        stop: threading.Event,
        breach: Callable[[], str | None],
    ) -> str | None:
        """Returns the limit that the command broke, if that ended the wait."""
        reason = None
        while not (done() or stop.is_set() or reason) and awake() < deadline:
            self._pump(min(WATCH_SECONDS, deadline - awake()), done)
            reason = None if done() else breach()
        return reason

    def _end(self, stop: threading.Event, reason: str | None) -> Completed:
        timed_out = not (self._exit.closed or stop.is_set() or reason)
        if self._interrupt_first and not (self._exit.closed or reason):
            self._launch.interrupt(self.child.pid)
            self._pump(INTERRUPT_SECONDS, lambda: self._exit.closed)
        self._kill()
        self._pump(DRAIN_SECONDS, lambda: not self._selector.get_map())
        self._stdout.flush()
        self._stderr.flush()
        status = self.child.returncode
        return Completed(
            exit_code=status if status >= 0 else 128 - status,
            stdout=self._stdout.text(),
            stderr=self._stderr.text() + (f"\n[killed: {reason}]\n" if reason else ""),
            timed_out=timed_out,
            dropped_bytes=self._stdout.dropped + self._stderr.dropped,
        )

    def _pump(self, seconds: float, done: Callable[[], bool]) -> None:
        until = awake() + seconds
        while not done() and (left := until - awake()) > 0:
            for key, _ in self._selector.select(left):
                if key.fileobj is self.child.stdin:
                    more = self._send(key.fd)
                elif more := bool(key.data and (chunk := os.read(key.fd, CHUNK))):
                    key.data.feed(chunk)
                if not more:
                    self._close(key.fileobj)  # type: ignore[arg-type]

    def _send(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:CHUNK]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _close(self, stream: IO[bytes]) -> None:
        self._selector.unregister(stream)
        stream.close()

    def _kill(self) -> None:
        running = not self._exit.closed and self.child.returncode is None
        strays = self._launch.strays(self.child.pid) if running else ()
        for target in (-self.child.pid, *strays):
            send_signal(target, signal.SIGKILL)
        self.child.wait()


def send_signal(target: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def descendants(pid: int, *, recursive: bool = True) -> list[int]:
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children(recursive=recursive)]
    except psutil.Error:
        return []


def _readable_at_exit(child: subprocess.Popen[bytes]) -> IO[bytes]:
    """The end of its output says nothing: a command may close it, or leave it to a background job."""
    with suppress(AttributeError, OSError):
        return os.fdopen(os.pidfd_open(child.pid), "rb", buffering=0)
    reading, writing = os.pipe()

    def wait() -> None:
        child.wait()
        os.close(writing)

    threading.Thread(target=wait, daemon=True).start()
    return os.fdopen(reading, "rb", buffering=0)
