"""The target schema: all that the table and mapping scorers know about a domain."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, FiniteFloat, model_validator

from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.core.template import template_path
from leadline.data.yaml_files import load_yaml

DEFAULT_SCHEMA = "gold/soil/schema.yaml"

# The fields that describe the target. They are in paid keys, so those that only set a score are left out.
SHOWN_OF_COLUMN = {"type", "description", "required", "optional", "range", "measurement", "vocabulary"}
SHOWN_OF_TABLE: dict[str, Any] = {"key": True, "columns": {"__all__": SHOWN_OF_COLUMN}}
SHOWN: dict[str, Any] = SHOWN_OF_TABLE | {
    "name": True,
    "locations": SHOWN_OF_TABLE,
    "mapping": {"categories": True, "transformations": {"__all__": {"description"}}},
}

ColumnType = Literal["text", "number", "integer", "boolean", "timestamp"]
NonNegative = Annotated[FiniteFloat, Field(ge=0)]


class Tolerance(Frozen):
    """Two numbers agree when they differ by at most `absolute + relative * |gold|`."""

    absolute: NonNegative = 0.0
    relative: NonNegative = 0.0


class Column(Frozen):
    type: ColumnType
    description: str = ""
    required: bool = Field(default=False, description="Must hold at least one value")
    optional: bool = Field(default=False, description="A conforming table may leave it out")
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    tolerance: Tolerance | None = Field(default=None, description="In place of the table's")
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
    columns: dict[str, Column] = {}
    key: tuple[str, ...] = Field(min_length=1)
    tolerance: Tolerance = Tolerance(absolute=1e-6, relative=1e-6)
    key_tolerance: Tolerance = Field(
        default=Tolerance(absolute=1e-15, relative=1e-14), description="Float noise only, unless set"
    )
    missing: tuple[str, ...] = Field(
        default=("NA", "N/A", "NaN", "NaT", "None", "null", "<NA>"),
        description="Spellings of null, in any case. A plain text column keeps them as text",
    )
    sentinels: tuple[FiniteFloat, ...] = Field(
        default=(-999, -9999, -99999, -999999), description="Numbers that loggers write for 'no value'"
    )

    def tolerance_of(self, name: str) -> Tolerance:
        column = self.columns[name]
        if column.tolerance:
            return column.tolerance
        if not column.is_numeric:
            return Tolerance()
        tolerance = self.key_tolerance if name in self.key else self.tolerance
        return Tolerance(absolute=tolerance.absolute) if column.type == "integer" else tolerance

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


class Transformation(Frozen):
    """One term of the controlled vocabulary, with the wording that shows it in a rule's prose."""

    description: str = ""
    cues: tuple[re.Pattern[str], ...] = Field(default=(), description="Searched for in lower-cased prose")
    overrides: tuple[str, ...] = Field(default=(), description="Types that this one makes redundant")


class MappingSchema(Frozen):
    categories: dict[str, str] = Field(default={}, description="Category to its destination variable")
    transformations: dict[str, Transformation] = {}
    absent: str | None = Field(default=None, description="The type of a rule that leaves its column null")

    @model_validator(mode="after")
    def _names_known_types(self) -> Self:
        named = [name for term in self.transformations.values() for name in term.overrides]
        named += [self.absent] if self.absent else []
        if unknown := [name for name in named if name not in self.transformations]:
            raise ValueError(f"{', '.join(unknown)} is not under `transformations`")
        return self


class Schema(TableSchema):
    """The harmonized table, with the location table and the change-mapping that go with it."""

    version: Literal[1]
    name: str = ""
    locations: TableSchema | None = None
    mapping: MappingSchema = MappingSchema()

    @property
    def digest(self) -> str:
        return hash_json(self.model_dump(mode="json"))

    def brief(self) -> str:
        """The schema as a harmonizer sees it, be that an agent or a person."""
        shown = self.model_dump(mode="json", include=SHOWN, exclude_defaults=True)
        return yaml.safe_dump(shown, sort_keys=False, allow_unicode=True, width=math.inf)

    @model_validator(mode="after")
    def _destinations_are_columns(self) -> Self:
        known = {*self.columns, *(self.locations.columns if self.locations else ())}
        if unknown := [name for name in self.mapping.categories.values() if name not in known]:
            raise ValueError(f"mapping.categories names {', '.join(unknown)}, which is not a column")
        return self


def load_schema(path: Path | None = None) -> Schema:
    """The schema in a file; by default, the built-in one for soil moisture."""
    return load_yaml(path or template_path(DEFAULT_SCHEMA), Schema)
