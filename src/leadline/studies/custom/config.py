"""The keys of the file of a user's own study, and of its conditions' files."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from leadline.core.cells import Setting
from leadline.core.records import Json
from leadline.core.studies import CUSTOM, StudyConfig

MountName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w-]*$")]


class CustomConfig(StudyConfig):
    kind: str = CUSTOM


class CustomSetting(Setting):
    mounts: dict[MountName, str] = Field(default={}, description="Files or folders, shown under /data/NAME")
    tools: tuple[Literal["bash", "sql"], ...] = ()
    database: str | None = Field(default=None, description="The DuckDB file for `sql`, as MOUNT/FILE")

    @classmethod
    def adapted(cls, values: Json) -> Json:
        """A readiness condition with no data, such as `closed`, suits any study."""
        if (values.get("kind"), values.get("data")) != ("readiness", "none"):
            return values
        return {key: value for key, value in values.items() if key not in ("kind", "data")}

    @model_validator(mode="after")
    def _sql_has_a_database(self) -> Self:
        if ("sql" in self.tools) != bool(self.database):
            raise ValueError("the sql tool and `database: MOUNT/FILE.duckdb` go together")
        return self
