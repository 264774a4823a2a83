"""Other authors' code must agree with a reference, and a packet brings it in. The data is synthetic."""

import csv
from pathlib import Path

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.operations.config.request import Request
from leadline.operations.readiness import readiness_study
from leadline.studies.leaks import refuse_given_gold
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.references import NO_ROW, QueryResult
from leadline.studies.readiness.second_checks import compared
from leadline.studies.readiness.second_references import SecondReferences
from tests.support.small_study import ReadinessLab, question, write_questions, write_release

SECONDS = "gold/main/second_references.yml"
IMPORT = ("study=main", "tracking=off")


def eggs(n):
    return f"select sum(t.eggs) as caught from tows as t where t.station = 's{n}'"


def opened(lab, *words):
    return readiness_study(lab.project, Request.parse(words))


def filled(lab, cells, **options):
    """A packet, with these cells in the row of each station."""
    path = lab.folder / "packet.csv"
    path.unlink(missing_ok=True)
    leadline.write_question_packet(path, project=lab.folder, **options)
    rows = list(csv.DictReader(path.open(encoding="utf-8-sig")))
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | cells.get(row["question"].rstrip("?").split()[-1], {}) for row in rows)
    return path


@pytest.fixture
def lab(tmp_path):
    return ReadinessLab(tmp_path, raw=str(write_release(tmp_path / "raw", s3=31)))


@pytest.mark.parametrize(
    ("keys", "reference", "result", "agrees"),
    [
        ({"tol": {"abs": 0.5}}, 10, QueryResult("10.4"), True),
        ({"tol": {"abs": 0.5}}, 10, QueryResult("10.6"), False),
        ({}, 10, QueryResult(), False),
        ({}, 10, QueryResult("10", unsound=("it cuts through a tie",)), False),
        ({"kind": "text", "also": ["CA"]}, "California", QueryResult("CA"), True),
        ({"kind": "list"}, '["a", "b"]', QueryResult('["b", "a"]'), True),
        ({"kind": "list", "ordered": True}, '["a", "b"]', QueryResult('["b", "a"]'), False),
        ({"kind": "none"}, "NOT AVAILABLE", QueryResult(problem=NO_ROW), True),
        ({"kind": "none"}, "NOT AVAILABLE", QueryResult("nan"), True),
        ({"kind": "none"}, "NOT AVAILABLE", QueryResult("0"), False),
        ({"kind": "none"}, "NOT AVAILABLE", QueryResult(problem="the SQL fails: no such table"), False),
    ],
)
def test_code_agrees_if_its_value_would_be_marked_right(keys, reference, result, agrees):
    assert compared(Question.model_validate(question(1, **keys)), result, reference)[0] is agrees


def test_a_packet_holds_the_wording_alone(lab):
    questions = [
        question(1, id="TRAP", text="=1+1 eggs?", mistakes=[{"name": "repeats", "sql": "select 3"}]),
        question(2, held_out=True),
        question(9, id="U1", kind="none", tier="unanswerable", sql="select count(*) from tows where false"),
    ]
    write_questions(lab.folder / "gold/main/questions.yml", questions)
    path = lab.folder / "p.csv"
    assert leadline.write_question_packet(path, project=lab.folder).questions == ["TRAP", "U1"]
    rows = list(csv.reader(path.open(encoding="utf-8-sig")))[1:]
    assert {cell for row in rows for cell in row[1:]} == {"", "'=1+1 eggs?", questions[2]["text"]}
    assert all(row[0].startswith("ask-") for row in rows)
    with pytest.raises(InputError, match="somebody's work"):
        leadline.write_question_packet(path, project=lab.folder)


@pytest.mark.slow
def test_a_packet_of_code_adds_second_references_and_changes_no_hash(lab):
    before = opened(lab).hashes()
    raw = "select eggs from '/data/raw/tows.csv' where station = 's{}'"
    cells = {
        "s1": {"person": "Ana", "sql": eggs(1)},
        "s2": {"sql": raw.format(2)},
        "s3": {"sql": raw.format(3)},
    }
    with pytest.raises(InputError, match=r"Q3: Ana \(SQL, raw files\) DIFFERS: its result: 31; .* v2: 30"):
        leadline.import_runs(filled(lab, cells), *IMPORT, project=lab.folder)
    assert not (lab.folder / SECONDS).exists()
    del cells["s3"]
    for _ in range(2):
        lab.shell.leadline("import", filled(lab, cells), *IMPORT)
    study = opened(lab, "release=v1")  # It gives 11 at s1, but the reference comes from v2.
    checks = {case: list(map(str, own)) for case, own in study.second_checks.items()}
    assert checks == {"Q1": ["Ana (SQL)"], "Q2": ["Ana (SQL, raw files)"]}
    assert opened(lab).hashes() == before

    lab.edit("gold/main/questions.yml", "max(eggs) from tows where station = 's1'", "max(eggs) from tows")
    with pytest.raises(InputError, match=r"Q1: Ana .* 10; .* 50"):
        lab.plan()
    mended = filled(lab, {"s1": {"person": "Ana", "sql": eggs(5), "answer": "50"}})
    assert leadline.import_runs(mended, *IMPORT, "condition=release", "cases=Q1", project=lab.folder).complete


@pytest.mark.slow
def test_a_corrected_reference_is_checked_on_the_release_that_corrected_it(lab):
    write_release(lab.folder / "v3", s1=12)
    leadline.add_release("v3", lab.folder / "v3", project=lab.folder)
    lab.write(SECONDS, {"references": [{"case": "Q1", "by": "Ana", "sql": eggs(1)}]})
    assert "v2: 10" in opened(lab).second_checks["Q1"][0].finding
    leadline.decide_references(["Q1"], reason="corrected", why="recounted", project=lab.folder)
    [check] = opened(lab).second_checks["Q1"]
    assert check.agrees and "v3: 12" in check.finding


def test_second_references_are_gold(lab):
    write_questions(lab.folder / "gold/main/questions.yml", [question(1), question(2, held_out=True)])
    seconds = [{"case": f"Q{n}", "by": "Ana", "sql": eggs(m)} for n, m in ((1, 1), (2, 4))]
    lab.write(SECONDS, {"references": seconds})
    with pytest.raises(InputError, match=r"Q2: Ana \(SQL\) DIFFERS: it is held out"):
        opened(lab).references()
    assert "s4" not in (lab.folder / SECONDS).read_text()
    assert "s4" in (lab.folder / "gold/main/held_out/second_references.yml").read_text()
    lab.write("notes.md", f"Try {eggs(1)}.")
    with pytest.raises(InputError, match="second references"):
        refuse_given_gold(opened(lab, "study.readme=notes.md"))


@pytest.mark.slow
def test_a_packet_brings_a_persons_answers_and_a_script(lab):
    database = "duckdb.connect('/data/release/release.duckdb', True)"
    lab.write("third.py", f"import duckdb\nprint({database}.sql({eggs(3)!r}).fetchall()[0][0])")
    cells = {"s1": {"person": "Ana", "answer": "10"}, "s2": {"answer": "21"}, "s3": {"python": "third.py"}}
    path = filled(lab, cells)
    evaluation = leadline.import_runs(path, *IMPORT, "condition=release", project=lab.folder)
    assert [each.value() for each in evaluation.results] == [1, 0, None, None, None]
    assert {each.cell.contestant.role for each in evaluation.results} == {"person"}
    page = leadline.write_report(project=lab.folder).page.read_text()
    assert "A second reference confirms 1 of the 5 questions" in page and "Ana (Python)" in page
    lab.edit("gold/main/questions.yml", "caught at s2", "seen at s2")
    with pytest.raises(InputError, match="no question has this id and wording"):
        leadline.import_runs(path, *IMPORT, "condition=release", project=lab.folder)


def test_a_file_of_format_1_opens_whole():
    stored = SecondReferences.read(Path(__file__).parents[1] / "fixtures/second_references_format_1.yml")
    assert [each.label for each in stored.references] == ["Ana (SQL, raw files)", "Ben (Python)"]


def test_a_row_belongs_to_the_question_that_the_release_asks_in_those_words(lab):
    questions = [question(1, id="NEW", since="v2"), question(1, id="OLD", until="v1")]
    write_questions(lab.folder / "gold/main/questions.yml", questions)
    packet = filled(lab, {"s1": {"person": "Ana", "answer": "10", "sql": eggs(1)}})
    lab.shell.leadline("import", packet, *IMPORT, "condition=release")
    assert [each.case for each in opened(lab).second_references.references] == ["NEW"]
