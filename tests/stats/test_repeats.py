from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.stats.reliability import pass_all_k, pass_at_k, repeat_spread


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=6), min_size=1, max_size=5), st.integers(1, 3))
def test_both_chances_equal_a_count_over_all_choices_of_k_tries(cases, k):
    for method, rule in ((pass_at_k, any), (pass_all_k, all)):
        counted = fmean(fmean(map(rule, combinations(tries, k))) for tries in cases)
        assert method(cases, range(len(cases)), k).value == pytest.approx(counted)


def test_a_case_with_too_few_repeats_is_left_out_and_not_counted_as_failed():
    found = pass_at_k([[True, False], [False]], "ab", 2)
    assert (found.value, found.n) == (1, 1)
    assert pass_all_k([[True]], "a", 2) is None


def test_repeats_are_compared_on_the_cases_that_all_of_them_have():
    spread = repeat_spread([1, 0, 1, 1, 0], "aabbc", [1, 2, 1, 2, 1])
    assert (spread.means, spread.cases, spread.low, spread.high) == ({1: 1, 2: 0.5}, 2, 0.5, 1)
    assert (spread.sd, spread.within_case_variance) == pytest.approx((0.125**0.5, 0.25))


def test_one_repeat_has_no_spread():
    assert repeat_spread([1, 0], "ab", [1, 1]).sd is None
    assert repeat_spread([], [], []) is None
    with pytest.raises(ValueError, match="twice"):
        repeat_spread([1, 0], "aa", [1, 1])
