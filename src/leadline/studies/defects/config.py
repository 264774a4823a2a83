"""The keys of a seeded-defect study's file, and of its conditions' files."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from leadline.core.cells import Setting
from leadline.data.tables import defects as tables
from leadline.studies.custom import CustomConfig
from leadline.studies.defects.delimited import ByteDefect, OtherEncoding, OtherSeparator, RaggedRows
from leadline.studies.defects.mutations import NONE, SHIPPED, Defect, DefectRecipe


class Recipe(DefectRecipe):
    """One way to break a base: a function, edits by path, or a defect of a table's cells or bytes."""

    file: str | None = Field(default=None, description="A pattern for the file to break in a folder")
    wrong_unit: tables.WrongUnit | None = None
    swapped_columns: tables.SwappedColumns | None = None
    duplicated_rows: tables.DuplicatedRows | None = None
    lost_rows: tables.LostRows | None = None
    shifted_dates: tables.ShiftedDates | None = None
    sentinel: tables.Sentinel | None = None
    ragged_rows: RaggedRows | None = None
    other_separator: OtherSeparator | None = None
    other_encoding: OtherEncoding | None = None

    @property
    def of_bytes(self) -> ByteDefect | None:
        return self.ragged_rows or self.other_separator or self.other_encoding

    @property
    def _of_tables(self) -> list[Any]:
        return [value for _, value in self if isinstance(value, tables.TableDefect | ByteDefect)]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self._of_tables) + bool(self.drop or self.replace or self.empty) + bool(self.target) != 1:
            raise ValueError("give one of: a _target_; some of drop, replace and empty; a defect of tables")
        if (partial := self.lost_rows or self.sentinel) and not partial.rows:
            raise ValueError("list the `rows` that it applies to")
        return self

    def __call__(self, profile: Any) -> Any:
        return self._of_tables[0](profile) if self._of_tables else super().__call__(profile)


class SeededConfig(CustomConfig):
    shipped: ClassVar[Mapping[str, Defect]] = {NONE: SHIPPED[NONE]}
    """The defects that a case may name without defining them."""

    cases: str
    defects: Mapping[str, DefectRecipe] = {}
    labels: str = Field(default="", description="Who wrote the expectations, for the report's limitations")

    @model_validator(mode="after")
    def _new_names(self) -> Self:
        if taken := [name for name in self.defects if name in self.shipped]:
            raise ValueError(f"{', '.join(taken)} is shipped. Give your own defect another name")
        return self


class DefectsConfig(SeededConfig):
    prompt: str = Field(min_length=1, description="What the system is asked to do with each base")
    statuses: tuple[str, ...] = Field(
        default=("clean", "faulty"), min_length=2, description="The first raises no alarm"
    )
    defects: Mapping[str, Recipe] = {}


class StandardsConfig(SeededConfig):
    shipped = SHIPPED

    snapshot: str
    policy: str
    action_class: str = Field(default="advise", description="Of every agent that declares no other")
    environment: tuple[str, ...] = Field(default=(), description="Patterns of the advisor's variables")


class StandardsSetting(Setting):
    tools: tuple[Literal["search_registry", "bash"], ...] = ("search_registry",)
