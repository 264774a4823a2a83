"""What a reader learns from the report of a project with a broken release and two versions of a skill."""

import re
import shutil
from collections import Counter

import pytest

import leadline
from leadline import InputError
from tests.support import lake_story, needs
from tests.support.lab import Lab
from tests.support.scripted import ScriptedServer

pytestmark = pytest.mark.slow
HASH = re.compile(r"\d\+[0-9a-f]{8}")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return lake_story.build(tmp_path_factory.mktemp("story") / "lakes", tool_calls=False)


@pytest.fixture(scope="module")
def report(lab):
    return leadline.write_report(project=lab.folder)


@pytest.fixture(scope="module")
def text(report):
    return markdown_of(report)


@pytest.fixture
def copy(lab, tmp_path):
    return Lab(shutil.copytree(lab.folder, tmp_path / "lakes", symlinks=True))


@pytest.fixture(scope="module")
def browser():
    with needs.module("playwright.sync_api").sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=needs.program("chromium"), args=quiet)


def markdown_of(report):
    return report.page.with_name("report.md").read_text().replace("\\", "")


def first_screen(text):
    return text.partition("\n## ")[0]


def story(text, version):
    return text.partition(f"### {version}: ")[2].partition("\n#")[0]


def test_the_first_sentence_says_what_changed_last_by_how_much_how_surely_and_at_what_cost(report):
    assert report.numbers["sentence"].startswith(
        "From lake-sql 1.0 to 2.0, accuracy went from 62% to 79% on 24 cases: higher by 17 points, beyond "
        "run-to-run noise, at $0.0004 a trial as before."
    )
    assert "Accuracy was 38% from the release." in report.numbers["sentence"]


def test_the_broken_release_opens_to_its_fall_questions_column_and_decision(text):
    told = story(text, lake_story.BROKEN)
    assert told.startswith("38% → 12%, lower")
    assert "Fell on T1, T2, T3, T4, T5 and T6" in told
    assert re.search(r"samples.temp_c.*times 1.8.*\+32.*a defect of this release.*" + lake_story.REASON, told)
    assert "gold" not in told
    assert "Mended: samples.temp_c" in story(text, "v2026b")
    assert "The samples of 2025" in story(text, "v2025b")
    assert f"mends the defect “{lake_story.REASON}”" in first_screen(text)


def test_the_report_of_an_earlier_release_leads_with_that_release(lab, tmp_path):
    report = leadline.write_report(f"release={lake_story.BROKEN}", project=lab.folder, out=tmp_path)
    assert re.match(r"From v2025b to v2026a, .*: lower by 25 points", report.numbers["sentence"])
    assert lake_story.REASON in first_screen(markdown_of(report))


def test_the_current_skill_is_set_against_none_and_against_its_last_version(text):
    assert "From no skill to lake-sql 2.0, accuracy went from 38% to 79%" in first_screen(text)
    assert "Rose on C1, C2, C3 and C4" in story(text, "lake-sql 2.0")
    assert "skilled@1.0 → skilled@2.0" in text
    assert not HASH.search(text.partition("## Cite")[0])


def test_a_mistake_that_the_skill_has_cured_is_said_to_remain_only_without_it(text):
    assert re.search(r"samples.qual_ok .*: \d questions, .* It occurs only under release", first_screen(text))
    assert re.search(r"A join .*: 3 questions, 12 trials, 12 points.\n", first_screen(text))


def test_no_sentence_is_printed_twice(text):
    prose = [line for line in text.splitlines() if not line.startswith("|")]
    sentences = Counter(each for line in prose for each in re.split(r"(?<=\.) ", line) if len(each) > 45)
    assert [each for each, count in sentences.items() if count > 1] == []


@pytest.mark.parametrize("width", [1280, 390])
def test_the_three_things_to_fix_link_to_their_trials(report, browser, width):
    page = browser.new_page(offline=True, viewport={"width": width, "height": 800})
    page.goto(report.page.as_uri())
    links = page.locator("p:has-text('What to fix first') + ul a")
    assert links.count() == 3
    for link in [*links.all(), page.get_by_role("link", name="C1, C2, C3 and C4")]:
        label = link.inner_text()
        link.click()
        trials = 8 if label.startswith("C1") else int(label.split()[0])
        page.locator("output", has_text=re.compile(f"^{trials} of ")).wait_for(timeout=5000)
    assert not page.get_by_text("a defect of this release").is_visible()
    page.locator("summary", has_text=f"{lake_story.BROKEN}:").click()
    assert page.get_by_text("a defect of this release").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_history_of_one_condition_has_all_its_versions(lab, report):
    def names(points):
        return [
            (each["series"], each["version"], each["value"])
            for each in points
            if each["condition"] == "skilled"
        ]

    points = lab.shell.json("history", "condition=skilled")["points"]
    assert names(points) == names(report.numbers["history"])
    assert [each["version"] for each in points] == ["v2025b", "v2026a", "v2026b", "1.0", "2.0"]
    one = leadline.history("condition=skilled@1.0", project=lab.folder).points
    assert {each.held for each in one} == {"lake-sql 1.0"}
    assert lake_story.REASON in " ".join(lab.shell.leadline("history").stdout.split())


def test_a_version_needs_its_hash_only_once_another_text_shares_it(copy, monkeypatch):
    def change(before, after):
        found = leadline.compare(f"condition={before}", f"condition={after}", project=copy.folder)
        return round(24 * found.pairs[0].scores["correct"].difference.value)

    assert change("skilled@1.0", "skilled@2.0") == change("skilled@1.0", "skilled") == 4
    lake_story.write_skill(copy, "1.0", "Be careful.")
    model = lake_story.Model()
    model.learn(copy.folder / "exports/v2026b")
    with ScriptedServer(model) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        copy.run(lake_story.MODEL, "condition=skilled", "repeats=1")
    with pytest.raises(InputError, match="several texts") as refusal:
        change("skilled@1.0", "skilled@2.0")
    assert sorted(
        change(each, "skilled@2.0") for each in re.findall(r"skilled@1\.0\+\w+", str(refusal.value))
    ) == [4, 10]
    sentence = leadline.write_report(project=copy.folder).numbers["sentence"]
    assert re.match(r"From lake-sql 1.0\+\w{8} to 1.0\+\w{8}, accuracy went from 62% to 38%", sentence)


def test_a_held_out_question_is_named_in_no_story(copy):
    copy.edit("gold/main/questions.yml", "- id: T3\n", "- id: T3\n  held_out: true\n")
    report = leadline.write_report(project=copy.folder)
    assert "1 held-out reference" in story(markdown_of(report), lake_story.BROKEN)
    assert "T3" not in markdown_of(report) + str(report.numbers["references"])
    assert "times 1.8" not in markdown_of(report)
