"""The tool loop that every model API shares, which first uses the replies that are already paid for."""

import copy
import json
import logging
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from leadline.agents.models.calls import Caller
from leadline.agents.models.faults import Adapted, Flagged, StaleReplies
from leadline.agents.models.replies import ModelReply, ToolCall, Wire
from leadline.agents.models.served import ServedAgent
from leadline.core.cases import Input
from leadline.core.conditions import ToolResult
from leadline.core.errors import LimitReached, StartAfresh, TrialError
from leadline.core.records import REPLAYED, STORED_REPLY, Json, Step, Usage, encodable
from leadline.core.running.workspace import TIME_LIMIT, ReusableSteps, Workspace

log = logging.getLogger(__name__)


BAD_ARGUMENTS = "The arguments must be one JSON object."
JITTER_SECONDS = 1.0
"""Tools that save less time than this, and less than a tenth of the limit, are no quicker."""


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

    def __init__(self, workspace: Workspace, restore: Callable[[Wire], ModelReply]) -> None:
        self._workspace, self._restore = workspace, restore
        self._past = workspace.past or ReusableSteps(())
        self._turns = turns_of(self._past.steps)
        self._calls: deque[tuple[Step, float]] = deque()
        self._diverged = False
        self.gave_last_reply = False
        """The last reply that the loop got came from here."""

    def next_reply(self) -> ModelReply | None:
        """None once the next reply has to be bought."""
        self._calls = deque()
        if self._turns and isinstance(body := self._turns[0].reply.details.get(STORED_REPLY), dict):
            turn = self._turns.popleft()
            marks: Json = {REPLAYED: self._past.release} if self._past.release else {}
            step = turn.reply.model_copy(update={"details": marks | turn.reply.details})
            self._workspace.reuse(step, turn.seconds)
            self._calls, self.gave_last_reply = turn.calls, True
            return self._restore(body)
        self._diverged |= bool(self._turns)  # A reply that was not stored whole cannot be sent back.
        self._turns.clear()
        if self._past.limit and not self._diverged:
            self._diverged = True
            if _limit_stands(self._past, self._workspace):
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
            self._diverged = True
        return result


def _limit_stands(past: ReusableSteps, workspace: Workspace) -> bool:
    """Whether a replay with no replies left ends at the stored limit. Quicker tools lift a time limit.

    The time of a model call that was cut off counts again, or a slow model would get a second try.
    """
    last, seconds = past.steps[-1] if past.steps else None, 0.0
    limit, is_timed = workspace.condition.limits.seconds, past.limit.startswith(TIME_LIMIT)
    was_cut_off = bool(last and last.kind == "note" and last.usage)
    if is_timed and was_cut_off:
        turns = turns_of(past.steps)
        seconds = limit - sum(turn.seconds + sum(taken for _, taken in turn.calls) for turn in turns)
    workspace.refund_time(-max(seconds, 0))
    release = (last.details.get(REPLAYED) if last else None) or past.release
    text = f"On {release}, the trial ended here: {past.limit}."
    workspace.record(
        Step(kind="note", text=text, usage=Usage() if was_cut_off else None, details={REPLAYED: release})
    )
    return not is_timed or workspace.seconds_left < min(JITTER_SECONDS, limit / 10)


def replays_whole(past: ReusableSteps, workspace: Workspace) -> bool:
    """Whether every stored tool call gives its stored output here, and the trial then ends as it did."""
    try:
        for turn in turns_of(past.steps):
            if STORED_REPLY not in turn.reply.details:
                return False
            workspace.reuse(turn.reply, turn.seconds)
            for step in (step for step, _ in turn.calls if step.text != BAD_ARGUMENTS):
                result = workspace.call(step.tool, **step.arguments)
                if (result.output, result.failed) != (step.text, step.failed):
                    return False
    except LimitReached:
        return True
    return not past.limit or _limit_stands(past, workspace)


# In every paid key. Raise it only if a model would be shown something else than before.
PROTOCOL_VERSION = 1
SETTINGS = {"max_tokens", "temperature", "top_p", "top_k", "seed"}
SAMPLING = ("temperature", "top_p", "top_k")
UNSUPPORTED = re.compile(
    r"deprecated|unsupported|not (be )?(support|permitted|allowed|accepted)|no longer", re.IGNORECASE
)
NO_OUTPUT = "(no output)"
REQUEST_BYTES = 2500
"""About what a first request holds beside its prompts, mostly the tools' descriptions."""

Answered = list[tuple[ToolCall, ToolResult]]
History = list[tuple[ModelReply, Answered]]


class LoopAgent(ServedAgent):
    """Calls the model and runs the tools that it asks for, until it asks for none."""

    reply_type: ClassVar[type[ModelReply]]
    resumes: ClassVar[bool] = True

    max_tokens: int | None = Field(default=None, gt=0, description="For each reply, thinking included")
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, description="For the first repeat; each later one adds 1")

    _learned: set[str] = PrivateAttr(default_factory=set)
    """What the endpoint has refused: settings, or a form of request. It is not in the key."""

    @abstractmethod
    def unsupported(self) -> set[str]:
        """The settings that this endpoint does not take."""

    @abstractmethod
    def first_request(self, task: Input, workspace: Workspace) -> Wire: ...

    @abstractmethod
    def next_messages(self, reply: ModelReply, answered: Answered) -> list[Wire]: ...

    def left_out(self, workspace: Workspace) -> set[str]:
        """What this trial's requests go without. Unlike `unsupported`, it changes no key."""
        return self.unsupported() | self._learned

    def settings(self) -> Json:
        return self.model_dump(include=SETTINGS - self.unsupported(), exclude_none=True)

    def identity(self) -> Json:
        protocol = f"{self.provider.name}/{PROTOCOL_VERSION}"
        return {"protocol": protocol, **super().identity(), **self.settings()}

    def worst_call_usd(self, task: Input) -> float:
        size = len(json.dumps([task.system, task.prompt], ensure_ascii=False).encode(errors="replace"))
        return self.worst_usd({"max_tokens": self.max_tokens}, bytes(size + REQUEST_BYTES))

    def adapt(self, request: Mapping[str, Any], refusal: str) -> bool:
        """A gateway may pass on the provider's refusal of a sampling setting, which is then left out."""
        refused = [
            name for name in SAMPLING if name in request and name in refusal and UNSUPPORTED.search(refusal)
        ]
        for name in refused:
            log.warning("%s does not take %s, so it is left out.", self.endpoint, name)
        self._learned.update(refused)
        return bool(refused)

    def restored(self, body: Wire) -> ModelReply:
        (reply := self.reply_type()).feed(copy.deepcopy(body))
        return reply

    @abstractmethod
    def ask(self, caller: Caller, task: Input, workspace: Workspace, history: History) -> ModelReply:
        """Buy the reply that follows these turns."""

    def request(self, task: Input, workspace: Workspace, history: History) -> Wire:
        request = self.first_request(task, workspace)
        request["messages"] += [message for turn in history for message in self.next_messages(*turn)]
        left_out = self.left_out(workspace)
        return {name: value for name, value in request.items() if name not in left_out}

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.environment["effort_sent"] = self.effort
        caller, stored = Caller(self, workspace), StoredReplies(workspace, self.restored)
        history: History = []
        said = ""
        while True:
            try:
                reply = stored.next_reply() or self._buy_reply(caller, task, workspace, history, stored)
            except Flagged as flagged:
                workspace.note(f"The model refused to go on. {flagged}")
                return ""
            if ignored := self.model_dump(include=self.left_out(workspace) & SETTINGS, exclude_none=True):
                workspace.environment["unsupported"] = ignored
            reply.raise_for_limit()
            if reply.ending is None:
                raise TrialError(caller.redact(f"The provider broke off the reply: {reply.stop_reason}."))
            said = caller.redact(reply.text) or said
            if reply.ending == "refused":
                workspace.note(f"The model refused to go on. {caller.redact(reply.refusal)}".strip())
                return caller.redact(reply.text)
            if reply.ending == "complete" and not reply.calls:
                return said
            if reply.ending == "bad call":
                workspace.note(f"The provider could not read the model's tool call: {reply.stop_reason}.")
            answered = [(call, _use_tool(call, caller, workspace, stored)) for call in reply.calls]
            history.append((reply, answered))

    def _buy_reply(
        self, caller: Caller, task: Input, workspace: Workspace, history: History, stored: StoredReplies
    ) -> ModelReply:
        follows_stored, stored.gave_last_reply = stored.gave_last_reply, False
        while True:
            try:
                return self.ask(caller, task, workspace, history)
            except Adapted:
                continue
            except StaleReplies as refusal:
                # A provider may tie signed thinking to the account that bought it.
                raise StartAfresh(str(refusal)) if follows_stored else refusal from None


def _use_tool(call: ToolCall, caller: Caller, workspace: Workspace, stored: StoredReplies) -> ToolResult:
    name, written = caller.redact(call.name), encodable(caller.redact(call.arguments))
    arguments = parse_arguments(written)

    def run() -> ToolResult:
        if arguments is not None:
            return workspace.call(name, **arguments)
        step = Step(kind="tool", tool=name, arguments={"text": written}, text=BAD_ARGUMENTS, failed=True)
        workspace.record(step)
        return ToolResult(output=BAD_ARGUMENTS, failed=True)

    return stored.call(name, arguments, run)


def parse_arguments(written: str) -> Json | None:
    try:
        arguments = json.loads(written or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
