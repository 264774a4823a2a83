"""What a trial leaves behind. These are the stored types: a change here needs a migration."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_serializer,
    field_validator,
)

from leadline.core.errors import CRASHED, InputError, is_own_exit

Json = dict[str, JsonValue]
Status = Literal["finished", "limit", "error"]


def encodable(text: str) -> str:
    """The text without half surrogate pairs, which a model can send and which could not be saved."""
    return text.encode(errors="replace").decode()


Text = Annotated[str, AfterValidator(encodable)]


class Frozen(BaseModel):
    """An immutable value that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Usage(Frozen):
    """Tokens and dollars. `input_tokens` counts only those that no cache read or wrote."""

    input_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in Usage.model_fields})

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens + self.output_tokens


STORED_REPLY = "reply"
"""In a model step's details: the reply as the provider sent it, with its ids and signatures."""
REPLAYED = "replayed"
"""In a step's details: the release on which it was bought, however often it has been replayed since."""


class Step(Frozen):
    """One entry of a transcript, in the same form for every agent.

    A `model` step is one reply, a `tool` step is one call with its output as `text`, and a `note` is an
    event such as a retry or a proxy's decision.
    """

    kind: Literal["model", "tool", "note"]
    text: Text = ""
    tool: Text = ""
    arguments: Json = Field(default_factory=dict)  # A default of {} is deep-copied for every step read.
    failed: bool = False
    usage: Usage | None = None
    details: Json = Field(default_factory=dict)
    at: float | None = Field(default=None, description="Seconds from the trial's start to the step's end")


class StoredSteps(Sequence[Step]):
    """A transcript that is read from the store whenever it is used, and otherwise acts as its tuple would."""

    def __init__(self, read: Callable[[], tuple[Step, ...]], count: int) -> None:
        self._read = read
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        return _steps_of(self._read)[place]

    def __iter__(self) -> Iterator[Step]:
        return iter(_steps_of(self._read))

    def __eq__(self, other: object) -> bool:
        return tuple(self) == other

    def __add__(self, other: Sequence[Step]) -> tuple[Step, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Step]) -> tuple[Step, ...]:
        return (*other, *self)


@lru_cache(maxsize=4)
def _steps_of(read: Callable[[], tuple[Step, ...]]) -> tuple[Step, ...]:
    return read()


class Outcome(Frozen):
    status: Status
    answer: Text = Field(default="", description="The agent's last message, as it wrote it")
    reason: Text = Field(default="", description="Which limit was reached, or what the error was")
    files: dict[str, str] = Field(default={}, description="Output files: relative name to sha256")
    transcript: tuple[Step, ...] = ()
    usage: Usage = Usage()
    priced: bool = Field(default=True, description="False for an imported trial whose cost is unknown")
    turns: int = 0
    tool_calls: int = 0
    seconds: float | None = None

    @field_serializer("transcript", mode="wrap")
    def _read_if_stored(self, steps: Sequence[Step], serialize: SerializerFunctionWrapHandler) -> Any:
        return serialize(tuple(steps))

    @property
    def replayed_from(self) -> Counter[str]:
        """How many of its steps were bought on each other release, the earliest first."""
        return Counter(str(step.details[REPLAYED]) for step in self.transcript if REPLAYED in step.details)

    @property
    def spent_usd(self) -> float:
        """Its cost without the replayed replies, which count where they were bought."""
        if not (self.usage.usd and self.replayed_from):
            return self.usage.usd
        return sum(step.usage.usd for step in self.transcript if step.usage and REPLAYED not in step.details)

    @property
    def crashed(self) -> bool:
        """The agent broke down by its own fault, which is a wrong answer."""
        return self.status == "finished" and self.reason.startswith(CRASHED)

    @cached_property
    def answered_by(self) -> str:
        """The model that the replies name, or both if the first and the last differ."""
        steps = (step for step in self.transcript if step.kind == "model")
        named = [str(name) for step in steps if (name := step.details.get("model"))]
        return "+".join(dict.fromkeys(named[:1] + named[-1:]))


class Record(Frozen):
    """One attempt at a trial."""

    key: str
    keyed: Json = Field(description="All that the key hashes: input, condition, agent and repeat")
    labels: dict[str, str] = Field(description="The names under which it was first run")
    outcome: Outcome
    started: float | None = Field(default=None, description="Unix time")
    environment: Json = Field(default={}, description="Recorded but not keyed: sandbox, versions")

    @field_validator("outcome")
    @classmethod
    def _score_a_commands_crash(cls, outcome: Outcome, info: ValidationInfo) -> Outcome:
        """Done as a record is made or read, since earlier releases stored these crashes as errors."""
        if outcome.status != "error" or not is_own_exit(outcome.reason):
            return outcome
        if info.data.get("keyed", {}).get("agent", {}).get("protocol") != "command/1":
            return outcome
        logs: list[Any] = [step.details.get("network") or [] for step in outcome.transcript]
        if any(each.get("allowed") and not each.get("reached", True) for log in logs for each in log):
            return outcome
        return outcome.model_copy(update={"status": "finished", "reason": CRASHED + outcome.reason})

    @property
    def redo(self) -> int:
        """How many times the trial had been run to its end, and then asked for again, before this attempt."""
        count = self.environment.get("redo")
        return count if isinstance(count, int) else 0

    @property
    def repriced(self) -> int:
        """How many times the attempt has been priced again. Each time adds a copy, and the last counts."""
        count = self.environment.get("repriced")
        return count if isinstance(count, int) else 0

    @property
    def is_result(self) -> bool:
        """The attempt ran to its end, even if a new price has since opened it again."""
        return self.outcome.status != "error" or self.is_reopened

    @property
    def is_reopened(self) -> bool:
        """Only an earlier price made it reach its cost limit, so the next redo goes on from it."""
        return self.outcome.status == "error" and self.repriced > 0

    @property
    def imported(self) -> bool:
        agent = self.keyed.get("agent")
        return isinstance(agent, dict) and "imported" in agent

    @property
    def precedence(self) -> tuple[int, float, str]:
        """Of a trial's results the least is scored: the last redo, and of those the first to start."""
        return -self.redo, self.started or 0, str(self.environment.get("folder"))

    def repeats(self, other: "Record") -> bool:
        """Whether the two are one attempt, or free ones with the same outcome."""
        ours, theirs = self.outcome, other.outcome
        alike = not ours.usage.usd and (ours.status, ours.answer, ours.files) == (
            theirs.status,
            theirs.answer,
            theirs.files,
        )
        untimed = self.started is None or other.started is None
        return self.redo == other.redo and (alike or untimed or self.started == other.started)


STORE_FORMAT = 1


def require_known_format(path: object, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{path} has format {found}, and this Leadline reads up to {known}. Upgrade Leadline."
        )


def require_readable(path: object, content: object, known: int) -> None:
    """The same for content that is not validated yet, so that a newer file is not called invalid."""
    if isinstance(content, dict) and isinstance(content.get("format"), int):
        require_known_format(path, content["format"], known)
