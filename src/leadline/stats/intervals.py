"""95% intervals for a mean over clusters. `benchmarks/coverage.py` measures how often they hold."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Bounds = tuple[float, float]

TAIL = 0.025
SEED = 0
RESAMPLES = 9999
UNIT: Bounds = (0.0, 1.0)


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. One cluster gives no interval, so `low` and `high` are then None."""

    value: float
    low: float | None
    high: float | None
    n: int
    clusters: int

    def excludes(self, value: float) -> bool:
        return self.low is not None and self.high is not None and not self.low <= value <= self.high


def within(mean: Estimate | None, limits: Bounds | None) -> Estimate | None:
    """The estimate with its interval cut at the limits, which the score cannot pass."""
    if not (mean and limits) or mean.low is None or mean.high is None:
        return mean
    return replace(mean, low=max(mean.low, limits[0]), high=min(mean.high, limits[1]))


def mean_interval(
    values: Sequence[float], groups: Sequence[Hashable], bounds: Bounds | None = UNIT
) -> Estimate:
    """The mean, with an interval for the mean over new clusters.

    `bounds` is the range that the score can take. Values outside it show that it has no such range.
    """
    totals, sizes = cluster_totals(values, groups)
    mean = math.fsum(values) / len(values)
    if len(sizes) < 2:
        return Estimate(mean, None, None, len(values), len(sizes))
    if bounds and bounds[0] <= min(values) and max(values) <= bounds[1]:
        low, high = _adjusted_wald(totals, sizes, bounds)
    else:
        low, high = _jackknife(totals, sizes)
    return Estimate(mean, min(low, mean), max(high, mean), len(values), len(sizes))


def bootstrap_interval(
    values: Sequence[float], groups: Sequence[Hashable], resamples: int = RESAMPLES
) -> Estimate:
    """The percentile bootstrap over whole clusters. Near a score's ceiling it is too narrow."""
    totals, sizes = cluster_totals(values, groups)
    mean = math.fsum(values) / len(values)
    if len(sizes) < 2:
        return Estimate(mean, None, None, len(values), len(sizes))
    random = np.random.default_rng(SEED)
    means = []
    for count in batches(resamples, len(sizes)):
        drawn = random.integers(len(sizes), size=(count, len(sizes)))
        means.append(totals[drawn].sum(axis=1) / sizes[drawn].sum(axis=1))
    low, high = np.quantile(np.concatenate(means), [TAIL, 1 - TAIL], method="weibull")
    return Estimate(mean, float(low), float(high), len(values), len(sizes))


def cluster_totals(values: Sequence[float], groups: Sequence[Hashable]) -> tuple[Array, Array]:
    """Each cluster's sum and size, sorted so that neither row order nor names change a seeded result."""
    if len(values) == 0 or not all(map(math.isfinite, values)):
        raise ValueError("A mean needs at least one value, and only finite ones.")
    members: dict[Hashable, list[float]] = {}
    for value, group in zip(values, groups, strict=True):
        members.setdefault(group, []).append(value)
    table = np.array(sorted((math.fsum(cluster), len(cluster)) for cluster in members.values()))
    return table[:, 0], table[:, 1]


def student_quantile(clusters: int) -> float:
    """How many standard errors a 95% interval spans on each side."""
    from scipy.special import stdtrit

    return float(stdtrit(clusters - 1, 1 - TAIL))


def batches(draws: int, width: int) -> list[int]:
    """Split random draws of `width` numbers each into batches of about a million numbers."""
    step = max(1, 1_000_000 // width)
    return [min(step, draws - start) for start in range(0, draws, step)]


def _adjusted_wald(totals: Array, sizes: Array, bounds: Bounds) -> Bounds:
    """Bonett and Price's (2012) interval on clusters: add one of average size at each end of the range.

    The added clusters stand for rare failures, of which a small sample near the ceiling often holds none.
    """
    quantile = student_quantile(len(sizes))
    totals = np.append(totals, np.multiply(bounds, sizes.mean()))
    sizes = np.append(sizes, [sizes.mean()] * 2)
    centre = totals.sum() / sizes.sum()
    margin = quantile * math.hypot(*(totals - centre * sizes)) / sizes.sum()
    return float(max(centre - margin, bounds[0])), float(min(centre + margin, bounds[1]))


def _jackknife(totals: Array, sizes: Array) -> Bounds:
    """The leave-one-cluster-out standard error (CR3), with Student's t."""
    mean = totals.sum() / sizes.sum()
    shifts = (totals - mean * sizes) / (sizes.sum() - sizes)
    margin = student_quantile(len(sizes)) * math.hypot(*shifts)
    return float(mean - margin), float(mean + margin)
