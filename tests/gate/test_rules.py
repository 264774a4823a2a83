import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.core.errors import InputError
from leadline.core.results import Score
from leadline.report.gate import verdict_markdown
from leadline.results.baselines import GateBaseline
from leadline.results.gating import Rules, Scope, judge
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable
from tests.support.toy import Doubler, evaluate, run_cell, toy_cell, toy_study

STOCHASTIC = Rules(stochastic=True)


def sheet(values, models=("m",), row=None, **fields):
    """`values` holds each case's score, or a list with one for each repeat."""
    rows = [
        ScoreRow(
            model=model,
            condition="c",
            case=str(case),
            group="one",
            status="finished",
            **{"repeat": repeat, "scores": {"s": Score(value=value)}, **(row or {})},
        )
        for model in models
        for case, each in values.items()
        for repeat, value in enumerate(each if isinstance(each, list) else [each], start=1)
    ]
    return ScoreSheet(study="t", headline={"s": "s"}, rows=rows, **fields)


def gate(before, after, rules=None, scope=None):
    before, after = map(ResultsTable.from_sheet, (before, after))
    return judge(GateBaseline.of(before), after, rules or Rules(), scope or Scope())


def test_every_kind_of_difference_is_named():
    before = {"same": 0.3, "never": None, "down": 1, "up": 0, "lost": 0, "gained": None, "gone": 1}
    after = {"same": 0.1 + 0.2, "never": None, "down": 0.5, "up": 1e-12, "lost": None, "gained": 0, "new": 1}
    verdict = gate(sheet(before), sheet(after))
    assert not verdict.passed
    assert {each.case: each.change for each in verdict.changes} == {
        "down": "lower",
        "up": "higher",
        "lost": "no longer applies",
        "gained": "now applies",
        "gone": "case missing",
        "new": "new case",
    }


def test_an_agent_may_be_rewritten_if_its_scores_stay():
    verdict = gate(*(sheet({"a": 1}, agents={"m_default_c": {"source": source}}) for source in "12"))
    assert verdict.passed and verdict.changed_agents == ["m_default_c"]


def test_a_failed_check_or_scorer_fails_the_gate():
    assert not gate(sheet({"a": 1}), sheet({"a": 1}, failed_checks={"frozen": "It was edited."})).passed
    broken = sheet({"a": None}, row={"scores": {"s": Score.failed("KeyError")}})
    assert "had a scorer fail" in gate(sheet({"a": None}), broken).problems[0]


def test_held_out_cases_count_only_in_their_total():
    before, after = (sheet({"secret-1": value, "secret-2": 1}, row={"held_out": True}) for value in (1, 0))
    report = verdict_markdown(gate(before, after))
    assert "| (held out) | s | 1 | 0.5 | lower |" in report and "secret" not in report
    assert not gate(before, before, scope=Scope(cases=["secret-1"])).passed
    assert gate(before, before, scope=Scope(cases=["secret-1", "secret-2"])).passed


def test_markdown_keeps_names_as_text_and_shows_a_small_change():
    report = verdict_markdown(gate(sheet({"<b>|x": 0.123456}), sheet({"<b>|x": 0.123457})))
    assert r"| \<b\>\|x | s | 0.123456 | 0.123457 | higher |" in report


scores = st.none() | st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.dictionaries(st.text("a/é ", min_size=1), scores, min_size=1), st.sampled_from([["m"], ["m", "a/b"]])
)
def test_a_run_passes_against_its_own_written_baseline(tmp_path_factory, values, models):
    path, run = tmp_path_factory.getbasetemp() / "baseline.json", sheet(values, models, hashes={"gold": "1"})
    run = ResultsTable.from_sheet(run)
    GateBaseline.of(run).write(path, "unknown")
    assert GateBaseline.read(path) == GateBaseline.of(run)
    assert judge(GateBaseline.read(path), run, Rules(), Scope()).passed


@pytest.mark.parametrize("scores", ["{}", '{"a": {"s": NaN}}', '{"a": {"s": "1"}}', '{"a": 1}'])
def test_a_baseline_without_sound_scores_is_refused(tmp_path, scores):
    (tmp_path / "b.json").write_text(f'{{"task": "t", "identity": {{}}, "scores": {scores}}}')
    with pytest.raises(InputError, match=r"b\.json is not valid"):
        GateBaseline.read(tmp_path / "b.json")


def test_a_baseline_of_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "b.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="Upgrade Leadline"):
        GateBaseline.read(tmp_path / "b.json")


def test_any_study_can_be_gated_through_a_stored_sheet(tmp_path):
    study, sheets = toy_study(tmp_path), []
    for cell in (toy_cell(), toy_cell(Doubler(wrong=(2,)))):
        run_cell(study, cell)
        sheets.append(
            ScoreSheet.model_validate_json(
                ScoreSheet.from_evaluation(evaluate(study, cell)).model_dump_json()
            )
        )
    assert [(each.case, each.score) for each in gate(*sheets).changes] == [("n2", "correct")]


def test_the_stochastic_gate_knows_which_way_is_worse():
    low, high = (sheet(dict.fromkeys(range(6), value)) for value in (0.2, 0.8))
    assert gate(high, low, STOCHASTIC).tests[0].p == pytest.approx(1 / 64 / 0.8, rel=0.1)
    assert [gate(*pair, STOCHASTIC).passed for pair in ((high, low), (low, high))] == [False, True]
    errors = Rules(stochastic=True, better={"s": "lower"})
    assert [gate(*pair, errors).passed for pair in ((high, low), (low, high))] == [True, False]
    assert not gate(high, sheet(dict.fromkeys(range(5), 0.8)), STOCHASTIC).passed


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_a_score_that_ceases_to_apply_counts_as_the_worst(better):
    whole, holed = (sheet({**dict.fromkeys(range(6), value), 6: 1}) for value in (1, None))
    rules = Rules(stochastic=True, better={"s": better})
    assert [gate(*pair, rules).passed for pair in ((whole, holed), (holed, whole))] == [False, True]
    gone = gate(whole, sheet(dict.fromkeys(range(7))), rules)
    assert "| s | 7 | 1 | n/a | 7 | " in verdict_markdown(gone) and gone.tests[0].regressed


def test_a_test_with_too_few_cases_claims_nothing():
    run = sheet(dict.fromkeys(range(6), 1), models=("m", "few"))
    run = run.model_copy(update={"rows": run.rows[:8]})
    report = verdict_markdown(gate(run, run, STOCHASTIC))
    assert report.count("too few cases to tell") == report.count("no regression beyond noise") == 1


def test_no_headline_score_goes_untested_in_silence():
    run = sheet(dict.fromkeys(range(6), 1), score_ranges={"holdout": None})
    run = run.model_copy(update={"headline": {"holdout": "holdout", "s": "s"}})
    with pytest.raises(InputError, match="as in --higher holdout"):
        gate(run, run, STOCHASTIC)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (sheet(dict.fromkeys("abcd", 1)), sheet(dict.fromkeys("abcd", 0)), "could never fail"),
        (sheet({"a": 5}), sheet({"a": 9}, score_ranges={"s": None}), "--higher or --lower"),
    ],
)
def test_a_stochastic_gate_that_cannot_work_is_refused(before, after, message):
    with pytest.raises(InputError, match=message):
        gate(before, after, STOCHASTIC)


def failure_rate(repeats, drop=0, lost=0, runs=300):
    """24 cases, each with its own chance of success from 0.5 to 0.95. The lost ones were always right."""
    chance, failures = random.Random(0), 0
    for _ in range(runs):
        rates = [chance.uniform(0.5, 0.95) for _ in range(24 - lost)]
        before, after = (
            sheet(
                {
                    case: [float(chance.random() < rate) for _ in range(repeats)]
                    for case, rate in enumerate(side)
                }
            )
            for side in ([1] * lost + rates, [0] * lost + [rate - drop for rate in rates])
        )
        failures += not gate(before, after, STOCHASTIC).passed
    return failures / runs


@pytest.mark.slow
def test_false_alarms_and_power():
    none, tenth, fifth = (failure_rate(3, drop) for drop in (0, 0.1, 0.2))
    two, three, four = (failure_rate(3, lost=lost) for lost in (2, 3, 4))
    print(none, tenth, fifth, two, three, four)
    assert none <= 0.05 and fifth >= 0.6 and four == 1
