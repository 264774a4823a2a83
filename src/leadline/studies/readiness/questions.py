"""The questions file: YAML, or a spreadsheet with a row for each question."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.core.records import Frozen
from leadline.data.yaml_files import load_yaml


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Kind = Annotated[Literal["number", "text", "none"], BeforeValidator(_lower)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Allowance = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
TOLERANCE_COLUMNS = ("tol_abs", "tol_rel")
YAML_SUFFIXES = (".yml", ".yaml", ".json")


class Tolerance(Frozen):
    """If both are given, the wider holds. If neither is, the answer must be exact."""

    abs: Allowance = None
    rel: Allowance = None

    def __str__(self) -> str:
        parts = [f"{self.abs:g}"] if self.abs else []
        return " or ".join([*parts, f"{100 * self.rel:g}%"] if self.rel else parts) or "0"


class Question(Frozen):
    id: Words
    tier: Words
    kind: Kind
    tol: Annotated[Tolerance, BeforeValidator(lambda value: {} if value is None else value)] = Tolerance()
    text: Words
    sql: Words = Field(
        description="Its first cell is the reference. For kind `none` it counts, and must give 0"
    )
    raw_sql: Words | None = Field(default=None, description="The same over the raw files, as a check")
    group: Words | None = Field(default=None, description="Questions that stand or fall together share one")
    held_out: bool = Field(default=False, description="Reports show it only in totals")


class QuestionFile(Frozen):
    release: Words | None = Field(default=None, description="The release that gives the references")
    questions: tuple[Question, ...] = Field(min_length=1)


class Row(Frozen):
    """The columns that every spreadsheet of questions has."""

    id: Words
    tier: Words
    kind: Kind
    tol_abs: Allowance = None
    tol_rel: Allowance = None

    def question(self, **more: object) -> Question:
        cells = self.model_dump(include=set(Question.model_fields))
        return Question.model_validate({**cells, "tol": {"abs": self.tol_abs, "rel": self.tol_rel}, **more})


class QuestionRow(Row):
    text: Words
    sql: Words
    raw_sql: Words | None = None
    group: Words | None = None
    held_out: bool = False
    release: Words | None = None


def read_questions(path: Path) -> QuestionFile:
    file = load_yaml(path, QuestionFile) if path.suffix.lower() in YAML_SUFFIXES else _from_spreadsheet(path)
    require_distinct([question.id for question in file.questions], path)
    return file


def require_distinct(ids: Sequence[str], path: Path) -> None:
    if twice := repeated(ids):
        raise InputError(f"{path}: more than one question has the id {', '.join(twice)}.")


def _from_spreadsheet(path: Path) -> QuestionFile:
    from leadline.data.tables.sheets import load_sheet

    rows = load_sheet(path, QuestionRow, numbers=TOLERANCE_COLUMNS).values()
    release, *others = sorted({row.release for row in rows if row.release}) or [""]
    if others:
        raise InputError(f"{path}: the release column names both {release} and {others[0]}. Name one.")
    return QuestionFile(release=release or None, questions=tuple(row.question() for row in rows))
