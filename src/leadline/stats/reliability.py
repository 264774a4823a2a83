"""How far a result can be relied on: agreement between repeats of a case, and between scores and raters.

A coefficient is None where the ratings do not vary, as agreement then cannot be told from chance.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import correlation, fmean, stdev, variance

from leadline.stats.intervals import Estimate, mean_interval


@dataclass(frozen=True)
class Spread:
    """The mean score of each repeat, over the cases that every repeat has."""

    means: dict[int, float]
    cases: int
    low: float
    high: float
    sd: float | None
    """The standard deviation of `means`. None with one repeat."""
    within_case_variance: float | None
    """The variance over a case's repeats, averaged over cases. None with one repeat."""


def pass_at_k(successes: Sequence[Sequence[bool]], groups: Sequence[Hashable], k: int) -> Estimate | None:
    """The chance that at least one of k tries succeeds (Chen et al. 2021).

    Each case gives its repeats and its group. A case with under k repeats is left out of `n`, and the
    result is None if none remains.
    """
    return _over_cases(successes, groups, k, lambda tries, won: 1 - _all_among(tries - won, tries, k))


def pass_all_k(successes: Sequence[Sequence[bool]], groups: Sequence[Hashable], k: int) -> Estimate | None:
    """pass^k, the chance that all k tries succeed (Yao et al. 2024). Arguments as for `pass_at_k`."""
    return _over_cases(successes, groups, k, lambda tries, won: _all_among(won, tries, k))


def repeat_spread(
    values: Sequence[float], cases: Sequence[Hashable], repeats: Sequence[int]
) -> Spread | None:
    """Takes each trial's value, case and repeat number. None if no case has every repeat."""
    table: dict[Hashable, dict[int, float]] = {}
    for value, case, repeat in zip(values, cases, repeats, strict=True):
        if repeat in table.setdefault(case, {}):
            raise ValueError(f"Case {case} has repeat {repeat} twice. Give one cell at a time.")
        table[case][repeat] = value
    numbers = sorted(set(repeats))
    # A repeat that lacks a hard case would look better for that alone.
    whole = [row for row in table.values() if len(row) == len(numbers)]
    if not whole:
        return None
    means = {number: fmean(row[number] for row in whole) for number in numbers}
    several = len(numbers) > 1
    return Spread(
        means=means,
        cases=len(whole),
        low=min(means.values()),
        high=max(means.values()),
        sd=stdev(means.values()) if several else None,
        within_case_variance=fmean(variance(row.values()) for row in whole) if several else None,
    )


def _all_among(chosen: int, tries: int, k: int) -> float:
    """The chance that k of the tries, drawn without replacement, all lie among `chosen` of them."""
    return math.comb(chosen, k) / math.comb(tries, k)


def _over_cases(
    successes: Sequence[Sequence[bool]],
    groups: Sequence[Hashable],
    k: int,
    chance: Callable[[int, int], float],
) -> Estimate | None:
    if k < 1:
        raise ValueError(f"k must be 1 or more, not {k}.")
    kept = [(tries, group) for tries, group in zip(successes, groups, strict=True) if len(tries) >= k]
    if not kept:
        return None
    chances = [chance(len(tries), sum(map(bool, tries))) for tries, _ in kept]
    return mean_interval(chances, [group for _, group in kept])


@dataclass(frozen=True)
class Agreement:
    same_verdict: Estimate
    """The share of items that both pass or both fail."""
    kappa: float | None
    """Cohen's kappa of those verdicts."""
    spearman: float | None
    """The rank correlation of the scores, which may be on different scales."""
    only_automatic_passes: int
    only_rubric_passes: int


def agreement(
    automatic: Sequence[float],
    rubric: Sequence[float],
    groups: Sequence[Hashable],
    *,
    automatic_pass: float,
    rubric_pass: float,
) -> Agreement:
    """Compare two scores of the same items. Each passes an item at or above its own mark."""
    first = [score >= automatic_pass for score in automatic]
    second = [score >= rubric_pass for score in rubric]
    verdicts = list(zip(first, second, strict=True))
    return Agreement(
        same_verdict=mean_interval([float(a == b) for a, b in verdicts], groups),
        kappa=cohen_kappa(first, second),
        spearman=spearman(automatic, rubric),
        only_automatic_passes=verdicts.count((True, False)),
        only_rubric_passes=verdicts.count((False, True)),
    )


def cohen_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Two raters' agreement on labels, beyond chance: 1 is perfect, and 0 is chance."""
    if len({*first, *second}) < 2:
        return None
    from sklearn.metrics import cohen_kappa_score

    return float(cohen_kappa_score(first, second))


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    from scipy.stats import rankdata

    return correlation(rankdata(first).tolist(), rankdata(second).tolist())


def krippendorff_alpha(items: Sequence[Sequence[float]]) -> float | None:
    """Agreement among any number of raters on an interval scale. Each item lists the ratings that it got."""
    rated = [ratings for ratings in items if len(ratings) > 1]
    pooled = [rating for ratings in rated for rating in ratings]
    if len(set(pooled)) < 2:
        return None
    observed = sum(len(ratings) * variance(ratings) for ratings in rated) / len(pooled)
    return float(1 - observed / variance(pooled))
