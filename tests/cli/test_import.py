import csv
import shutil

import pytest

from tests.support import needs
from tests.support.small_study import question, write_questions

HUMAN = "model,condition,id,answer\nperson-1,release,Q1,10\nperson-1,release,Q2,7\n"


@pytest.fixture
def pilot(leadline):
    folder = needs.shared_data("calcofi/pilot")
    files = (folder / "runs_2026-10-30.csv", folder / "reference_answers.csv")
    return ("import", *files, "study=pilot", "tracking=off", "--questions", folder / "questions.yml")


@pytest.mark.slow
def test_the_pilots_trials_give_its_published_figures(leadline, pilot):
    leadline(*pilot)
    report = leadline("report", "--json", "study=pilot")
    found = {
        (cell["model"], cell["effort"], cell["condition"]): {
            "n": cell["scored"],
            "correct": cell["accuracy"] * cell["scored"],
            "mean_cost_usd": cell["mean_cost_usd"],
            "median_seconds": cell["median_seconds"],
            "median_turns": turns["median"],
            "pct": 100 * cell["accuracy"],
        }
        for cell in report["cells"]
        for turns in report["turns"]
        if all(turns[label] == cell[label] for label in ("model", "effort", "condition"))
    }
    with needs.shared_data("calcofi/pilot/expected_summary.csv").open() as file:
        expected = {
            (row.pop("model"), row.pop("effort"), row.pop("condition")): row for row in csv.DictReader(file)
        }
    assert found.keys() == expected.keys()
    for cell, row in expected.items():
        assert found[cell] == pytest.approx({name: float(value) for name, value in row.items()}, abs=6e-6)
    published = (
        "12-31% with no data",
        "76-96% from the providers",
        "89-96% from the release",
        "(76% to 93%)",
    )
    for claim in (*published, "cost per answer by 34-69%", "median time by 64-79%", "within noise"):
        assert claim in report["sentence"]
    assert "I1" in [each["case"] for each in report["disagreements"]]
    assert sum(cell["forbidden"] for cell in report["audit"]) == 1
    unfinished = [row for row in leadline("results", "--json", "study=pilot") if row["status"] != "finished"]
    assert [(row["correct"], row["cost_usd"]) for row in unfinished] == [(False, None)] * 2


@pytest.mark.slow
def test_the_pilots_report_works_offline_in_a_browser(leadline, project, pilot):
    markup = "<img src=x onerror=\"document.title='run'\"></pre><script>document.title='run'</script>"
    with (project.folder / "more.csv").open("w") as file:
        csv.writer(file).writerows(
            [["model", "condition", "id", "answer"], ["<b>person</b>", "raw", "R1", markup]]
        )
    leadline(*pilot)
    leadline("import", "more.csv", "study=pilot", "tracking=off", "cases=[R1]")
    leadline("report", "study=pilot")
    with needs.module("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=quiet)
        page = browser.new_page(offline=True)
        page.set_default_timeout(120_000)
        fetched = []
        page.on("request", lambda request: fetched.append(request.url.partition(":")[0]))
        page.goto((project.folder / "reports/stored/pilot/index.html").as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        rows = page.locator(".searchable tbody tr:visible")
        for name, value in (("question", "I3"), ("condition", "release"), ("mark", "right")):
            page.get_by_label(name).and_(page.locator("select")).select_option(value)
        cells = [row.locator("td").all_text_contents() for row in rows.all()]
        assert len(cells) > 3 and {(each[0], each[2], each[6]) for each in cells} == {
            ("I3", "release", "right")
        }
        page.reload()
        for select in page.locator("select").all():
            select.select_option("all")
        page.get_by_label("Search this table").fill("<b>person")
        rows.locator("button").click()
        story = page.locator("dialog").inner_text()
        assert markup in story and "No transcript was imported" in story
        assert page.title() == "Readiness study: pilot"
        assert set(fetched) <= {"file", "data"}
        browser.close()


def test_the_cases_that_an_import_lacks_are_missing_until_cases_says_otherwise(leadline, project):
    (project.folder / "people.csv").write_text(HUMAN)
    words = "import", "people.csv", "study=main", "tracking=off"
    printed = leadline(*words, expect=1)
    assert "has no trial of Q3, Q4" in printed and "2 of 5" in printed
    assert "2 of 2" in leadline(*words, "cases=[Q1,Q2]")


def test_peoples_answers_join_a_study_and_survive_the_loss_of_the_store(leadline, project):
    (project.folder / "people.csv").write_text(HUMAN)
    for _ in range(2):
        leadline("import", "people.csv", "study=main", "tracking=off", "cases=[Q1,Q2]")
    shutil.rmtree(project.folder / ".leadline")
    rows = leadline("results", "--json", "model=person-1")
    assert [(row["case"], row["correct"], row["cost_usd"]) for row in rows] == [
        ("Q1", True, None),
        ("Q2", False, None),
    ]


def test_decimal_commas_are_read_as_such(leadline, project):
    (project.folder / "references.csv").write_text("id;tier;kind;tol_abs;reference\nA;t;number;0,05;2,329\n")
    (project.folder / "runs.csv").write_text("Model;Condition;ID;Answer;Cost_USD\nm;raw;A;2,331;0,02\n")
    leadline("import", "runs.csv", "references.csv", "study=other", "tracking=off")
    (row,) = leadline("results", "--json", "study=other")
    assert (row["answer"], row["reference"], row["correct"], row["cost_usd"]) == ("2.331", 2.329, True, 0.02)


def test_claude_code_transcripts_are_imported_by_their_folders(leadline, project):
    for case, name in {"Q1": "success", "Q2": "api_error", "Q3": "sigint"}.items():
        trial = project.folder / "runs" / "2026-10-30_sonnet-5-5_low" / "release" / f"{case}_r1"
        trial.mkdir(parents=True)
        (trial / "transcript.jsonl").symlink_to(
            next(needs.shared_data("transcripts").glob(f"claude_code_{name}*"))
        )
    leadline("import", "runs", "study=main", "tracking=off", expect=1)
    rows = leadline("results", "--json")
    assert [(row["model"], row["effort"], row["status"]) for row in rows] == [
        ("sonnet-5-5", "low", status) for status in ("finished", "error", "limit")
    ]
    assert rows[0]["cost_usd"] > 0


@pytest.mark.parametrize(
    ("runs", "references", "cause"),
    [
        (HUMAN + "person-1,release,Q9,1\n", None, "line 4: study=main has no case Q9"),
        (HUMAN + "person-1,release,Q1,1\n", None, "is the same trial as"),
        (HUMAN.replace("release", "lab"), None, "no condition named 'lab'"),
        ("id,answer\nQ1,1\n", None, "names no model"),
        ("model,condition,id,result\nm,closed,Q1,1\n", None, "needs a column named answer"),
        ("model,condition,id,answer,cost_usd\nm,closed,Q1,1,free\n", None, "line 2, id Q1: cost_usd"),
        (HUMAN, "id,tier,kind,tol_abs,reference\nQ1,t,number,0,11\n", "Q1: 11 here, 10 in the study"),
    ],
)
def test_a_bad_import_stores_nothing(leadline, project, runs, references, cause):
    (project.folder / "runs.csv").write_text(runs)
    (project.folder / "references.csv").write_text(references or "")
    assert cause in leadline(
        "import", "runs.csv", *["references.csv"] * bool(references), "study=main", expect=2
    )
    assert leadline("results", "--json") == []


@pytest.mark.slow
def test_every_clone_gives_the_name_to_the_latest_import(leadline, project):
    for answer in (1, 2, 3, 1, 1):
        (project.folder / "runs.csv").write_text(f"model,condition,id,answer\nm,closed,Q1,{answer}\n")
        leadline("import", "runs.csv", "study=main", "tracking=off", "cases=[Q1]")
        shutil.rmtree(project.folder / ".leadline" / "store")
        assert [row["answer"] for row in leadline("results", "--json", "model=m")] == [str(answer)]
    assert len(list(project.folder.glob("data/imported/main/*.zip"))) == 3


def test_answers_to_two_questions_of_one_text_do_not_overwrite_each_other(leadline, project):
    twins = [question(1), question(2, text=question(1)["text"])]
    write_questions(project.folder / "gold/main/questions.yml", twins)
    (project.folder / "runs.csv").write_text(HUMAN)
    assert "Q1 and Q2 have the same text" in leadline("import", "runs.csv", "study=main", expect=2)
