"""The target schema: all that the table and mapping scorers know about a domain."""

import math
import re
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, model_validator

from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.core.template import template_path
from leadline.data.yaml_files import load_yaml
from leadline.studies.harmonization.curation import SOIL_FILE_FIELDS, Curation
from leadline.table_diff.schema import TableSchema

DEFAULT_SCHEMA = "gold/soil/schema.yaml"

# The fields that describe the target. They are in paid keys, so those that only set a score are left out.
SHOWN_OF_COLUMN = {"type", "description", "required", "optional", "range", "measurement", "vocabulary"}
SHOWN_OF_TABLE: dict[str, Any] = {"key": True, "columns": {"__all__": SHOWN_OF_COLUMN}}
SHOWN: dict[str, Any] = SHOWN_OF_TABLE | {
    "name": True,
    "locations": SHOWN_OF_TABLE,
    "mapping": {"categories": True, "transformations": {"__all__": {"description"}}},
    "curation": {"files": True, "fields": {"__all__": {"type", "description", "vocabulary"}}},
}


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
    curation: Curation | None = Field(
        default=None, description="Without it, a bundle has the fields for soil"
    )

    @property
    def digest(self) -> str:
        return hash_json(self.model_dump(mode="json", exclude=None if self.curation else {"curation"}))

    @property
    def file_fields(self) -> tuple[str, ...]:
        return self.curation.file_fields if self.curation else SOIL_FILE_FIELDS

    def brief(self) -> str:
        """The schema as a harmonizer sees it, be that an agent or a person."""
        shown = self.model_dump(mode="json", include=SHOWN, exclude_defaults=True)
        return yaml.safe_dump(shown, sort_keys=False, allow_unicode=True, width=math.inf)

    @model_validator(mode="after")
    def _destinations_are_columns(self) -> Self:
        known = {*self.columns, *(self.locations.columns if self.locations else ())}
        if unknown := [name for name in self.mapping.categories.values() if name not in known]:
            raise ValueError(f"mapping.categories names {', '.join(unknown)}, which is not a column")
        for name, field in self.curation.fields.items() if self.curation else ():
            if unknown := [
                part for part in field.bears_on if part not in (*self.columns, "rows", "locations")
            ]:
                raise ValueError(
                    f"{name} bears on {unknown[0]}, which is not a column, `rows` or `locations`"
                )
            if any(name == column.subscore for column in self.columns.values()):
                raise ValueError(f"{name} is both a sub-score and a field of the bundle. Rename one")
        return self


def load_schema(path: Path | None = None) -> Schema:
    """The schema in a file; by default, the built-in one for soil moisture."""
    return load_yaml(path or template_path(DEFAULT_SCHEMA), Schema)
