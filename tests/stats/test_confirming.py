import itertools
import math

import numpy as np
import pytest

from leadline.stats.confirming import (
    StoredScores,
    Suspect,
    choose_suspects,
    evidence_of_fall,
    judge,
    next_pairs,
)

STEADY = {f"steady {i}": StoredScores([1], [1]) for i in range(20)}
FELL, ROSE = StoredScores([1], [0]), StoredScores([0], [1])


def states(suspects, stored, pairs):
    return {each.suspect.case: each.state for each in judge(suspects, stored, pairs)}


@pytest.mark.parametrize("values", [(0, 1), (0.2, 0.9)])
def test_no_pair_is_expected_to_add_evidence_unless_the_case_got_worse(values):
    outcomes = list(itertools.product((0, 1), repeat=2))
    for past in ([], [(1, 0)] * 2, [(0, 0), (1, 1), (1, 0)]):
        now = evidence_of_fall(past)[-1]
        then = [evidence_of_fall([*past, (values[x], values[y])])[-1] for x, y in outcomes]
        assert min(then) >= 0
        for before, after in itertools.combinations_with_replacement(np.linspace(0, 1, 41), 2):
            chances = np.outer([1 - before, before], [1 - after, after]).ravel()
            assert chances @ then <= now * (1 + 1e-12)


def test_shares_stay_within_five_percent_however_many_suspects_come_later():
    stored, suspects = dict(STEADY), []
    for run in range(40):
        stored |= {f"fell {run}": FELL, f"rose {run}": ROSE}
        suspects += choose_suspects(stored, suspects)
        assert choose_suspects(stored, suspects) == []
    assert len({each.case for each in suspects}) == len(suspects) > 20
    for direction in ("broke", "mended"):
        shares = [each.share for each in suspects if each.direction == direction]
        assert min(shares) > 0
        assert math.fsum(shares) <= 0.05


@pytest.mark.parametrize("usual", [0, 1])
@pytest.mark.parametrize("moved", [False, True])
def test_a_flip_is_a_suspect_whatever_the_other_cases_do(usual, moved):
    others = {str(i): StoredScores([usual], [usual], moved and i < 3) for i in range(200)}
    suspects = choose_suspects(others | {"fell": FELL, "rose": ROSE, "unrun": StoredScores([1], [])})
    directions = {each.case: each.direction for each in suspects if not each.case.isdigit()}
    assert directions == {"fell": "broke", "rose": "mended"}


def test_moved_data_earns_a_larger_share():
    plain, moved = choose_suspects(STEADY | {"plain": FELL, "moved": StoredScores([1], [0], moved=True)})
    assert moved.share > plain.share


def test_fresh_pairs_confirm_or_clear_and_stored_trials_confirm_nothing():
    stored = STEADY | {"fell": FELL, "rose": ROSE, "luck": FELL, "plain": StoredScores([1] * 50, [0] * 50)}
    suspects = choose_suspects(stored)
    pairs = {"fell": [(1, 0)] * 5, "rose": [(0, 1)] * 5, "luck": [(1, 1)]}
    expected = {"fell": "broke", "rose": "mended", "luck": "cleared", "plain": "open"}
    assert states(suspects, stored, pairs) == expected
    findings = judge(suspects, stored, pairs)
    assert next_pairs(findings) == ["plain"] * 3
    assert next_pairs(findings, 2) == ["plain"] * 2
    assert next_pairs(findings, -1) == []


def test_a_finding_outlasts_later_pairs():
    pairs = {"a": [(1, 0)] * 2000 + [(0, 1)] * 9}
    (finding,) = judge([Suspect("a", "broke", 0.045)], {"a": FELL}, pairs)
    assert (finding.state, finding.pairs) == ("broke", 3)


@pytest.mark.parametrize("pair", list(itertools.product((0, 0.3, 0.5, 0.7, 1), repeat=2)))
def test_buying_ends_for_any_steady_scores(pair):
    suspects, pairs = [Suspect("a", "broke", 0.01)], {"a": []}
    while next_pairs(findings := judge(suspects, STEADY | {"a": FELL}, pairs)):
        pairs["a"].append(pair)
        assert len(pairs["a"]) < 60
    if pair[0] <= pair[1]:
        assert findings[0].state == "cleared"
    elif pair[0] - pair[1] >= 0.7:
        assert findings[0].state == "broke"


@pytest.mark.parametrize("score", [-0.1, 2, math.nan])
def test_a_score_out_of_range_is_refused(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        judge([Suspect("a", "broke", 0.01)], {"a": FELL}, {"a": [(score, 0)]})
    with pytest.raises(ValueError, match="from 0 to 1"):
        choose_suspects({"a": StoredScores([score], [0])})
