"""The ways to break a base. Labels are written for a name, so changed behaviour needs a new name."""

import copy
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any, Self, TypeVar

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from leadline.core.errors import InputError
from leadline.core.records import Frozen, Json
from leadline.core.targets import locate
from leadline.studies.defects.profiles import is_temporal

Defect = Callable[[Any], Any]
"""Takes a copy of a base, and returns the broken one. A table is a list of rows, each a dict of texts."""
Base = TypeVar("Base")

NONE = "none"
OFF_DOMAIN = {
    "title": "Medieval Welsh poetry manuscripts",
    "description": "Transcriptions of praise poems and elegies, with notes on their scribes and metres.",
    "keywords": ["Welsh poetry", "manuscripts", "palaeography"],
    "themes": ["Literature", "Medieval history"],
}


class DefectRecipe(Frozen):
    """A defect of the user's own. A path is `title`, `fields.0.name` or `fields.*.field_type`."""

    drop: tuple[str, ...] = ()
    replace: Json = {}
    empty: tuple[str, ...] = ()
    target: str | None = Field(default=None, alias="_target_", description="A `Defect` function")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.drop or self.replace or self.empty) == bool(self.target):
            raise ValueError("give either a _target_, or some of drop, replace and empty")
        return self

    def __call__(self, profile: Any) -> Any:
        if self.target:
            return locate(self.target)(profile)
        for path, value in self.replace.items():
            for holder, key in _places(profile, path, may_be_new=True):
                holder[key] = copy.deepcopy(value)
        for holder, key in (place for path in self.empty for place in _places(profile, path)):
            holder[key] = type(holder[key])() if isinstance(holder[key], str | list | dict) else None
        doomed = {(id(holder), key): holder for path in self.drop for holder, key in _places(profile, path)}
        for (_, key), holder in sorted(doomed.items(), key=lambda item: item[0], reverse=True):
            del holder[key]  # From the end, so that no deletion moves another's item.
        return profile


def _places(profile: Any, path: str, *, may_be_new: bool = False) -> list[tuple[Any, Any]]:
    *way, last = path.split(".")
    holders: Sequence[Any] = [profile]
    for step in way:
        holders = [holder[key] for holder in holders for key in _keys(holder, step, may_be_new=False)]
    places = [(holder, key) for holder in holders for key in _keys(holder, last, may_be_new=may_be_new)]
    if not places:
        raise LookupError(f"the base has nothing at '{path}'")
    return places


def _keys(holder: Any, step: str, *, may_be_new: bool) -> Iterator[str | int]:
    if isinstance(holder, list):
        yield from (index for index in range(len(holder)) if step in ("*", str(index)))
    elif isinstance(holder, dict) and step == "*":
        yield from holder
    elif isinstance(holder, dict) and (may_be_new or step in holder):
        yield step


def _without(*keys: str) -> Defect:
    return lambda profile: {key: value for key, value in profile.items() if key not in keys}


def _drop_temporal_fields(profile: dict[str, Any]) -> dict[str, Any]:
    kept = [each for each in profile.get("fields", []) if not is_temporal(each.get("field_type"))]
    return profile | {"fields": kept}


SHIPPED: Mapping[str, Defect] = {
    NONE: lambda profile: profile,
    "drop-temporal-fields": _drop_temporal_fields,
    "drop-media-types": _without("media_types"),
    "drop-themes-keywords": _without("themes", "keywords"),
    "unhelpful-title": lambda profile: profile | {"title": "Dataset 1"},
    "off-domain": lambda profile: profile | OFF_DOMAIN,
    "empty-all": lambda profile: {"schema_class": profile["schema_class"]},
}


def broken(base: Base, name: str, defects: Mapping[str, Defect], where: str) -> Base:
    """The base with the defect in it. A defect that would test nothing is refused."""
    if name not in defects:
        raise InputError(
            f"{where}: there is no defect named '{name}'. Choose from {', '.join(defects)}, "
            "or add it under `defects` in the study's file."
        )
    try:
        first, second = (json.dumps(defects[name](copy.deepcopy(base)), allow_nan=False) for _ in range(2))
    except Exception as fault:  # It may be the user's code.
        raise InputError(f"{where}: the defect '{name}' failed: {type(fault).__name__}: {fault}") from None
    profile = json.loads(first)
    if not isinstance(profile, type(base)):
        raise InputError(
            f"{where}: the defect '{name}' must return the broken base, as a {type(base).__name__}."
        )
    if first != second:
        raise InputError(f"{where}: the defect '{name}' gives another result each time. Seed its choices.")
    if name != NONE and _filled(profile) == _filled(base):
        raise InputError(
            f"{where}: the defect '{name}' changes nothing in this base, so the case would test nothing. "
            "Choose another defect or base."
        )
    return profile


def _filled(profile: object) -> object:
    if not isinstance(profile, dict):
        return profile
    return {key: value for key, value in profile.items() if value not in (None, "", [])}


Rows = list[dict[str, str]]
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class TableDefect(Frozen, ABC):
    rows: tuple[PositiveInt, ...] | None = Field(default=None, description="Counted from 1, below the header")

    def __call__(self, table: Rows) -> Rows:
        if not (isinstance(table, list) and all(isinstance(row, dict) for row in table)):
            raise ValueError("it needs a table")
        if self.rows and max(self.rows) > len(table):
            raise ValueError(f"the table has no row {max(self.rows)}")
        chosen = set(self.rows or range(1, len(table) + 1))
        return [
            each
            for place, row in enumerate(table, 1)
            for each in (self.broken(row) if place in chosen else [row])
        ]

    @abstractmethod
    def broken(self, row: dict[str, str]) -> Rows:
        """What takes the place of a chosen row."""


class CellDefect(TableDefect):
    column: str

    def broken(self, row: dict[str, str]) -> Rows:
        cell = _cell(row, self.column)
        return [row | {self.column: cell and self.changed(cell)}]

    @abstractmethod
    def changed(self, cell: str) -> str: ...


class WrongUnit(CellDefect):
    factor: FiniteFloat = 1
    offset: FiniteFloat = 0

    def changed(self, cell: str) -> str:
        try:
            number, factor = Decimal(cell.replace(",", ".")), Decimal(repr(self.factor))
        except InvalidOperation:
            return cell  # A code for a missing value.
        if not number.is_finite():
            return cell
        value = number * factor + Decimal(repr(self.offset))
        if mark := next((each for each in "eE" if each in cell), None):
            text = f"{value:.{len(number.as_tuple().digits) - 1}{mark}}"
        else:
            places = max(0, len(re.split(r"[.,]", f"{cell}.")[1]) - factor.adjusted())
            text = f"{value:.{places}f}"
        return text.replace(".", ",") if "," in cell else text


class ShiftedDates(CellDefect):
    days: int

    def changed(self, cell: str) -> str:
        if not (found := ISO_DATE.match(cell)):
            raise ValueError(f"'{cell}' does not start with a date such as 2024-06-30")
        return (date.fromisoformat(found[0]) + timedelta(self.days)).isoformat() + cell[found.end() :]


class Sentinel(CellDefect):
    rows: tuple[PositiveInt, ...] = Field(min_length=1)
    value: str | int | float = -9999

    def broken(self, row: dict[str, str]) -> Rows:
        return [row | {self.column: self.changed(_cell(row, self.column))}]

    def changed(self, cell: str) -> str:
        return str(self.value)


class SwappedColumns(TableDefect):
    columns: tuple[str, str]

    def broken(self, row: dict[str, str]) -> Rows:
        first, second = self.columns
        return [row | {first: _cell(row, second), second: _cell(row, first)}]


class DuplicatedRows(TableDefect):
    def broken(self, row: dict[str, str]) -> Rows:
        return [row, row]


class LostRows(TableDefect):
    rows: tuple[PositiveInt, ...] = Field(min_length=1)

    def broken(self, row: dict[str, str]) -> Rows:
        return []


def _cell(row: dict[str, str], column: str) -> str:
    if column not in row:
        raise ValueError(f"the table has no column {column}. It has {', '.join(row)}")
    return str(row[column])
