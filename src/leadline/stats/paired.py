"""Comparisons of two sides on the same cases. `before[i]` and `after[i]` belong to one case."""

import bisect
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from leadline.core.grouping import grouped
from leadline.stats.intervals import (
    RESAMPLES,
    SEED,
    UNIT,
    Array,
    Bounds,
    Estimate,
    batches,
    bootstrap_interval,
    cluster_totals,
    mean_interval,
    student_quantile,
)

Alternative = Literal["two-sided", "greater", "less"]
ChangeVerdict = Literal["higher", "lower", "within noise", "too few clusters", "undecided", "incomplete"]
Key = TypeVar("Key", bound=Hashable)

ALPHA = 0.05
FEWEST_CLUSTERS = 6
"""With fewer, no two-sided p can reach `ALPHA`."""
MOST_CLUSTERS_ENUMERATED = 40
SAMPLED_FLIPS = 99_999
CHANCE_SPREADS = 1.0
"""A sum of random flips reaches its standard deviation with a chance of at least 0.1."""
CERTAIN_SPREADS = 3.0
"""It reaches this many with a chance below 0.023, by Hoeffding's inequality."""


class Pairs(NamedTuple):
    """The arguments of this module's comparisons, as in `paired_difference(*pairs)`."""

    before: list[float]
    after: list[float]
    groups: list[Hashable]


@dataclass(frozen=True)
class SignFlip:
    p: float
    exact: bool
    """False when there were too many clusters to count every flip, so that flips were sampled."""
    clusters: int
    """Those that differ. With n of them, a one-sided p cannot be below 1 / 2^n."""


def paired_difference(
    before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable], bounds: Bounds | None = UNIT
) -> Estimate:
    """The mean of after minus before. `bounds` is the range of the score, not of the difference."""
    span = None
    if bounds and all(bounds[0] <= value <= bounds[1] for value in (*before, *after)):
        span = (bounds[0] - bounds[1], bounds[1] - bounds[0])
    return mean_interval(_differences(before, after), groups, span)


def paired_bootstrap(
    before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable], resamples: int = RESAMPLES
) -> Estimate:
    return bootstrap_interval(_differences(before, after), groups, resamples)


def paired_ratio(
    before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable]
) -> Estimate | None:
    """The geometric mean of after / before, for costs and times.

    A pair with a zero has no logarithm and is left out of `n`. None if no pair remains.
    """
    kept = [row for row in zip(before, after, groups, strict=True) if row[0] > 0 and row[1] > 0]
    if not kept:
        return None
    logs = mean_interval([math.log(b / a) for a, b, _ in kept], [group for *_, group in kept], None)
    low, high = (None if end is None else math.exp(end) for end in (logs.low, logs.high))
    return replace(logs, value=math.exp(logs.value), low=low, high=high)


def sign_flip_test(
    before: Sequence[float],
    after: Sequence[float],
    groups: Sequence[Hashable],
    alternative: Alternative = "two-sided",
) -> SignFlip:
    """The chance of so large a difference if each cluster's two sides could as well be swapped.

    "greater" asks whether `after` is higher, and "less" whether it is lower.
    """
    totals, noise = _changed_totals(before, after, groups)
    observed = {"two-sided": abs(totals.sum()), "greater": totals.sum(), "less": -totals.sum()}[alternative]
    exact = len(totals) <= MOST_CLUSTERS_ENUMERATED
    tail = (_counted_tail if exact else _sampled_tail)(totals, observed - noise)
    return SignFlip(min(1.0, 2 * tail if alternative == "two-sided" else tail), exact, len(totals))


def verdict(before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable]) -> ChangeVerdict:
    """Whether `after` would be higher or lower on new cases, by the two-sided sign-flip test."""
    if len(set(groups)) < FEWEST_CLUSTERS:
        return "too few clusters"
    if _may_be_chance(*_changed_totals(before, after, groups)):
        return "within noise"
    return "higher" if math.fsum(after) > math.fsum(before) else "lower"


def disagreement_note(found: ChangeVerdict, difference: Estimate) -> str | None:
    """A sentence for the reader, where the interval seems to say something else than the verdict."""
    if found in ("higher", "lower") and not difference.excludes(0):
        return (
            "An interval may hold zero beside a verdict of higher or lower: it is widened for rare large "
            "changes that so few cases could miss, while the test asks only if the changes are chance."
        )
    if found == "within noise" and difference.excludes(0):
        return (
            "An interval may leave out zero beside a verdict of within noise: the interval is an "
            "approximation, and too few clusters changed for the exact test to rule out chance."
        )
    return None


def questions_needed(gain: float, spread: float) -> int:
    """How many independent questions let `paired_difference` of a share exclude zero, four times in five.

    `spread` is the standard deviation of the questions' differences, as `difference_spread` gives it.
    """
    if not (gain and math.isfinite(gain) and 0 <= spread < math.inf):
        raise ValueError("Needs a gain other than 0, and a spread of 0 or more.")

    def enough(count: int) -> bool:
        # In sums over questions: the interval's margin, plus the room that chance needs.
        squares = count * spread**2 + (2 + 2 * gain**2 * count / (count + 2))
        margin = student_quantile(count) * math.sqrt(squares)
        return count * abs(gain) >= margin + NormalDist().inv_cdf(0.8) * spread * math.sqrt(count)

    return bisect.bisect_left(range(2**62), True, lo=2, key=enough)


def difference_spread(
    before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable]
) -> float | None:
    """The standard deviation of the clusters' mean differences. None with one cluster."""
    totals, sizes = cluster_totals(_differences(before, after), groups)
    return float(np.std(totals / sizes, ddof=1)) if len(sizes) > 1 else None


def case_means(trials: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    repeats = grouped(trials, lambda trial: trial[0])
    return {case: fmean(value for _, value in same) for case, same in repeats.items()}


def _differences(before: Sequence[float], after: Sequence[float]) -> list[float]:
    return [second - first for first, second in zip(before, after, strict=True)]


def _changed_totals(
    before: Sequence[float], after: Sequence[float], groups: Sequence[Hashable]
) -> tuple[Array, float]:
    """The total change of each cluster that changed, and the size below which a change is rounding error."""
    totals, _ = cluster_totals(_differences(before, after), groups)
    noise = 1e-12 * math.fsum(map(abs, (*before, *after)))
    return totals[np.abs(totals) > noise], noise


def _may_be_chance(totals: Array, noise: float) -> bool:
    """Whether `sign_flip_test` gives a p above `ALPHA`. It tries only as many flips as settle that."""
    change, spread = abs(totals.sum()), math.hypot(*totals)
    if not CHANCE_SPREADS * spread < change < CERTAIN_SPREADS * spread:
        return bool(change <= CHANCE_SPREADS * spread)
    if len(totals) <= MOST_CLUSTERS_ENUMERATED:
        return 2 * _counted_tail(totals, change - noise) > ALPHA
    return 2 * _sampled_tail(totals, change - noise, enough=ALPHA / 2) > ALPHA


def _counted_tail(totals: Array, threshold: float) -> float:
    """The share of all flips whose sum reaches the threshold. Each half is listed, and the two are met."""
    left, right = _signed_sums(totals[::2]), _signed_sums(totals[1::2])
    short = np.searchsorted(right, threshold - left)
    return float((len(right) - short).sum() / (len(left) * len(right)))


def _signed_sums(totals: Array) -> Array:
    sums = np.zeros(1)
    for total in totals:
        sums = np.concatenate([sums - total, sums + total])
    return np.sort(sums)


def _sampled_tail(totals: Array, threshold: float, enough: float = 1.0) -> float:
    """Sampling stops once the tail is known to be above `enough`."""
    random, reached = np.random.default_rng(SEED), 1
    for count in batches(SAMPLED_FLIPS, len(totals)):
        reached += int((random.choice([-1.0, 1.0], (count, len(totals))) @ totals >= threshold).sum())
        if reached > enough * (SAMPLED_FLIPS + 1):
            break
    return reached / (SAMPLED_FLIPS + 1)
