"""`leadline why`: from wrong answers to their causes, and from a cause to its cure."""

import csv
import json
import re

import pytest

import leadline
from leadline.studies.readiness.faults import safe_advice
from leadline.studies.readiness.questions import Question
from tests.support import needs
from tests.support.scripted import ScriptedServer, use
from tests.support.small_study import ReadinessLab, question, write_questions

DECLINE = "NOT AVAILABLE"


def answered(lab, model, answers, condition="release"):
    """Imports each question's answers, one a repeat. None is a trial that did not complete."""
    path = lab.folder / f"{model}-{condition}.csv"
    with path.open("w") as file:
        csv.writer(file).writerows(
            [
                ["id", "rep", "answer", "completed"],
                *(
                    [case, n, each, each is not None]
                    for case, own in answers.items()
                    for n, each in enumerate(own, 1)
                ),
            ]
        )
    words = f"model={model}", f"condition={condition}", f"cases=[{','.join(answers)}]"
    lab.shell.leadline("import", path, "study=main", "tracking=off", *words, expect=None)


def why(lab, *words):
    return leadline.why(*words, project=lab.folder).to_json()


def summary(found):
    return [
        (each["cause"], each["cases"], each["trials"], round(each["points"], 6)) for each in found["causes"]
    ]


@pytest.fixture
def lab(tmp_path):
    return ReadinessLab(tmp_path / "lab")


def test_plain_facts_are_grouped_with_the_points_of_the_main_score(lab):
    answers = {
        "Q1": [DECLINE, DECLINE, 10, 10],
        "Q2": [DECLINE, 20],
        "Q3": [7713, 7713, 7713, 30],
        "Q4": ["lots", None, 6151, "40 or 41"],
        "Q5": [50],
    }
    answered(lab, "ann", answers)
    answered(lab, "ann", {case: [DECLINE] * 3 for case in answers}, "closed")
    found = why(lab)
    # Each question weighs a fifth, however many repeats it has. The closed condition is only a control.
    assert summary(found) == [
        ("declined", ["Q1", "Q2"], 3, 20),
        ("agreement", ["Q3"], 3, 15),
        ("unreadable", ["Q4"], 1, 5),
        ("limit", ["Q4"], 1, 5),
    ]
    assert (found["unexplained"], found["unsettled"]) == (1, 1)
    assert summary(why(lab, "condition=closed")) == [("declined", list(answers), 15, 100)]

    answered(lab, "bob", {f"Q{n}": [10 * n] for n in range(1, 6)})
    first = why(lab)["causes"][0]
    assert (first["points"], [(each["model"], each["points"]) for each in first["gains"]]) == (
        10,
        [("ann", 20)],
    )


def test_answers_that_could_meet_by_chance_are_no_agreement(lab):
    yes = question(5, kind="boolean", tol={}, sql="select max(eggs) > 1 from tows")
    write_questions(lab.folder / "gold/main/questions.yml", [*map(question, range(1, 5)), yes])
    answers = {"Q1": [7] * 3, "Q2": [9173] * 3, "Q3": [9173] * 3, "Q4": [8231, 8231, 40], "Q5": ["no"] * 7}
    answered(lab, "ann", answers)
    found = why(lab)
    assert "agreement" not in [each["cause"] for each in found["causes"]]
    assert found["unexplained"] + sum(each["trials"] for each in found["causes"]) == 18


def test_a_held_out_question_is_only_counted(lab):
    write_questions(
        lab.folder / "gold/main/questions.yml", [question(1), question(2, id="SECRET", held_out=True)]
    )
    answered(lab, "ann", {"Q1": [DECLINE, 10, 10, 10], "SECRET": [DECLINE, 7713, 7713, 7713]})
    found = why(lab)
    assert summary(found) == [("declined", ["Q1"], 1, 12.5)]
    assert (found["unexplained"], found["held_out"]) == (4, 4)
    assert not re.search(r"SECRET|\b7713\b", json.dumps(found) + lab.shell.leadline("why").output)


def test_a_cause_that_stayed_whole_gets_no_credit_for_other_gains(lab):
    answered(lab, "ann", {"Q1": [DECLINE], "Q2": [7713]})
    answered(lab, "bob", {"Q1": [DECLINE], "Q2": [20]})
    (change,) = leadline.compare_runs("model=ann", "model=bob", project=lab.folder)["causes"]
    assert (change["state"], change["other_cases"]) == ("stayed", None)


def test_compare_says_that_a_cause_went_only_where_nothing_can_hide_it(lab):
    answered(
        lab,
        "ann",
        {"Q1": [DECLINE] * 3, "Q2": [7713] * 3, "Q3": [8231] * 3, "Q4": [40] * 3, "Q5": [6151] * 3},
    )
    answered(
        lab, "bob", {"Q1": [10] * 3, "Q2": [7713, 20, 20], "Q3": [None] * 3, "Q4": [9173] * 3, "Q5": [50] * 3}
    )
    changes = leadline.compare_runs("model=ann", "model=bob", project=lab.folder)["causes"]
    assert {(each["cause"], *each["cases"]): (each["state"], each["trials_after"]) for each in changes} == {
        ("declined", "Q1"): ("went", 0),
        ("agreement", "Q2"): ("stayed", 1),
        ("agreement", "Q3"): ("unclear", 0),
        ("agreement", "Q5"): ("went", 0),
        ("limit", "Q3"): ("came", 3),
        ("agreement", "Q4"): ("came", 3),
    }
    others = next(each["other_cases"] for each in changes if each["cause"] == "declined")
    assert (others["cases"], others["before"], others["after"]) == (
        3,
        pytest.approx(1 / 3),
        pytest.approx(2 / 9),
    )


@pytest.mark.parametrize(
    ("kind", "reference", "is_kept"),
    [
        ("number", 250.0, False),
        ("text", "mendota", False),
        ("list", '["Erie", "Mendota"]', False),
        ("number", 9, True),
        ("text", "Men", True),
    ],
)
def test_advice_never_holds_a_reference(kind, reference, is_kept):
    advice = "Leave out code 9, and depths over 250 in Mendota."
    asked = Question(
        id="Q",
        tier="easy",
        kind=kind,
        text="?",
        sql="select 1",
        **{"tol": {"abs": 0}} if kind == "number" else {},
    )
    given = safe_advice(advice, ["samples.depth"], [(asked, reference)])
    assert given == advice if is_kept else "`samples.depth`" in given and "250" not in given


def test_advice_holds_no_part_within_that_parts_own_tolerance():
    parts = {"deepest": {"kind": "number", "tol": {"abs": 5}}, "lakes": {"kind": "list"}}
    asked = Question(id="Q", kind="parts", text="?", sql="select 1", parts=parts)
    key = [(asked, '{"deepest": 252.5, "lakes": ["Erie"]}')]
    advice = ["Leave out depths over 250.", "Leave out Erie.", "Leave out depths over 240."]
    assert [safe_advice(each, [], key) == each for each in advice] == [False, False, True]


@pytest.mark.slow
def test_the_pilots_release_trials_that_agree_come_first(lab):
    folder = needs.shared_data("calcofi/pilot")
    files = folder / "runs_2026-10-30.csv", folder / "reference_answers.csv"
    lab.shell.leadline(
        "import", *files, "study=pilot", "tracking=off", "--questions", folder / "questions.yml"
    )
    first = why(lab, "study=pilot")["causes"][0]
    assert (first["sentence"], first["trials"]) == ("Answers to I1 agree on about 14.36", 14)
    assert {each["condition"] for each in first["gains"]} == {"release"}
    assert first["points"] == pytest.approx(100 * 14 / (5 * 24 * 3))


OWN_STUDY = """
from leadline import Case, Grade, Input, Score, Study

CAPITALS = {"Peru": "Lima", "Chile": "Santiago", "Mali": "Bamako", "Togo": "Lome", "Fiji": "Suva"}
CAPITALS["Cuba"] = "Havana"

class Capitals(Study):
    def cases(self):
        return [Case(id=a, input=Input(prompt=a), reference=b, group=a) for a, b in CAPITALS.items()]

    def grade(self, result):
        answer = result.records[0].outcome.answer
        return Grade(answer=answer, scores={"correct": Score.of(answer == result.case.reference)})
"""
OWN_AGENT = """
from leadline import Agent

class Guesser(Agent):
    def run(self, task, workspace):
        if task.prompt == "Mali":
            raise KeyError("no atlas")
        if task.prompt in ("Togo", "Cuba"):
            workspace.call("bash", command="exit 3")
        if task.prompt == "Cuba":
            workspace.call("bash", command="true")
        return {"Peru": "Cusco", "Fiji": "NOT AVAILABLE"}.get(task.prompt, "Lima")
"""


@pytest.mark.slow
def test_a_study_of_ones_own_has_the_plain_causes(lab):
    needs.program("bwrap")
    lab.write("capitals.py", OWN_STUDY)
    lab.write("guesser.py", OWN_AGENT)
    lab.write("conf/model/guesser.yaml", {"_target_": "guesser.Guesser"})
    lab.write("conf/condition/shell.yaml", {"tools": ["bash"]})
    study = {"_target_": "capitals.Capitals", "models": [{"model": "guesser"}], "conditions": ["shell"]}
    lab.write("conf/study/capitals.yaml", study)
    lab.run("study=capitals", "model=guesser", "condition=shell", "repeats=3")
    found = why(lab, "study=capitals")
    causes = {each["cause"]: each["cases"] for each in found["causes"]}
    assert causes == {"agreement": ["Peru"], "crash": ["Mali"], "tool_error": ["Togo"], "declined": ["Fiji"]}
    assert found["unexplained"] == 6  # Lima is a stock answer, and the agent got past its error on Cuba.


LAKES = [f"L{n}" for n in range(1, 9)]
SKILL = "---\nname: lake-sql\ndescription: How to query the lakes.\n---\nUse the sql tool.\n"


def lake_lab(folder, **study):
    """Synthetic temperatures, of which every fifth is flagged. Two of the eight questions are held out."""
    lab = ReadinessLab(folder, releases={"v2": "lakes"}, repeats=3, **study)
    rows = [
        f"{lake},{(n * 37 + day * 61) % 97 / 10 + (30 if day % 5 == 0 else 5):.1f},{day % 5 != 0}"
        for n, lake in enumerate(LAKES)
        for day in range(23)
    ]
    lab.write("lakes/samples.csv", "\n".join(["lake,temp_c,qual_ok", *rows, ""]))
    questions = [
        question(
            n,
            tol={"abs": 0.01},
            text=f"What is the mean temperature of {lake}?",
            sql=f"select avg(temp_c) from samples where lake = '{lake}' and qual_ok",
            held_out=n > 6,
        )
        for n, lake in enumerate(LAKES, 1)
    ]
    write_questions(lab.folder / "gold/main/questions.yml", questions)
    return lab


def heeds_its_notes(request):
    """A scripted model that keeps flagged rows, unless its notes or its skill name the flag."""
    if request.turn == 0:
        return use("bash", command="cat /data/docs/NOTES.md /data/skills/*/SKILL.md; true")
    if request.turn == 1:
        flag = " and qual_ok" if "qual_ok" in request.tool_results[0] else ""
        lake = re.search(r"of (L\d)", request.prompt)[1]
        return use("sql", query=f"select round(avg(temp_c), 3) from samples where lake = '{lake}'{flag}")
    return "FINAL ANSWER: " + re.search(r"\d+\.\d+", request.tool_results[-1])[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("condition", "file"), [("documented", "traps.md"), ("ours", "skills/lake-sql/SKILL.md")]
)
def test_the_offered_sentence_ends_its_cause(tmp_path, monkeypatch, condition, file):
    needs.program("bwrap")
    lab = lake_lab(tmp_path / "lab", traps="traps.md")
    lab.write("traps.md", "Temperatures are in Celsius.\n")
    lab.write("skills/lake-sql/SKILL.md", SKILL)
    ours = {"kind": "readiness", "data": "release", "tools": ["bash", "sql"], "skills": ["skills/lake-sql"]}
    lab.write("conf/condition/ours.yaml", ours)
    with ScriptedServer(heeds_its_notes) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        lab.run(f"condition={condition}")
        before = why(lab)
        (cause,) = before["causes"]
        assert (cause["columns"], cause["trials"], cause["points"]) == (["samples.qual_ok"], 18, 75)
        assert (cause["cases"], before["changes"]) == ([f"Q{n}" for n in range(1, 7)], [])

        lab.write(file, (lab.folder / file).read_text() + cause["advice"] + "\n")
        lab.run(f"condition={condition}")
    after = why(lab)
    (change,) = after["changes"]
    assert (after["causes"], after["unexplained"]) == ([], 0)
    assert (change["state"], change["trials_before"], change["trials_after"]) == ("went", 18, 0)
    others = change["other_cases"]
    assert [others[name] for name in ("cases", "before", "after", "verdict")] == [2, 0, 1, "higher"]
    text = lab.shell.leadline("why").output
    assert "18 → 0" in text and not re.search("Q7|Q8", text + json.dumps(after))
