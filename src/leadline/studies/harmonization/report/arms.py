"""The results as the report's parts read them: by agent, then by arm. An arm is a table of one cell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from leadline.core.agents import Role
from leadline.core.findings import Block
from leadline.core.grouping import grouped
from leadline.core.results import Result
from leadline.report.declaration import agent_of
from leadline.results.table import ResultsTable
from leadline.studies.harmonization.config import RETRIEVE
from leadline.studies.harmonization.scoring.grading import Details

EQUIVALENCE = "output_equivalence"


@dataclass(frozen=True)
class ReportPart:
    """A section of the report, with its numbers for the JSON."""

    title: str
    blocks: Sequence[Block]
    numbers: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentArms:
    """One agent's scored results under each condition."""

    name: str
    arms: Sequence[ResultsTable]

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.arms[0].first.model, "effort": self.arms[0].first.effort}

    @property
    def role(self) -> Role:
        return self.arms[0].first.role

    @property
    def with_similarity(self) -> list[ResultsTable]:
        """The trials of each arm that made tables with exemplars in view. With none, there is no nearest."""
        return [shown for arm in self.arms if (shown := compared(arm).where(exemplars=True))]

    def arm(self, mode: str, *, exemplars: bool | None = True) -> ResultsTable | None:
        """The first condition with this mode. With `exemplars=None`, whether or not it shows any.

        One whose curator retrieves the package comes last, as no control does that.
        """
        shown = (True, False) if exemplars is None else exemplars
        arms = sorted(
            self.arms, key=lambda arm: RETRIEVE in cast(list[str], arm.results[0].cell.setting["tools"])
        )
        return next((arm for arm in arms if arm.where(mode=mode, exemplars=shown)), None)


def agents_of(table: ResultsTable) -> list[AgentArms]:
    # A result has details once it is complete and its scorer has not failed.
    scored = table.keep([bool(result.grade.details) for result in table.results])
    return [AgentArms(name, arms) for name, arms in grouped(scored.cells, agent_of).items()]


def contenders(agents: Sequence[AgentArms]) -> Sequence[AgentArms]:
    """A ceiling's details tell little, so they are shown only if no other agent ran."""
    return [agent for agent in agents if agent.role != "ceiling"] or agents


def compared(table: ResultsTable) -> ResultsTable:
    """The trials whose table was held against a gold table."""
    return table.keep([value is not None for value in table.values(EQUIVALENCE)])


def detailed(arm: ResultsTable) -> list[tuple[Result, Details]]:
    return [(result, Details.of(result)) for result in arm.results]


def arm_name(arm: ResultsTable) -> str:
    return f"{agent_of(arm)}, {arm.first.condition}"
