"""What every case passes through: the policy gate, the input check, the advisor and the grounding linter."""

import errno
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import ValidationError

from leadline.agents.command import CommandAgent
from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed, InputError, LimitReached, TrialError, validation_problems
from leadline.core.privacy import redact
from leadline.core.records import Json, Outcome
from leadline.core.running.workspace import Workspace
from leadline.studies.defects.grounding import trace_of, violations
from leadline.studies.defects.profiles import Profile
from leadline.studies.defects.replies import Reply
from leadline.studies.defects.variables import Variables


def input_refusal(profile: object) -> Reply | None:
    try:
        Profile.model_validate(profile)
    except ValidationError as error:
        return Reply.failure(f"The profile breaks its schema: {'; '.join(validation_problems(error))}.")
    return None


class Refusal(Agent):
    """Stands in for an advisor that may not run, so that the refusal is a stored trial like any other."""

    role: ClassVar[Role] = "baseline"
    reply: Reply

    def identity(self) -> Json:
        return {"refusal": self.reply.text()}

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.note(f"The advisor was not run. {self.reply.message}")
        return self.reply.text()


class Supervised(Agent):
    """Wraps an advisor so that its crash is scored as a failed run, since the study tests for crashes."""

    advisor: Agent
    variables: Variables

    def own_files(self) -> tuple[Path, ...]:
        return self.advisor.own_files()

    def costs_money(self) -> bool:
        return self.advisor.costs_money()

    def worst_call_usd(self, task: Input) -> float:
        return self.advisor.worst_call_usd(task)

    def check_ready(self) -> None:
        self.advisor.check_ready()

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.secrets = secrets = self.variables.distinct_secrets
        try:
            return redact(self._with_variables().run(task, workspace), secrets)
        except (Exception, SystemExit) as stop:
            if not _is_a_crash(stop):
                raise
            cause = self.variables.redact(f"{type(stop).__name__}: {stop}")
            return Reply.failure(f"The advisor crashed: {cause}").text()

    def _with_variables(self) -> Agent:
        """The advisor, given the recorded variables if it is a command, as the sandbox inherits none."""
        if not isinstance(self.advisor, CommandAgent):
            return self.advisor
        return self.advisor.model_copy(
            update={"environment": self.variables.recorded | self.advisor.environment}
        )


def _is_a_crash(stop: BaseException) -> bool:
    if isinstance(stop, OSError):
        return stop.errno not in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(stop, AgentCrashed) or not isinstance(stop, LimitReached | TrialError | InputError)


@dataclass(frozen=True)
class LintedReply:
    reply: Reply
    """As a caller would get it: a success that is not grounded has become a failure."""
    violations: list[str] | None = None
    """None if there was nothing to lint."""


def verdict(outcome: Outcome, registry: Mapping[str, str]) -> LintedReply:
    reply = Reply.read(outcome.answer)
    if reply.status == "failed":
        limit = f"The advisor reached its {outcome.reason}." if outcome.status == "limit" else None
        return LintedReply(
            Reply.failure(limit or reply.message).model_copy(update={"reason_code": reply.reason_code})
        )
    found = violations(reply, trace_of(reply, outcome.transcript), registry)
    if found and reply.status == "succeeded":
        reply = Reply.failure(f"The reply is not grounded. {'; '.join(found)}.")
    return LintedReply(reply, found)
