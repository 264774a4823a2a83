"""The description of a dataset that an advisor is given."""

from typing import Literal

from pydantic import Field

from leadline.core.records import Frozen

SCHEMA_CLASS = "DatasetProfile"
TEMPORAL_TYPES = frozenset({"date", "datetime", "time", "duration", "year", "yearmonth"})


def is_temporal(field_type: str | None) -> bool:
    return (field_type or "").strip().lower() in TEMPORAL_TYPES


class Column(Frozen):
    name: str = Field(min_length=1)
    field_type: str | None = None
    field_format: str | None = None
    field_description: str | None = None


class Profile(Frozen):
    schema_class: Literal["DatasetProfile"]
    title: str | None = None
    description: str | None = None
    keywords: tuple[str, ...] = ()
    themes: tuple[str, ...] = ()
    media_types: tuple[str, ...] = ()
    fields: tuple[Column, ...] = ()

    @property
    def tags(self) -> list[str]:
        return [tag for tag in (*self.themes, *self.keywords) if tag.strip()]

    @property
    def has_temporal_field(self) -> bool:
        return any(is_temporal(column.field_type) for column in self.fields)
