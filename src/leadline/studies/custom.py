"""The class that a user's own study extends, which needs only cases and a way to grade them, and its keys."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from leadline.agents.tools import Sql
from leadline.core.cases import Case
from leadline.core.cells import Cell, Setting
from leadline.core.conditions import Condition, Mount
from leadline.core.errors import InputError, user_code
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_json
from leadline.core.privacy import shown_files
from leadline.core.records import Json
from leadline.core.storage.origins import Place
from leadline.core.studies import CUSTOM, AbstractStudy, StudyConfig
from leadline.core.targets import own_sources
from leadline.core.trials import Trial
from leadline.data.text import read_start
from leadline.studies.conditions import make_condition
from leadline.studies.passages import Lines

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


class Study(AbstractStudy[CustomConfig, CustomSetting]):
    """A study of your own. Define `cases` and `grade`, and name the class as `_target_` in `conf/study/`.

    `headline` names the scores that summaries show, and `config_type` may add keys to the study's file.
    `self.project.path(name)` finds a file from the project's folder.
    """

    config_type = CustomConfig
    setting_type = CustomSetting
    findings_target = "leadline.report.build.default_findings"

    @cached_property
    def checked_cases(self) -> list[Case]:
        name = f"{type(self).__name__}.cases"
        with user_code(name):
            cases = list(self.cases() or ())
        if not cases or not all(isinstance(case, Case) for case in cases):
            raise InputError(f"{name} must return a list of leadline.Case, with one or more in it.")
        if twice := repeated(case.id for case in cases):
            raise InputError(f"{name}: more than one case has the id {', '.join(twice)}.")
        return cases

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        if (setting := repr(cell.setting)) not in self._conditions:
            self._conditions[setting] = self._condition(cell)
        return Trial(case, self._conditions[setting], cell.contestant, repeat)

    def hashes(self) -> dict[str, str]:
        return {"gold": hash_json({case.id: case.model_dump(mode="json") for case in self.checked_cases})}

    def gold_paths(self) -> Sequence[Path]:
        return [self.project.path(f"gold/{self.config.name}"), *own_sources(type(self))]

    def gold_passages(self) -> Mapping[str, Sequence[str]]:
        return {f"lines of {path.name}": Lines.of(read_start(path)) for path in own_sources(type(self))}

    def pin(self, folder: Path) -> None:
        for place in self._mounted:
            place.pin(folder)

    @cached_property
    def _conditions(self) -> dict[str, Condition]:
        return {}

    @cached_property
    def _mounted(self) -> set[Place]:
        return set()

    def _condition(self, cell: Cell) -> Condition:
        setting, where = self.setting(cell), f"condition={cell.condition}"
        files = {name: self._files(origin, where) for name, origin in setting.mounts.items()}
        mount, _, file = (setting.database or "").removeprefix("/data/").partition("/")
        if setting.database and file not in files.get(mount, ()):
            raise InputError(f"{where}: no mount holds the database {setting.database}. Write MOUNT/FILE.")
        mounts = [Mount.of_files(name, each, self.project.cache) for name, each in files.items()]
        return make_condition(self, setting, mounts, [Sql(setting.database)] if setting.database else [])

    def _files(self, origin: str, where: str) -> dict[str, Path]:
        if gold := self.gold_within(self.project.path(origin)):
            raise InputError(f"{where} mounts {origin}, so an agent could read the gold in {gold}. Move one.")
        place = Place.find(f"mount-{hash_json(origin)[:8]}", origin, self.project, self.config.name)
        if not place.path.exists():
            raise InputError(
                f"{where} mounts {place.path}, which does not exist. Mend it, or run `dvc pull`."
            )
        self._mounted.add(place)
        files = shown_files(place.path) if place.path.is_dir() else {place.path.name: place.path}
        links = (path for path in files.values() if not path.resolve().is_relative_to(place.path.resolve()))
        if leak := next(filter(self.gold_within, links), None):
            raise InputError(f"{where} mounts {leak}, which links to the gold. Remove the link.")
        return files
