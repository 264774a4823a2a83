import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.coverage import NAMED, Simulation
from leadline.stats.intervals import Estimate, bootstrap_interval, mean_interval

ROWS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from("abcdefgh")), min_size=1, max_size=30)


@pytest.mark.parametrize("name", NAMED)
def test_the_default_interval_covers_93_percent(name):
    coverage, _ = Simulation(NAMED[name], np.random.default_rng(2), 1500).default()
    assert coverage >= 0.93


def test_the_same_simulation_shows_the_bootstrap_failing_near_the_ceiling():
    simulation = Simulation(NAMED["Questions, 0.95, correlation 0.95"], np.random.default_rng(2), 300)
    assert simulation.bootstrap()[0] < 0.85


def test_24_questions_asked_once_are_covered_at_every_accuracy():
    intervals = [mean_interval([1] * right + [0] * (24 - right), range(24)) for right in range(25)]
    for truth in np.linspace(0.001, 0.999, 500):
        held = [not interval.excludes(truth) for interval in intervals]
        assert stats.binom.pmf(range(25), 24, truth) @ held >= 0.93


def test_a_perfect_score_is_not_certain():
    found = mean_interval([1.0] * 72, [*range(24)] * 3)
    assert (found.value, found.high, found.n, found.clusters) == (1, 1, 72, 24)
    assert found.low == pytest.approx(25 / 26 - stats.t.ppf(0.975, 23) * math.sqrt(25 / 26**3))


@given(ROWS)
def test_the_interval_holds_the_mean_and_keeps_to_the_range(rows):
    found = mean_interval(*zip(*rows, strict=True))
    assert found.low is None if found.clusters == 1 else 0 <= found.low <= found.value <= found.high <= 1


@given(ROWS)
def test_neither_order_nor_copies_of_every_trial_change_an_interval(rows):
    for method in (mean_interval, bootstrap_interval):
        first, second = (method(*zip(*each, strict=True)) for each in (rows, rows[::-1] * 2))
        assert (second.low, second.high) == pytest.approx((first.low, first.high))


def test_one_cluster_gives_no_interval():
    assert mean_interval([0, 1], "aa") == bootstrap_interval([0, 1], "aa") == Estimate(0.5, None, None, 2, 1)


def test_an_unbounded_score_gets_the_jackknife():
    values, groups = np.array([3.0, 9, 4, 12, 5, 7]), np.array([0, 0, 0, 1, 2, 3])
    shifts = [values[groups != left_out].mean() - values.mean() for left_out in range(4)]
    found = mean_interval(values, groups, None)
    assert found.high - found.value == pytest.approx(stats.t.ppf(0.975, 3) * math.hypot(*shifts))
    assert mean_interval(values, groups) == found


def test_the_bootstrap_agrees_with_scipy():
    values = np.random.default_rng(3).random(30)
    theirs = stats.bootstrap([values], np.mean, method="percentile", random_state=4).confidence_interval
    ours = bootstrap_interval(values, range(30))
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.005)


@pytest.mark.parametrize(("values", "groups"), [([], ""), ([1, math.nan], "ab"), ([1, 0], "a")])
def test_values_with_no_mean_are_refused(values, groups):
    with pytest.raises(ValueError):
        mean_interval(values, groups)
