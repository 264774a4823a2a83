"""What every kind of study does: plan trials, score them, and say what its report shows."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import Field, JsonValue, field_validator

from leadline.core.cases import Case, CaseLabels
from leadline.core.cells import Cell, Setting
from leadline.core.conditions import Mount
from leadline.core.errors import InputError, validated
from leadline.core.execution import Sandbox
from leadline.core.faults import Fault, plain_faults
from leadline.core.findings import Checks, Findings
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Json, Record
from leadline.core.results import CORRECT, Grade, Result
from leadline.core.storage.project import Project
from leadline.core.trials import Trial

CUSTOM = "custom"
"""The kind of a study whose file names a class and no kind."""


class ModelChoice(Frozen):
    """An entry under a study's `models`: a model with its effort."""

    model: str
    effort: str = "default"
    conditions: tuple[str, ...] | None = Field(default=None, description="In place of the study's own")


class OwnPython(Frozen):
    path: str = Field(description="A virtual or conda environment")
    label: str = Field(default="", description="Stands for it in keys. By default, a hash of its packages")


class StudyConfig(Frozen):
    """A file of `conf/study/`, overlaid with the study's entry in `params.yaml`. Each kind extends it."""

    name: str
    kind: str
    title: str = ""
    models: tuple[ModelChoice, ...] = Field(min_length=1, description="What runs when no model is named")
    conditions: tuple[str, ...] = Field(min_length=1, description="What runs when no condition is named")
    repeats: int = Field(default=1, gt=0)
    scorers: dict[str, Json] = Field(default={}, description="The user's own scores, each by `_target_`")
    python: OwnPython | None = Field(default=None, description="The sandbox's Python, in place of Leadline's")
    croissant: str | None = Field(default=None, description="The record that `metadata: croissant` mounts")
    cleared: tuple[str, ...] = Field(default=(), description="Files that only look like a leak, by pattern")

    @field_validator("python", mode="before")
    @classmethod
    def _may_be_a_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value


@dataclass(frozen=True)
class ReferenceMove:
    """A release that gives another reference than the one in force, and what was decided about it."""

    case: str
    release: str
    before: JsonValue
    after: JsonValue
    causes: Sequence[str]
    decision: str
    """`corrected`, `grown`, `defect` or `undecided`."""
    why: str = ""
    date: str = ""
    changes: Sequence[str] = ()
    """What happened to each of the causes, in words."""
    proposed: str = ""
    """`grown` where it is undecided and rows only came. It counts for nothing until a person decides."""

    @property
    def is_undecided(self) -> bool:
        return self.decision == "undecided"


ConfigT = TypeVar("ConfigT", bound=StudyConfig)
SettingT = TypeVar("SettingT", bound=Setting)


class AbstractStudy(ABC, Generic[ConfigT, SettingT]):
    """What the commands need of any kind of study. For a study of your own, subclass `leadline.Study`."""

    config_type: type[ConfigT]
    setting_type: type[SettingT]
    headline: ClassVar[Mapping[str, str]] = {CORRECT: "accuracy"}
    """The scores that summaries and metrics files show, each with the name of its mean."""
    score_ranges: ClassVar[Mapping[str, tuple[float, float] | None]] = {}
    """Scores that do not run from 0 to 1. None stands for unbounded."""
    score_limits: Mapping[str, tuple[float, float]] = {}
    """Where the intervals of an unbounded score are cut, as R² cannot pass 1."""
    aliases: ClassVar[Mapping[str, str]] = {}
    """Scores that only repeat another, each with the one that it repeats. A baseline leaves them out."""
    gold_mounts: ClassVar[Collection[str]] = ()
    """Mounts that hold a part of the gold by design, and that the study checks itself."""
    follows_at_once: ClassVar[bool] = False
    """A follow-up need not wait for the other first trials, so a short budget buys whole results."""
    baselines_vary: ClassVar[bool] = False
    """Its shipped offline agents draw at random, so that a change in their scores may be noise."""
    findings_target: ClassVar[str]
    """The function that makes its report's content. It is named, as it imports the study and loads pandas."""
    version_factors: ClassVar[tuple[str, ...]] = ()
    """The factors that name a version of what is under test. `DATA` is the one that `at_version` sets."""

    def __init__(
        self, config: ConfigT, project: Project, sandbox: Sandbox, only: Sequence[str] | None = None
    ) -> None:
        self.config = config
        self.project = project
        self.sandbox = sandbox
        self.only = only
        """The ids that the command asks for. A study may leave other cases out, and their gold unchecked."""

    @abstractmethod
    def cases(self) -> Sequence[Case]:
        """Every case, with its reference. Bad gold raises `InputError`, before anything is spent."""

    @cached_property
    def checked_cases(self) -> list[Case]:
        """What `cases` gives. It is asked once."""
        return list(self.cases())

    def case_ids(self) -> list[str]:
        """Every id, whatever `only` says."""
        return [case.id for case in self.checked_cases]

    def case_labels(self) -> dict[str, CaseLabels]:
        """By id, what `tier=`, `tag=` and `held_out=` test."""
        return {case.id: CaseLabels(case.tags, case.held_out) for case in self.checked_cases}

    def require_cases(self, wanted: Sequence[str] | None) -> None:
        known = self.case_ids()
        if unknown := [each for each in wanted or () if each not in known]:
            raise InputError(
                f"study={self.config.name} has no case {', '.join(map(repr, unknown))}. Its cases: "
                f"{', '.join(known)}."
            )

    def held_out_ids(self) -> list[str]:
        return [case.id for case in self.checked_cases if case.held_out]

    @abstractmethod
    def trial(self, cell: Cell, case: Case, repeat: int) -> Trial | None:
        """The case's first trial, or None if the cell leaves this case out.

        It raises `Impossible` if the cell cannot exist. It is called for every stored trial, so it is cheap.
        """

    def follow_up(self, cell: Cell, trial: Trial, record: Record) -> Sequence[Trial]:
        """Trials that take this one's output as a mount. By default they wait for all first trials."""
        return ()

    @abstractmethod
    def grade(self, result: Result) -> Grade:
        """Score a complete result. It never calls a model."""

    @abstractmethod
    def hashes(self) -> dict[str, str]:
        """What the results rest on, such as `release`, `gold` and `skills`."""

    def findings(self, results: Sequence[Result]) -> Findings:
        found: Findings = pkgutil.resolve_name(self.findings_target)(self, results)
        return found

    def faults(self, wrong: Sequence[Result]) -> Sequence[Sequence[Fault]]:
        """For each wrong trial, what is shown to have made it wrong. None of them is held out."""
        return plain_faults(wrong, self.checked_cases)

    def data_sources(self) -> dict[str, str]:
        """Where the data came from, for a citation: a URL, a path or a few words, each under a title."""
        return {}

    def gold_paths(self) -> Sequence[Path]:
        """The files and folders from which an agent could tell the answers."""
        return ()

    def gold_passages(self) -> Mapping[str, Sequence[str]]:
        """Texts that an edited copy of the gold would still hold, under a plural name for each set."""
        return {}

    def given_paths(self) -> Sequence[Path]:
        """Files that reach an agent in another form than as they are, such as tables in a database."""
        return ()

    def require_sound(self, trials: Sequence[Trial]) -> None:
        """Raise `InputError` if these trials, which are about to run, would be money wasted."""
        return

    def gold_within(self, shown: Path) -> Path | None:
        """Any gold or earlier answers that an agent could read if it were shown this file or folder."""
        for place in (*self.gold_paths(), *self.project.results_of(self.config.name)):
            if shown.resolve().is_relative_to(place.resolve()) or place.resolve().is_relative_to(
                shown.resolve()
            ):
                return place
        return None

    def checks(self, results: Sequence[Result]) -> Checks:
        return {}

    def breakdowns(self, result: Result) -> Json:
        """What results are broken down by, such as a tier or a budget. The result may be incomplete."""
        return dict(result.case.tags)

    def factors(self) -> dict[str, str]:
        """The variables of this study that a user compares, such as the release's name."""
        return {}

    def versions(self) -> Sequence[Self]:
        """This study at each version that has stored trials, and as it is now, oldest first."""
        return [self]

    def at_version(self, name: str) -> Self:
        """This study on the release of that name."""
        raise InputError(f"{name} is not a release of study={self.config.name}.")

    def listed_versions(self) -> Sequence[str]:
        """The names that `at_version` takes, oldest first."""
        return ()

    def touched_since(self, earlier: Self) -> list[str] | None:
        """The cases whose reference reads something that differs in the earlier study's data.

        No trial or score bears on the choice. Held-out cases are among them. None if the study cannot tell.
        """
        return None

    def open_decisions(self) -> Sequence[ReferenceMove]:
        """For the gate to show: references that are undecided, or that the version under test moved."""
        return ()

    def pipeline_versions(self) -> Sequence[Self]:
        """This study at any other versions that `dvc repro` runs too."""
        return ()

    def past_versions(self) -> Sequence[Self]:
        """Those whose stored trials `dvc repro` packs and shows. It runs only offline agents on them."""
        return ()

    def require_current(self) -> None:
        """Refuse to run on a version that is no longer what its source holds."""
        return

    def keep_version(self) -> None:
        """Before a run, store whatever `versions` will need once this version has been edited."""
        return

    def scoring_basis(self, cells: Sequence[Cell]) -> Json | None:
        """All that these cells' keys and score sheet rest on, beside Leadline's code and the stored attempts.

        While it stays the same, `history` takes this version's scores from the cache. None rules that out,
        as it must where a user's code has a say, or where trials have follow-ups.
        """
        return None

    def marking(self, case: Case) -> JsonValue:
        """All else, beside its reference, that an answer to this case is held to."""
        return case.marking

    def inputs(self) -> Json:
        """Settings that bear on the scores, beside `hashes`. `compare` names those that differ."""
        python = self.config.python
        return {
            "scorers": dict(self.config.scorers),
            **({"python": python.label or python.path} if python else {}),
        }

    def croissant_mount(self) -> Mount:
        """The study's data described in `croissant.json`, for a study that has not named a record."""
        raise InputError(
            f"study={self.config.name} has no Croissant record. Name one as `croissant` in its file."
        )

    def notes(self) -> Sequence[str]:
        """What `doctor` should tell the user about the data, such as how a messy file was read."""
        return ()

    def observed(self) -> Json:
        """By case, what its reference's code gives on the data under test. `compare` reports drift in it."""
        return {case.id: case.reference for case in self.checked_cases}

    def pin(self, folder: Path) -> None:
        """Put a copy of the study's data in a folder that DVC pins."""
        return

    @cached_property
    def spec_hash(self) -> str:
        """Identifies what is measured. The choice of agent does not change it."""
        return hash_json(self.hashes())

    def setting(self, cell: Cell) -> SettingT:
        return validated(self.setting_type, cell.setting, f"condition={cell.condition}")
