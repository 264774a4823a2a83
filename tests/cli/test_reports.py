import csv
import io

import pytest

from tests.support.scripted import http_error, use
from tests.support.small_study import MODEL, asked, knows, question, write_questions, write_release

ANSWERS = "model,condition,id,rep,answer,cost_usd,seconds\n"


def imported(leadline, project, answers, questions=30):
    """A study in which each condition's answers, cost and time are a function of the question's number."""
    references = "".join(f"Q{n},retrieval,number,{n}\n" for n in range(questions))
    (project.folder / "references.csv").write_text("id,tier,kind,reference\n" + references)
    rows = [
        f"m,{condition},Q{n},{repeat},{answer(n)},{cost},{cost * 60}\n"
        for condition, (answer, cost) in answers.items()
        for n in range(questions)
        for repeat in (1, 2)
    ]
    (project.folder / "runs.csv").write_text(ANSWERS + "".join(rows))
    leadline("import", "runs.csv", "references.csv", "study=other", "tracking=off")
    return leadline("report", "--json", "study=other")


@pytest.mark.parametrize(
    ("raw", "release", "claims"),
    [
        (
            (30, 1),
            (15, 2),
            [
                "lowered accuracy by 50 points. On these 30 cases the score is lower",
                "raised the cost per answer by 100%",
            ],
        ),
        (
            (15, 2),
            (30, 1),
            [
                "raised accuracy by 50 points. On these 30 cases the score is higher",
                "cut the median time by 50%",
            ],
        ),
        ((27, 1), (30, 1), ["raised accuracy by 10 points", "higher", "on new cases it is within noise"]),
        ((30, 1), (30, 1), ["left accuracy unchanged", "left the cost per answer unchanged"]),
    ],
)
def test_the_sentence_follows_the_numbers(leadline, project, raw, release, claims):
    answers = {
        name: (lambda n, right=right: n if n < right else "NOT AVAILABLE", cost)
        for name, (right, cost) in {"raw": raw, "release": release}.items()
    }
    sentence = imported(leadline, project, answers)["sentence"]
    assert all(claim in sentence for claim in claims), sentence


def test_the_result_states_what_the_study_cost(leadline, project):
    imported(leadline, project, {"raw": (lambda n: n, 1), "release": (lambda n: n, 0.5)}, questions=4)
    assert r"Its 16 trials cost \$12.00." in (project.folder / "reports/stored/other/report.md").read_text()


def test_every_table_gives_a_reference_with_all_its_digits(leadline, project):
    (project.folder / "references.csv").write_text("id,tier,kind,reference\nQ1,retrieval,number,1234.56789\n")
    (project.folder / "runs.csv").write_text(ANSWERS + "m,raw,Q1,1,7,1,1\nm,raw,Q1,2,7,1,1\n")
    leadline("import", "runs.csv", "references.csv", "study=other", "tracking=off")
    leadline("report", "study=other")
    text = (project.folder / "reports/stored/other/report.md").read_text()
    assert text.count("| 1234.56789 |") == 2 and "1234.57" not in text


def test_raw_trials_that_agree_against_the_release_are_listed(leadline, project):
    answers = {"raw": (lambda n: 99 if n == 1 else n, 1), "release": (lambda n: 77 if n == 2 else n, 1)}
    assert imported(leadline, project, answers, questions=4)["disagreements"] == [
        {"case": "Q1", "against": ["the reference", "the release trials"]},
        {"case": "Q2", "against": ["the release trials"]},
    ]


def test_a_second_sql_checks_references_against_the_raw_files(leadline, project):
    write_release(project.folder / "raw", s2=21)
    checked = [
        question(n, raw_sql=f"select eggs from '/data/raw/tows.csv' where station = 's{n}'") for n in (1, 2)
    ]
    write_questions(project.folder / "gold/main/questions.yml", checked)
    leadline("run", "model=decline", "study.raw=raw", "tracking=off")
    assert leadline("report", "--json", "study.raw=raw")["raw_sql"] == {
        "Q1": "agrees: 10",
        "Q2": "DIFFERS: 21",
    }


@pytest.mark.slow
def test_held_out_questions_appear_only_in_totals(leadline, project):
    hidden = question(1, id="HIDDEN", text="A SECRET question at s1?", held_out=True)
    write_questions(project.folder / "gold/main/questions.yml", [hidden, question(2), question(3)])
    leadline("run", "-m", "release=v1,v2", "tracking=off")
    report = leadline("report", "--json", "release=v1", "--out", "out")
    assert report["cells"][0]["accuracy"] == pytest.approx(2 / 3)
    assert "figures/history.png" in report["figure_files"]
    comparison = leadline("compare", "release=v1", "release=v2")
    assert "1 held-out" in comparison
    written = [path.read_bytes() for path in (project.folder / "out").rglob("*.*")]
    assert not any(
        word in text for text in [*written, comparison.encode()] for word in (b"HIDDEN", b"SECRET")
    )


def test_drift_is_found_inside_the_tolerance_with_no_trial(leadline, project):
    write_questions(project.folder / "gold/main/questions.yml", [question(1, tol={"abs": 5}), question(2)])
    comparison = leadline("compare", "release=v1", "release=v2", "--json")
    assert comparison["drift"] == [{"case": "Q1", "before": 11, "after": 10}]
    assert comparison["cells"] == []


def test_an_agent_that_never_ran_is_not_said_to_be_the_same(leadline):
    leadline("run", "model=oracle", "tracking=off")
    shown = leadline("compare", "model=oracle", "model=keyword")
    assert "Inputs that differ" not in shown
    assert "The after side has no stored trials, so no agent, condition or score is compared." in shown


def test_two_models_are_paired_by_question(leadline, server):
    server.script = lambda request: (
        "FINAL ANSWER: 0" if asked(request) < 3 and "haiku" in request.body["model"] else knows(request)
    )
    leadline("run", "-m", *MODEL[1:], "model=haiku-5-5,sonnet-5-5", "max_usd=1")
    (cell,) = leadline("compare", "model=haiku-5-5", "model=sonnet-5-5", "--json")["cells"]
    assert [flip["case"] for flip in cell["flips"]] == ["Q1", "Q2"]
    assert cell["scores"]["correct"]["difference"]["value"] == pytest.approx(0.4)
    assert cell["scores"]["correct"]["p"] == 0.5
    assert cell["cost_ratio"]["value"] == pytest.approx(20)


def test_different_questions_and_gold_are_called_out(leadline, project):
    write_questions(project.folder / "other.yml", [question(1, sql="select 1"), question(6, sql="select 6")])
    warnings = " ".join(leadline("compare", "workspace", "study.questions=other.yml", "--json")["warnings"])
    assert "different gold" in warnings and "Only after has Q6" in warnings
    assert "is not a git revision" in leadline("compare", "nowhere", "workspace", expect=2)


@pytest.mark.slow
def test_show_tells_a_trials_story_and_text_stays_text(leadline, server, bubblewrap):
    server.script = lambda request: (
        "FINAL ANSWER: =1+1 \x1b[2J[bold]" if request.turn else use("sql", query="from tows")
    )
    leadline("run", "model=sonnet-5-5", "cases=[Q1]", "max_usd=1", "tracking=off")
    (row,) = csv.DictReader(io.StringIO(leadline("results", "--csv")))
    assert row["answer"].startswith("'=1+1")
    story = leadline("show", row["trial"][:6])
    assert all(
        part in story for part in ("How many eggs", "from tows", "[bold]", "Unreadable", "reference: 10")
    )
    assert "\x1b" not in story
    assert "[bold]" in leadline("results")


@pytest.mark.slow
def test_an_unknown_cost_is_never_shown_as_zero(leadline, project):
    (project.folder / "runs.csv").write_text(f"{ANSWERS}m,closed,Q1,1,10,,\nm,release,Q1,1,10,,\n")
    summary = leadline("import", "runs.csv", "study=main", "tracking=off", "cases=[Q1]")
    story = leadline("show", leadline("results", "--json")[0]["trial"])
    assert "n/a" in summary and "cost unknown" in story and "$" not in summary + story
    assert leadline("report", "--json")["cells"][0]["cost_usd"] is None
    inputs = leadline("compare", "condition=closed", "condition=release", "--json")["inputs"]
    assert [change["name"] for change in inputs] == ["condition"]


@pytest.mark.slow
def test_the_sentence_says_when_an_agent_answered_only_some_questions(leadline):
    leadline("run", "model=decline", "tracking=off")
    leadline("run", "model=keyword", "cases=[Q1,Q2]", "tracking=off")
    assert "Each figure rests on 2-5 of the 5 questions." in leadline("report", "--json")["sentence"]


@pytest.mark.slow
def test_earlier_settings_of_a_model_stay_apart_and_can_be_named(leadline, project, server):
    server.script = "FINAL ANSWER: 0"
    leadline("run", *MODEL, "model.max_tokens=50", "max_usd=1")
    server.script = http_error(500)
    leadline("run", *MODEL, "model.max_tokens=60", "model.retries=0", "max_usd=1", expect=1)
    server.script = knows
    leadline("run", *MODEL, "max_usd=1")
    report = leadline("report", "--json")
    new, old = (cell["model"] for cell in report["cells"])
    assert report["complete"] and "Accuracy was 100% with no data" in report["sentence"]
    for model, right in {new: True, old: False}.items():
        assert [row["correct"] for row in leadline("results", "--json", f"model={model}")] == [right] * 5
    comparison = leadline("compare", f"model={old}", f"model={new}", "--json")
    assert comparison["cells"][0]["scores"]["correct"]["difference"]["value"] == 1
    assert [change["before"] for change in comparison["inputs"]] == [50]


@pytest.mark.slow
def test_a_model_whose_settings_differ_between_conditions_is_called_out(
    leadline, project, server, bubblewrap
):
    leadline("run", *MODEL, "model.max_tokens=50", "max_usd=1", "cases=[Q1]")
    leadline("run", "model=sonnet-5-5", "max_usd=1", "cases=[Q1]", "tracking=off")
    leadline("report", "--out", "out")
    assert "did not have the same max_tokens" in (project.folder / "out/report.md").read_text()


@pytest.mark.slow
def test_results_of_several_releases_say_which_is_theirs(leadline):
    leadline("run", "-m", "release=v1,v2", "cases=[Q1]", "tracking=off")
    rows = leadline("results", "--json", "release=v1,v2")
    assert {row["release"]: row["correct"] for row in rows} == {"v1": False, "v2": True}


@pytest.mark.slow
def test_a_baselines_repeats_are_no_evidence_of_a_defect(leadline, project):
    (project.folder / "raw").mkdir()
    (project.folder / "raw" / "eggs.txt").write_text("eggs\n2019 99\n")
    write_questions(project.folder / "gold/main/questions.yml", [question(1, text="How many eggs in 2019?")])
    words = ("study.raw=raw", "model=keyword", "condition=raw", "repeats=2")
    leadline("run", *words, "tracking=off")
    assert [row["answer"] for row in leadline("results", "--json", *words)] == ["99", "99"]
    assert leadline("report", "--json", *words)["disagreements"] == []
