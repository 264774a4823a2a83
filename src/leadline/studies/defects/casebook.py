"""A file of cases: each is a base profile, one defect, and what the advisor should then do."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from leadline.core.errors import InputError, validated
from leadline.core.grouping import repeated
from leadline.core.records import Frozen, Json
from leadline.data.text import read_json
from leadline.data.yaml_files import load_yaml
from leadline.studies.defects.mutations import Defect, broken
from leadline.studies.defects.profiles import SCHEMA_CLASS, Profile
from leadline.studies.defects.registry import Registry
from leadline.studies.defects.replies import Kind, ReasonCode, Status


class Expectation(Frozen):
    status: Status
    reason_code: ReasonCode | None = None
    include: tuple[str, ...] = ()
    kinds_present: tuple[Kind, ...] = ()
    exclude: tuple[str, ...] = ()
    kinds_absent: tuple[Kind, ...] = ()

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if twice := repeated([*self.include, *self.exclude, *self.kinds_present, *self.kinds_absent]):
            raise ValueError(f"{', '.join(twice)} may be listed only once, as wanted or as ruled out")
        if self.status != "succeeded" and (self.include or self.kinds_present):
            raise ValueError("only a run that succeeded can be expected to recommend something")
        return self


class SeededCase(Frozen):
    id: str = Field(min_length=1)
    base: str
    defect: str
    backend: Literal["snapshot", "unavailable"] = "snapshot"
    expect: Expectation


class _CaseFile(Frozen):
    bases: dict[str, str] = Field(min_length=1, description="Profile files, from this file's folder")
    cases: tuple[SeededCase, ...] = Field(min_length=1)


def read_cases(
    path: Path, defects: Mapping[str, Defect], registry: Registry
) -> list[tuple[SeededCase, Json]]:
    """Each case, with its broken profile."""
    book = load_yaml(path, _CaseFile)
    if problems := list(_problems(book, registry)):
        raise InputError.listing(f"{path} is not valid", problems)
    bases = {name: _read_base(path.parent / file) for name, file in book.bases.items()}
    return [
        (case, broken(bases[case.base], case.defect, defects, f"{path}, case {case.id}"))
        for case in book.cases
    ]


def _problems(book: _CaseFile, registry: Registry) -> Iterator[str]:
    for twice in repeated(case.id for case in book.cases):
        yield f"the id {twice} is repeated. Give each case its own."
    for case in book.cases:
        if case.base not in book.bases:
            yield f"case {case.id}: there is no base '{case.base}'. Choose from {', '.join(book.bases)}."
        for named in (*case.expect.include, *case.expect.exclude):
            if named not in registry.standards:
                yield f"case {case.id}: {named} is not in the registry snapshot. Check the id."
            elif named in case.expect.include and registry.standards[named].deprecated:
                yield f"case {case.id}: {named} is deprecated, and so always wrong. Take it out of `include`."


def _read_base(path: Path) -> Json:
    profile = read_json(path)
    if not isinstance(profile, dict):
        raise InputError(f"{path} must hold one JSON object, with keys such as title and fields.")
    profile = {"schema_class": SCHEMA_CLASS, **profile}
    validated(Profile, profile, path)
    return dict(profile)
