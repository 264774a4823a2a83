"""The keys of a seeded-defect study's file, and of its conditions' files."""

from typing import Literal

from pydantic import Field, field_validator

from leadline.core.cells import Setting
from leadline.core.studies import StudyConfig
from leadline.studies.defects.mutations import SHIPPED, DefectRecipe


class DefectsConfig(StudyConfig):
    cases: str
    snapshot: str
    policy: str
    defects: dict[str, DefectRecipe] = {}
    action_class: str = Field(default="advise", description="Of every agent that declares no other")
    environment: tuple[str, ...] = Field(default=(), description="Patterns of the advisor's variables")
    labels: str = Field(default="", description="Who wrote the expectations, for the report's limitations")

    @field_validator("defects")
    @classmethod
    def _new_names(cls, defects: dict[str, DefectRecipe]) -> dict[str, DefectRecipe]:
        if taken := [name for name in defects if name in SHIPPED]:
            raise ValueError(f"{', '.join(taken)} is shipped. Give your own defect another name")
        return defects


class DefectsSetting(Setting):
    tools: tuple[Literal["search_registry", "bash"], ...] = ("search_registry",)
