"""For agents that vary from run to run: is a score worse than noise can explain?

Signs are flipped case by case, not cluster by cluster. The gate asks about these very cases, whose trials are
independent, and not about others like them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from leadline.core.errors import InputError
from leadline.stats.paired import sign_flip_test
from leadline.tracking.gate.baselines import Baseline

Better = Literal["higher", "lower"]


@dataclass(frozen=True)
class NoiseTest:
    cell: str
    score: str
    cases: int
    before: float
    after: float
    p: float
    threshold: float
    regressed: bool


def noise_tests(
    accepted: Baseline, run: Baseline, scores: Mapping[str, Better], alpha: float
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
            f"No case has a value on both sides for {', '.join(scores) or 'a headline score'}. "
            "Name the scores to test with --higher or --lower, or accept a new baseline."
        )
    threshold = alpha / len(paired)
    if 0.5 ** (most := max(map(len, paired.values()))) > threshold:
        raise InputError(
            f"With {most} cases and {len(paired)} tests, no regression could reach alpha={alpha:g}, "
            "so this gate could never fail. Add cases, or test fewer scores with --higher or --lower."
        )
    tests = []
    for (cell, name), pairs in paired.items():
        before, after = [old for old, _ in pairs], [new for _, new in pairs]
        p = sign_flip_test(
            before, after, range(len(pairs)), "less" if scores[name] == "higher" else "greater"
        ).p
        tests.append(
            NoiseTest(cell, name, len(pairs), fmean(before), fmean(after), p, threshold, p <= threshold)
        )
    return tests


def _pairs(accepted: Baseline, run: Baseline, cell: str, name: str) -> list[tuple[float, float]]:
    return [
        (before, after)
        for place, scores in run.scores.items()
        if place.cell == cell
        and (after := scores.get(name)) is not None
        and (before := accepted.scores.get(place, {}).get(name)) is not None
    ]
