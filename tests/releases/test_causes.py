"""Moved references are grouped, explained and decided by cause."""

import shlex

import numpy as np
import pytest
from click.testing import CliRunner

import leadline
from leadline import InputError
from leadline.cli.readiness import references_command
from leadline.core.cases import HELD_OUT
from leadline.studies.readiness.explain.conversions import UnitConversion, conversion
from tests.support.small_study import question

TOTAL = question(9, text="How many eggs in all?", sql="select sum(eggs) from tows")
COUNT = question(10, text="How many tows?", sql="select count(*) from tows")


def decide(team, *causes):
    return leadline.decide_references(None, reason="grown", why="x", causes=causes, project=team.folder)[0]


@pytest.mark.parametrize(
    ("factor", "offset", "places"),
    [(1.8, 32, 1), (1.8, 32, 0), (1000, None, 0), (0.3048, None, 2), (None, 273.15, 1), (5 / 9, -160 / 9, 1)],
)
def test_a_conversion_is_named_through_rounding(factor, offset, places):
    for seed in range(20):
        old = np.unique(np.random.default_rng(seed).uniform(-5, 30, 300).round(2))
        found = conversion(old, (old * (factor or 1) + (offset or 0)).round(places))
        assert list(found) == [each and pytest.approx(each, rel=0.003) for each in (factor, offset)], seed


def test_values_that_were_each_rounded_from_one_source_show_the_conversion():
    true = np.random.default_rng(0).uniform(2, 25, 200)
    assert conversion(true.round(1), (true * 1.8 + 32).round(1)) == (1.8, 32)


def test_other_changes_show_no_conversion():
    for seed in range(200):
        chance = np.random.default_rng(seed)
        old = chance.choice(np.arange(1.0, 60), chance.integers(6, 40), replace=False)
        broken = old * 1.8 + 32
        broken[0] += 3
        for new in (old + np.resize([1, 2], len(old)), old**2 + 1, broken, old * np.nan):
            assert conversion(old, new) == UnitConversion(), seed


def test_the_printed_commands_settle_each_cause(team, monkeypatch):
    team.ask(COUNT)
    fahrenheit = {f"s{n}": round(10 * n * 1.8 + 32, 1) for n in range(1, 9)}
    moves = team.add("v2", s9=90, **fahrenheit).references
    assert {(*each.causes, each.proposed) for each in moves} == {("tows.eggs", ""), ("tows", "grown")}
    assert "times 1.8, then by +32" in moves[0].changes[0]
    monkeypatch.chdir(team.folder)
    printed = CliRunner().invoke(references_command, []).output
    commands = [line.strip() for line in printed.splitlines() if "references decide" in line]
    assert commands == [
        "leadline references decide --cause tows.eggs --as corrected|grown|defect --why TEXT release=v2",
        "leadline references decide --cause tows --as grown --why TEXT release=v2",
    ]
    assert {each[-1] for each in team.moves()} == {"undecided"}
    for command in commands:
        words = shlex.split(command.replace("corrected|grown|", ""))[2:]
        assert CliRunner().invoke(references_command, words).exit_code == 0
    assert [each[-1] for each in team.moves()] == [*["defect"] * 8, "grown"]


def test_a_case_with_another_cause_is_left(team):
    team.ask(TOTAL, COUNT)
    team.add("v2", s1=11, s9=90)
    assert decide(team, "tows") == ["Q10"]
    with pytest.raises(InputError, match=r"The causes are: tows with tows\.eggs; tows\.eggs"):
        decide(team, "tows.eggs", "tow")
    assert decide(team, "tows.eggs") == ["Q1"]
    assert decide(team, "tows", "tows.eggs") == ["Q9"]


@pytest.mark.parametrize(
    "edit", [lambda rows: rows + rows[1:3], lambda rows: rows[:-1]], ids=["twice", "went"]
)
def test_nothing_is_proposed_where_rows_went_or_came_twice(team, edit):
    team.ask(COUNT)
    path = team.tables("v2") / "tows.csv"
    path.write_text("\n".join(edit(path.read_text().splitlines())) + "\n")
    moves = leadline.add_release("v2", path.parent, project=team.folder).references
    assert {each.proposed for each in moves} == {""}


@pytest.mark.slow
def test_a_cause_settles_held_out_cases_and_shows_nothing_of_them(team):
    team.ask(Q1={"held_out": True})
    added = team.add("v2", 1000)
    assert (added.references[0].changes, added.references[0].causes) == ([], [])
    assert "times" not in str(added.to_json()), "the factor would give the held-out value away"
    assert decide(team, "tows.eggs") == [HELD_OUT, *(f"Q{n}" for n in range(2, 9))]
    assert {each[-1] for each in team.moves()} == {"grown"}
