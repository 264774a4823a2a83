"""The ways to break a base. Labels are written for a name, so changed behaviour needs a new name."""

import copy
import json
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

from pydantic import Field, model_validator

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
    saved = pickle.dumps(base)  # For a large table, this copies far faster than `deepcopy`.
    try:
        first, second = (json.dumps(defects[name](pickle.loads(saved)), allow_nan=False) for _ in range(2))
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
