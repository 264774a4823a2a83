"""A file of cases: each is a base, one defect, and what the agent should then reply."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from leadline.core.cases import Case
from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.core.records import Frozen
from leadline.data.text import read_text
from leadline.data.yaml_files import load_yaml
from leadline.studies.custom import Study
from leadline.studies.defects.config import SeededConfig
from leadline.studies.defects.mutations import NONE, Defect, broken
from leadline.studies.defects.replies import Kind, ReasonCode, Status
from leadline.studies.passages import Lines


class ExpectedFindings(Frozen):
    """What a checker should reply."""

    status: str
    include: tuple[str, ...] = Field(default=(), description="Words that the reply must hold")
    exclude: tuple[str, ...] = Field(default=(), description="Words that it must not")


class Expectation(Frozen):
    """What a standards advisor should reply."""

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


class CheckerCase(SeededCase):
    defect: str = NONE
    expect: ExpectedFindings


class AdvisorCase(SeededCase):
    backend: Literal["snapshot", "unavailable"] = "snapshot"
    expect: Expectation


CaseT = TypeVar("CaseT", bound=SeededCase)


class CaseFile(Frozen, Generic[CaseT]):
    bases: dict[str, str] = Field(min_length=1, description="Each base's path, from this file's folder")
    cases: tuple[CaseT, ...] = Field(min_length=1)


class SeededStudy(Study, Generic[CaseT]):
    """A study whose cases are the bases of a case file, each with one defect put in."""

    config: SeededConfig
    case_file_type: type[CaseFile[CaseT]]

    def data_sources(self) -> dict[str, str]:
        return {"Cases with seeded defects": self.config.cases}

    @abstractmethod
    def _read_base(self, path: Path) -> Any: ...

    @abstractmethod
    def _expectation_problems(self, case: CaseT) -> Iterator[str]:
        """Why no reply could meet what this case expects."""

    @abstractmethod
    def _case(self, case: CaseT, base: Any) -> Case: ...

    def _broken(self, case: CaseT, content: Any) -> Any:
        defects: dict[str, Defect] = {**self.config.shipped, **self.config.defects}
        return broken(content, case.defect, defects, f"{self._path}, case {case.id}")

    @property
    def _path(self) -> Path:
        return self.project.path(self.config.cases)

    @cached_property
    def _file(self) -> CaseFile[CaseT]:
        return load_yaml(self._path, self.case_file_type)

    @cached_property
    def _base_paths(self) -> dict[str, Path]:
        return {name: self._path.parent / file for name, file in self._file.bases.items()}

    def cases(self) -> Sequence[Case]:
        if problems := list(self._problems()):
            raise InputError.listing(f"{self._path} is not valid", problems)
        bases = {name: self._read_base(path) for name, path in self._base_paths.items()}
        return [self._case(case, bases[case.base]) for case in self._file.cases]

    def _problems(self) -> Iterator[str]:
        bases = self._file.bases
        for twice in repeated(case.id for case in self._file.cases):
            yield f"the id {twice} is repeated. Give each case its own."
        for case in self._file.cases:
            if case.base not in bases:
                yield f"case {case.id}: there is no base '{case.base}'. Choose from {', '.join(bases)}."
            yield from (f"case {case.id}: {problem}" for problem in self._expectation_problems(case))

    def gold_paths(self) -> Sequence[Path]:
        """The cases and the clean bases, since an agent could find any defect by comparing with its base."""
        return [self._path, *self._base_paths.values()]

    def gold_passages(self) -> dict[str, Lines]:
        return {f"lines of {self.config.cases}": Lines.of(read_text(self._path))}
