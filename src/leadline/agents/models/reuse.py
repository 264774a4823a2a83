"""Gives the loop the replies that are already paid for: to resume a trial, or to replay another release's."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from leadline.agents.models.replies import Reply, Wire
from leadline.core.conditions import ToolResult
from leadline.core.errors import LimitReached
from leadline.core.records import REPLAYED, STORED_REPLY, Json, Step
from leadline.core.running.workspace import ReusableSteps, Workspace

BAD_ARGUMENTS = "The arguments must be one JSON object."


@dataclass
class Turn:
    reply: Step
    seconds: float
    calls: deque[tuple[Step, float]] = field(default_factory=deque)
    """The tool steps that followed it, each with its seconds."""


def turns_of(steps: Sequence[Step]) -> deque[Turn]:
    turns, clock = deque[Turn](), 0.0
    for step in steps:
        seconds, clock = max((step.at or 0) - clock, 0), step.at or 0
        if step.kind == "model":
            measured = step.details.get("seconds")
            turns.append(Turn(step, measured if isinstance(measured, float) else seconds))
        elif step.kind == "tool" and turns:
            turns[-1].calls.append((step, seconds))
    return turns


class StoredReplies:
    """On resuming, the model keeps the outputs that it first saw. A replay ends at the first new output."""

    def __init__(self, workspace: Workspace, restore: Callable[[Wire], Reply]) -> None:
        self._workspace, self._restore = workspace, restore
        self._past = workspace.past or ReusableSteps(())
        self._turns = turns_of(self._past.steps)
        self._calls: deque[tuple[Step, float]] = deque()
        self._diverged = False
        self.gave_last_reply = False
        """The last reply that the loop got came from here."""

    def next_reply(self) -> Reply | None:
        """None once the next reply has to be bought."""
        self._calls = deque()
        if self._turns and isinstance(body := self._turns[0].reply.details.get(STORED_REPLY), dict):
            turn = self._turns.popleft()
            marks: Json = {REPLAYED: self._past.release} if self._past.release else {}
            step = turn.reply.model_copy(update={"details": turn.reply.details | marks})
            self._workspace.reuse(step, turn.seconds)
            self._calls, self.gave_last_reply = turn.calls, True
            return self._restore(body)
        self._diverged |= bool(self._turns)  # A reply that was not stored whole cannot be sent back.
        self._turns.clear()
        if self._past.limit and not self._diverged:
            raise LimitReached(self._past.limit)
        return None

    def call(self, name: str, arguments: Json | None, run: Callable[[], ToolResult]) -> ToolResult:
        """The result of the reply's next tool call. `run` makes it as a new call."""
        stored, seconds = self._calls.popleft() if self._calls else (None, 0)
        if stored and not self._past.release and arguments is not None and stored.tool == name:
            return self._workspace.call_again(stored, seconds)
        result = run()
        if not (stored and (stored.text, stored.failed) == (result.output, result.failed)):
            self._turns.clear()
            if self._past.release and stored and not self._diverged:
                self._workspace.note(
                    f"This output differs from that on {self._past.release}, so the replay ends."
                )
            self._diverged |= stored is not None
        return result


def replays_whole(past: ReusableSteps, workspace: Workspace) -> bool:
    """Whether every stored tool call gives its stored output here."""
    for step in past.steps:
        if step.kind == "model" and STORED_REPLY not in step.details:
            return False
        if step.kind == "tool" and step.text != BAD_ARGUMENTS:
            try:
                result = workspace.call(step.tool, **step.arguments)
            except LimitReached:
                return True
            if (result.output, result.failed) != (step.text, step.failed):
                return False
    return True
