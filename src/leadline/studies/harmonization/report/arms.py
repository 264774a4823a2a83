"""Results arranged for analysis: by agent, then by condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from leadline.core.agents import Role
from leadline.core.grouping import grouped
from leadline.core.plans import AnyStudy, by_cell
from leadline.core.results import Result
from leadline.report.cells import CellResults, Measure
from leadline.stats.intervals import Estimate
from leadline.stats.paired import Pairs
from leadline.stats.summary import score_mean
from leadline.studies.harmonization.config import HarmonizationSetting
from leadline.studies.harmonization.scoring.grading import Details

EQUIVALENCE = "output_equivalence"


class Arm(CellResults):
    """The scored results of one cell, with their details."""

    study: AnyStudy

    def __init__(self, study: AnyStudy, results: Sequence[Result]) -> None:
        super().__init__(results[0].cell, results)
        self.study = study

    @cached_property
    def setting(self) -> HarmonizationSetting:
        setting: HarmonizationSetting = self.study.setting(self.cell)
        return setting

    @cached_property
    def detailed(self) -> list[tuple[Result, Details]]:
        return [(result, Details.of(result)) for result in self.results]

    @cached_property
    def compared(self) -> list[tuple[Result, Details]]:
        """Those whose table was held against a gold table."""
        return [pair for pair in self.detailed if pair[0].value(EQUIVALENCE) is not None]

    def mean(self, score: str) -> Estimate | None:
        return score_mean(self.study, self.results, score)

    def paired_with(self, after: CellResults, score: Measure = EQUIVALENCE) -> Pairs:
        return super().paired_with(after, score)


@dataclass(frozen=True)
class AgentArms:
    """One agent's results under each condition."""

    arms: Sequence[Arm]

    @property
    def name(self) -> str:
        return self.arms[0].agent

    @property
    def labels(self) -> dict[str, str]:
        return {name: self.arms[0].labels[name] for name in ("model", "effort")}

    @property
    def role(self) -> Role:
        return self.arms[0].contestant.role

    @property
    def with_similarity(self) -> list[Arm]:
        """Those that made tables with exemplars in view. With none, there is no nearest one."""
        return [arm for arm in self.arms if arm.compared and arm.setting.exemplars]

    def arm(self, mode: str, *, exemplars: bool | None = True) -> Arm | None:
        """The first condition with this mode. With `exemplars=None`, whether or not it shows any."""
        fitting = (arm for arm in self.arms if arm.setting.mode == mode)
        return next((arm for arm in fitting if exemplars in (None, arm.setting.exemplars)), None)


def agents_of(study: AnyStudy, results: Sequence[Result]) -> list[AgentArms]:
    # A result has details once it is complete and its scorer has not failed.
    arms = [Arm(study, same) for same in by_cell(result for result in results if result.grade.details)]
    return [AgentArms(each) for each in grouped(arms, lambda arm: arm.agent).values()]


def contenders(agents: Sequence[AgentArms]) -> Sequence[AgentArms]:
    """A ceiling's details tell little, so they are shown only if no other agent ran."""
    return [agent for agent in agents if agent.role != "ceiling"] or agents
