import numpy as np
import pytest

from leadline.stats.buying import ScoreProfile, smallest_gain, ways_to
from leadline.stats.shuffling import CaseTrials, Shuffle


def test_the_advised_repeats_find_the_change_about_four_times_in_five():
    random, before = np.random.default_rng(0), np.array([0.95] * 14 + [0.6] * 4 + [0.05] * 6)
    agent = ScoreProfile(before.mean(), (before * (1 - before)).mean())
    (way,) = (each for each in ways_to("points", 15, agent, 24, 1) if each.name == "more repeats")
    found = []
    for _ in range(100):
        rates = np.stack([before, before * (1 - 0.15 / before.mean())], axis=1)
        trials = 1.0 * (random.random((24, 2, way.repeats)) < rates[..., None])
        found.append(Shuffle([CaseTrials(*own) for own in trials.tolist()]).verdict == "lower")
    assert 0.72 <= np.mean(found) <= 0.97


def test_each_aim_has_its_own_cheapest_way():
    assert ways_to("broken", 3, ScoreProfile(), 24, 3)[0].name == "one repeat and confirm"
    assert {way.name for way in ways_to("new_points", 10, ScoreProfile(), 24, 3)} == {"more questions"}
    assert ways_to("broken", 25, ScoreProfile(), 24, 3) == []


def test_an_agent_that_cannot_vary_needs_one_repeat():
    ways = ways_to("broken", 1, ScoreProfile(noise=0, cannot_vary=True), 24, 1)
    assert [(way.name, way.trials) for way in ways] == [("as it is", 48)]


def test_a_noisier_agent_needs_more():
    steady, noisy = ScoreProfile.of([[1, 1, 1]] * 24), ScoreProfile.of([[1, 0, 1]] * 24)
    assert ways_to("points", 10, noisy, 24, 1)[0].trials > 3 * ways_to("points", 10, steady, 24, 1)[0].trials
    assert ScoreProfile.of([[], []]) == ScoreProfile()


@pytest.mark.parametrize("aim", ["points", "new_points"])
def test_too_few_trials_find_nothing(aim):
    assert smallest_gain(aim, ScoreProfile(), 4, 1) is None
    assert smallest_gain(aim, ScoreProfile(), 250, 3) < smallest_gain(aim, ScoreProfile(), 24, 3)
