"""A question becomes answerable, or ceases to be, under one id."""

import json

import pytest

import leadline
from leadline import InputError
from leadline.core.cases import NO_ANSWER
from leadline.report.history import history_table
from tests.support.small_study import question
from tests.support.speed import quick_only

UNANSWERABLE = question(9, kind="none", sql="select count(*) from tows where station = 's9'")
AT_S9 = "from tows where station = 's9'"


def test_a_release_brings_the_data_for_a_question_of_kind_none(team, caplog):
    team.ask(UNANSWERABLE)
    team.run("model=decline")
    team.add("v2", s9=90)
    assert team.moves() == [("Q9", "v2", 0, 1, "undecided")]
    assert team.decide("grown", "v2")[0] == ["Q9"]
    assert team.moves() == [("Q9", "v2", 0, 1, "grown")]
    assert team.marks("v1")["Q9"] == NO_ANSWER
    assert "Q9" not in team.marks("v2"), "a count of rows is not the answer"
    assert "give it that answer's `kind` and `sql`" in caplog.text

    team.ask(question(9))
    assert team.moves() == [("Q9", "v2", None, 90, "grown")]
    assert [team.marks(each)["Q9"] for each in ("v1", "v2")] == [NO_ANSWER, 90]
    assert leadline.plan("model=decline", "release=v1", project=team.folder).run == 0
    team.run("model=decline")
    history = leadline.history("model=decline", project=team.folder)
    points = json.loads(json.dumps(history.to_json()))["points"]
    assert [(each["value"], each["cases"], each["answerable"], each["coverage"]) for each in points] == [
        (pytest.approx(1 / 9), 9, 8, 8 / 9),
        (0, 9, 9, 1),
    ]
    assert points[1]["verdict"] != "undecided"
    assert "answerable" in str(history_table(history))
    assert team.add("v3", s9=90).references == []


@pytest.mark.parametrize(
    "keys",
    [
        {},
        *quick_only(
            [
                {"kind": "text", "sql": f"select station {AT_S9}"},
                {"kind": "list", "sql": f"select list(eggs) {AT_S9}"},
                {"kind": "date", "sql": f"select date '2020-01-01' + eggs::int {AT_S9}"},
            ]
        ),
        {
            "kind": "parts",
            "tol": None,
            "parts": {"n": {"kind": "number"}},
            "sql": f"select max(eggs) n {AT_S9}",
        },
    ],
    ids=lambda keys: keys.get("kind", "number"),
)
def test_an_answer_of_any_kind_comes_and_goes_with_the_same_prompt(team, keys):
    def prompts():
        studies = [team.study(each) for each in ("v1", "v2", "v3")]
        return [each.checked_cases[-1].input for each in studies]

    team.ask(UNANSWERABLE)
    team.add("v2", s9=90)
    team.add("v3")
    before = prompts()
    team.ask(question(9, bare=True, **keys))
    team.decide("grown", "v2")
    team.decide("grown", "v3")
    assert [team.marks(each)["Q9"] == NO_ANSWER for each in ("v1", "v2", "v3")] == [True, False, True]
    assert prompts() == before == [before[0]] * 3
    team.run("model=oracle", "release=v1,v2,v3")
    points = leadline.history("model=oracle", project=team.folder).points
    assert [(each.value, each.answerable) for each in points] == [(1, 8), (1, 9), (1, 8)]


def test_a_lost_answer_stays_the_reference_until_a_person_decides(team):
    team.add("v2", s1="")
    assert (team.marks("v2")["Q1"], team.moves()) == (10, [("Q1", "v2", 10, None, "undecided")])
    for reason, marks in [("grown", [10, NO_ANSWER]), ("defect", [10, 10]), ("corrected", [NO_ANSWER] * 2)]:
        team.decide(reason, "v2", ["Q1"])
        assert [team.marks(each)["Q1"] for each in ("v1", "v2")] == marks


def test_sql_that_fails_makes_a_question_unanswerable_only_by_its_id(team):
    team.add("v2", column="ova")
    with pytest.raises(InputError, match="decide it by its id"):
        team.decide("grown", "v2")
    team.decide("grown", "v2", ["Q1"])
    assert [team.marks("v2")[each] for each in ("Q1", "Q2")] == [NO_ANSWER, 20]


def test_sql_that_finds_a_value_where_none_was_decided_needs_a_new_decision(team):
    team.ask(UNANSWERABLE)
    team.add("v2", s9=90)
    team.decide("grown", "v2")
    team.ask(UNANSWERABLE | {"kind": "number"})
    assert team.moves() == [("Q9", "v2", 0, 1, "undecided")]


def test_an_answer_to_an_unanswerable_number_can_be_reviewed_and_reported(team):
    team.add("v2", s1="")
    team.decide("grown", "v2")
    team.run("model=keyword")
    (answer,) = (each for each in leadline.review("model=keyword", project=team.folder) if each.case == "Q1")
    assert (answer.reference, answer.correct) == (NO_ANSWER, False)
    leadline.write_report("model=keyword", project=team.folder)
    assert any("would score 12" in each.read_text() for each in (team.folder / "reports").rglob("*.md"))
