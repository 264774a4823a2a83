"""Stored trials with their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pydantic import Field, JsonValue

from leadline.core.cases import Case
from leadline.core.cells import Cell
from leadline.core.hashing import hash_json
from leadline.core.records import STORED_REPLY, Frozen, Json, Record, Usage
from leadline.core.trials import Trial

CORRECT = "correct"
"""The score that says whether a trial succeeded. Every kind of study gives it where it can."""
DOUBTFUL = "doubtful"
"""The score that is 1 where a mark could go either way. `correct` is 0 there until someone rules on it."""
RULED_BY_MODEL = "ruled_by_model"
"""The score that is 1 where a model's ruling decides the mark. Its reason is the model's name."""


class Score(Frozen):
    """A value, or not applicable, or the scorer's own failure. Never NaN."""

    value: float | None = Field(default=None, allow_inf_nan=False)
    reason: str = ""
    error: bool = False

    @classmethod
    def of(cls, value: float | bool, reason: str = "") -> "Score":
        return cls(value=float(value), reason=reason)

    @classmethod
    def not_applicable(cls, reason: str) -> "Score":
        return cls(reason=reason)

    @classmethod
    def failed(cls, reason: str) -> "Score":
        return cls(reason=reason, error=True)


class Grade(Frozen):
    """What a study makes of one result: the answer as it read it, and each score by name."""

    answer: JsonValue = Field(default=None, description="The answer as the scorer read it, in short")
    scores: dict[str, Score] = Field(default_factory=dict)
    details: Json = Field(default_factory=dict, description="Whatever else the study's report needs")


@dataclass(frozen=True)
class Stage:
    """One of a result's trials, with its last stored attempt if it has one."""

    trial: Trial
    record: Record | None
    others: Sequence[Record] = ()
    """Results that are kept and not scored: those that a redo replaced, or another clone's."""
    outdated: bool = False
    """Its result is set apart, as another model now answers under the same id."""

    @property
    def complete(self) -> bool:
        return self.record is not None and self.record.outcome.status != "error"


@dataclass(frozen=True)
class Result:
    """One case and repeat of a cell: its first trial, any trials that follow from it, and their grade."""

    cell: Cell
    stages: tuple[Stage, ...]
    grade: Grade = field(default_factory=Grade)
    withheld: bool = False
    """It ended, but is not scored until the rest of its cell's replay has."""

    @property
    def trial(self) -> Trial:
        return self.stages[0].trial

    @property
    def case(self) -> Case:
        return self.trial.case

    @property
    def records(self) -> list[Record]:
        return [stage.record for stage in self.stages if stage.record]

    @property
    def status(self) -> Literal["finished", "limit", "error", "missing"]:
        statuses = {stage.record.outcome.status if stage.record else "missing" for stage in self.stages}
        if "error" in statuses:
            return "error"
        if "missing" in statuses:
            return "missing"
        return "limit" if "limit" in statuses else "finished"

    @cached_property
    def complete(self) -> bool:
        return not self.withheld and all(stage.complete for stage in self.stages)

    @property
    def error(self) -> str | None:
        """The message of its first trial that ended in an error."""
        return next((each.outcome.reason for each in self.records if each.outcome.status == "error"), None)

    @property
    def usage(self) -> Usage:
        first, *rest = [record.outcome.usage for record in self.records] or [Usage()]
        return sum(rest, first)

    @property
    def cost_usd(self) -> float | None:
        return self.usage.usd if all(record.outcome.priced for record in self.records) else None

    @cached_property
    def spent_usd(self) -> float | None:
        """The part of its cost that was paid for it, and not for a trial that it replays."""
        return None if self.cost_usd is None else sum(record.outcome.spent_usd for record in self.records)

    @property
    def seconds(self) -> float | None:
        """None on a provider's flex tier, where the time is mostly spent in its queue."""
        if any(record.environment.get("service_tier") == "flex" for record in self.records):
            return None
        timed = [record.outcome.seconds for record in self.records if record.outcome.seconds is not None]
        return sum(timed) if timed else None

    def value(self, score: str = CORRECT) -> float | None:
        return self.grade.scores[score].value if score in self.grade.scores else None

    @property
    def replayed(self) -> bool:
        return bool(self.bought_on)

    @cached_property
    def bought_on(self) -> str | None:
        """The releases on which its replayed replies were bought, such as `v1` or `v1, v2`."""
        releases = dict.fromkeys(name for record in self.records for name in record.outcome.replayed_from)
        return ", ".join(releases) or None

    @property
    def draw(self) -> str:
        """A hash of the model's first reply, which a replay shares with its source. Empty if none is kept."""
        steps = (step.details for record in self.records for step in record.outcome.transcript)
        first = next((details for details in steps if STORED_REPLY in details), None)
        return hash_json([first[STORED_REPLY], first.get("seconds")]) if first else ""

    @property
    def answering_trial(self) -> Trial:
        """The last trial that the agent itself took, such as the harmonizer's after the curator's."""
        identity = self.trial.contestant.identity
        own = [
            each.trial for each in self.stages if each.record and each.trial.contestant.identity == identity
        ]
        return own[-1] if own else self.trial
