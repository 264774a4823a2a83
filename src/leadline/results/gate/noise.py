"""For agents that vary from run to run: is a score worse than noise can explain?

Signs are flipped case by case, not cluster by cluster. The gate asks about these very cases, whose trials are
independent, and not about others like them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from leadline.core.errors import InputError
from leadline.results.contrasts import contrast
from leadline.results.gate.baselines import GateBaseline
from leadline.results.table import STATE, ResultsTable

Better = Literal["higher", "lower"]
Sides = list[ResultsTable]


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
    cells = {cell: [accepted.table(cell), run.table(cell)] for cell in run.agents}
    paired = {
        (cell, name): [side.where(case=cases) for side in sides]
        for cell, sides in cells.items()
        for name in scores
        if (cases := _tested_cases(sides, name))
    }
    if not paired:
        raise InputError(
            f"No case of both the baseline and this run has {', '.join(scores) or 'a headline score'}. "
            "Name the scores to test with --higher or --lower, or accept a new baseline."
        )
    tests = [_test(*place, sides, scores[place[1]], alpha / len(paired)) for place, sides in paired.items()]
    if not any(test.can_fail for test in tests):
        raise InputError(
            f"With {max(test.cases for test in tests)} cases and {len(tests)} tests, no regression could "
            f"reach alpha={alpha:g}, so this gate could never fail. "
            "Add cases, or test fewer scores with --higher or --lower."
        )
    return tests


def _test(cell: str, name: str, sides: Sides, better: Better, threshold: float) -> NoiseTest:
    """Where a score applies on one side only, the other counts as worst, so that a crash shows as a drop."""
    known = [list(side.case_means(name).values()) for side in sides]
    low, high = min(known[0] + known[1]), max(known[0] + known[1])
    spread = high - low or 1
    worst = low - spread if better == "higher" else high + spread
    before, after = (
        side.with_score(name, [worst if value is None else value for value in side.values(name)])
        for side in sides
    )
    found = contrast(before, after, name, unit="case")
    assert found, "both sides have the same cases, and each now has a value"
    p = found.one_sided_p("less" if better == "higher" else "greater")
    old, new = (fmean(side) if side else None for side in known)
    return NoiseTest(cell, name, len(found.cases), old, new, p, threshold, p <= threshold)


def _tested_cases(sides: Sides, name: str) -> set[str]:
    """Those that have this score on both sides, and a value for it on at least one."""
    old, new = (dict(zip(side.column("case"), side.column(STATE + name), strict=True)) for side in sides)
    return {case for case in old if old[case] and new.get(case) and "scored" in (old[case], new[case])}
