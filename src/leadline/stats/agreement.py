"""Inter-rater reliability: do an automatic score and a rubric, or several raters, say the same?

A coefficient is None where the ratings do not vary, as agreement then cannot be told from chance.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import correlation, variance
from typing import Literal

from leadline.stats.intervals import Estimate, mean_interval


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


def krippendorff_alpha(
    items: Sequence[Sequence[float]], level: Literal["nominal", "interval"] = "interval"
) -> float | None:
    """Agreement among any number of raters on one scale. Each item lists the ratings that it got."""
    rated = [ratings for ratings in items if len(ratings) > 1]
    pooled = [rating for ratings in rated for rating in ratings]
    if len(set(pooled)) < 2:
        return None
    disagreement = _unlike_share if level == "nominal" else variance
    observed = sum(len(ratings) * disagreement(ratings) for ratings in rated) / len(pooled)
    return float(1 - observed / disagreement(pooled))


def _unlike_share(labels: Sequence[float]) -> float:
    alike = sum(count * (count - 1) for count in Counter(labels).values())
    return 1 - alike / (len(labels) * (len(labels) - 1))
