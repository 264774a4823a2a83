"""The verdict on these cases: the shuffle, what is no evidence, what is unknown, and long histories."""

import random
from itertools import combinations, product
from statistics import fmean

import pytest

from leadline.report.history import history_table
from leadline.results.comparisons import Comparison
from leadline.results.contrasts import contrast
from leadline.results.history import History
from leadline.results.versions import Version
from leadline.stats.shuffling import CaseTrials, Shuffle, standing
from tests.support.literal_results import cell_rows, literal_table


def rows(wrong, cases=24, repeats=3, **shared):
    return cell_rows({f"q{case}": [int(case >= wrong)] * repeats for case in range(cases)}, **shared)


def by_listing(cases):
    """The chance of so low a change, from every way to deal every case's trials."""
    deals = []
    for before, after, _ in cases:
        values = [*before, *after]
        sums = map(sum, combinations(values, len(after)))
        deals.append([each / len(after) - (sum(values) - each) / len(before) for each in sums])
    seen = sum(fmean(after) - fmean(before) for before, after, _ in cases)
    return fmean(sum(deal) <= seen + 1e-9 for deal in product(*deals))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("values", "error"), [([0, 1], 1e-12), ([-2.5, 0.1, 0.2, 0.3, 7], 0.015)])
def test_p_is_the_share_of_all_deals_whatever_the_score_and_repeats(seed, values, error):
    chance = random.Random(seed)
    cases = [CaseTrials(*(chance.choices(values, k=chance.randint(1, 3)) for _ in "ab")) for _ in range(4)]
    assert Shuffle(cases).p("less") == pytest.approx(by_listing(cases), abs=error)
    assert Shuffle(cases).p() == Shuffle(cases[::-1]).p()


def test_three_broken_questions_are_real_here_and_say_nothing_of_new_ones():
    found = contrast(literal_table(rows(0)), literal_table(rows(3)))
    assert (found.verdict, found.verdict_new_cases) == ("lower", "within noise")
    assert found.p == pytest.approx(2 / 20**3)
    assert found.sentence.startswith("On these 24 cases the score is lower, beyond run-to-run noise; on new")


def test_within_noise_rules_out_more_with_more_trials():
    few, many = (contrast(*[literal_table(rows(0, repeats=count))] * 2) for count in (1, 10))
    assert few.verdict_text == "within noise (rules out over 15 points)"
    assert many.verdict_text == "within noise (rules out over 2 points)"


def test_any_change_is_real_if_the_agent_cannot_vary():
    cell = literal_table(rows(0)).first.cell
    steady = [literal_table(rows(wrong, repeats=1), cannot_vary=[cell]) for wrong in (0, 1)]
    assert (contrast(*steady).verdict, contrast(steady[0], steady[0]).verdict_text) == ("lower", "no change")
    assert contrast(literal_table(rows(0, repeats=1)), steady[1]).verdict == "within noise"
    varying = literal_table(cell_rows({"q0": [0, 1], "q1": 1}), cannot_vary=[cell])
    assert contrast(steady[0], varying).verdict == "within noise"


def test_a_trial_that_both_sides_share_is_no_evidence():
    def side(marks, own):
        keyed = zip(cell_rows({"q": marks}), ["same"] * 4 + [own] * 4, strict=True)
        return literal_table([row | {"trial": f"{key}{row['repeat']}"} for row, key in keyed])

    found = contrast(side([1, 0, 1, 0, 1, 1, 1, 1], "a"), side([1, 0, 1, 0, 0, 0, 0, 0], "b"))
    assert found.p == pytest.approx(2 / 70)


@pytest.mark.parametrize("status", ["error", "missing"])
@pytest.mark.parametrize(("wrong", "lost", "verdict"), [(6, 10, "incomplete"), (14, 1, "higher")])
def test_no_verdict_comes_from_what_is_missing(status, wrong, lost, verdict):
    after = rows(0, 16 - lost, 1) + [{"case": f"q{15 - case}", "status": status} for case in range(lost)]
    sides = literal_table(rows(wrong, 16, 1)), literal_table(after)
    found = Comparison(*sides).pairs[0].scores["correct"]
    assert (found.verdict, found.verdict_new_cases, found.unscored) == (verdict, verdict, lost)
    history = History("literal", [Version(name, None, side) for name, side in zip("ab", sides, strict=True)])
    assert history.points[1].verdict == verdict


def test_one_missing_score_with_no_range_could_change_any_verdict():
    before = literal_table(rows(24), score_ranges={"correct": None})
    after = [*rows(0), {"case": "q0", "repeat": 4, "status": "error"}]
    assert contrast(before, literal_table(after, score_ranges={"correct": None})).incomplete


def test_verdicts_stand_by_holms_method():
    assert standing([0.04, 0.01, 0.02]) == [True, True, True]
    assert standing([0.04, 0.01, 0.03]) == [False, True, False]


def test_a_slow_decline_shows_against_the_first_version():
    versions = [Version(f"v{wrong}", None, literal_table(rows(wrong, repeats=1))) for wrong in range(12)]
    history = History("literal", versions)
    assert {point.verdict for point in history.points[1:]} == {"within noise"}
    assert [point.against_first.stands for point in history.points[5:]] == [None] + [False] * 4 + [True] * 2
    assert "lower, and it stands" in history_table(history).rows[-1]
