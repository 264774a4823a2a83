"""The keys of the study's file, and of its file of cases."""

from typing import Any, Self

from pydantic import Field, model_validator

from leadline.core.records import Frozen
from leadline.studies.custom.config import CustomConfig
from leadline.studies.defects.checking import table_defects as table
from leadline.studies.defects.mutations import NONE, DefectRecipe


class Recipe(DefectRecipe):
    """One way to break a base: a function, edits by path, or a defect of tables."""

    wrong_unit: table.WrongUnit | None = None
    swapped_columns: table.SwappedColumns | None = None
    duplicated_rows: table.DuplicatedRows | None = None
    lost_rows: table.LostRows | None = None
    shifted_dates: table.ShiftedDates | None = None
    sentinel: table.Sentinel | None = None

    @property
    def _of_tables(self) -> list[table.TableDefect]:
        return [value for _, value in self if isinstance(value, table.TableDefect)]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self._of_tables) + bool(self.drop or self.replace or self.empty) + bool(self.target) != 1:
            raise ValueError("give one of: a _target_; some of drop, replace and empty; a defect of tables")
        return self

    def __call__(self, profile: Any) -> Any:
        return self._of_tables[0](profile) if self._of_tables else super().__call__(profile)


class CheckingConfig(CustomConfig):
    cases: str
    prompt: str = Field(min_length=1, description="What the system is asked to do with each base")
    statuses: tuple[str, ...] = Field(
        default=("clean", "faulty"), min_length=2, description="The first raises no alarm"
    )
    defects: dict[str, Recipe] = {}
    labels: str = Field(default="", description="Who wrote the expectations, for the report's limitations")

    @model_validator(mode="after")
    def _none_is_free(self) -> Self:
        if NONE in self.defects:
            raise ValueError(f"the defect `{NONE}` leaves a base as it is. Give your own another name")
        return self


class Expected(Frozen):
    status: str
    include: tuple[str, ...] = Field(default=(), description="Words that the reply must hold")
    exclude: tuple[str, ...] = Field(default=(), description="Words that it must not")


class CheckedCase(Frozen):
    id: str = Field(min_length=1)
    base: str
    defect: str = NONE
    expect: Expected


class CaseFile(Frozen):
    bases: dict[str, str] = Field(min_length=1, description="JSON files or tables, from this file's folder")
    cases: tuple[CheckedCase, ...] = Field(min_length=1)
