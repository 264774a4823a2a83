"""What must fail, with a baseline of each format. The scores are synthetic."""

import random
from itertools import combinations, product
from pathlib import Path

import pytest

from leadline.core.errors import InputError
from leadline.core.results import Score
from leadline.report.gate import verdict_markdown
from leadline.results.baselines import GateBaseline
from leadline.results.gating import Rules, Scope, judge
from leadline.results.scoresheets import CaseFacts, ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable
from leadline.stats.shuffling import lost_cases

NO_WORSE, BEYOND_NOISE = Rules(no_worse=True), Rules(no_worse=True, stochastic=True)
RIGHT, WRONG, DOUBTED = [1, 1, 1], [0, 0, 0], ["?", "?", "?"]
OPEN = {f"Q{n}": RIGHT if n < 16 else [1, 0, 1] if n < 20 else WRONG for n in range(24)}
HELD = {f"secret{n}": RIGHT if n < 9 else [0, 1, 1] for n in range(12)}


def table(marks, release="v1", **header):
    rows = [
        ScoreRow(
            model="m",
            condition="c",
            case=case,
            group="one",
            repeat=repeat,
            held_out=case.startswith("secret"),
            reference="secret reference",
            answer="secret answer",
            status="error" if mark == "error" else "finished",
            trial=f"{release}{case}{repeat}",
            scores={
                "correct": Score(value=0 if isinstance(mark, str) else mark),
                "doubtful": Score(value=float(mark == "?")),
            },
        )
        for case, own in marks.items()
        for repeat, mark in enumerate(own, start=1)
    ]
    sheet = ScoreSheet(study="t", headline={"correct": "c"}, hashes={"release": release}, rows=rows, **header)
    return ResultsTable.from_sheet(sheet)


def gate(before, after, rules=BEYOND_NOISE, scope=None, release="v2", **header):
    accepted = before if isinstance(before, GateBaseline) else GateBaseline.of(table(before, **header))
    return judge(accepted, table(after, release, **header), rules, scope or Scope())


def stored(version):
    """`OPEN` and `HELD`, as accepted by a Leadline that wrote this format."""
    return GateBaseline.read(Path(__file__).with_name(f"baseline-format-{version}.json"))


@pytest.fixture(params=[1, 2])
def accepted(request):
    return stored(request.param)


def test_the_accepted_scores_pass_under_every_rule(accepted):
    for rules in (Rules(), NO_WORSE, BEYOND_NOISE):
        assert gate(accepted, OPEN | HELD, rules, release="v1").passed


def test_four_of_24_lost_in_every_repeat_fail_even_where_four_others_gain(accepted):
    lost = {f"Q{n}": WRONG for n in range(4)}
    gained = {f"Q{n}": RIGHT for n in range(20, 24)}
    for run in (OPEN | lost, OPEN | lost | gained):
        verdict = gate(accepted, run | HELD)
        assert not verdict.passed and verdict.tests[0].lost == 4 and verdict.tests[0].regressed


def test_losing_the_held_out_cases_fails_whatever_the_others_gain_and_shows_none(accepted):
    verdict = gate(accepted, dict.fromkeys(OPEN, RIGHT) | dict.fromkeys(HELD, WRONG))
    assert not verdict.passed and [test.regressed for test in verdict.tests if test.held_out] == [True]
    assert "secret" not in verdict_markdown(verdict) + repr(verdict)


def test_a_baseline_holds_no_name_reference_or_answer_of_a_held_out_case(tmp_path):
    GateBaseline.of(table(OPEN | HELD)).write(tmp_path / "b.json", "unknown")
    assert "secret" not in (tmp_path / "b.json").read_text()
    assert GateBaseline.read(tmp_path / "b.json") == stored(2)


def test_the_run_may_have_more_repeats_than_the_baseline(accepted):
    run = {case: marks * 3 for case, marks in (OPEN | HELD).items()}
    assert gate(accepted, run).passed
    assert not gate(accepted, run | {"Q1": WRONG * 3, "Q2": WRONG * 3}).passed


def test_means_of_other_scores_than_marks_meet_the_runs_means():
    run = {case: [0.1, 0.2, 0.3] for case in OPEN | HELD}
    assert not gate(stored(1), run).passed
    with pytest.raises(InputError, match="Run with repeats=3"):
        gate(stored(1), {key: [0.1] for key in run})


@pytest.mark.parametrize("rules", [Rules(), NO_WORSE, BEYOND_NOISE])
@pytest.mark.parametrize("gone", ["Q23", "secret11"])
def test_a_case_that_the_run_lacks_fails_unless_the_overrides_left_it_out(rules, gone):
    run = {case: marks for case, marks in (OPEN | HELD).items() if case != gone}
    verdict = gate(stored(2), run, rules, release="v1")
    assert not verdict.passed and [each.change for each in verdict.changes] == ["case missing"]
    assert "secret" not in verdict_markdown(verdict)
    assert gate(stored(2), run, rules, Scope(cases=run), "v1").passed
    assert gate(stored(2), run, rules, Scope(cases=run, known=OPEN | HELD), "v1").passed
    assert not gate(stored(2), run, rules, Scope(cases=run, known=run), "v1").passed


def test_any_loss_of_an_agent_that_cannot_vary_is_real():
    before = {key: [1] for key in OPEN} | {"Q0": [0]}
    after = {key: [1] for key in OPEN} | {"Q1": [0]}
    assert gate(before, after).passed
    assert not gate(before, after, cannot_vary=("m_default_c",)).passed
    assert gate(before, before, cannot_vary=("m_default_c",)).passed


@pytest.mark.parametrize("rules", [NO_WORSE, BEYOND_NOISE])
def test_no_pass_while_errors_or_doubtful_marks_could_hide_a_fall(rules):
    doubted, wrong = (OPEN | {f"Q{n}": marks for n in range(5)} for marks in (DOUBTED, WRONG))
    assert "could hide a fall" in gate(doubted, wrong, rules).problems[0]
    assert not gate(doubted, doubted, rules).passed
    assert "may be only that of doubtful marks in 5 cases" in gate(OPEN, doubted, rules).problems[0]
    assert not gate(OPEN, OPEN | {"Q0": [1, 1, "error"]}, rules).passed
    assert gate(doubted, OPEN, rules).passed
    assert gate(doubted, wrong, rules, release="v1").passed, "The same trials, since ruled wrong"


@pytest.mark.parametrize("rules", [NO_WORSE, Rules(stochastic=True)])
def test_no_pass_rests_on_an_undecided_reference(rules):
    assert not gate(OPEN, OPEN, rules, cases={"Q0": CaseFacts(undecided=True)}).passed


def test_a_doubt_too_small_to_turn_the_verdict_passes():
    assert gate(OPEN | {"Q20": [0, 0, "?"]}, OPEN).passed


def test_the_chance_of_lost_cases_is_that_of_every_deal():
    chance = random.Random(1)
    for _ in range(30):
        cases = [chance.choices([0, 0.5, 1], k=4) for _ in range(3)]
        found = lost_cases(
            *({str(n): own[part] for n, own in enumerate(cases)} for part in (slice(2), slice(2, 4)))
        )
        deals = [
            [
                max(own[i] for i in new) < min(own[i] for i in {0, 1, 2, 3} - set(new))
                for new in combinations(range(4), 2)
            ]
            for own in cases
        ]
        assert found.p == pytest.approx(sum(sum(each) >= found.cases for each in product(*deals)) / 6**3)
