"""Every way in which a run differs from its baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from leadline.core.cases import FLOAT_NOISE
from leadline.core.results import DOUBTFUL
from leadline.results.gate.baselines import CellCase, GateBaseline, Scores
from leadline.results.inputs import Change, differences

Movement = Literal[
    "lower",
    "higher",
    "no longer applies",
    "now applies",
    "score missing",
    "new score",
    "case missing",
    "new case",
]


@dataclass(frozen=True)
class ScoreChange:
    cell: str
    case: str
    change: Movement
    score: str | None = None
    before: float | None = None
    after: float | None = None


def score_changes(
    accepted: GateBaseline, run: GateBaseline, tolerance: float = FLOAT_NOISE
) -> Iterator[ScoreChange]:
    for place in {**run.scores, **accepted.scores}:
        if place not in run.scores:
            yield ScoreChange(*place, "case missing")
        elif place not in accepted.scores:
            yield ScoreChange(*place, "new case")
        else:
            yield from _in_case(place, accepted.scores[place], run.scores[place], tolerance)


def _in_case(place: CellCase, before: Scores, after: Scores, tolerance: float) -> Iterator[ScoreChange]:
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        change: Movement
        if name == DOUBTFUL and name not in before and not new:
            continue  # A baseline that counts no doubts had none.
        if name not in after or name not in before:
            change = "new score" if name in after else "score missing"
        elif old is None or new is None:
            if old is new:
                continue
            change = "now applies" if old is None else "no longer applies"
        elif math.isclose(old, new, rel_tol=tolerance):
            continue
        else:
            change = "lower" if new < old else "higher"
        yield ScoreChange(*place, change, name, old, new)


def changed_inputs(accepted: GateBaseline, run: GateBaseline) -> list[Change]:
    before, after = (
        {**each.inputs, "configuration": each.configuration, "repeats": each.repeats}
        for each in (accepted, run)
    )
    return sorted(differences(before, after), key=lambda change: change.name)


def changed_agents(accepted: GateBaseline, run: GateBaseline) -> list[str]:
    return [cell for cell, digest in run.agents.items() if (accepted.agents.get(cell) or digest) != digest]
