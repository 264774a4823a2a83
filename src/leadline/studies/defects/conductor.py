"""What every case passes through: the policy gate, the input check, the advisor and the grounding linter."""

import errno
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationError

from leadline.agents.command import CommandAgent
from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed, InputError, LimitReached, TrialError, validation_problems
from leadline.core.privacy import SECRET_NAME, redact, split_secrets
from leadline.core.records import Json, Outcome, Step
from leadline.core.running.workspace import Workspace
from leadline.studies.defects.profiles import Profile
from leadline.studies.defects.registry import SEARCH, record_hash
from leadline.studies.defects.replies import Reply, Span

log = logging.getLogger(__name__)


SHORTEST_SECRET = 6


@dataclass(frozen=True)
class Variables:
    recorded: dict[str, str]
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def matching(cls, patterns: Sequence[str]) -> "Variables":
        recorded, secrets = {}, []
        for name, value in sorted(os.environ.items()):
            if not any(fnmatchcase(name, pattern) for pattern in patterns):
                continue
            if SECRET_NAME.search(name):
                log.info("%s is taken for a secret, so changing it runs no trial again.", name)
                secrets.append(value)
            else:
                recorded[name], found = split_secrets(value)
                secrets += found
        return cls(recorded, tuple(each for each in secrets if len(each) >= SHORTEST_SECRET))

    @property
    def distinct_secrets(self) -> list[str]:
        """A plain word, as in SORT_KEY=status, may be part of a right reply, which hiding it would spoil."""
        return [each for each in self.secrets if not re.fullmatch(r"[a-z_]+", each)]

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)


def trace_of(reply: Reply, transcript: Sequence[Step]) -> Sequence[Span]:
    """The searches that we saw. Only an advisor that searched by other means is taken at its word."""
    searches = [step for step in transcript if step.kind == "tool" and step.tool == SEARCH]
    if reply.trace and not searches:
        return reply.trace
    trace = [Span(id="run", kind="agent")]
    for number, step in enumerate(searches):
        retrieved: Any = step.details.get("retrieved", {})
        trace.append(Span(id=str(number), parent="run", kind="retrieval", retrieved=retrieved))
    return trace


def violations(reply: Reply, trace: Sequence[Span], registry: Mapping[str, str]) -> list[str]:
    """`registry` holds the hash of each record in our own copy."""
    return list(
        dict.fromkeys([*_in_trace(trace), *_in_citations(reply, trace), *_in_evidence(reply, registry)])
    )


def _in_trace(trace: Sequence[Span]) -> Iterator[str]:
    begun: set[str] = set()
    for span in trace:
        if span.id in begun or (span.parent not in begun if begun else span.parent is not None):
            yield f"G0: the trace is not one tree at span '{span.id}'"
        begun.add(span.id)
    if next((span.kind for span in trace if span.kind != "agent"), None) == "model":
        yield "G1: a model was called before any retrieval"


def _in_citations(reply: Reply, trace: Sequence[Span]) -> Iterator[str]:
    retrieved = {pair for span in trace if span.kind == "retrieval" for pair in span.retrieved.items()}
    shown = {(each.id, each.hash) for each in reply.evidence}
    if reply.status == "succeeded" and not reply.recommendations:
        yield "G2: a success cites nothing"
    for cited in reply.recommendations:
        if (cited.id, cited.hash) not in retrieved:
            yield f"G2: {cited.id} is cited, but was not retrieved with that hash"
        if (cited.id, cited.hash) not in shown:
            yield f"G4: {cited.id} is cited without evidence"
    for each in reply.evidence:
        if (each.id, each.hash) not in retrieved:
            yield f"G3: the evidence {each.id} was not retrieved with that hash"


def _in_evidence(reply: Reply, registry: Mapping[str, str]) -> Iterator[str]:
    for each in reply.evidence:
        if each.content is not None and record_hash(each.content) != each.hash:
            yield f"E1: the content of {each.id} does not match its hash"
        if registry.get(each.id) != each.hash:
            yield f"source: the registry has no record {each.id} with that hash"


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
