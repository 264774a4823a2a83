"""The operator's list of agents that may run, and of the actions that need a person's approval."""

from pydantic import Field

from leadline.core.records import Frozen
from leadline.studies.defects.replies import Reply


class Policy(Frozen):
    profile_id: str = ""
    version: str = ""
    description: str = ""
    agents: dict[str, str] = Field(description="Each agent's name, with its class of action")
    actions_requiring_approval: tuple[str, ...] = ()

    def refusal(self, agent: str, action_class: str) -> Reply | None:
        if agent not in self.agents:
            return Reply.failure(
                f"The policy does not list {agent}. Add `{agent}: {action_class}` to its agents."
            )
        if self.agents[agent] != action_class:
            return Reply.failure(f"The policy lets {agent} {self.agents[agent]}, and not {action_class}.")
        if action_class in self.actions_requiring_approval:
            message = f"The policy asks for a person's approval to {action_class}."
            return Reply(status="referred", reason_code="policy_requires_approval", message=message)
        return None
