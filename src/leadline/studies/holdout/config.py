"""The keys of a holdout study's file, and of its conditions' files."""

from pydantic import Field

from leadline.agents.tools import Bash
from leadline.core.cells import Setting
from leadline.core.studies import StudyConfig
from leadline.studies.holdout.simulator import Simulator


class HoldoutConfig(StudyConfig):
    spec: str = Field(description="The path of the frozen specification")
    ablations: dict[str, tuple[str, ...]] = Field(
        default={}, description="For a model, the models that each lack one part of it"
    )


class HoldoutSetting(Setting):
    samples: int = Field(gt=0, description="The budget of simulations: one of the specification's budgets")
    tools: tuple[str, ...] = (Simulator.name, Bash.name)
