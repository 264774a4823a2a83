"""Results arranged for analysis: by agent, then by condition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from leadline.core.agents import Role
from leadline.core.plans import AnyStudy, by_cell
from leadline.core.results import Result
from leadline.core.trials import Contestant
from leadline.report.tables import contestant_name
from leadline.stats.intervals import Estimate
from leadline.stats.paired import Pairs, pair_up
from leadline.stats.summary import score_mean
from leadline.studies.harmonization.config import HarmonizationSetting
from leadline.studies.harmonization.scoring.grading import Details

EQUIVALENCE = "output_equivalence"


@dataclass(frozen=True)
class Arm:
    """The scored results of one cell."""

    study: AnyStudy
    results: Sequence[Result]

    @property
    def contestant(self) -> Contestant:
        return self.results[0].cell.contestant

    @property
    def agent(self) -> str:
        return contestant_name(self.contestant)

    @property
    def condition(self) -> str:
        return self.results[0].cell.condition

    @property
    def name(self) -> str:
        return f"{self.agent}, {self.condition}"

    @property
    def labels(self) -> dict[str, str]:
        return self.results[0].cell.labels

    @cached_property
    def setting(self) -> HarmonizationSetting:
        setting: HarmonizationSetting = self.study.setting(self.results[0].cell)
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

    def values(self, score: str) -> list[tuple[str, float]]:
        return [(each.case.id, value) for each in self.results if (value := each.value(score)) is not None]

    def case_means(self, score: str) -> dict[str, float]:
        values = self.values(score)
        return {case: fmean(value for same, value in values if same == case) for case, _ in values}

    def paired_with(self, after: "Arm", score: str = EQUIVALENCE) -> Pairs:
        groups = {result.case.id: result.case.group for result in self.results}
        return pair_up(self.values(score), after.values(score), groups)


@dataclass(frozen=True)
class Agent:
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


def agents_of(study: AnyStudy, results: Sequence[Result]) -> list[Agent]:
    arms: dict[str, list[Arm]] = {}
    # A result has details once it is complete and its scorer has not failed.
    for same in by_cell(result for result in results if result.grade.details):
        arm = Arm(study, same)
        arms.setdefault(arm.agent, []).append(arm)
    return [Agent(each) for each in arms.values()]


def contenders(agents: Sequence[Agent]) -> Sequence[Agent]:
    """A ceiling's details tell little, so they are shown only if no other agent ran."""
    return [agent for agent in agents if agent.role != "ceiling"] or agents
