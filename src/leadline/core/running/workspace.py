"""An agent's only handle on the world during one trial. It keeps the clock, the bill and the transcript."""

import dataclasses
import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from leadline.core.conditions import Condition, ToolResult
from leadline.core.errors import LimitReached, RunStopped
from leadline.core.execution import Command, Completed, Sandbox
from leadline.core.records import Json, Step, Usage
from leadline.core.running.budget import Ledger


@dataclasses.dataclass
class Bill:
    """One model call's cost, as far as it is known. The caller keeps it up to date."""

    usage: Usage = dataclasses.field(default_factory=Usage)
    final: bool = False
    """The provider will bill no more than `usage`."""
    wasted: bool = False
    """The call failed through no fault of the agent, so it does not count against the agent's limits."""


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
        save_step: Callable[[Step], None] = lambda step: None,
    ) -> None:
        self.folder = folder
        """The trial's own folder on the host. The sandbox shows it as `/workspace`."""
        self.condition = condition
        self.repeat = repeat
        self.transcript: list[Step] = []
        self.usage = Usage()
        self.turns = 0
        self.environment: Json = {"sandbox": sandbox.name}
        """Recorded with the trial, not keyed. Agents add their versions and unsupported settings."""
        self._key = key
        self._sandbox = sandbox
        self._ledger = ledger
        self._trusted = trusted
        self._stop = stop or threading.Event()
        self._save_step = save_step
        self._started = time.monotonic()
        self._excused_seconds = 0.0
        self._own_usd = 0.0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        """The agent's own time so far."""
        return time.monotonic() - self._started - self._excused_seconds

    @property
    def seconds_left(self) -> float:
        return self.condition.limits.seconds - self.seconds

    def excuse(self, seconds: float) -> None:
        """Give back time that the provider wasted, so that its faults never count as the agent's."""
        self._excused_seconds += seconds

    def wait(self, seconds: float) -> None:
        """Back off, without using the agent's time."""
        began = time.monotonic()
        self._stop.wait(seconds)
        self.excuse(time.monotonic() - began)
        self._check_stop()

    def check_time(self) -> None:
        self._check_stop()
        if self.seconds_left <= 0:
            raise LimitReached(f"time limit of {self.condition.limits.seconds:g} s")

    def record(self, step: Step) -> None:
        step = step.model_copy(update={"at": round(time.monotonic() - self._started, 4)})
        with self._lock:
            self.transcript.append(step)
            self._save_step(step)

    def note(self, text: str, details: Json | None = None) -> None:
        self.record(Step(kind="note", text=text, details=details or {}))

    @contextmanager
    def model_call(self, *, paid: bool = True) -> Iterator[Bill]:
        """Check every limit, enter the call in the ledger, and charge its bill however it ends."""
        self._check_limits()
        call = self._ledger.enter(self._key) if paid else None
        bill = Bill()
        try:
            yield bill
        finally:
            with self._lock:
                self.usage += bill.usage
                if not bill.wasted:
                    self.turns += 1
                    self._own_usd += bill.usage.usd
            if call:
                self._ledger.settle(call, bill.usage.usd, final=bill.final)

    def call(self, tool: str, /, **arguments: object) -> ToolResult:
        """Call one of the condition's tools, and put the call in the transcript."""
        self.check_time()
        plain: Json = json.loads(json.dumps(arguments, ensure_ascii=False).encode(errors="replace"))
        tools = {offered.name: offered for offered in self.condition.tools}
        if tool in tools:
            result = tools[tool].run(plain, self)
        else:
            offered = ", ".join(tools) or "none"
            result = ToolResult(output=f"There is no tool named {tool}. Tools: {offered}.", failed=True)
        output = cut(result.output, self.condition.limits.output_characters)
        self.record(
            Step(
                kind="tool",
                tool=tool,
                arguments=plain,
                text=output,
                failed=result.failed,
                details=result.details,
            )
        )
        return result.model_copy(update={"output": output})

    def execute(self, command: Command, seconds: float | None = None) -> Completed:
        """Run a command in the sandbox, until the trial's deadline at the latest."""
        self.check_time()
        if self._trusted:
            command = dataclasses.replace(command, trusted=True)
        allowed = min(seconds or self.seconds_left, self.seconds_left)
        completed = self._sandbox.run(command, self.folder, self.condition, allowed, self._stop)
        self._check_stop()
        return completed

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise RunStopped("The run was stopped.")

    def _check_limits(self) -> None:
        self.check_time()
        limits = self.condition.limits
        if self.turns >= limits.turns:
            raise LimitReached(f"limit of {limits.turns} turns")
        if self._own_usd >= limits.usd:
            raise LimitReached(f"cost limit of ${limits.usd:g}")


def cut(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say what is missing."""
    if len(text) <= limit:
        return text
    start, end = text[: limit - limit // 2], text[len(text) - limit // 2 :]
    return f"{start}\n[output cut: {len(text) - limit:,} of {len(text):,} characters left out]\n{end}"
