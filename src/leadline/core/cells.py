"""A cell is one agent under one condition: a row of a report, and a run in MLflow."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Annotated, Any, NamedTuple, Self, cast

from pydantic import ConfigDict, Field, StringConstraints, TypeAdapter, model_serializer, model_validator

from leadline.core.conditions import Limits, Network
from leadline.core.hashing import hash_json
from leadline.core.labels import versioned
from leadline.core.records import STORE_FORMAT, Frozen, Json, require_known_format
from leadline.core.trials import AgentSpec

ServerName = Annotated[
    str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9-]*(_[A-Za-z0-9-]+)*$", max_length=24)
]
DATA = "release"
"""Stored files use this key for the data under test: its hash in `hashes`, and its version in `factors`."""
ADDITIONS = ("skills", "mcp", "metadata", "versions")
"""The keys of a `Setting` for what a team adds to any condition."""


class Server(Frozen):
    """An MCP server: a command that runs in the sandbox, or a URL."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: tuple[str, ...] = ()
    source: tuple[str, ...] = Field(default=(), description="Files and folders: read-only, and in the key")
    programs: tuple[str, ...] = Field(default=(), description="Installed software, likewise")
    unkeyed: tuple[str, ...] = Field(default=(), description="Paths under `programs` that are not in the key")
    environment: dict[str, str] = {}
    version: str = Field(default="", description="A label in the key, for what it runs from /usr")
    url: str | None = None
    as_of: str = Field(default="", description="Stands for what the URL serves")
    token_variable: str | None = Field(default=None, pattern=r"^[A-Za-z_]\w*$")
    tools: tuple[str, ...] = Field(default=(), description="The only tools to offer; by default, all")
    seconds: float = Field(
        default=120, gt=0, le=86_400, description="The longest wait for its start or a call"
    )

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give a `command` or a `url`")
        if self.url and not (self.as_of and re.fullmatch(r"https?://[^@?#\s]+", self.url)):
            raise ValueError(
                "a `url` needs an `as_of` label, and may hold no password or query: use `token_variable`"
            )
        unused = ("source", "programs", "unkeyed", "environment", "version") if self.url else ("as_of",)
        if given := [name for name in unused if getattr(self, name)]:
            raise ValueError(f"`{given[0]}` does not go with a {'url' if self.url else 'command'}")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Callable[["Server"], Json]) -> dict[str, Any]:
        """Cells that were stored before these keys existed keep their fingerprints."""
        return {key: value for key, value in dump(self).items() if value or key not in ("tools", "unkeyed")}


class Setting(Frozen):
    """A file of `conf/condition/`. Each kind of study extends it, and turns it into a `Condition`."""

    kind: str = Field(description="The kind of study that this condition belongs to")
    tools: tuple[str, ...] = ()
    limits: Limits = Limits()
    network: Network | None = None
    skills: tuple[str, ...] = Field(default=(), description="Folders of Agent Skills")
    mcp: dict[ServerName, Server] = {}
    metadata: str | None = Field(default=None, description="`croissant`, or the path of a Croissant record")
    versions: dict[str, str] = Field(
        default={}, description="Each skill's and server's label. Leadline sets it"
    )

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Callable[["Setting"], Json]) -> Json:
        """Cells that were stored before these keys existed keep their fingerprints."""
        return {key: value for key, value in dump(self).items() if value or key not in ADDITIONS}

    @property
    def is_control(self) -> bool:
        """It is run only to be compared with, so its wrong answers are nothing to mend."""
        return False

    @classmethod
    def adapted(cls, values: Json) -> Json:
        """A condition's file as this kind of study reads it, where it can borrow another kind's."""
        return values


class BaseNames(NamedTuple):
    """A cell's model and condition, without the suffixes that are shown after them."""

    model: str
    condition: str


def parse_names(model: str = "", condition: str = "") -> BaseNames:
    """Undo `sonnet~3fa2c1` and `skilled@1.2`, for a stored file or a typed word. A `Cell` has the fields.

    A sign in first place is part of the name, as in a gateway's `~vendor/model`.
    """
    return BaseNames(model[:1] + model[1:].partition("~")[0], condition[:1] + condition[1:].partition("@")[0])


@dataclass(frozen=True)
class Cell:
    """One agent under one condition, with the cases and repeats that were asked of it."""

    study: str
    contestant: AgentSpec
    condition: str
    setting: Json
    """The `Setting`, as plain data."""
    repeats: int = 1
    cases: tuple[str, ...] | None = None
    """The ids asked for; None for all."""
    factors: dict[str, str] = field(default_factory=dict)
    """The study's own variables when it was asked for, such as the release or a skill's version."""
    renamed_from: BaseNames | None = None
    """Its model's and condition's own names, if another cell has taken them. It is not stored."""
    draws: tuple[tuple[str, int], ...] = ()
    """Each case and repeat to run, in place of `cases` and `repeats`. It is not stored."""

    @property
    def base_model(self) -> str:
        """Its model's name, without the suffix that tells it from a cell with other settings."""
        return self.renamed_from.model if self.renamed_from else self.contestant.model

    @property
    def base_condition(self) -> str:
        """Its condition's name, without the version of its skills and servers."""
        return self.renamed_from.condition if self.renamed_from else self.condition

    @property
    def superseded(self) -> bool:
        """Other settings, a later import or a later model now go by its model's name."""
        return self.base_model != self.contestant.model

    def renamed(self, *, model: str = "", condition: str = "") -> "Cell":
        """The same cell, shown and selected under another name."""
        return replace(
            self,
            contestant=self.contestant.model_copy(update={"model": model or self.contestant.model}),
            condition=condition or self.condition,
            renamed_from=BaseNames(self.base_model, self.base_condition),
        )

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
        return self.model_with(self.fingerprint[:6])

    def model_with(self, suffix: str) -> str:
        return f"{self.contestant.model}~{file_name(suffix)}"

    @property
    def versions(self) -> dict[str, str]:
        """The label of each of its skills and servers."""
        return cast(dict[str, str], self.setting.get("versions", {}))

    @property
    def versioned_condition(self) -> str:
        """Its condition with the whole labels of its skills and servers, which no other version has."""
        return versioned(self.base_condition, self.versions)

    @cached_property
    def name(self) -> str:
        """Safe as a file name."""
        return cell_file_name(self.contestant.model, self.contestant.effort, self.condition)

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


@cache
def cell_file_name(model: str, effort: str, condition: str) -> str:
    return "_".join(map(file_name, (model, effort, condition)))


def file_name(text: str) -> str:
    return re.sub(r"[^\w.~-]+", "-", text).lstrip(".") or "-"
