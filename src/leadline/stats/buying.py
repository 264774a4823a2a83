"""How many questions and repeats an aim needs, by normal approximations that benchmarks/buying.py checks."""

import bisect
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from leadline.stats.paired import ALPHA, FEWEST_CLUSTERS

Aim = Literal["points", "new_points", "broken"]
POWER = 0.83
"""A little over four in five, as the agent's noise is only estimated."""
MOST_REPEATS, MOST_CASES = 100, 100_000
ASSUMED_CASES = 3
"""The default noise weighs as much as this many repeated cases, as a few may all agree by luck."""
_Z = statistics.NormalDist().inv_cdf(1 - ALPHA / 2)


@dataclass(frozen=True)
class ScoreProfile:
    """How an agent scores. The defaults are near the benchmarks' pilot-like agent."""

    mean: float = 0.72
    noise: float = 0.07
    """The variance of one case's trials, averaged over cases."""
    cannot_vary: bool = False
    """It is known to answer alike every time, so any change on the same cases is real."""

    @classmethod
    def of(cls, cases: Iterable[Sequence[float]]) -> "ScoreProfile":
        """From each case's stored scores, which run from 0 to 1."""
        cases = [scores for scores in cases if scores]
        mean = (sum(map(statistics.fmean, cases)) + cls.mean) / (len(cases) + 1)
        noises = [statistics.variance(scores) for scores in cases if len(scores) > 1]
        noise = statistics.fmean([*noises, *[cls.noise] * ASSUMED_CASES])
        return cls(mean, min(noise, mean * (1 - mean)))


@dataclass(frozen=True)
class Way:
    name: Literal["as it is", "more repeats", "more questions", "one repeat and confirm"]
    cases: int
    repeats: int
    trials: int
    """On both sides together."""


def ways_to(aim: Aim, size: float, agent: ScoreProfile, cases: int, repeats: int) -> list[Way]:
    """The ways that reach the aim four times in five, the cheapest first.

    Args:
        size: A change in the mean, in points, or a number of broken cases.
    """

    def enough(count: int, tries: int) -> bool:
        return _chance(aim, size, agent, count, tries) >= POWER

    ways = []
    if tries := _least(lambda tries: enough(cases, tries), 1, MOST_REPEATS):
        ways.append(Way("more repeats" if tries > repeats else "as it is", cases, tries, 2 * cases * tries))
    if aim != "broken":
        for each in {1, repeats}:
            count = _least(lambda count: enough(count, each), cases, MOST_CASES)  # noqa: B023
            if count and count > cases:
                ways.append(Way("more questions", count, each, 2 * count * each))
    elif size <= cases and not agent.cannot_vary:
        # Fitted to benchmarks/confirming.py: clearing the flips of noise, then confirming each break.
        fresh = cases * (0.2 + 10 * agent.noise) + 10 * size
        ways.append(Way("one repeat and confirm", cases, 1, 2 * cases + 2 * math.ceil(fresh / 2)))
    return sorted(ways, key=lambda way: (way.trials, way.cases))


def smallest_gain(aim: Aim, agent: ScoreProfile, cases: int, repeats: int) -> float | None:
    """The least change in a share that is found four times in five, to a whole point.

    None where no change is found, or where every change is.
    """
    if agent.cannot_vary and aim == "points":
        return None
    points = _least(lambda each: _chance(aim, each, agent, cases, repeats) >= POWER, 1, 100)
    return points / 100 if points else None


def _chance(aim: Aim, size: float, agent: ScoreProfile, cases: int, repeats: int) -> float:
    if aim == "new_points":
        return _chance_on_new_cases(size, agent, cases, repeats)
    if aim == "broken" and size > cases:
        return 0.0
    chance = _chance_of_breaks if aim == "broken" else _chance_on_these_cases
    return 1.0 if agent.cannot_vary else chance(size, agent, cases, repeats)


def _chance_on_these_cases(points: float, agent: ScoreProfile, cases: int, repeats: int) -> float:
    """Every case loses the same part of its rate."""
    mean, square, lost = _loss(points, agent)
    noise = mean - square + (1 - lost) * mean - (1 - lost) ** 2 * square
    return _chance_by_shuffling(cases * lost * mean, cases * lost**2 * square, cases * noise, repeats)


def _chance_on_new_cases(points: float, agent: ScoreProfile, cases: int, repeats: int) -> float:
    """Whole cases break, which is the hardest sort of change for this verdict."""
    mean, square, lost = _loss(points, agent)
    squares = lost * square + (2 - lost) * (mean - square) / repeats
    needed = max(_Z * math.sqrt(cases * squares) + 1 / repeats, FEWEST_CLUSTERS - 0.5)
    return _chance_above(needed, cases * lost * mean, cases * (squares - (lost * mean) ** 2))


def _chance_of_breaks(broken: float, agent: ScoreProfile, cases: int, repeats: int) -> float:
    """This many cases that were mostly right are now always wrong."""
    rate = max(0.5, 1 - agent.noise / agent.mean)
    return _chance_by_shuffling(broken * rate, broken * rate**2, (2 * cases - broken) * agent.noise, repeats)


def _loss(points: float, agent: ScoreProfile) -> tuple[float, float, float]:
    """The mean of the cases' rates, that of their squares, and the part that is lost.

    A gain is a loss seen from the other side. For an agent under 50%, the rates are those of failure.
    """
    mean = max(agent.mean, 1 - agent.mean, points / 100)
    return mean, mean - min(agent.noise, mean * (1 - mean)), points / 100 / mean


def _chance_by_shuffling(change: float, squares: float, noise: float, repeats: int) -> float:
    """From sums over cases: of the true changes, of their squares, and of both sides' variances."""
    shuffled = noise / repeats + squares / (2 * repeats - 1)
    # However small the noise, the exact test needs about five trials to change.
    needed = max(_Z * math.sqrt(shuffled) + 1 / repeats, 4.5 / repeats)
    return _chance_above(needed, change, noise / repeats)


def _chance_above(needed: float, mean: float, variance: float) -> float:
    return statistics.NormalDist().cdf((mean - needed) / math.sqrt(max(variance, 1e-9)))


def _least(enough: Callable[[int], bool], low: int, high: int) -> int | None:
    found = bisect.bisect_left(range(high + 1), True, lo=min(low, high + 1), key=enough)
    return found if found <= high else None
