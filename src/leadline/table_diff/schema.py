"""What a table should hold: its columns, key and tolerances."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from leadline.core.records import Frozen

ColumnType = Literal["text", "number", "integer", "boolean", "timestamp"]

NonNegative = Annotated[FiniteFloat, Field(ge=0)]


class CellTolerance(Frozen):
    """Two numbers agree when they differ by at most `absolute + relative * |gold|`."""

    absolute: NonNegative = 0.0
    relative: NonNegative = 0.0


class ColumnSpec(Frozen):
    type: ColumnType
    description: str = ""
    required: bool = Field(default=False, description="Must hold at least one value")
    optional: bool = Field(default=False, description="A conforming table may leave it out")
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    tolerance: CellTolerance | None = Field(default=None, description="In place of the table's")
    measurement: bool = Field(default=False, description="One such column must hold a value")
    subscore: str | None = Field(default=None, description="The sub-score that this column counts towards")
    vocabulary: dict[str, str] | None = Field(default=None, description="Allowed terms, with their meanings")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.range or self.tolerance) and not self.is_numeric:
            raise ValueError("only a number or an integer can have a range or a tolerance")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("write the range as [lowest, highest]")
        if self.vocabulary is not None and self.type != "text":
            raise ValueError("only a text column can have a vocabulary")
        return self

    @property
    def is_numeric(self) -> bool:
        return self.type in ("number", "integer")


class TableSchema(Frozen):
    columns: dict[str, ColumnSpec] = {}
    key: tuple[str, ...] = Field(min_length=1)
    tolerance: CellTolerance = CellTolerance(absolute=1e-6, relative=1e-6)
    key_tolerance: CellTolerance = Field(
        default=CellTolerance(absolute=1e-15, relative=1e-14), description="Float noise only, unless set"
    )
    missing: tuple[str, ...] = Field(
        default=("NA", "N/A", "NaN", "NaT", "None", "null", "<NA>"),
        description="Spellings of null, in any case. A plain text column keeps them as text",
    )
    sentinels: tuple[FiniteFloat, ...] = Field(
        default=(-999, -9999, -99999, -999999), description="Numbers that loggers write for 'no value'"
    )

    def tolerance_of(self, name: str) -> CellTolerance:
        column = self.columns[name]
        if column.tolerance:
            return column.tolerance
        if not column.is_numeric:
            return CellTolerance()
        tolerance = self.key_tolerance if name in self.key else self.tolerance
        return CellTolerance(absolute=tolerance.absolute) if column.type == "integer" else tolerance

    def with_key(self, key: Sequence[str]) -> Self:
        """The same schema under another key. The type of a column that it lacks is read off the gold."""
        return self.model_copy(update={"key": tuple(dict.fromkeys(key))})

    @property
    def measurements(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.measurement]

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        if unknown := [name for name in self.key if self.columns and name not in self.columns]:
            raise ValueError(f"the key names {', '.join(unknown)}; add it under `columns`")
        for names in (self.key, self.columns):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError("a column is named twice; case does not tell names apart")
        return self
