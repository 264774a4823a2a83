"""Prices stored trials again from their tokens, when a model's price has been changed."""

import math
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pydantic import JsonValue

from leadline.core.errors import InputError
from leadline.core.records import Record, Step
from leadline.core.running.workspace import COST_LIMIT
from leadline.core.trials import Trial


@runtime_checkable
class Priced(Protocol):
    """An agent that works out each call's cost from its tokens."""

    def stated_price(self) -> JsonValue: ...

    def usd_of(self, step: Step) -> float: ...


def repriced_steps(agent: Priced, steps: Sequence[Step]) -> tuple[Step, ...]:
    return tuple(
        step.model_copy(update={"usage": step.usage.model_copy(update={"usd": agent.usd_of(step)})})
        if step.usage
        else step
        for step in steps
    )


def repriced(trial: Trial, record: Record | None) -> Record | None:
    """A copy of a result at its agent's present price, or None if that changes nothing.

    If only the earlier price made it reach `limits.usd`, the copy is an error: not scored, and to go on.
    A list price is not stated as a number, so a new edition of the list changes no stored cost.
    """
    agent = trial.contestant.agent
    if not (record and record.is_result and record.outcome.usage.tokens and isinstance(agent, Priced)):
        return None
    if record.environment.get("price") == agent.stated_price():
        return None
    outcome = record.outcome
    try:
        steps = repriced_steps(agent, outcome.transcript)
    except InputError:  # No price is known now, so the one that was given stands.
        return None
    if math.isclose(usd := _usd(steps), outcome.usage.usd):
        return None
    changes = {"transcript": steps, "usage": outcome.usage.model_copy(update={"usd": usd})}
    if outcome.reason.startswith(COST_LIMIT):
        limit = trial.condition.limits.usd
        reason = f"{COST_LIMIT} of ${limit:g}"
        if _usd([step for step in steps if step.kind == "model"]) >= limit:
            changes |= {"status": "limit", "reason": reason}
        else:
            changes |= {"status": "error", "reason": f"{reason}, at a price that has since been changed"}
    environment = record.environment | {"price": agent.stated_price(), "repriced": record.repriced + 1}
    return record.model_copy(
        update={"outcome": outcome.model_copy(update=changes), "environment": environment}
    )


def _usd(steps: Sequence[Step]) -> float:
    return sum(step.usage.usd for step in steps if step.usage)
