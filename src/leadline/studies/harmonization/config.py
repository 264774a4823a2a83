"""The keys of a harmonization study's file and of its conditions, and the rows of its rubric file."""

import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from leadline.core.cells import Setting
from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.core.records import Frozen
from leadline.core.studies import StudyConfig
from leadline.data.tables.sheets import load_sheet

KEY_SHOWN = 12
KEY_START = re.compile(rf"[0-9a-f]{{{KEY_SHOWN},64}}")

Ratings = dict[str, dict[str, float]]
"""The start of a harmonizer trial's key, to rater, to score."""


class _Rating(Frozen):
    trial: str
    rater: str
    score: FiniteFloat


def read_ratings(path: Path) -> Ratings:
    ratings: Ratings = {}
    for line, row in load_sheet(path, _Rating, numbers=["score"]).items():
        if not KEY_START.fullmatch(row.trial.lower()):
            raise InputError(f"{path}, line {line}: copy the trial from the report's list of trials.")
        given = ratings.setdefault(row.trial.lower()[:KEY_SHOWN], {})
        if row.rater in given:
            raise InputError(f"{path}, line {line}: {row.rater} rates this trial twice. Keep one rating.")
        given[row.rater] = row.score
    return ratings


Mode = Literal["curator", "harmonizer", "end-to-end", "single-call"]
RETRIEVE = "retrieve"


class CorpusConfig(Frozen):
    """Where a gold corpus lies. Paths start at the project's folder."""

    mapping: str | None = Field(default=None, description="The JSON list of change-mappings")
    packages: tuple[str, ...] = Field(default=(), description="In place of `mapping`: identifiers, by index")
    excluded: dict[str, str] = Field(default={}, description="Those of `packages` to exclude, with reasons")
    raw: str = Field(description="A folder with a folder for each package, named by its identifier")
    code: str | None = Field(default=None, description="A folder with common.py and dataset_NN.py")
    tables: str | None = Field(default=None, description="Finished tables, used in place of running the code")
    locations: str | None = Field(default=None, description="One location table for all finished tables")
    bundles: str | None = Field(default=None, description="Gold bundles; missing ones are derived")
    folds: str | None = Field(default=None, description="cv_folds.yaml; without it no datasets are grouped")
    listed_pools: bool = Field(default=True, description="False: make every pool from the clusters alone")
    registry: int | None = Field(default=None, ge=0, description="The index of the location registry")
    datasets: tuple[int, ...] | None = Field(default=None, description="Only these indexes")
    python: str | None = Field(default=None, description="The interpreter for gold code")
    api: str | None = Field(default=None, description="An ESS-DIVE API to fetch missing packages from")
    label: str = Field(default="supplied by the study's authors", description="Who made the gold")

    @model_validator(mode="after")
    def _lists_its_datasets(self) -> Self:
        if (self.mapping is None) != bool(self.packages):
            raise ValueError("give either `mapping` or `packages`")
        if twice := repeated(self.packages):
            raise ValueError(f"`packages` lists {twice[0]} twice")
        if unlisted := sorted(self.excluded.keys() - self.packages):
            raise ValueError(f"`excluded` names {unlisted[0]}, which is not under `packages`")
        return self


class Skills(Frozen):
    curator: str
    harmonizer: str
    heading: str | None = Field(
        default=None, description="The line of SKILL.md at which its system prompt starts"
    )


class Prompts(Frozen):
    """The study's own words for each task. Where the files are, and what to hand in, is said after them."""

    curator: str = ""
    harmonizer: str = Field(default="", description="Also for a single call")


class Blind(Frozen):
    """Phase B."""

    packages: tuple[str, ...] = Field(default=(), description="DOIs or identifiers")
    references: str | None = Field(default=None, description="By default, gold/STUDY/blind")


class Deferral(Frozen):
    """A draft goes to a person if either figure is below its mark."""

    similarity: float = Field(default=0.3, ge=0, le=1)
    confidence: float = Field(default=0.8, ge=0, le=1)
    target_success: float = Field(default=0.8, gt=0, le=1, description="For the estimated threshold")


class Rubric(Frozen):
    file: str = Field(description="A table with the columns trial, rater and score")
    pass_mark: float = Field(allow_inf_nan=False)


class HarmonizationConfig(StudyConfig):
    target: str = Field(default="gold/soil/schema.yaml", description="The target schema")
    weights: str = "gold/soil/weights.yaml"
    skills: Skills = Skills(curator="skills/soil-curator", harmonizer="skills/soil-harmonizer")
    prompts: Prompts = Prompts()
    corpus: CorpusConfig | None = None
    synthetic_seed: int | None = Field(default=None, description="Generate a corpus, in place of `corpus`")
    phase: Literal["A", "B"] = "A"
    blind: Blind = Blind()
    deferral: Deferral = Deferral()
    rubric: Rubric | None = None

    @model_validator(mode="after")
    def _has_datasets(self) -> Self:
        if (self.corpus is None) == (self.synthetic_seed is None):
            raise ValueError("give either `corpus` or `synthetic_seed`")
        if self.phase == "B" and not self.blind.packages:
            raise ValueError("phase B needs new packages, listed under blind.packages")
        return self


class HarmonizationSetting(Setting):
    mode: Mode
    exemplars: bool = True

    @model_validator(mode="after")
    def _tools_fit(self) -> Self:
        if repeated(self.tools) or not set(self.tools) <= {"bash", RETRIEVE}:
            raise ValueError(f"the only tools of a harmonization study are bash and {RETRIEVE}")
        if self.mode == "harmonizer" and RETRIEVE in self.tools:
            raise ValueError(f"{RETRIEVE} is the curator's tool, and this mode has no curator")
        if self.mode == "single-call" and (self.tools or self.skills or self.mcp or self.metadata):
            raise ValueError("a single call has no tools, skills, servers or metadata")
        return self
