"""A cell is one contestant under one condition: a row of a report, and a run in MLflow."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import Field, TypeAdapter

from leadline.core.conditions import Limits, Network
from leadline.core.hashing import hash_json
from leadline.core.records import STORE_FORMAT, Frozen, Json, require_known_format
from leadline.core.trials import Contestant


class Setting(Frozen):
    """A file of `conf/condition/`. Each kind of study extends it, and turns it into a `Condition`."""

    kind: str = Field(description="The kind of study that this condition belongs to")
    tools: tuple[str, ...] = ()
    limits: Limits = Limits()
    network: Network | None = None

    @classmethod
    def adapted(cls, values: Json) -> Json:
        """A condition's file as this kind of study reads it, where it can borrow another kind's."""
        return values


@dataclass(frozen=True)
class Cell:
    """One agent under one condition, with the cases and repeats that were asked of it."""

    study: str
    contestant: Contestant
    condition: str
    setting: Json
    """The `Setting`, as plain data."""
    repeats: int = 1
    cases: tuple[str, ...] | None = None
    """The ids asked for; None for all."""
    factors: dict[str, str] = field(default_factory=dict)
    """The study's own variables when it was asked for, such as the release or a skill's version."""

    @property
    def labels(self) -> dict[str, str]:
        return {
            "study": self.study,
            "model": self.contestant.model,
            "effort": self.contestant.effort,
            "condition": self.condition,
        }

    @property
    def suffixed_model(self) -> str:
        """What its model is called once another cell has taken its names."""
        return f"{self.contestant.model}~{self.fingerprint[:6]}"

    @cached_property
    def name(self) -> str:
        """Safe as a file name."""
        parts = (self.contestant.model, self.contestant.effort, self.condition)
        return "_".join(file_name(part) for part in parts)

    @property
    def fingerprint(self) -> str:
        """Equal for cells whose trials may be counted together."""
        return hash_json([self.labels, self.contestant.identity, self.setting])

    def to_json(self) -> Json:
        return {
            "format": STORE_FORMAT,
            "study": self.study,
            "contestant": self.contestant.model_dump(mode="json", exclude={"agent"}),
            "condition": self.condition,
            "setting": self.setting,
            "repeats": self.repeats,
            "cases": None if self.cases is None else list(self.cases),
            "factors": dict(self.factors),
        }

    @classmethod
    def from_json(cls, text: str | bytes, where: object) -> "Cell":
        stored = json.loads(text)
        require_known_format(where, stored.pop("format"), STORE_FORMAT)
        return _CELL.validate_python(stored)


_CELL = TypeAdapter(Cell)


def file_name(text: str) -> str:
    return re.sub(r"[^\w.~-]+", "-", text).lstrip(".") or "-"
