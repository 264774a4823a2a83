"""An agent's only handle on the world during one trial. It keeps the clock, the bill and the transcript."""

import dataclasses
import errno
import json
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from leadline.core.conditions import Condition, ToolResult
from leadline.core.errors import LimitReached, RunStopped, TrialError
from leadline.core.execution import Command, Completed, Sandbox
from leadline.core.privacy import redact
from leadline.core.records import Json, Step, Usage, encodable
from leadline.core.running.budget import Ledger

BEAT_SECONDS = 0.2
LONGEST_GAP_SECONDS = 1.0
"""A longer gap between beats, in which the process used no CPU, is taken for a stop."""


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heart: threading.Thread | None = None
        self._last = self._last_cpu = self._stopped = 0.0
        self._seen = -math.inf, 0.0

    def read(self) -> float:
        """Between beats it takes no lock, which every thread would queue for."""
        last, stopped = self._seen
        now = time.monotonic()
        return now - stopped if now - last < 2 * BEAT_SECONDS else self._look()

    def _look(self) -> float:
        with self._lock:
            now, cpu = time.monotonic(), time.process_time()
            if not (self._heart and self._heart.is_alive()):
                self._heart = threading.Thread(target=self._beat, daemon=True)
                self._heart.start()
            elif (gap := now - self._last - (cpu - self._last_cpu)) > LONGEST_GAP_SECONDS:
                self._stopped += gap
            self._last, self._last_cpu, self._seen = now, cpu, (now, self._stopped)
            return now - self._stopped

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            self._look()


awake = _Clock().read
"""Seconds from an arbitrary start, like `time.monotonic`. Every limit of a trial is measured by it."""


FULL_DISK_BYTES = 16 * 2**20
COST_LIMIT = "cost limit"
TIME_LIMIT = "time limit"

Kept = TypeVar("Kept")


@dataclasses.dataclass
class Bill:
    """One model call's cost, as far as it is known. The caller keeps it up to date."""

    usage: Usage = dataclasses.field(default_factory=Usage)
    final: bool = False
    """The provider will bill no more than `usage`."""
    wasted: bool = False
    """The call failed through no fault of the agent, so it does not count against the agent's limits."""


@dataclasses.dataclass(frozen=True)
class ReusableSteps:
    """This trial's attempt that was cut off, or with `release` the same trial on that release."""

    steps: Sequence[Step]
    release: str | None = None
    limit: str = ""
    """The limit that ended it, if one did."""


class Workspace:
    """What an agent works with in one trial: `call` for a tool, `execute` for a command, and `folder`."""

    def __init__(
        self,
        *,
        key: str,
        folder: Path,
        condition: Condition,
        sandbox: Sandbox,
        ledger: Ledger,
        repeat: int = 1,
        trusted: bool = False,
        stop: threading.Event | None = None,
        awaits_reply: Callable[[], bool] = lambda: False,
        save_step: Callable[[Step], None] = lambda step: None,
        past: ReusableSteps | None = None,
    ) -> None:
        self.past = past
        """Steps that were paid for before, which Leadline's own loop goes on from."""
        self.folder = folder
        """The trial's own folder on the host. The sandbox shows it as `/workspace`."""
        self.condition = condition
        self.repeat = repeat
        self.transcript: list[Step] = []
        self.usage = Usage()
        self.turns = 0
        self.environment: Json = {"sandbox": sandbox.name}
        """Recorded with the trial, not keyed. Agents add their versions and unsupported settings."""
        if python := condition.python:
            self.environment["sandbox_python"] = {"label": python.label, "packages": list(python.packages)}
        self.cleanup = ExitStack()
        """Closed when the trial ends."""
        self.secrets: Sequence[str] = ()
        """Values that are hidden in the text of every step."""
        self._kept: dict[object, Any] = {}
        self._key = key
        self.sandbox = sandbox
        self._ledger = ledger
        self._trusted = trusted
        self.stop = stop or threading.Event()
        self._awaits_reply = awaits_reply
        """Whether a stop lets a paid call in flight end first."""
        self._paid_calls: set[str] = set()
        self._save_step = save_step
        self._started = awake()
        self._refunded_seconds = 0.0
        self._own_usd = 0.0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        """The agent's own time so far."""
        return awake() - self._started - self._refunded_seconds

    @property
    def seconds_left(self) -> float:
        return self.condition.limits.seconds - self.seconds

    def refund_time(self, seconds: float) -> None:
        """Give back time that the provider wasted, so that its faults never count as the agent's."""
        self._refunded_seconds += seconds

    def wait(self, seconds: float) -> None:
        """Back off, without using the agent's time."""
        began = awake()
        self.stop.wait(seconds)
        self.refund_time(awake() - began)
        self._check_stop()

    def check_time(self) -> None:
        self._check_stop()
        if self.seconds_left <= 0:
            raise LimitReached(f"{TIME_LIMIT} of {self.condition.limits.seconds:g} s")

    def record(self, step: Step) -> None:
        at = round(awake() - self._started, 4)
        step = step.model_copy(update={"at": at, "text": redact(step.text, self.secrets)})
        with self._lock:
            self.transcript.append(step)
            self._save_step(step)

    def kept(self, name: object, start: Callable[[], AbstractContextManager[Kept]]) -> Kept:
        """Something that lasts as long as this trial, such as a server. Its start is not the agent's time."""
        if name not in self._kept:
            began = awake()
            try:
                self._kept[name] = self.cleanup.enter_context(start())
            finally:
                self.refund_time(awake() - began)
        return cast(Kept, self._kept[name])

    def note(self, text: str, details: Json | None = None) -> None:
        self.record(Step(kind="note", text=text, details=details or {}))

    @contextmanager
    def model_call(self, *, paid: bool = True, worst_usd: float | None = None) -> Iterator[Bill]:
        """Check every limit, enter the call in the ledger, and charge its bill however it ends.

        Args:
            worst_usd: The most that the call can cost. Without it, calls in flight can pass `max_usd`.

        Raises:
            LimitReached: The trial's time, turns or money are used up.
            BudgetSpent: The run's `max_usd` has no room for the call.
        """
        self._check_limits()
        call = self._ledger.enter(self._key, worst_usd, self.wait) if paid else None
        bill = Bill()
        if call:
            self._paid_calls.add(call)
        try:
            yield bill
        finally:
            with self._lock:
                self.usage += bill.usage
                if not bill.wasted:
                    self.turns += 1
                    self._own_usd += bill.usage.usd
            if call:
                self._paid_calls.remove(call)
                self._ledger.settle(call, bill.usage.usd, final=bill.final)

    def reuse(self, reply: Step, seconds: float) -> None:
        """Take a stored reply as the next turn, with its cost and time. Nothing enters the ledger."""
        self._check_limits()
        usage = reply.usage or Usage()
        with self._lock:
            self.usage, self._own_usd, self.turns = (
                self.usage + usage,
                self._own_usd + usage.usd,
                self.turns + 1,
            )
        self._started -= seconds
        self.record(reply)

    def call(self, tool: str, /, **arguments: object) -> ToolResult:
        """Call one of the condition's tools, and put the call in the transcript."""
        step = self._called(tool, json.loads(encodable(json.dumps(arguments, ensure_ascii=False))))
        self.record(step)
        return _result(step)

    def call_again(self, step: Step, seconds: float) -> ToolResult:
        """Run a stored call for what it does to the folder. Its first output and time are what count."""
        began = awake()
        again = self._called(step.tool, step.arguments)
        self._started += awake() - began - seconds
        self.record(step)
        if (again.text, again.failed) != (step.text, step.failed):
            note = f"On resuming, this {step.tool} call gave another output. The model keeps the first."
            self.note(note, {"output": again.text})
        return _result(step)

    def _called(self, tool: str, arguments: Json) -> Step:
        self.check_time()
        tools = {offered.name: offered for offered in self.condition.tools}
        if tool in tools:
            result = tools[tool].run(arguments, self)
        else:
            offered = ", ".join(tools) or "none"
            result = ToolResult(output=f"There is no tool named {tool}. Tools: {offered}.", failed=True)
        output = cut(result.output, self.condition.room_for(result.output))
        return Step(
            kind="tool",
            tool=tool,
            arguments=arguments,
            text=output,
            failed=result.failed,
            details=result.details,
        )

    def execute(self, command: Command, seconds: float | None = None) -> Completed:
        """Run a command in the sandbox, until the trial's deadline at the latest."""
        self.check_time()
        if self._trusted:
            command = dataclasses.replace(command, trusted=True)
        allowed = min(seconds or self.seconds_left, self.seconds_left)
        completed = self.sandbox.run(command, self.folder, self.condition, allowed, self.stop)
        self._check_stop()
        out_of_room = os.strerror(errno.ENOSPC) in completed.stderr + completed.stdout
        if out_of_room and shutil.disk_usage(self.folder).free < FULL_DISK_BYTES:
            raise TrialError(
                "This machine's disk filled up under the agent's command. Make room, and run again."
            )
        return completed

    def _check_stop(self) -> None:
        if self.stop.is_set() and not (self._paid_calls and self._awaits_reply()):
            raise RunStopped("The run was stopped.")

    def _check_limits(self) -> None:
        self.check_time()
        limits = self.condition.limits
        if self.turns >= limits.turns:
            raise LimitReached(f"limit of {limits.turns} turns")
        if self._own_usd >= limits.usd:
            raise LimitReached(f"{COST_LIMIT} of ${limits.usd:g}")


def _result(step: Step) -> ToolResult:
    return ToolResult(output=step.text, failed=step.failed, details=step.details)


def cut(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say what is missing."""
    if len(text) <= limit:
        return text
    start, end = text[: limit - limit // 2], text[len(text) - limit // 2 :]
    return f"{start}\n[output cut: {len(text) - limit:,} of {len(text):,} characters left out]\n{end}"
