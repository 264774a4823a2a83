import itertools
import random

import pytest

import leadline
from leadline import InputError
from leadline.studies.readiness.accepted import REASONS, Accepted, Decision, Timeline
from tests.support import needs
from tests.support.small_study import question

ALL = [f"Q{n}" for n in range(1, 9)]


@pytest.mark.parametrize("added", [True, False], ids=["release add", "listed at the start"])
@pytest.mark.slow
def test_the_verdict_follows_the_decision_and_nothing_runs_again(team, added):
    needs.program("bwrap")
    if added:
        assert {tuple(each.causes) for each in team.add("v2", 1000).references} == {("tows.eggs",)}
    else:
        team.tables("v2", 1000)
        team.list_by_hand("v2")
    team.run("release=v1,v2")
    assert team.change() == ((1, 0, "undecided") if added else (0, 1, "undecided"))
    for reason, expected in [
        ("defect", (1, 0, "lower")),
        ("grown", (1, 1, "within noise")),
        ("corrected", (0, 1, "higher")),
    ]:
        team.decide(reason, "v2", ALL)
        assert team.change() == expected
        assert team.history() == [("v1", expected[0]), ("v2", expected[1])]
        assert leadline.history(project=team.folder).points[1].verdict == expected[2]
        assert leadline.plan("release=v1,v2", project=team.folder).run == 0


@pytest.mark.slow
def test_a_correction_reaches_back_to_the_last_growth_and_a_mended_release_needs_no_decision(team):
    for name, eggs, reason in [
        ("v2", 11, "grown"),
        ("v3", 99, "defect"),
        ("v4", 11, None),
        ("v5", 12, "corrected"),
    ]:
        assert bool(team.add(name, s1=eggs).references) == bool(reason)
        if reason:
            team.decide(reason, name)
    assert [team.marks(f"v{n}")["Q1"] for n in range(1, 6)] == [10, 12, 12, 12, 12]
    assert team.moves() == [
        ("Q1", "v2", 10, 11, "grown"),
        ("Q1", "v3", 11, 99, "defect"),
        ("Q1", "v5", 11, 12, "corrected"),
    ]


def test_decisions_in_any_order_give_the_marks_that_the_rules_give():
    for seed in range(400):
        chance = random.Random(seed)
        order = [f"v{n}" for n in range(chance.randint(2, 5))]
        observed = {name: chance.choice("123") for name in order}
        reasons = {name: chance.choice(REASONS) for name in order}
        expected, epoch = {}, []
        in_force = observed[order[0]]
        for name in order:
            if observed[name] != in_force and reasons[name] != "defect":
                in_force, epoch = observed[name], epoch if reasons[name] == "corrected" else []
            epoch.append(name)
            expected |= dict.fromkeys(epoch, in_force)
        anchor = chance.choice(order)
        timeline = Timeline(Accepted(accepted=observed[anchor], release=anchor, sql=""), order, str.__eq__)
        while move := next((each for each in timeline.moves(observed) if not each.decision), None):
            facts = {"release": move.release, "before": move.before, "after": move.after, "why": ""}
            decisions = (*timeline.entry.decisions, Decision(reason=reasons[move.release], **facts))
            timeline = Timeline(timeline.entry.model_copy(update={"decisions": decisions}), order, str.__eq__)
        assert {name: timeline.mark(name, observed[name]) for name in order} == expected, seed
        assert not any(itertools.starmap(timeline.is_undecided, observed.items())), seed


def test_a_release_that_is_edited_in_place_does_not_vouch_for_itself(team):
    team.add("v2")
    team.tables("v1", s1=15)
    assert team.marks("v1")["Q1"] == 10
    assert team.moves() == [("Q1", "v1", 10, 15, "undecided")]
    team.decide("corrected", "v1")
    assert team.moves() == [("Q1", "v1", 10, 15, "corrected"), ("Q1", "v2", 15, 10, "undecided")]


def test_a_renamed_column_stops_nothing_and_sql_by_release_mends_it(team):
    added = team.add("v2", column="ova")
    assert (added.tables[0].columns_dropped, added.tables[0].columns_added) == (["eggs"], ["ova"])
    assert team.marks("v2")["Q1"] == 10
    assert team.moves()[0] == ("Q1", "v2", 10, None, "undecided")
    with pytest.raises(InputError, match="would have no reference"):
        team.decide("corrected", "v2")
    sql = {
        case: {"sql": {"v1": (old := question(n)["sql"]), "v2": old.replace("eggs", "ova")}}
        for n, case in enumerate(ALL, 1)
    }
    team.ask(**sql)
    assert team.moves() == []
    assert team.add("v3", column="ova").references == []


def test_since_until_and_follows_release(team):
    rows = question(9, text="How many tows?", sql="select count(*) from tows", follows_release=True)
    team.ask(
        rows, question(10, since="v2", sql="select eggs from tows where station = 's9'"), Q1={"until": "v1"}
    )
    assert team.add("v2", s1=0, s9=90).references == []
    first, second = team.marks("v1"), team.marks("v2")
    assert (first["Q9"], second["Q9"], second["Q10"]) == (8, 9, 90)
    assert (first.keys() - second.keys(), second.keys() - first.keys()) == ({"Q1"}, {"Q10"})
    team.ask(Q1={"since": "v22"})
    with pytest.raises(InputError, match="Q1: v22"):
        team.moves()


def test_edited_sql_is_run_on_the_accepted_release_and_keeps_decisions_only_if_no_value_changed(team):
    team.add("v2", s1=11)
    team.decide("grown", "v2")
    team.ask(Q1={"sql": "select min(eggs) from tows where station = 's1'"})
    assert team.moves() == [("Q1", "v2", 10, 11, "grown")]
    team.ask(Q1={"sql": "select 2 * eggs from tows where station = 's1'"}, Q2={"sql": "select 5"})
    assert team.moves() == [("Q1", "v2", 20, 22, "undecided")]
    assert team.marks("v2")["Q2"] == 5


def test_a_release_in_the_questions_file_is_a_standing_decision(team):
    team.tables("v2", s1=11), team.tables("v3", s1=12)
    team.list_by_hand("v2", "v3")
    team.shell.edit("gold/main/questions.yml", "questions:", "release: v2\nquestions:")
    assert team.moves() == [("Q1", "v2", 10, 11, "corrected"), ("Q1", "v3", 11, 12, "defect")]
    team.decide("grown", "v3", ["Q1"])
    assert [team.marks(name)["Q1"] for name in ("v1", "v2", "v3")] == [11, 11, 12]


@pytest.mark.parametrize("text", ["007", "1e5", "null", "no", "a: b #c", "Niño", "2020-01-01"])
def test_a_text_reference_survives_the_file(team, text):
    team.ask(Q1={"kind": "text", "sql": f"select '{text}'"})
    team.add("v2")
    assert (team.marks("v2")["Q1"], team.moves()) == (text, [])


def test_bad_words_change_nothing(team):
    before = {path: path.read_bytes() for path in team.folder.rglob("*.y*ml")}
    for name, source, message in [
        ("v1", "v1", "already lists"),
        ("-2026", "v1", "starts with a letter"),
        ("v2", "no", "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            leadline.add_release(name, team.folder / source, project=team.folder)
    for cases, message in [(["q1"], "no case 'q1'"), (["Q1"], "does not move"), (None, "Nothing is left")]:
        with pytest.raises(InputError, match=message):
            team.decide("grown", "v1", cases)
    assert {path: path.read_bytes() for path in team.folder.rglob("*.y*ml")} == before


def test_a_query_that_never_ends_is_stopped(team):
    team.ask(Q1={"sql": "select count(*) from range(1e15::bigint) where random() < 2"})
    with pytest.raises(InputError, match=r"Q1: the SQL was stopped at the limit of 0\.5 s"):
        leadline.plan("study.query_seconds=0.5", project=team.folder)


BUSIEST = {"kind": "number", "sql": "select right(station, 1)::int from tows order by eggs desc limit 1"}


@pytest.mark.parametrize("reason", [None, "defect"])
def test_a_release_that_makes_a_tie_is_still_tested_against_the_accepted_reference(team, reason):
    team.ask(Q1=BUSIEST)
    team.add("v2", s2=90, s3=90)
    if reason:
        team.decide(reason, "v2")
    assert team.marks("v2")["Q1"] == 8
    leadline.run("model=oracle", "release=v2", "tracking=off", project=team.folder)


@pytest.mark.parametrize("reason", ["corrected", "grown"])
def test_no_answer_is_held_to_a_value_that_a_tie_decided(team, reason):
    team.ask(Q1=BUSIEST)
    team.add("v2", s2=90, s3=90)
    team.decide(reason, "v2")
    with pytest.raises(InputError, match="Q1: the SQL cuts through a tie"):
        leadline.run("model=oracle", "release=v2", "tracking=off", project=team.folder)


def test_a_moved_reference_that_draws_at_random_is_still_refused(team):
    team.ask(Q1={"sql": "select max(eggs) + 0 * random() from tows where station = 's1'"})
    team.tables("v2", s1=11)
    team.list_by_hand("v2")
    team.shell.edit("gold/main/questions.yml", "questions", "release: v1\nquestions")
    with pytest.raises(InputError, match=r"Q1: .*random"):
        leadline.run("model=oracle", "release=v2", "tracking=off", project=team.folder)
