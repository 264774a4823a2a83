"""The contract between a trial and whatever isolates its commands."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from leadline.core.conditions import Condition
from leadline.core.records import Json


@dataclass(frozen=True)
class Resident:
    """A program that stays in its sandbox, and does for each request what a command would do once.

    Its standard input is a socket. It writes a line there when it is ready, and reads requests that each end
    in NUL. When it has served one and no other process is left, it writes the exit code as a line, or
    exits with it.
    """

    argv: Sequence[str]
    request: str
    owner: ExitStack | None = None
    """The trial's clean-up, which ends it. With none it serves many trials, and sees no trial's folder."""


@dataclass(frozen=True)
class Command:
    """A program to run in `/workspace`. `python` names an interpreter with the analysis libraries."""

    argv: Sequence[str]
    stdin: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    trusted: bool = False
    """Shipped or gold code, which may run on a machine that has no sandbox."""
    programs: Sequence[Path] = ()
    """Host folders shown read-only at their own paths: a coding CLI, or the user's interpreter."""
    services: Mapping[int, Path] = field(default_factory=dict)
    """Loopback ports inside, each forwarded to a unix socket outside."""
    on_line: Callable[[str], None] | None = None
    """Receives each line of standard output as it comes. If it raises, the command is killed."""
    interrupt_first: bool = False
    """At the deadline, send SIGINT and wait a moment before killing."""
    keep_bytes: int = 1_000_000
    """How much of each output stream is kept: its start and its end."""
    feed: int | None = None
    """A pipe to read as standard input, in place of `stdin`."""
    builtin_python: bool = False
    """`python` is Leadline's own, even where the study names another."""
    resident: Resident | None = None
    """A quicker way to the same result, which a back end may take."""


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool = False
    dropped_bytes: int = 0
    """Output past `keep_bytes`."""
    network: Sequence[Json] = ()
    """The proxy's decisions: `host`, `port`, `allowed` and `reason`."""


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """The back end, recorded with each trial. `none` marks a trial as unsandboxed."""

    @property
    def refusal(self) -> str | None:
        """Why this sandbox runs trusted commands only, with the cure; None if it runs any."""

    def run(
        self, command: Command, folder: Path, condition: Condition, seconds: float, stop: threading.Event
    ) -> Completed:
        """Run with `folder` as `/workspace`. No process outlives the call, `seconds` or `stop`."""

    def close(self) -> None:
        """End the residents that serve many trials. A later command starts them again."""
