"""Follows the advice of `plan --aim` on synthetic agents, and measures how often the aim is reached.

    python benchmarks/buying.py [STUDIES]

The advice comes from three stored repeats of 24 questions, anew in each study. Medians are shown.
"""

import sys
from collections import defaultdict

import numpy as np
from confirming import AGENTS, SEED, changed, once
from scipy.special import expit

from leadline.stats.buying import ScoreProfile, Way, ways_to
from leadline.stats.paired import ALPHA, sign_flip_test
from leadline.stats.shuffling import CaseTrials, Shuffle

AIMS = [("points", 10), ("new_points", 20), ("broken", 3)]


def follow(way: Way, aim: str, size: int, before: np.ndarray, random: np.random.Generator) -> tuple:
    """Whether the change was found, and the trials that it took."""
    if aim == "broken":
        world = changed(before, f"breaks {size}", random)
        if way.name == "one repeat and confirm":
            return any(each.state == "broke" for each in once(world)), world.trials
        after = world.after
    elif aim == "points":
        after = before * (1 - size / 100 / before.mean())
    else:  # Whole questions break at random, which is the hard sort for a verdict on new cases.
        after = before * (random.random(len(before)) > size / 100 / before.mean())
    sides = [1.0 * (random.random((way.cases, way.repeats)) < rates[:, None]) for rates in (before, after)]
    if aim == "new_points":
        means = [side.mean(axis=1).tolist() for side in sides]
        return sign_flip_test(*means, range(way.cases)).p <= ALPHA, way.trials
    cases = [CaseTrials(*each) for each in zip(*(side.tolist() for side in sides), strict=True)]
    return Shuffle(cases).verdict == "lower", way.trials


def main(studies: str = "200") -> None:
    random = np.random.default_rng(SEED + 1)  # The approximations were adjusted on SEED.
    print("| Agent | Aim | Way | Cases | Repeats | Trials advised | Trials used | Found |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for agent, logits in AGENTS.items():
        for aim, size in AIMS:
            rows = defaultdict(list)
            for _ in range(int(studies)):
                rates = expit(random.normal(*logits, 24))
                stored = ScoreProfile.of((1.0 * (random.random((24, 3)) < rates[:, None])).tolist())
                for way in ways_to(aim, size, stored, 24, 1):
                    before = np.append(rates, expit(random.normal(*logits, way.cases - 24)))
                    found, used = follow(way, aim, size, before, random)
                    rows[way.name].append((way.cases, way.repeats, way.trials, used, found))
            for name, own in rows.items():
                medians = " | ".join(f"{each:.0f}" for each in np.median(own, axis=0)[:-1])
                print(f"| {agent} | `{aim}={size}` | {name} | {medians} | {np.mean(own, axis=0)[-1]:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
