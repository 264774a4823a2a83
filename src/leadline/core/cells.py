"""A cell is one contestant under one condition: a row of a report, and a run in MLflow."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import Field, TypeAdapter

from leadline.core.conditions import Limits, Network
from leadline.core.files import write_json
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Json
from leadline.core.store import STORE_FORMAT, Store, require_known_format
from leadline.core.trials import Contestant

log = logging.getLogger(__name__)


class Setting(Frozen):
    """A file of `conf/condition/`. Each kind of study extends it, and turns it into a `Condition`."""

    kind: str = Field(description="The kind of study that this condition belongs to")
    tools: tuple[str, ...] = ()
    limits: Limits = Limits()
    network: Network | None = None


@dataclass(frozen=True)
class Cell:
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


def remember(store: Store, cell: Cell) -> None:
    """Note that this cell was asked for, so that its trials can be found without its configuration."""
    stored = cell.to_json()
    write_json(path := _folder(store, cell.study) / f"{hash_json(stored)}.json", stored)
    with suppress(PermissionError):  # In a shared store, another user may just have replaced it.
        os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's clock is too coarse to order notes.


def remembered(store: Store, study: str) -> Iterator[Cell]:
    """Every cell that was asked for, the latest first."""
    for path in sorted(_folder(store, study).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        try:
            yield Cell.from_json(path.read_bytes(), path)
        except (ValueError, KeyError, TypeError, AttributeError):
            log.warning("%s is damaged. Its trials are safe: repeat their `leadline run` to list them.", path)


def _folder(store: Store, study: str) -> Path:
    return store.root / "cells" / file_name(study)
