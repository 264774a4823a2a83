import random
from dataclasses import replace

import pytest

from leadline.core.results import Score
from leadline.results.comparisons import Comparison
from leadline.results.contrasts import contrast
from leadline.results.history import History
from leadline.results.versions import Version
from leadline.stats.intervals import mean_interval
from tests.support.literal_results import cell_rows, literal_table

CASES = "abcdefgh"


def table(marks, **shared):
    return literal_table(cell_rows(marks, **shared))


def all_of(mark, cases=CASES):
    return dict.fromkeys(cases, mark)


@pytest.mark.parametrize(
    ("before", "after", "verdict", "p"),
    [
        (all_of(0), all_of(1), "higher", 2 / 2**8),
        (all_of(1), all_of(0), "lower", 2 / 2**8),
        (all_of(0), all_of(0) | all_of(1, "abcde"), "within noise", 2 / 2**5),
        (all_of(0, "abcde"), all_of(1), "too few clusters", 2 / 2**5),
    ],
)
def test_the_verdict_on_new_cases_follows_the_sign_flip_test(before, after, verdict, p):
    found = contrast(table(before), table(after))
    assert (found.verdict_new_cases, found.p_new_cases) == (verdict, p)


def test_only_shared_cases_count_and_each_weighs_the_same():
    found = contrast(
        table({"a": [1, 1, 1, 0], "b": 0, "c": 1, "d": 1}), table({"b": [1, 0], "a": 1, "c": None})
    )
    assert (found.before, found.after, found.difference.value) == (0.375, 0.75, 0.375)
    assert found.trials == ({"a": [1, 1, 1, 0], "b": [0]}, {"a": [1], "b": [1, 0]})
    assert contrast(table({"a": 1}), table({"b": 1})) is None
    assert contrast(table({"a": 1}), table({"a": 1}), "unknown") is None


def test_cases_of_one_cluster_flip_together_unless_the_unit_is_the_case():
    sides = [table(all_of(mark), group="one") for mark in (1, 0)]
    assert (contrast(*sides).verdict_new_cases, contrast(*sides).difference.low) == ("too few clusters", None)
    assert contrast(*sides, unit="case").p_new_cases == 2 / 2**8


def test_the_order_of_rows_changes_no_figure():
    chance = random.Random(0)
    rows = [cell_rows({case: [chance.random() for _ in range(3)] for case in CASES}) for _ in range(2)]
    one = contrast(*map(literal_table, rows))
    other = contrast(*(literal_table(chance.sample(each, len(each))) for each in rows))
    assert (one.difference, one.bootstrap, one.p) == (other.difference, other.bootstrap, other.p)


def test_ratios_leave_out_errors_and_free_agents():
    failed = {"case": "a", "repeat": 2, "status": "error", "cost_usd": 50}
    before = literal_table([*cell_rows(all_of(1), cost_usd=0.1, seconds=8), failed])
    found = contrast(before, table(all_of(1), cost_usd=0.3, seconds=2))
    assert (found.cost_ratio.value, found.time_ratio.value) == pytest.approx((3, 0.25))
    free = contrast(before, table(all_of(1), cost_usd=0))
    assert free.cost_ratio is free.time_ratio is None


@pytest.mark.parametrize(("doubtful", "verdict"), [("a", "higher"), ("abc", "incomplete")])
def test_no_verdict_rests_on_doubtful_marks(doubtful, verdict):
    rows = [{"case": case, "scores": {"correct": 0, "doubtful": float(case in doubtful)}} for case in CASES]
    found = contrast(literal_table(rows), table(all_of(1)))
    assert found.verdict == verdict
    assert found.doubts[0] == (len(doubtful), (0, len(doubtful) / 8))


@pytest.mark.parametrize(
    ("release", "reference", "facts", "undecided"),
    [
        ("new", 1, {"undecided": True}, ["a"]),
        ("old", 1, {"undecided": True}, ["a"]),
        ("new", 2, {}, ["a"]),
        ("new", 2, {"follows_release": True}, []),
        ("old", 2, {"follows_release": True}, ["a"]),
        ("old", 1, {"marking": "wider"}, ["a"]),
    ],
)
def test_no_verdict_rests_on_gold_that_moved(release, reference, facts, undecided):
    before = literal_table(
        cell_rows(all_of(0), reference=1), hashes={"release": "old"}, cases={"a": {"marking": "narrow"}}
    )
    rows = cell_rows({"a": 1}, reference=reference) + cell_rows(all_of(1, CASES[1:]), reference=1)
    found = contrast(before, literal_table(rows, hashes={"release": release}, cases={"a": facts}))
    assert (found.undecided, found.verdict) == (undecided, "undecided" if undecided else "higher")


def test_means_by_a_breakdown():
    easy, hard = (
        cell_rows({"a": [1, 1, 0], "b": 1}, by={"tier": "easy"}),
        cell_rows({"c": 0}, by={"tier": "hard"}),
    )
    means = literal_table(easy + hard).means("correct", by="tier")
    assert means["easy"] == replace(mean_interval([2 / 3, 1], ["a", "b"]), n=4)
    assert means["hard"].value == 0
    assert literal_table(easy).where(tier="hard").mean() is None


def test_a_score_that_does_not_apply_is_not_a_scorer_error():
    marks = {"a": 1, "b": None, "c": Score.failed("KeyError")}
    found = literal_table([*cell_rows(marks), {"case": "d", "status": "missing"}])
    assert found.column("state.correct") == ["scored", "not applicable", "scorer error", None]
    assert found.scored.column("case") == ["a", "b"]
    assert found.mean().n == 1


def test_no_name_of_a_score_or_tag_clashes_with_a_column():
    found = literal_table([{"case": "a", "scores": {"case": 0.5, "cost_usd": 9}, "by": {"group": "x"}}])
    assert [found.column(name) for name in ("case", "group", "by.group")] == [["a"], ["a"], ["x"]]
    assert (found.values("case"), found.values("cost_usd"), found.numbers("cost_usd")) == ([0.5], [9], [None])


def test_no_repr_shows_a_held_out_value():
    rows = cell_rows({"a": Score.of(0, "not SECRET")}, held_out=True, answer="SECRET", reference="SECRET")
    found = literal_table(rows, observed={"a": "SECRET"}, held_out=["a"])
    comparison, history = Comparison(found, found), History("literal", [Version("v1", None, found)])
    shown = [
        found,
        found.frame.to_csv(),
        found.rows,
        contrast(found, found),
        comparison,
        comparison.pairs,
        history,
    ]
    assert "SECRET" not in repr([*shown, comparison.to_json(), history.to_json()])


def test_a_skills_versions_are_one_series():
    rows = cell_rows(all_of(0), condition="plain@1.0") + cell_rows(all_of(1))
    settings = {
        "agent_default_plain-1.0": {"versions": {"units": "1.0"}, "limits": {"turns": 5}},
        "agent_default_plain": {"versions": {"units": "1.1"}, "limits": {"turns": 5}},
    }
    found = literal_table(rows, settings=settings)
    assert list(found.split("version")) == ["1.0", "1.1"]
    points = History("literal", [Version("now", None, cell) for cell in found.cells]).points
    assert [(each.version, each.condition, each.verdict, each.changed) for each in points] == [
        ("1.0", "plain", None, []),
        ("1.1", "plain", "higher", []),
    ]
    changes = Comparison(*found.cells).inputs
    assert [each.name for each in changes] == ["condition", "plain: versions.units"]
