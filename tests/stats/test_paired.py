import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from leadline.stats.paired import (
    SignFlip,
    difference_spread,
    paired_difference,
    paired_ratio,
    questions_needed,
    sign_flip_test,
)

THIRDS = st.integers(0, 3)


def test_the_mean_and_the_spread_of_the_differences():
    pairs = [0.5, 1], [1, 0], ["x", "y"]
    assert paired_difference(*pairs).value == -0.25
    assert difference_spread(*pairs) == pytest.approx(1.5 / math.sqrt(2))


def test_the_difference_is_bonett_and_prices_with_students_t():
    before, after = [0] * 6 + [1] * 18, [1] * 6 + [0] * 2 + [1] * 16
    gained, lost = 7 / 26, 3 / 26
    margin = stats.t.ppf(0.975, 23) * math.sqrt((gained + lost - (gained - lost) ** 2) / 26)
    found = paired_difference(before, after, range(24))
    assert (found.low, found.high) == pytest.approx((gained - lost - margin, gained - lost + margin))


def test_equal_sides_do_not_prove_that_there_is_no_difference():
    same = [1.0] * 24
    assert paired_difference(same, same, range(24)).high > 0.1
    assert sign_flip_test(same, same, range(24)) == SignFlip(1, True, 0)


@given(st.lists(st.tuples(THIRDS, THIRDS, st.integers(0, 6)), min_size=1, max_size=14))
def test_the_sign_flip_test_equals_a_count_in_whole_numbers(rows):
    totals = [sum(b - a for a, b, group in rows if group == each) for each in range(7)]
    sums, seen = np.array(list(product([-1, 1], repeat=7))) @ totals, sum(totals)
    expected = {"two-sided": abs(sums) >= abs(seen), "greater": sums >= seen, "less": sums <= seen}
    before, after, groups = np.array(rows).T
    for alternative, reached in expected.items():
        assert sign_flip_test(before / 3, after / 3, groups, alternative).p == pytest.approx(reached.mean())


@pytest.mark.parametrize(("gains", "losses", "exact"), [(24, 12, True), (38, 22, False)])
def test_many_clusters_agree_with_the_binomial_test(gains, losses, exact):
    count = gains + losses
    found = sign_flip_test([0] * gains + [1] * losses, [1] * gains + [0] * losses, range(count))
    assert found.exact == exact
    assert found.p == pytest.approx(stats.binomtest(gains, count).pvalue, abs=1e-12 if exact else 0.004)


def test_a_ratio_is_the_same_seen_from_either_side():
    before, after = [1, 10, 100, 0], [0.5, 2, 80, 3]
    forth, back = paired_ratio(before, after, "abcd"), paired_ratio(after, before, "abcd")
    assert (forth.value, forth.n) == (pytest.approx(0.08 ** (1 / 3)), 3)
    assert (forth.low, forth.high) == pytest.approx((1 / back.high, 1 / back.low))
    assert paired_ratio([0, 0], [0, 1], "ab") is None


@pytest.mark.parametrize(("gain", "changed"), [(0.1, 0.2), (0.3, 0.4)])
def test_the_questions_needed_find_the_gain_four_times_in_five(gain, changed):
    count = questions_needed(gain, math.sqrt(changed - gain**2))
    chances = [(changed - gain) / 2, 1 - changed, (changed + gain) / 2]
    moves = np.random.default_rng(5).choice([-1, 0, 1], (600, count), p=chances)
    sides = zip(np.maximum(-moves, 0).tolist(), np.maximum(moves, 0).tolist(), strict=True)
    found = [paired_difference(*pair, range(count)).excludes(0) for pair in sides]
    assert np.mean(found) == pytest.approx(0.8, abs=0.06)


def test_no_number_of_questions_finds_no_gain():
    with pytest.raises(ValueError, match="gain"):
        questions_needed(0, 0.3)
