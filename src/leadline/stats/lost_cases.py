"""Counts the cases that are worse in every trial, under the same shuffle as the verdict on these cases."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np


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
