"""The keys of a readiness study's file, and of its conditions' files."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from leadline.core.cells import Setting
from leadline.core.conditions import Network
from leadline.core.records import Frozen
from leadline.core.studies import StudyConfig

QUERY_SECONDS = 60
RELEASE_NAME = re.compile(r"\w[\w.+-]*")
RELEASE_NAME_RULE = "A release's name starts with a letter or a digit, and may also hold . _ + and -"
REPLACED = re.compile(r"\.replaced-\d+$")
"""The end of the name under which a replaced release stays listed."""


class Generated(Frozen):
    """Data that a function writes: it takes a cache folder, and returns the folder that holds the data."""

    function: str = Field(alias="_target_")


Source = str | Generated


class ReportedConfig(StudyConfig):
    """What any readiness report may add."""

    notes: str | None = Field(default=None, description="A YAML file of notes on questions, and limitations")


class ReadinessConfig(ReportedConfig):
    questions: str
    releases: dict[str, Source] = Field(min_length=1)
    release: str = Field(description="The release under test")
    earlier: tuple[str, ...] = Field(default=(), description="Other releases that `dvc repro` runs too")
    query_seconds: float = Field(default=QUERY_SECONDS, gt=0, le=86_400, description="For a reference's SQL")
    raw: Source | None = Field(default=None, description="The providers' files")
    raw_network: Network | None = Field(default=None, description="The providers' hosts")
    subject: str = Field(default="", description="A sentence that tells the agent what the data is")
    system: str | None = Field(default=None, description="A system prompt in place of Leadline's own")
    readme: str | None = Field(default=None, description="A text file, added to the release's README")
    traps: str | None = Field(default=None, description="A text file that the `documented` condition adds")

    @field_validator("releases", "release", mode="before")
    @classmethod
    def _names_are_text(cls, value: object) -> object:
        for name in value if isinstance(value, dict) else [value]:
            if not isinstance(name, str):
                raise ValueError(f"a release's name was read as {name}, and not as text. Put it in quotes")
            if not RELEASE_NAME.fullmatch(name):
                raise ValueError(f"{name} is not a usable name. {RELEASE_NAME_RULE}")
        return value

    @model_validator(mode="after")
    def _release_is_listed(self) -> Self:
        for name in (self.release, *self.earlier):
            if name not in self.releases:
                raise ValueError(f"there is no release {name}. Choose from {', '.join(self.releases)}")
        return self


class ReadinessSetting(Setting):
    data: Literal["none", "raw", "release", "documented"]
    tools: tuple[Literal["bash", "sql"], ...] = ()

    @property
    def is_control(self) -> bool:
        return self.data in ("none", "raw") and not (self.skills or self.mcp)

    @model_validator(mode="after")
    def _sql_has_a_database(self) -> Self:
        if "sql" in self.tools and self.data in ("none", "raw"):
            raise ValueError("the sql tool needs data: release or documented")
        return self


class Notes(Frozen):
    """The user's own words in the report."""

    questions: dict[str, str] = Field(default={}, description="By id: what a disagreement turned out to be")
    limitations: tuple[str, ...] = ()
