"""For agents that vary from run to run: is a score worse than noise can explain?

Signs are flipped case by case, not cluster by cluster. The gate asks about these very cases, whose trials are
independent, and not about others like them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from leadline.core.errors import InputError
from leadline.results.gate.baselines import GateBaseline
from leadline.stats.paired import sign_flip_test

Better = Literal["higher", "lower"]
Pairs = list[tuple[float | None, float | None]]


@dataclass(frozen=True)
class NoiseTest:
    cell: str
    score: str
    cases: int
    before: float | None
    after: float | None
    p: float
    threshold: float
    regressed: bool

    @property
    def can_fail(self) -> bool:
        return 0.5**self.cases <= self.threshold


def noise_tests(
    accepted: GateBaseline, run: GateBaseline, scores: Mapping[str, Better], alpha: float
) -> list[NoiseTest]:
    """One test for each cell and score. They share `alpha`, which so bounds the chance of any false alarm."""
    if accepted.repeats != run.repeats:
        raise InputError(
            f"The baseline has {accepted.repeats} repeats and this run {run.repeats}, so their noise "
            f"differs and the sign-flip test does not hold. Run with repeats={accepted.repeats}, "
            "or accept a new baseline."
        )
    paired = {
        (cell, name): pairs
        for cell in run.agents
        for name in scores
        if (pairs := _pairs(accepted, run, cell, name))
    }
    if not paired:
        raise InputError(
            f"No case of both the baseline and this run has {', '.join(scores) or 'a headline score'}. "
            "Name the scores to test with --higher or --lower, or accept a new baseline."
        )
    tests = [_test(*place, pairs, scores[place[1]], alpha / len(paired)) for place, pairs in paired.items()]
    if not any(test.can_fail for test in tests):
        raise InputError(
            f"With {max(test.cases for test in tests)} cases and {len(tests)} tests, no regression could "
            f"reach alpha={alpha:g}, so this gate could never fail. "
            "Add cases, or test fewer scores with --higher or --lower."
        )
    return tests


def _test(cell: str, name: str, pairs: Pairs, better: Better, threshold: float) -> NoiseTest:
    """Where a score applies on one side only, the other counts as worst, so that a crash shows as a drop."""
    sides = list(zip(*pairs, strict=True))
    known = [[value for value in side if value is not None] for side in sides]
    low, high = min(known[0] + known[1]), max(known[0] + known[1])
    spread = high - low or 1
    worst = low - spread if better == "higher" else high + spread
    before, after = ([worst if value is None else value for value in side] for side in sides)
    p = sign_flip_test(before, after, range(len(pairs)), "less" if better == "higher" else "greater").p
    old, new = (fmean(side) if side else None for side in known)
    return NoiseTest(cell, name, len(pairs), old, new, p, threshold, p <= threshold)


def _pairs(accepted: GateBaseline, run: GateBaseline, cell: str, name: str) -> Pairs:
    pairs = [
        (accepted.scores[place][name], scores[name])
        for place, scores in run.scores.items()
        if place.cell == cell and name in scores and name in accepted.scores.get(place, {})
    ]
    return [pair for pair in pairs if pair != (None, None)]
