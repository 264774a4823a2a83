"""Drafts wait in a file, a person accepts them, and the study lists them. The data is synthetic."""

import csv
import json
import random
import shutil
from pathlib import Path

import openpyxl
import pytest

import leadline
from leadline.core.errors import InputError
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.accepting import with_held_out
from leadline.studies.readiness.drafts import Draft, DraftsFile
from leadline.studies.readiness.question_files import append_entries
from leadline.studies.readiness.questions import Question, read_questions
from tests.support.small_study import ReadinessLab, question, write_questions

QUESTIONS = "gold/main/questions.yml"


def draft(n, **changes):
    text, sql = (
        f"What is {n} times the sum of eggs?",
        f"select {n} * sum(eggs) from tows where eggs is not null",
    )
    own = {"id": f"D{n}", "text": text, "sql": sql, "origin": "template", "reference": str(150 * n)}
    return Draft.model_validate(question(n) | own | changes)


AWKWARD = draft(
    9,
    text='=HYPERLINK("x"), in °C; or not?',
    sql="-- A remark.\nselect 'a;b'",
    tol={"abs": 0.125, "rel": 1e-05},
    tags={"template": "mean"},
    flags=["one; doubt", "another"],
    mistakes=[{"name": "counts: all", "sql": "select '007'", "columns": ["tows.eggs"]}],
    reference="-0.5",
)
PARTS = draft(8, kind="parts", tol={}, parts={"a": {"kind": "number", "tol": {"abs": 0.1}}}, origin="model:m")


@pytest.fixture
def lab(tmp_path):
    return ReadinessLab(tmp_path)


def waiting(lab, *drafts, file_format=None):
    (file := DraftsFile(lab.project, "main", file_format)).add(drafts)
    return file


def opened(lab):
    return readiness_study(lab.project, Request())


@pytest.mark.parametrize("file_format", ["yml", "csv", "xlsx"])
def test_drafts_read_back_as_written_through_additions_and_removals(lab, file_format):
    file = waiting(lab, draft(1), AWKWARD, file_format=file_format)
    file.add([draft(2), PARTS])
    assert file.read() == [draft(1), AWKWARD, draft(2), PARTS]
    file.remove({"D1", "D2"})
    assert file.read() == [AWKWARD, PARTS]
    assert file.offered() == {"D1", "D2", "D8", "D9"}


@pytest.mark.parametrize("name", ["main.yml", "main.csv", "main.xlsx"])
def test_drafts_of_format_1_open_whole(lab, name):
    (lab.folder / "drafts").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures/drafts-1" / name, lab.folder / "drafts")
    assert DraftsFile(lab.project, "main").read() == [draft(1, group="sum:tows.eggs"), AWKWARD, PARTS]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("main.yml", "format: 2\ndrafts: []\n"),
        ("main.csv", "id,text,kind,origin,format\nD1,Any?,none,template,2\n"),
    ],
)
def test_drafts_of_a_newer_format_ask_for_an_upgrade(lab, name, text):
    lab.write(f"drafts/{name}", text)
    with pytest.raises(InputError, match="Upgrade Leadline"):
        leadline.accept_questions(project=lab.folder)


def test_a_formula_stays_text_in_a_spreadsheet(lab):
    file = waiting(lab, AWKWARD, file_format="csv")
    [row] = csv.DictReader(file.path.open(encoding="utf-8-sig"))
    assert (row["text"][:2], row["sql"][:2]) == ("'=", "'-")
    file.path.unlink()
    sheet = openpyxl.load_workbook(waiting(lab, AWKWARD, file_format="xlsx").path).active
    assert (sheet["B2"].value, sheet["B2"].data_type) == (AWKWARD.text, "s")


def test_a_sheet_saved_with_semicolons_keeps_its_edits_and_remarks(lab):
    file = waiting(lab, draft(1, tol={"abs": 0.125}, unit="°C"), file_format="csv")
    [row] = csv.DictReader(file.path.open(encoding="utf-8-sig"))
    row |= {"tol_abs": "0,125", "text": "Mine?", "remark": "ask Ana"}
    file.path.write_bytes(f"{';'.join(row)}\r\n{';'.join(row.values())}\r\n".encode("cp1252"))
    file.add([AWKWARD])
    assert file.read() == [draft(1, tol={"abs": 0.125}, unit="°C", text="Mine?"), AWKWARD]
    assert "ask Ana" in file.path.read_text()


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_a_sheet_whose_headings_were_respelled_keeps_the_flags_of_new_drafts(lab, file_format):
    first = draft(1, flags=["odd"])
    file = waiting(lab, first, file_format=file_format)
    respelled = {"flags": "Flags", "reference": "REFERENCE", "tol_abs": "Tol abs", "template": "Template"}
    if file_format == "csv":
        for old, new in respelled.items():
            lab.edit("drafts/main.csv", old, new)
    else:
        book = openpyxl.load_workbook(file.path)
        for cell in (cell for row in book.active for cell in row):
            cell.value = respelled.get(cell.value, cell.value)
        book.save(file.path)
    file.add([AWKWARD])
    assert file.read() == [first, AWKWARD]


def test_a_draft_without_an_origin_is_refused_and_so_are_two_files(lab):
    file = waiting(lab, draft(1))
    lab.edit("drafts/main.yml", "  origin: template\n", "")
    with pytest.raises(InputError, match="origin"):
        file.read()
    lab.write("drafts/main.xlsx", "")
    with pytest.raises(InputError, match="Delete the one that is outdated"):
        leadline.accept_questions(project=lab.folder)


@pytest.mark.parametrize(
    ("name", "text"), [("main.CSV", "id,text,kind,origin\n"), ("main.yaml", "questions:\n")]
)
def test_a_file_whose_drafts_were_all_deleted_takes_new_ones(lab, name, text):
    lab.write(f"drafts/{name}", text)
    assert DraftsFile(lab.project, "main").read() == []
    file = waiting(lab, draft(1))
    assert (file.path.name, file.read()) == (name, [draft(1)])


ONE = '{"id": "007", "kind": "none", "text": "Old?"}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.yml", f"# Mine.\nquestions:\n    - {ONE}  # Kept.\n# Last.\nrelease: 2026.10\n"),
        ("q.yml", "- id: '007'\n  kind: none\n  text: >-\n    Old?"),
        ("q.yml", f"questions: [{ONE},]  # Kept.\n"),
        ("q.json", f'{{"questions": [{ONE}]}}'),
        ("q.jsonl", ONE),
        ("q.csv", "id,kind,text\n007,none,Old?\n"),
    ],
)
def test_questions_are_added_to_a_file_of_any_form_and_its_lines_stay(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    old = read_questions(path)
    append_entries(path, [AWKWARD.question.model_dump(mode="json", exclude_defaults=True)])
    new = read_questions(path)
    assert (new.release, new.questions) == (old.release, (*old.questions, AWKWARD.question))
    assert path.read_text().count("#") == text.count("#")


def test_accepting_takes_the_sound_drafts_and_leaves_the_rest_with_their_comments(lab):
    lab.write(QUESTIONS, before := "# Ours.\n" + (lab.folder / QUESTIONS).read_text())
    bad = [draft(3, sql="select nope from tows"), draft(4, text=question(1)["text"]), draft(5, id="Q5")]
    file = waiting(lab, draft(1), draft(2, flags=["ambiguous"]), *bad)
    lab.edit("drafts/main.yml", "- id: D2", "# Ask Ana.\n- id: D2")
    with pytest.raises(InputError, match=r"(?s)Nothing was accepted.*D3.*nope"):
        leadline.accept_questions(["D1", "D3"], project=lab.folder)
    assert (lab.folder / QUESTIONS).read_text() == before

    done = json.loads(lab.shell.leadline("questions", "accept", "--json", expect=1).stdout)
    assert (done["accepted"], done["flagged"]) == (["D1"], {"D2": "ambiguous"})
    assert done["failed"].keys() == {"D3", "D4", "Q5"}
    assert (lab.folder / QUESTIONS).read_text().startswith(before)
    assert "# Ask Ana.\n- id: D2" in file.path.read_text()
    assert leadline.accept_questions("D2", project=lab.folder).accepted == ["D2"]
    assert [each.id for each in file.read()] == ["D3", "D4", "Q5"]
    assert opened(lab).key.stored.questions["D2"].accepted == "300"


def test_a_draft_that_was_edited_to_rest_on_no_rows_waits_until_it_is_named(lab):
    waiting(lab, draft(1, sql="select count(*) from tows where station = 'S1'"))
    assert "no rows" in leadline.accept_questions(project=lab.folder).flagged["D1"]
    assert leadline.accept_questions(["D1"], project=lab.folder).accepted == ["D1"]


def test_held_out_drafts_leave_no_trace_in_the_files_that_git_sees(lab):
    waiting(lab, *(draft(n, group=f"g{n % 4}") for n in range(1, 9)))
    done = leadline.accept_questions(hold_out=0.25, project=lab.folder)
    hidden = [int(each[1:]) for each in done.held_out]
    assert len(hidden) == 2 and hidden[0] % 4 == hidden[1] % 4
    seen = "".join(path.read_text() for path in (lab.folder / "gold/main").glob("*.yml"))
    for n in range(1, 9):
        assert (f"What is {n} times" in seen, f"'{150 * n}'" in seen) == (n not in hidden,) * 2
    assert not (lab.folder / "drafts/main.yml").exists()
    assert len(leadline.list_questions(project=lab.folder)) == 11
    assert len(leadline.list_questions(project=lab.folder, held_out=True)) == 13


@pytest.mark.parametrize("seed", range(20))
def test_a_group_is_never_split_between_held_out_and_public(seed):
    rng = random.Random(seed)
    old = [draft(100, group="g0").question, draft(101, group="g1", held_out=True).question]
    new = with_held_out([draft(n, group=f"g{rng.randrange(30)}").question for n in range(90)], old, 0.3, seed)
    sides = {(each.group, each.held_out) for each in (*old, *new)}
    assert len(sides) == len(dict(sides))
    assert abs(sum(each.held_out for each in new) - 27) <= 2


def test_drafts_are_gold(lab):
    file = waiting(lab, draft(1), draft(2))
    shutil.copy(file.path, lab.folder / "v2" / "notes.txt")
    with pytest.raises(InputError, match="a copy of it"):
        refuse_given_gold(opened(lab))
    lab.write("v2/notes.txt", f"Try {draft(1).sql} or {draft(2).sql}")
    with pytest.raises(InputError, match="queries of the drafts"):
        refuse_given_gold(opened(lab))


def test_an_origin_enters_no_hash_of_a_question_that_states_none():
    assert "origin" not in Question(**question(1)).model_dump_json(exclude_defaults=True)
    assert draft(1).prompt == draft(1, origin="author").prompt
    assert draft(1).sql_hash == draft(1, origin="author").sql_hash


def test_the_list_points_out_outliers_empty_selections_and_bad_gold(lab):
    lab.ask(30)
    lab.edit("v2/tows.csv", "s30,300", "s30,11300")
    queries = {
        "greatest": "select max(eggs) from tows",
        "mean": "select avg(eggs) from tows",
        "median": "select median(eggs) from tows",
        "least": "select min(eggs) from tows",
        "empty": "select count(*) from tows where station = 'S1'",
        "broken": "select nope from tows",
    }
    asked = [question(n, id=name, sql=sql) for n, (name, sql) in enumerate(queries.items())]
    write_questions(lab.folder / QUESTIONS, asked)
    listed = {each["id"]: each for each in json.loads(lab.shell.leadline("questions", "--json").stdout)}
    assert listed["greatest"]["reference"] == 11300
    assert "tows.eggs jumps from 290 to 11300" in listed["greatest"]["doubts"][0]
    assert "outlier" in listed["mean"]["doubts"][0]
    assert listed["least"]["doubts"] == listed["median"]["doubts"] == []
    assert "no rows" in listed["empty"]["doubts"][0]
    assert listed["broken"]["reference"] is None and "nope" in listed["broken"]["doubts"][0]
    [earlier] = leadline.list_questions("release=v1", "cases=[greatest]", project=lab.folder)
    assert earlier.doubts == ["v1 gives 300, and nobody has decided why it moved"]


def test_sql_runs_on_the_named_release_and_cannot_write_or_read_files(lab):
    query = "select eggs, null as gap from tows where station = 's1'"
    assert lab.shell.leadline("sql", query).stdout == "eggs,gap\n10,\n"
    assert leadline.run_sql(query, "release=v1", project=lab.folder).rows == [["11", ""]]
    many = leadline.run_sql("select 1; from range(2000)", project=lab.folder)
    assert (many.columns, len(many.rows), many.is_cut) == (["range"], 1000, True)
    for refused in ("delete from tows", f"from read_text('{lab.folder / QUESTIONS}')"):
        with pytest.raises(InputError):
            leadline.run_sql(refused, project=lab.folder)


def test_a_study_with_no_questions_says_what_to_do_and_drafts_on_its_newest_release(lab):
    lab.write(QUESTIONS, "questions: []\n")
    for words in (["questions"], ["plan"], ["references"], ["gate"]):
        assert "leadline questions draft" in lab.shell.leadline(*words, expect=2).stderr
    leadline.add_release("v3", lab.folder / "v1", project=lab.folder)
    assert opened(lab).key.anchor == "v3"


def test_results_and_the_report_go_by_origin(lab):
    waiting(lab, draft(1), draft(2, origin="model:m"))
    leadline.accept_questions(project=lab.folder)
    evaluation = lab.evaluate("model=oracle")
    rows = leadline.load_results("model=oracle", project=lab.folder)
    assert rows["origin"].value_counts().to_dict() == {"author": 5, "template": 1, "model:m": 1}
    report = repr(evaluation.study.findings(evaluation.results))
    assert "Accuracy by origin" in report
    assert "1 came from Leadline's templates and 1 came from the model m" in report
