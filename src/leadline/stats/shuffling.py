"""Whether a change on the same cases is more than run-to-run noise: trials are shuffled between the sides."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leadline.stats.intervals import SEED, Array, Bounds, student_quantile
from leadline.stats.paired import ALPHA, Alternative, ChangeVerdict

SAMPLED_SHUFFLES = 19_999
MOST_DEALS = 500
"""Of one case's trials. Where there are more ways to deal them, this many are drawn."""
MOST_SUMS = 20_000
"""Right-or-wrong marks are counted exactly while their weighted sum can take no more values than this."""
UNSEEN_CHANGES = 3
"""The margin allows for this many trials that change by the whole range, as a small run may see none."""


class CaseTrials(NamedTuple):
    """One case's scores. Each side needs at least one, here or in `shared`."""

    before: Sequence[float]
    after: Sequence[float]
    shared: Sequence[tuple[float, float]] = ()
    """Trials that are not separate draws, as (before, after). Each is only ever swapped with its twin."""

    def sides(self) -> tuple[list[float], list[float]]:
        before, after = [pair[0] for pair in self.shared], [pair[1] for pair in self.shared]
        return [*self.before, *before], [*self.after, *after]


class _Pool(NamedTuple):
    """Trials that could as well have fallen on either side."""

    before: tuple[float, ...]
    after: tuple[float, ...]
    weight: Fraction
    """How far the case's difference moves when a score of 1 crosses from one side to the other."""

    @property
    def values(self) -> tuple[float, ...]:
        return self.before + self.after


@dataclass(frozen=True)
class Shuffle:
    """A permutation test of after minus before, in which cases weigh the same. It suits any score."""

    cases: Sequence[CaseTrials]

    @cached_property
    def change(self) -> float:
        """The mean over cases of after minus before. Rounding error counts as none."""
        means = [(fmean(before), fmean(after)) for before, after in map(CaseTrials.sides, self.cases)]
        total = math.fsum(after - before for before, after in means)
        noise = 1e-12 * math.fsum(abs(before) + abs(after) for before, after in means)
        return total / len(means) if abs(total) > noise else 0.0

    def p(self, alternative: Alternative = "two-sided") -> float:
        """The chance of so large a change by noise alone. "less" asks whether `after` is lower."""
        less, greater = self._tails
        return min(1.0, {"less": less, "greater": greater, "two-sided": 2 * min(less, greater)}[alternative])

    @property
    def verdict(self) -> ChangeVerdict:
        if self.change and self.p("greater" if self.change > 0 else "less") <= ALPHA / 2 + 1e-12:
            return "higher" if self.change > 0 else "lower"
        return "within noise"

    def ruled_out(self, bounds: Bounds | None) -> float | None:
        """The true change on these cases is no larger than this, either way, with 95% confidence.

        `bounds` is the range of the score. None if it has none and the trials show no spread.
        """
        variance = sum(
            float(np.var(pool.values, ddof=1))
            * float(pool.weight) ** 2
            * (len(pool.before) * len(pool.after) / len(pool.values))
            for pool in self._pools
        )
        counts = [min(map(len, case.sides())) for case in self.cases]
        width = bounds[1] - bounds[0] if bounds else math.inf
        if bounds:
            variance += UNSEEN_CHANGES * (width * fmean(1 / count for count in counts)) ** 2
        if not variance:
            return None
        margin = student_quantile(sum(counts) + 1) * math.sqrt(variance) / len(counts)
        return min(width, abs(self.change) + margin)

    @cached_property
    def _pools(self) -> list[_Pool]:
        """Those that a shuffle can alter, sorted so that neither row order nor names change a seeded p."""
        pools = []
        for case in self.cases:
            counts = len(case.before) + len(case.shared), len(case.after) + len(case.shared)
            for before, after in [(case.before, case.after), *(([old], [new]) for old, new in case.shared)]:
                if len(before) and len(after) and len({*before, *after}) > 1:
                    weight = Fraction(sum(counts), math.prod(counts))
                    pools.append(_Pool(tuple(sorted(before)), tuple(sorted(after)), weight))
        return sorted(pools)

    @cached_property
    def _tails(self) -> tuple[float, float]:
        """The chances of a change as low as the one seen, and as high."""
        return _counted_tails(self._pools) or _sampled_tails(self._pools)


def standing(chances: Sequence[float]) -> list[bool]:
    """Which of several p values stand after allowing for their number, by Holm's method."""
    ranked = enumerate(sorted(chances))
    first_to_fall = next((p for rank, p in ranked if p * (len(chances) - rank) > ALPHA), math.inf)
    return [p < first_to_fall for p in chances]


def _counted_tails(pools: Sequence[_Pool]) -> tuple[float, float] | None:
    """Exact, for marks of 0 and 1. None for other scores, or if there are too many sums to list."""
    if any(value not in (0, 1) for pool in pools for value in pool.values):
        return None
    scale = math.lcm(*(pool.weight.denominator for pool in pools))
    steps = [int(pool.weight * scale) for pool in pools]
    common = math.gcd(*steps)
    steps = [step // common for step in steps]
    if sum(step * len(pool.after) for step, pool in zip(steps, pools, strict=True)) > MOST_SUMS:
        return None
    chances, seen = np.ones(1), 0
    for step, pool in zip(steps, pools, strict=True):
        size, right, dealt = len(pool.values), int(sum(pool.values)), len(pool.after)
        grown = np.zeros(len(chances) + step * dealt)
        for count in range(dealt + 1):
            ways = math.comb(right, count) * math.comb(size - right, dealt - count)
            grown[step * count :][: len(chances)] += chances * (ways / math.comb(size, dealt))
        chances, seen = grown, seen + step * int(sum(pool.after))
    return float(chances[: seen + 1].sum()), float(chances[seen:].sum())


def _sampled_tails(pools: Sequence[_Pool]) -> tuple[float, float]:
    random = np.random.default_rng(SEED)
    shifts, noise = np.zeros(SAMPLED_SHUFFLES), 0.0
    for pool in pools:
        values = np.array(pool.values, dtype=float) * float(pool.weight)
        sums = _dealt_sums(values, len(pool.after), random) - values[len(pool.before) :].sum()
        shifts += sums[random.integers(len(sums), size=SAMPLED_SHUFFLES)]
        noise += 1e-12 * np.abs(values).sum()
    low, high = int((shifts <= noise).sum()), int((shifts >= -noise).sum())
    return (low + 1) / (SAMPLED_SHUFFLES + 1), (high + 1) / (SAMPLED_SHUFFLES + 1)


def _dealt_sums(values: Array, dealt: int, random: np.random.Generator) -> Array:
    """The after side's sum in each deal. A sample of deals holds the real one, which keeps p valid."""
    if math.comb(len(values), dealt) <= MOST_DEALS:
        return np.asarray(values[_every_deal(len(values), dealt)].sum(axis=1))
    deals = np.tile(values, (MOST_DEALS, 1))
    deals[1:] = random.permuted(deals[1:], axis=1)
    return np.asarray(deals[:, -dealt:].sum(axis=1))


@cache
def _every_deal(size: int, dealt: int) -> NDArray[np.intp]:
    return np.array(list(combinations(range(size), dealt)))


class Lost(NamedTuple):
    cases: int
    p: float
    """The exact chance of so many or more, if each case's trials are dealt to the sides at random."""


def lost_cases(before: Mapping[str, Sequence[float]], after: Mapping[str, Sequence[float]]) -> Lost:
    """The cases in which each trial after is lower than each trial before."""
    lost, chances = 0, np.ones(1)
    for case, old in before.items():
        new = after[case]
        ordered = sorted([*old, *new])
        # Only one deal gives `after` all the lowest values, and none does if they tie with the rest.
        if not math.isclose(ordered[len(new) - 1], ordered[len(new)]):
            chance = 1 / math.comb(len(ordered), len(new))
            chances = np.convolve(chances, [1 - chance, chance])
            lost += max(new) < min(old)
    return Lost(lost, min(1.0, float(chances[lost:].sum())))
