"""The report's page in Chromium: on a desk, on a phone and on paper."""

import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

import leadline
from leadline.core.faults import Fault
from leadline.core.findings import Bullets, Collapsed, Detail, Findings, Section, Table, TrialLink
from leadline.core.git import git_text
from leadline.report.build import default_findings
from leadline.report.citation import portable
from leadline.report.writing import write_pages, write_report
from tests.support import lake_story, needs
from tests.support.lab import Lab
from tests.support.querier import Querier
from tests.support.toy import ToyStudy, evaluate, run_cell, toy_cell, toy_study

KEPT = "Rows with <b>bad</b> flags & 100% #1 were kept"
JOINED = "A join lost the zeros"
QUESTION = "What is the mean of the weekly values at the station in the year of the most sunspots?"
CLIPPED = """() => [...document.querySelectorAll("img, .table, td")]
    .filter(each => each.checkVisibility())
    .filter(it => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1)
    .map(each => each.alt || each.textContent.slice(0, 80))"""
SMALLEST_SCALE = "Math.min(...[...document.images].map(each => each.width / each.naturalWidth))"
A4_PIXELS = 703
"""Between the margins."""


@pytest.fixture(scope="module")
def chromium():
    with needs.module("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=quiet)
        page = browser.new_page(offline=True)
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def visit(chromium):
    def opened(path, width=1280, address=""):
        chromium.emulate_media(media="null")
        chromium.set_viewport_size({"width": width, "height": 900})
        chromium.goto("about:blank")
        chromium.goto(path.as_uri() + address)
        return chromium

    return opened


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    """Six cases, of which the last is held out. The second has two causes, and the third none."""
    folder, cases = tmp_path_factory.mktemp("toy"), ToyStudy.cases
    faults = {"n1": [KEPT], "n2": [KEPT, JOINED], "n3": []}
    links = [TrialLink("kept", {"cause": KEPT}), " or ", TrialLink("both", {"case": ["n1", "n4"]})]
    wide = Table(
        "Questions.", ["question", *"abcdefghijkl"], [[QUESTION, *["100% (88–100)"] * 11, "last one"]]
    )
    lead = Findings("", [Section("Story", [Collapsed("<i>v2</i>", [wide])])], opening=[Bullets([links])])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ToyStudy, "findings", default_findings)
        patch.setattr(ToyStudy, "cases", lambda study: list(map(with_sql, cases(study))))
        patch.setattr(
            ToyStudy,
            "faults",
            lambda _, wrong: [[Fault("slip", text, "") for text in faults[each.case.id]] for each in wrong],
        )
        study, cell = toy_study(folder, size=6), toy_cell(Querier())
        run_cell(study, cell)
        write_report(evaluate(study, cell), folder / "out", lead)
    return folder / "out/index.html"


def with_sql(case):
    return case.model_copy(
        update={"solution": {"sql": f"SELECT '</script>{case.id}'"}, "held_out": case.id == "n6"}
    )


def listed(page):
    return page.locator("#trials tbody tr:not([hidden]) button").all_text_contents()


def choose(page, name, value):
    page.locator(f"select[name='{name}']").select_option(value)


def section(page, title):
    return page.locator("details", has=page.get_by_role("heading", name=title, exact=True)).inner_text()


def assert_fits(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.wait_for_function("[...document.images].every(each => each.complete && each.naturalWidth)")
    assert page.evaluate(CLIPPED) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(SMALLEST_SCALE) > 0.75, "labels of 8.5 points can still be read"


def printed(page, folder):
    """The text on A4, without spaces."""
    page.pdf(path=folder / "a4.pdf", format="A4")
    command = [needs.program("pdftotext"), "-raw", folder / "a4.pdf", "-"]
    return "".join(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_a_link_opens_the_trials_of_a_cause(toy, visit):
    page = visit(toy)
    page.get_by_role("link", name="both").click()
    page.get_by_text("2 of 5 rows · case: n1 or n4").wait_for()
    assert listed(page) == ["n1", "n4"]
    page.get_by_role("link", name="kept").click()
    page.get_by_text(f"2 of 5 rows · cause: {KEPT}").wait_for()
    assert listed(page) == ["n1", "n2"] and page.locator("select[name=cause]").input_value() == KEPT
    assert listed(visit(toy, address="#" + page.url.partition("#")[2])) == ["n1", "n2"]
    for cause, cases in {JOINED: ["n2"], "unexplained": ["n3"]}.items():
        choose(page, "cause", cause)
        assert listed(page) == cases
    assert listed(visit(toy, address="#trials?colour=%")) == [], "a stale link shows no wrong rows"


def test_the_calls_are_searched_and_not_their_output(toy, visit):
    page = visit(toy)
    page.get_by_label("calls contain").fill("numbers where QUAL_OK")
    assert listed(page) == ["n4", "n5"]
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("calls lack").fill("qual_ok")
    assert listed(page) == ["n1", "n2", "n3"]
    page.get_by_label("Search this table").fill("zeros join")
    assert listed(page) == ["n2"]


def test_filters_outlast_leaving_the_page(toy, visit):
    page = visit(toy)
    choose(page, "correct", "0")
    page.get_by_role("link", name="Scores", exact=True).click()
    page.wait_for_function("location.hash.startsWith('#section') && history.state")
    page.goto(toy.with_name("figures").joinpath("scores.svg").as_uri())
    for step in (page.go_back, page.reload):
        step()
        assert (
            listed(page) == ["n1", "n2", "n3"] and page.locator("select[name=correct]").input_value() == "0"
        )


def test_a_trial_shows_the_references_sql_unless_it_is_held_out(toy, visit):
    page = visit(toy, 390)
    page.get_by_role("button", name="n1").click()
    story, box = page.locator("dialog").inner_text(), page.locator("dialog").bounding_box()
    assert "Answer\n-1\nReference\n2\nThe reference's SQL\nSELECT '</script>n1'" in story
    assert box["x"] + box["width"] <= 390
    assert not re.search(r"\bn6\b|u003en6", re.sub(r'base64,[^"]*', "", toy.read_text()))


def test_detail_waits_behind_a_click_and_paper_gets_all_of_it(toy, visit, tmp_path):
    page = visit(toy)
    hidden = page.get_by_text(QUESTION), page.get_by_text("Hashes (SHA-256)")
    text = printed(page, tmp_path)
    assert "lastone" in text and "Hashes(SHA-256)" in text
    assert not any(each.is_visible() for each in hidden)
    page.get_by_text("<i>v2</i>").click()
    page.get_by_role("link", name="What this rests on").click()
    for each in hidden:
        each.wait_for()


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (A4_PIXELS, "print")])
def test_figures_can_be_read_and_tables_are_whole(toy, visit, width, media):
    page = visit(toy, width)
    page.emulate_media(media=media)
    assert_fits(page)
    assert page.get_by_text(QUESTION).bounding_box()["width"] >= 160


def test_the_citation_names_the_day_and_the_model_that_replied(toy, visit):
    cited = section(visit(toy), "How to cite")
    assert re.search(r"Written on \d{4}-\d\d-\d\d, in a project with no git commit", cited)
    assert re.search(r"toy-2027-01-01\s+\d{4}-\d\d-\d\d", cited)


@pytest.mark.parametrize(
    ("source", "cited"),
    [
        ("exports/v1", "exports/v1"),
        ("/home/ana/lab/exports/v1", "exports/v1"),
        ("/home/ana/lab/../private/v1", "v1, from outside the project"),
        ("/home/ana/laboratory/v1/", "v1, from outside the project"),
        ("~/ana/v1.duckdb", "v1.duckdb, from outside the project"),
        ("file:///home/ana/v1", "v1, from outside the project"),
        ("https://ana:p@ss@example.org/v1/catalog.json?token=secret", "https://example.org/v1/catalog.json"),
        ("https://example.org/sets/lakes@v1/data.csv", "https://example.org/sets/lakes@v1/data.csv"),
        ("https://example.org/v1?mail=ana@example.com&key=secret", "https://example.org/v1"),
    ],
)
def test_a_cited_source_holds_no_login_and_no_path_of_one_machine(source, cited):
    assert portable(source, Path("/home/ana/lab")) == cited


@pytest.mark.slow
def test_a_page_of_ten_thousand_trials_lays_out_few_and_filters_exactly(tmp_path, visit):
    rows = [
        [Detail(f"Q{n % 500}", "", [("Prompt", "p" * 2000), ("Call: sql", f"({n})")]), n]
        for n in range(10_000)
    ]
    table = Table("Trials", ["question", "n"], rows, searchable=True, filters=["question"])
    write_pages("Large", [], [Section("Trials", [table])], tmp_path)
    assert (tmp_path / "index.html").stat().st_size < 2_000_000
    page = visit(tmp_path / "index.html")
    assert len(listed(page)) == 100
    page.get_by_text("Show more rows").press("Enter")
    assert len(listed(page)) == 400
    choose(page, "question", "Q1")
    assert listed(page) == ["Q1"] * 20
    page.get_by_label("calls contain").fill("(9501)")
    assert listed(page) == ["Q1"]


def assert_fits_everywhere(visit, path):
    for width, media in ((1280, "screen"), (390, "screen"), (A4_PIXELS, "print")):
        page = visit(path, width)
        page.emulate_media(media=media)
        assert_fits(page)


@pytest.mark.slow
def test_a_teams_report_can_be_cited_and_says_how_far_the_oracle_ran(tmp_path, visit):
    root = lake_story.build(tmp_path / "lakes", repeats=1, tool_calls=False).folder
    (tmp_path / "people.csv").write_text(
        "id,person,condition,answer\nN1,Ana,release,3600\nN2,Ana,release,7\n"
    )
    leadline.import_runs(tmp_path / "people.csv", "study=main", "cases=[N1,N2]", "tracking=off", project=root)
    path = leadline.write_report(project=root).page
    page = visit(path)
    cited = " ".join(section(page, "How to cite").split())
    assert (
        f"Written on {datetime.now(UTC):%Y-%m-%d}, at commit {git_text(root, 'rev-parse', 'HEAD')}" in cited
    )
    for fact in ("Release v2026b: exports/v2026b", "a model claude-sonnet-5-5", "Ana (person) a person"):
        assert fact in cited
    assert str(tmp_path) not in path.read_text()
    assert "ran on only 3 of the 24 questions, and there scores 100%" in section(page, "Scores")
    assert "agent configurations" not in page.inner_text("body")
    page.get_by_role("link", name=re.compile(r"^\d+ trials$")).first.click()
    page.get_by_text("rows · cause:").wait_for()
    page.locator("#trials tbody tr:not([hidden]) button").first.click()
    assert "The reference's SQL\nSELECT" in page.inner_text("dialog")
    assert_fits_everywhere(visit, path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "model", "outcome"),
    [
        ("soil", "string-matching", "failure"),
        ("standards", "advisor", "abstained"),
        ("beam", "learner", None),
    ],
)
def test_each_kind_of_study_fits_and_filters_by_a_plain_outcome(tmp_path, visit, study, model, outcome):
    lab = Lab(leadline.init(tmp_path / "project"))
    results = lab.evaluate(f"study={study}", f"model={model}").results
    path = leadline.write_report(f"study={study}", project=lab.folder).page
    assert_fits_everywhere(visit, path)
    if outcome:
        page = visit(path)
        choose(page, "outcome", outcome)
        failed = [each for each in results if each.value() == 0 or outcome in str(each.grade.answer)]
        assert sorted(listed(page)) == sorted(each.case.id for each in failed) and failed
