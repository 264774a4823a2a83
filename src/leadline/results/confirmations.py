"""Which cases really changed between two cells, by the fresh pairs of trials that `confirm` bought."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

from leadline.results.table import ResultsTable

FORMAT = 1
State = Literal["broke", "mended", "cleared", "open", "undecided"]
STATES: tuple[State, ...] = get_args(State)


class Judged(NamedTuple):
    state: State
    before: Sequence[float] = ()
    """The marks of its fresh pairs on that side."""
    after: Sequence[float] = ()
    why: str = ""
    """What holds it up, or why it needed no fresh trials."""


@dataclass(frozen=True)
class Confirmation:
    """The findings on one pair of cells."""

    before: ResultsTable
    after: ResultsTable
    cases: Mapping[str, Judged]
    """Held-out ones too. A case that gave no cause for suspicion is not among them."""
    stored_trials: int = 0
    cost_usd: float = 0
    """Of those confirming trials, which no mean or other total of cost includes."""

    @property
    def shown(self) -> dict[str, Judged]:
        hidden = {*self.before.header.held_out, *self.after.header.held_out}
        return {case: each for case, each in sorted(self.cases.items()) if case not in hidden}

    def named(self, state: State) -> list[str]:
        return [case for case, each in self.shown.items() if each.state == state]

    def count(self, state: State) -> int:
        """With the held-out cases."""
        return sum(each.state == state for each in self.cases.values())

    def held_out(self, state: State) -> int:
        return self.count(state) - len(self.named(state))

    def to_json(self) -> dict[str, Any]:
        sides = {"before": self.before, "after": self.after}
        return {
            **{
                name: {"cell": side.first.cell, "factors": side.header.factors}
                for name, side in sides.items()
            },
            **{state: self.named(state) for state in STATES},
            "held_out": {state: self.held_out(state) for state in STATES},
            "cases": {case: each._asdict() for case, each in self.shown.items()},
            "stored_trials": self.stored_trials,
            "cost_usd": self.cost_usd,
        }


@dataclass(frozen=True)
class Confirmed:
    """What one `leadline confirm` found. Its lists name no held-out case."""

    cells: Sequence[Confirmation]
    trials: int
    """Those that this command ran, with any first repeat."""
    spent_usd: float
    gaps: Collection[str] = ()
    """Why some cases could not be looked at."""
    notes: Collection[str] = ()

    def named(self, state: State) -> list[str]:
        """The cases in this state in any pair of cells."""
        return sorted({case for each in self.cells for case in each.named(state)})

    def count(self, state: State) -> int:
        """With the held-out cases."""
        return len({case for each in self.cells for case, own in each.cases.items() if own.state == state})

    @property
    def broke(self) -> list[str]:
        return self.named("broke")

    @property
    def mended(self) -> list[str]:
        return self.named("mended")

    @property
    def cleared(self) -> list[str]:
        return self.named("cleared")

    @property
    def open(self) -> list[str]:
        return self.named("open")

    @property
    def undecided(self) -> list[str]:
        return self.named("undecided")

    @property
    def warnings(self) -> list[str]:
        return [*self.gaps, *self.notes]

    @property
    def settled(self) -> bool:
        """Every case was looked at, and no suspect is left. Otherwise the command exits with status 1."""
        return not (self.gaps or self.count("open") or self.count("undecided"))

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            **{state: self.named(state) for state in STATES},
            "held_out": {state: self.count(state) - len(self.named(state)) for state in STATES},
            "trials": self.trials,
            "spent_usd": self.spent_usd,
            "warnings": self.warnings,
            "cells": [each.to_json() for each in self.cells],
        }
