"""A study whose trials all ran elsewhere. Its references are a table, not SQL on a release."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pydantic import ConfigDict, Field

from leadline.core.cases import Case, Input
from leadline.core.cells import Cell
from leadline.core.conditions import Condition
from leadline.core.errors import Impossible, InputError
from leadline.core.hashing import hash_json
from leadline.core.studies import ModelChoice
from leadline.core.trials import Trial
from leadline.data.tables.sheets import load_sheet
from leadline.studies.readiness.answers import DECLINED
from leadline.studies.readiness.base import QuestionStudy
from leadline.studies.readiness.config import ReportedConfig
from leadline.studies.readiness.questions import (
    TOLERANCE_COLUMNS,
    Question,
    SheetRow,
    require_distinct,
)
from leadline.studies.readiness.references import QueryResult, checked_references
from leadline.studies.readiness.scoring import Reference
from leadline.studies.readiness.set_aside import open_questions
from leadline.tracking.dvc_paths import require_as_pinned

NOT_IMPORTED = "(not imported)"
HASHED_KEYS = ("id", "tier", "kind", "tol", "text", "sql", "raw_sql", "group", "held_out")
LATER_KEYS = ("unit", "parts", "tags")
"""Hashed only when set, so that older studies keep their hash."""


class ReferenceRow(SheetRow):
    model_config = ConfigDict(extra="ignore")

    reference: str | None = None


def read_references(path: Path) -> list[tuple[Question, Reference]]:
    rows = list(load_sheet(path, ReferenceRow, numbers=TOLERANCE_COLUMNS, mixed=["reference"]).values())
    require_distinct([row.id for row in rows], path)
    questions = [row.question(f"{path}, id {row.id},", text=NOT_IMPORTED, sql=NOT_IMPORTED) for row in rows]
    references = checked_references(questions, [_first_cell(row) for row in rows], str(path))
    return [(question, references[question.id]) for question in questions]


def _first_cell(row: ReferenceRow) -> QueryResult:
    if row.kind == "none" and (row.reference or DECLINED).upper() in (DECLINED, "NA"):
        return QueryResult("0")
    return QueryResult(row.reference, None if row.reference else "the reference is empty")


class ImportedConfig(ReportedConfig):
    references: str
    questions: str | None = Field(default=None, description="A questions file, for their text alone")
    models: tuple[ModelChoice, ...] = ()
    conditions: tuple[str, ...] = ()


class ImportedStudy(QuestionStudy[ImportedConfig]):
    config_type = ImportedConfig

    def all_questions(self) -> Sequence[Question]:
        if not self.config.questions:
            return [question for question, _ in self._table]
        return [question.model_copy(update=self._wording(question.id)) for question, _ in self._table]

    def references(self) -> dict[str, Reference]:
        return {question.id: reference for question, reference in self._table}

    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial:
        if cell.contestant.agent:
            raise Impossible(f"study={self.config.name} holds imported trials, and has no data to run on")
        # The id stands for the prompt, so that adding the questions' text loses no trial.
        return Trial(
            case.model_copy(update={"input": Input(prompt=case.id)}), Condition(), cell.contestant, repeat
        )

    def data_sources(self) -> dict[str, str]:
        return {"Imported references": self.config.references}

    def hashes(self) -> dict[str, str]:
        gold = {
            each.id: [
                each.model_dump(include={*HASHED_KEYS, *(key for key in LATER_KEYS if getattr(each, key))}),
                reference,
            ]
            for each, reference in self._table
        }
        return {"gold": hash_json([gold, *ruled] if (ruled := self.rulings.digests) else gold)}

    @cached_property
    def _table(self) -> list[tuple[Question, Reference]]:
        require_as_pinned(self.project, self.project.imported(self.config.name))
        return read_references(self.project.path(self.config.references))

    @cached_property
    def _worded(self) -> dict[str, Question]:
        file = open_questions(self.project, self.config.name, self.project.path(self.config.questions or ""))
        return {each.id: each for each in file.questions}

    def _wording(self, question: str) -> dict[str, object]:
        if question not in self._worded:
            raise InputError(f"{self.config.questions} has no question {question}.")
        worded = self._worded[question]
        keys = {"text", "held_out", "group", "ordered", "also", "tags", *["unit"] * bool(worded.unit)}
        return worded.model_dump(include=keys)
