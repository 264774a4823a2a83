"""What a run has left to buy."""

from collections.abc import Sequence
from dataclasses import dataclass

from leadline.core.evaluations import Evaluation
from leadline.core.phrases import counted
from leadline.core.running.budget import Ledger, rounded_up
from leadline.core.running.queues import Costs


@dataclass(frozen=True)
class Leftover:
    trials: int
    usd: float | None
    """By what finished trials have cost; None if some of these have none to go by."""
    max_usd: float
    needed_usd: float
    """The `max_usd` that would have let the run go on, or 0 if the budget did not stop it."""

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation], ledger: Ledger) -> "Leftover | None":
        stages = {
            stage.trial.key: stage
            for each in evaluations
            for result in each.results
            for stage in result.stages
        }
        left = [
            each for each in stages.values() if each.trial.is_paid and not (each.complete or each.outdated)
        ]
        if not left:
            return None
        costs = Costs()
        for stage in stages.values():
            if stage.record:
                costs.add(stage.trial, stage.record)
        known = [usd for stage in left if (usd := costs.expected(stage.trial)) is not None]
        return cls(
            len(left), sum(known) if len(known) == len(left) else None, ledger.max_usd, ledger.needed_usd
        )

    def __str__(self) -> str:
        cost = (
            "at a cost that is not known yet"
            if self.usd is None
            else f"for about ${max(self.usd, 0.01):,.2f}"
        )
        text = f"{counted(self.trials, 'trial')} left, {cost}. Run again to go on."
        if not self.needed_usd:
            return text
        needed = max(rounded_up(self.needed_usd), 0.01)
        return f"max_usd={self.max_usd:g} is spent as far as it goes; more needs max_usd={needed:g}. {text}"
