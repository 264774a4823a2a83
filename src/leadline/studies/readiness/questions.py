"""The questions file: YAML, or a spreadsheet with a row for each question."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from leadline.core.errors import InputError, validation_problems
from leadline.core.records import Frozen
from leadline.data.yaml_files import load_yaml


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Kind = Annotated[Literal["number", "text", "none"], BeforeValidator(_lower)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
YAML_SUFFIXES = (".yml", ".yaml", ".json")


class Tolerance(Frozen):
    """If both are given, the wider holds. If neither is, the answer must be exact."""

    abs: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    rel: float | None = Field(default=None, ge=0, allow_inf_nan=False)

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

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        if repeated := [each for each, count in Counter(q.id for q in self.questions).items() if count > 1]:
            raise ValueError(f"more than one question has the id {', '.join(repeated)}")
        return self


def read_questions(path: Path) -> QuestionFile:
    if path.suffix.lower() in YAML_SUFFIXES:
        return load_yaml(path, QuestionFile)
    from leadline.data.tables import read_rows

    rows = [with_tolerance(row) for row in read_rows(path)]
    releases = {row.pop("release", None) for row in rows} - {None}
    problems = [f"the release column names {len(releases)} releases"] if len(releases) > 1 else []
    for number, row in enumerate(rows, start=1):
        try:
            Question.model_validate(row)
        except ValidationError as error:
            problems += [
                f"question {number} (id {row.get('id')}): {each}" for each in validation_problems(error)
            ]
    if problems:
        raise InputError.listing(f"{path} is not valid", problems)
    try:
        return QuestionFile.model_validate({"release": next(iter(releases), None), "questions": rows})
    except ValidationError as error:
        raise InputError.invalid(path, error) from None


def with_tolerance(row: dict[str, str]) -> dict[str, Any]:
    """A spreadsheet's row, without its empty cells, and with `tol_abs` and `tol_rel` as `tol`."""
    cells = {"_".join(name.lower().split()): value for name, value in row.items() if value.strip()}
    given = {name: cells.pop(f"tol_{name}") for name in ("abs", "rel") if f"tol_{name}" in cells}
    return {"tol": {name: value for name, value in given.items() if value != "NA"}, **cells}
