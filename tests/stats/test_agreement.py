import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.stats.reliability import agreement, cohen_kappa, krippendorff_alpha, spearman


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_kappa_equals_that_of_statsmodels(pairs):
    first, second = zip(*pairs, strict=True)
    if len({*first, *second}) == 1:
        assert cohen_kappa(first, second) is None
        return
    from statsmodels.stats.inter_rater import cohens_kappa

    table = [[pairs.count((a, b)) for b in range(4)] for a in range(4)]
    assert cohen_kappa(first, second) == pytest.approx(cohens_kappa(table, return_results=False))


def test_alpha_gives_the_figures_of_krippendorffs_worked_example():
    # "Computing Krippendorff's Alpha-Reliability" (2011): four raters, twelve items, missing ratings.
    items = "111 2232 3333 3333 2222 1234 4444 1121 2222 555 11 3"
    ratings = [[int(digit) for digit in item] for item in items.split()]
    assert krippendorff_alpha(ratings) == pytest.approx(0.849, abs=5e-4)


def test_scores_on_different_scales_are_compared_by_verdict_and_rank():
    found = agreement([1, 0.96, 0.5, 0.2, 0.99], [5, 4, 2, 1, 3], "abcde", automatic_pass=0.95, rubric_pass=4)
    assert found.same_verdict.value == 0.8
    assert (found.only_automatic_passes, found.only_rubric_passes) == (1, 0)
    assert found.kappa == pytest.approx(8 / 13)
    assert found.spearman == pytest.approx(0.9)


def test_ratings_that_never_vary_give_no_coefficient():
    assert spearman([1, 1, 1], [1, 2, 3]) is None
    assert krippendorff_alpha([[2, 2], [2, 2, 2], [5]]) is None
    assert cohen_kappa([], []) is None
