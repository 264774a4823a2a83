"""Plans and grades a readiness study."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from leadline.agents.tools import Sql
from leadline.core.cases import Case
from leadline.core.cells import Cell
from leadline.core.conditions import Condition, Mount
from leadline.core.errors import Impossible, InputError
from leadline.core.hashing import hash_json
from leadline.core.plans import graded, stored_results
from leadline.core.records import Json
from leadline.core.results import Result
from leadline.core.storage.cell_notes import remembered
from leadline.core.trials import Trial
from leadline.studies.conditions import make_condition
from leadline.studies.readiness import prompts
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.config import ReadinessConfig, ReadinessSetting
from leadline.studies.readiness.questions import Question, QuestionFile, read_questions
from leadline.studies.readiness.references import FirstCell, as_observed, checked_references, first_cells
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.sources import Sources

log = logging.getLogger(__name__)


class ReadinessStudy(QuestionStudy[ReadinessConfig]):
    config_type = ReadinessConfig

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.config, self.project)

    @cached_property
    def file(self) -> QuestionFile:
        return read_questions(self.project.path(self.config.questions))

    def all_questions(self) -> Sequence[Question]:
        return self.file.questions

    @cached_property
    def reference_release(self) -> str:
        """It does not follow the release under test, so that every release is held to the same answers."""
        named, last = self.file.release, list(self.config.releases)[-1]
        if named and named not in self.config.releases:
            log.info(
                "The questions name release %s, which the study lacks, so %s gives the references.",
                named,
                last,
            )
        return named if named and named in self.config.releases else last

    def references(self) -> dict[str, Reference]:
        where = f"{self.config.questions}, on release {self.reference_release},"
        return checked_references(self.questions, self.values_on(self.reference_release), where)

    def values_on(self, release: str) -> list[FirstCell]:
        """What each question's SQL gives on a release."""
        queries, digest = [question.sql for question in self.questions], self.sources.release(release).digest
        return first_cells(queries, digest, lambda: self.sources.database(release), self.project.cache)

    def notes(self) -> Sequence[str]:
        return self.sources.release(self.config.release).notes

    def observed(self) -> Json:
        cells = self.values_on(self.config.release)
        return {each.id: as_observed(each, cell) for each, cell in zip(self.questions, cells, strict=True)}

    def raw_values(self) -> dict[str, FirstCell]:
        queries = {question.id: question.raw_sql for question in self.questions if question.raw_sql}
        if not (raw := self.sources.raw_mount):
            return {each: FirstCell(problem="the study has no raw folder") for each in queries}
        cells = first_cells(list(queries.values()), raw.digest, raw.folder, self.project.cache)
        return dict(zip(queries, cells, strict=True))

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial:
        setting, condition = self._condition(cell)
        data = None if setting.data == "raw" and not condition.mounts else setting.data
        task = prompts.task(case.input.prompt, self.config.subject, data, condition.network)
        return Trial(case.model_copy(update={"input": task}), condition, cell.contestant, repeat)

    def hashes(self) -> dict[str, str]:
        asked = sorted(question.model_dump_json(exclude_defaults=True) for question in self.all_questions())
        hashes = {
            "release": self.sources.release(self.config.release).digest,
            "gold": hash_json([asked, self.sources.release(self.reference_release).digest]),
        }
        return hashes | ({"raw": raw.digest} if (raw := self.sources.raw_mount) else {})

    def gold_paths(self) -> Sequence[Path]:
        return [self.project.path(path) for path in (self.config.questions, self.config.notes) if path]

    def factors(self) -> dict[str, str]:
        return {"release": self.config.release}

    def pin(self, folder: Path) -> None:
        self.sources.pin(folder, {self.config.release, self.reference_release})

    def results_by_release(self) -> dict[str, list[Result]]:
        tried = {cell.factors.get("release") for cell in remembered(self.project.store, self.config.name)}
        others = {}
        for name in (name for name in self.config.releases if name in tried - {self.config.release}):
            study = self.on_release(name)
            try:
                others[name] = graded(study, stored_results(study, [], lambda cell: True), {})
            except InputError as error:
                log.warning("Release %s is left out of the report: %s", name, error)
        return others

    def on_release(self, name: str) -> "ReadinessStudy":
        other = type(self)(self.config.model_copy(update={"release": name}), self.project, self.sandbox)
        other.only = self.only
        return other

    @cached_property
    def _conditions(self) -> dict[str, tuple[ReadinessSetting, Condition]]:
        return {}

    def _condition(self, cell: Cell) -> tuple[ReadinessSetting, Condition]:
        if (known := self._conditions.get(name := repr(cell.setting))) is None:
            setting = self.setting(cell)
            sql = Sql(f"/data/release/{prompts.DATABASE}")
            network = self.config.raw_network if setting.data == "raw" else None
            condition = make_condition(setting, self._mounts(setting.data), [sql], network)
            if setting.data == "raw" and not (condition.mounts or condition.network):
                raise Impossible(
                    f"condition={cell.condition} needs raw files, and {self.config.name} has none"
                )
            known = self._conditions[name] = setting, condition
        return known

    def _mounts(self, data: str) -> tuple[Mount, ...]:
        if data == "none":
            return ()
        if data == "raw":
            return (raw,) if (raw := self.sources.raw_mount) else ()
        release = self.sources.release_mount(self.config.release)
        return (
            (release,)
            if data == "release"
            else (release, self.sources.documentation_mount(self.config.release))
        )
