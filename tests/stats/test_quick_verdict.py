import numpy as np

from leadline.stats.paired import ALPHA, sign_flip_test, verdict


def test_a_verdict_that_spares_flips_agrees_with_the_whole_test():
    random, found = np.random.default_rng(0), set()
    for size in [8, 20] * 40 + [42] * 8:
        before, after, groups = np.zeros(size), random.normal(random.uniform(0, 0.6), 1, size), range(size)
        found.add(is_noise := verdict(before, after, groups) == "within noise")
        assert is_noise == (sign_flip_test(before, after, groups).p > ALPHA)
    assert found == {True, False}
