"""Which cases really changed between two sides, from as few fresh trials as will tell.

Two things guard against a wrong finding: each suspect's share of the error rate, which is fixed before its
fresh pairs, and the bets on those pairs. All else only decides where trials are spent. docs/statistics.md
has the proof. Scores run from 0 to 1, and higher is better.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Direction = Literal["broke", "mended"]
State = Literal["broke", "mended", "cleared", "open"]
Pair = tuple[float, float]
"""The scores of one fresh trial before, and one after."""
Tally = tuple[float, float]
"""How many trials were right, and how many wrong. A score in between counts partly as each."""

ERROR_RATE = 0.05
"""For each direction, over all cases and all runs."""
SHARED_OUT = 0.9
"""The part of the error rate still left that new suspects get. The rest waits for later ones."""

# Each bet: the better side's mean score, the worse side's, and its part of the stake.
# Stored pairs are judged by these, so to change them is to give every stored suspect a second try.
BETS = np.array([(0.97, 0.0, 0.4), (0.78, 0.0, 0.48), (0.9, 0.25, 0.1), (0.8, 0.45, 0.02)])

# These steer the spending, and have no bearing on the error rate.
CHANGE_CHANCE = 0.12
WORTH_A_PAIR = 0.09
NEARLY_SURE = 0.9
RATES = 1 / (1 + np.exp(-np.linspace(-6, 6, 48)))
KEPT, KEPT_CHANCES = np.array([0.0, 0.3]), np.array([0.92, 0.08])
"""The part of its rate that a broken case keeps, and how often."""


@dataclass(frozen=True)
class StoredScores:
    """One case's scores from ordinary runs. They choose suspects, and are no evidence."""

    before: Sequence[float]
    after: Sequence[float]
    moved: bool = False
    """Whether the data that its reference reads has changed."""


@dataclass(frozen=True)
class Suspect:
    """To be stored before its first pair is bought, and never changed."""

    case: str
    direction: Direction
    share: float


@dataclass(frozen=True)
class Finding:
    suspect: Suspect
    state: State
    pairs: int
    """How many pairs it rests on."""
    evidence: float
    """The e-value, which confirms the case at 1 / share."""
    promise: float
    """A guess at the chance that the case changed, which only sets the order of buying."""
    wanted: int
    """How many more pairs are worth buying at once."""


def choose_suspects(stored: Mapping[str, StoredScores], earlier: Sequence[Suspect] = ()) -> list[Suspect]:
    """The suspects to add to the `earlier` ones. A case is a suspect once, in one direction."""
    taken, guesser = {each.case for each in earlier}, _Guesser(stored)
    promises = {
        case: guesser.promises(case)
        for case, own in stored.items()
        if case not in taken and len(own.before) and len(own.after)
    }
    suspects = []
    for direction in ("broke", "mended"):
        chosen = {
            case: own[direction]
            for case, own in promises.items()
            if direction == max(own, key=own.__getitem__) and own[direction] >= WORTH_A_PAIR
        }
        left = ERROR_RATE - math.fsum(each.share for each in earlier if each.direction == direction)
        if chosen and left > 0:
            unit = SHARED_OUT * left / sum(chosen.values())
            suspects += [Suspect(case, direction, unit * promise) for case, promise in chosen.items()]
    return suspects


def judge(
    suspects: Sequence[Suspect], stored: Mapping[str, StoredScores], pairs: Mapping[str, Sequence[Pair]]
) -> list[Finding]:
    """Each suspect's state. A confirmed case stays so, while more stored trials can reopen a cleared one.

    Args:
        pairs: Each case's fresh pairs in the order of their numbers, up to the first that is not complete.
    """
    guesser = _Guesser(stored)
    return [_finding(each, pairs.get(each.case, ()), guesser) for each in suspects]


def next_pairs(findings: Sequence[Finding], most: int | None = None) -> list[str]:
    """The cases to buy a pair for now, the most promising first. One is listed once for each pair."""
    ranked = sorted(findings, key=lambda each: -each.promise)
    cases = [each.suspect.case for each in ranked for _ in range(each.wanted)]
    return cases if most is None else cases[: max(most, 0)]


def evidence_of_fall(pairs: Sequence[Pair]) -> NDArray[np.float64]:
    """The e-value against "the second side is no worse", at the start and after each pair."""
    scores = np.reshape([_checked(pair) for pair in pairs], (-1, 2))
    better, worse, stakes = BETS.T
    middle = (better + worse) / 2
    slope = (better - middle) / (middle * (1 - middle))
    factors = (1 + slope * (scores[:, :1] - middle)) * (1 - slope * (scores[:, 1:] - middle))
    with np.errstate(divide="ignore"):  # A lost bet's logarithm is minus infinity.
        growth = np.log(factors.clip(min=0)).cumsum(axis=0)
    return np.append(1.0, np.exp(growth.clip(max=700)) @ stakes)


def _finding(suspect: Suspect, pairs: Sequence[Pair], guesser: "_Guesser") -> Finding:
    falls = pairs if suspect.direction == "broke" else [(after, before) for before, after in pairs]
    evidence = evidence_of_fall(falls)
    if (enough := np.flatnonzero(evidence * suspect.share >= 1)).size:
        return Finding(suspect, suspect.direction, int(enough[0]), float(evidence[enough[0]]), 1.0, 0)
    now, promise = float(evidence[-1]), guesser.promises(suspect.case, pairs)[suspect.direction]
    if promise < WORTH_A_PAIR or now == 0:
        return Finding(suspect, "cleared", len(pairs), now, promise, 0)
    fewest = math.ceil(-math.log(now * suspect.share, 4))  # No pair more than quadruples the evidence.
    return Finding(suspect, "open", len(pairs), now, promise, fewest if promise >= NEARLY_SURE else 1)


class _Guesser:
    """Guesses from all of a case's trials, stored and fresh, whether it changed."""

    def __init__(self, stored: Mapping[str, StoredScores]) -> None:
        self.stored = stored
        self.moved = sum(own.moved for own in stored.values())
        means = [sum(own.before) / len(own.before) for own in stored.values() if len(own.before)]
        # Held near the middle, or a flip of a nearly perfect agent would always be put down to luck.
        self.mean = min(max((sum(means) + 1) / (len(means) + 2), 0.28), 0.72)

    def promises(self, case: str, pairs: Sequence[Pair] = ()) -> Mapping[Direction, float]:
        own = self.stored.get(case, StoredScores((), ()))
        before = _tally([*own.before, *(pair[0] for pair in pairs)])
        after = _tally([*own.after, *(pair[1] for pair in pairs)])
        # The others keep their chance, as an agent reads more than the reference does.
        chance = min(0.4, CHANGE_CHANCE * len(self.stored) / self.moved) if own.moved else CHANGE_CHANCE
        return _chances_of_change(before, after, self.mean, chance)


@lru_cache(maxsize=2**14)
def _chances_of_change(before: Tally, after: Tally, mean: float, chance: float) -> Mapping[Direction, float]:
    """Bayes' rule on a rough model: rates follow a beta law, and a few cases lose or gain nearly all."""
    # A row for each rate before. The first column is no change, and the others are the changes.
    is_high, kept = RATES > 0.5, np.append(1.0, KEPT)
    rates_after = np.outer(RATES, kept) + np.outer(~is_high, 1 - kept)
    fit_before = _log_likelihood((before[0] + 2 * mean, before[1] + 2 * (1 - mean)), RATES)
    fit = fit_before[:, None] + _log_likelihood(after, rates_after)
    belief = np.exp(fit - fit.max()) * np.append(1 - chance, chance * KEPT_CHANCES)
    changed = belief[:, 1:].sum(axis=1) / belief.sum()
    return {"broke": float(changed[is_high].sum()), "mended": float(changed[~is_high].sum())}


def _log_likelihood(tally: Tally, rates: NDArray[np.float64]) -> NDArray[np.float64]:
    rates = rates.clip(1e-3, 1 - 1e-3)
    return np.asarray(tally[0] * np.log(rates) + tally[1] * np.log1p(-rates))


def _tally(scores: Sequence[float]) -> Tally:
    right = math.fsum(_checked(scores))
    return right, len(scores) - right


def _checked(scores: Sequence[float]) -> Sequence[float]:
    if not all(0 <= score <= 1 for score in scores):
        raise ValueError("Scores must run from 0 to 1. Scale them by their range, and omit missing ones.")
    return scores
