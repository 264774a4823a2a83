"""A trial, and the key under which it is paid for once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pydantic import model_serializer

from leadline.core.agents import Agent, Role, is_offline
from leadline.core.cases import Case, Input
from leadline.core.conditions import Condition
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Json

KEY_VERSION = 1


class AgentSpec(Frozen):
    """An agent under the names that the user knows it by.

    This is enough to find and score stored trials, so one that was read from the store has no `agent`.
    """

    model: str
    effort: str = "default"
    role: Role
    identity: Json
    agent: Agent | None = None
    cannot_vary: bool = False
    """It answers alike every time. This is in no key."""

    @classmethod
    def of(
        cls, agent: Agent, model: str, effort: str = "default", *, baselines_vary: bool = False
    ) -> "AgentSpec":
        is_shipped_offline = is_offline(agent.role) and type(agent).__module__.startswith("leadline.")
        return cls(
            model=model,
            effort=effort,
            role=agent.role,
            identity=agent.keyed(),
            agent=agent,
            cannot_vary=agent.cannot_vary or (is_shipped_offline and not baselines_vary),
        )

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Callable[["AgentSpec"], Json]) -> Json:
        """A cell that does not use `cannot_vary` is stored as it was before that key existed."""
        return {key: value for key, value in dump(self).items() if value or key != "cannot_vary"}

    @property
    def offers_skills(self) -> bool:
        """As the agent says. Of one from the store, a coding CLI is known by its npm package's name."""
        if self.agent:
            return self.agent.offers_skills
        return str(self.identity.get("protocol")).startswith("@")

    @property
    def imported(self) -> bool:
        """Its trials were run elsewhere."""
        return "imported" in self.identity


@dataclass(frozen=True)
class Trial:
    """One case, put to one agent under one condition, for the nth time."""

    case: Case
    condition: Condition
    contestant: AgentSpec
    repeat: int = 1
    stage: str = ""
    """Names this trial's part where a case takes several, such as `curator` and `harmonizer`."""
    writes_code: bool = False
    """A follow-up runs code from its answer, so it needs a sandbox even if it has no tools."""

    @property
    def is_paid(self) -> bool:
        return bool(self.contestant.agent and self.contestant.agent.costs_money())

    @property
    def task(self) -> Input:
        if self.contestant.role == "ceiling":
            return self.case.input.model_copy(update={"solution": self.case.solution})
        return self.case.input

    def briefed(self) -> Input:
        """A copy of the task, whose system prompt goes on to what the condition adds."""
        task, added = self.task.model_copy(deep=True), self.condition.additions
        parts = [task.system, "" if self.contestant.offers_skills else added.skill_listing, added.briefing]
        return task.model_copy(update={"system": "\n\n".join(filter(None, parts))})

    @property
    def keyed(self) -> Json:
        """What the agent could see or be. References, tolerances, names and paths are not in it."""
        return {
            "version": KEY_VERSION,
            "input": self.task.model_dump(mode="json", exclude_defaults=True),
            "condition": self.condition.identity(),
            "agent": self.contestant.identity,
            "repeat": self.repeat,
        }

    @cached_property
    def key(self) -> str:
        return hash_json(self.keyed)
