"""Gold that is refused, and the references of each kind of question. The data is synthetic."""

import json

import duckdb
import pytest

from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.studies.readiness import prompts
from leadline.studies.readiness.imported import ImportedConfig, ImportedStudy
from leadline.studies.readiness.questions import Question, read_questions
from leadline.studies.readiness.references import (
    ONE_CELL,
    QueryResult,
    checked_result,
    query_results,
    same_reference,
)
from leadline.studies.readiness.shapes import Shape
from leadline.studies.readiness.steadiness import Steadiness
from tests.support.small_study import small_project, study_on

TABLES = """
    CREATE TABLE t (site TEXT, eggs INT, day DATE, "localtime" TEXT, today INT);
    INSERT INTO t VALUES ('Alder', 40, '2020-01-02', 'noon', 1), ('Birch', 40, '2021-03-04', 'noon', 2),
        ('Cedar', 12, '2022-05-06', 'noon', 3);
    CREATE VIEW ages AS SELECT site, current_date - day AS days FROM t;
    CREATE VIEW oldest AS SELECT max(days) AS days FROM ages;
    CREATE VIEW "best AS one" (name) AS SELECT site FROM t ORDER BY eggs DESC LIMIT 1;
    CREATE VIEW worst AS SELECT site FROM t ORDER BY eggs LIMIT 1;
    CREATE MACRO jitter(x) AS x + random();
    CREATE MACRO twice(x) AS 2 * x;
    CREATE MACRO top(n) AS TABLE SELECT site FROM t ORDER BY eggs DESC LIMIT n;
"""
LIST, ORDERED = Shape(whole=True), Shape(whole=True, ordered=True)
CAUSES = {
    Shape(): {
        "select site from t order by eggs desc limit 1": "tie",
        "select site from t order by eggs desc": "tie",
        "select site from t limit 1": "tie",
        "select arg_max(site, eggs) from t": "tie",
        "select string_agg(site) from t": "tie",
        "select distinct on (eggs) site from t where eggs = 40": "tie",
        "select site from t qualify row_number() over (order by eggs desc) = 1": "tie",
        "select max(x) from (select lag(today) over (order by eggs) - today as x from t)": "tie",
        "with u as (from t order by eggs desc limit 1) select site from u": "tie",
        'select name from "best AS one"': "tie",
        "select site from top(1)": "tie",
        "select days from oldest": "current_date()",
        "select max(jitter(eggs)) from t": "random()",
        "select count(*) from range(year(NOW()))": "now()",
        "select count(*) from range(date '2020-01-01', current_date, interval 1 day)": "current_date",
        "select max(age(day)) from t": "age()",
        "select count(*) from t where day > ago(interval 1 year)": "fixed date",
        "select count(*) from t using sample 2": "sample",
        "select 'a', 'b'": "2 columns",
        "select site from t order by eggs desc, site limit 1": None,
        "select eggs from t order by eggs desc limit 1": None,
        "select site from t where eggs = 12 limit 1": None,
        "select site from worst": None,
        "with ages as (select 1 as days) select days from ages": None,
        "select count(*) from top(2)": None,
        "select max(twice(today)) from t where localtime = 'noon'": None,
        "select max(age(day, date '2000-01-01')) from t": None,
        "select max(year(day::timestamptz + interval 1 day)) from t": None,
        "select if(count(*) = 3, 3, error('no')) from t": None,
    },
    LIST: {
        "select site from t order by eggs desc limit 2": None,
        "select list(site) from t": None,
        "select site from t order by eggs limit 2": "tie",
    },
    ORDERED: {"select site from t order by eggs": "tie", "select site from t order by eggs, site": None},
}
PARTS = {"Mean": {"kind": "number"}, "sites": {"kind": "list"}, "any": {"kind": "boolean"}}
ROW = "select bool_or(eggs > 20) as any, min(eggs) / 8 as mean, list(site || ', UK') as sites from t; -- All."
REFERENCE = {"Mean": 1.5, "sites": ["Alder, UK", "Birch, UK", "Cedar, UK"], "any": "true"}


def ask(kind="number", **keys):
    return {"id": "Q", "kind": kind, "text": "What?", **keys}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with duckdb.connect(path := tmp_path_factory.mktemp("tables") / "t.duckdb") as connection:
        connection.execute(TABLES)
    return path


@pytest.mark.parametrize("shape", CAUSES)
def test_sql_is_unsound_only_if_its_value_could_change(database, tmp_path, shape):
    cells = query_results(list(CAUSES[shape]), "digest", lambda: database, tmp_path, shape=shape)
    wrong = {
        sql: cell
        for (sql, cause), cell in zip(CAUSES[shape].items(), cells, strict=True)
        if cell.problem or [bool(cause and cause in each) for each in cell.unsound] != [True] * bool(cause)
    }
    assert not wrong


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([ask(sql="select max(days) from ages")], "Q: the SQL uses current_date"),
        ([ask(sql="select random()", follows_release=True)], "Q: the SQL uses random"),
        ([ask(sql="select 3", answer="4")], "Q: its code gives 3, but its `answer` is 4"),
        ([ask(sql="select 3", tol={"rel": 5})], "0.05 means 5%"),
        ([ask(sql="select 3"), ask(id="R", text="what? ", sql="select 4")], "Q and R have the same text"),
        ([ask("boolean", sql="select 2")], "not true or false"),
        ([ask("parts", parts=PARTS, sql="select 1 as mean")], "names mean, but its parts are Mean, "),
        ([ask("parts", parts=PARTS, sql=ROW.replace("min(eggs)", "null"))], "part Mean: its value is NULL"),
    ],
)
def test_unsound_gold_is_refused(database, tmp_path, questions, cause):
    with pytest.raises(InputError, match=cause):
        study_on(tmp_path, database.parent, questions).references()


@pytest.mark.parametrize(
    "keys", [{"sql": "select 31.25", "answer": "47.75"}, {"sql": "select 31.25", "text": "Same"}]
)
def test_a_refusal_gives_nothing_of_a_held_out_question(database, tmp_path, keys):
    questions = [ask(held_out=True, **keys), ask(id="Public", text="Same", sql="select 1")]
    with pytest.raises(InputError, match="Q: ") as refusal:
        study_on(tmp_path, database.parent, questions).references()
    # The refusal names a numbered temporary folder, which could hold a whole number by chance.
    assert not any(word in str(refusal.value) for word in ("31.25", "47.75", "Public", "ame text"))


def test_each_kind_has_a_reference_and_tags_reach_the_case(database, tmp_path):
    published = REFERENCE | {"any": True}
    questions = [
        ask("parts", parts=PARTS, sql=ROW, answer=published, tags={"year": 2020}),
        ask("boolean", id="B", sql="select 1 > 2", tags=["hard"]),
        ask("statement", id="S", answer="Eggs fell, and then rose."),
    ]
    parts, boolean, statement = study_on(tmp_path, database.parent, questions).cases()
    assert json.loads(parts.reference) == REFERENCE
    assert (boolean.reference, statement.reference) == ("false", "Eggs fell, and then rose.")
    assert (parts.tags["year"], boolean.tags["hard"]) == ("2020", "true")
    assert "Mean: <number>; any: <yes or no>; sites: <list, with commas>" in parts.input.prompt


def test_parts_move_only_by_more_than_float_noise():
    question = Question.model_validate(ask("parts", parts=PARTS, sql=ROW))
    one, near, far = (json.dumps(REFERENCE | {"Mean": mean}) for mean in (0.3, 0.1 + 0.2, 0.31))
    assert same_reference(question, one, near) and not same_reference(question, one, far)


def test_a_spreadsheet_and_json_lines_give_the_same_question(tmp_path):
    parts = {"n": {"kind": "number", "unit": "m"}, "ok": {"kind": "boolean"}}
    line = ask("parts", parts=parts, answer={"n": 1.5, "ok": True}, tags={"year": 2020, "hard": True})
    (tmp_path / "q.jsonl").write_text(json.dumps(line))
    (tmp_path / "q.csv").write_text(
        "id,kind,text,parts,answer,tags\n"
        'Q,parts,What?,"{n: {kind: number, unit: m}, ok: {kind: boolean}}","{n: 1.5, ok: true}",'
        "year=2020; hard\n"
    )
    assert read_questions(tmp_path / "q.csv") == read_questions(tmp_path / "q.jsonl")


def test_a_study_s_own_system_prompt_always_asks_for_the_last_line():
    def system(own):
        return prompts.task("What?", "", "none", None, system=own).system

    assert system(None).startswith("You answer one question about scientific data. End your reply with")
    assert system("Be brief.") == f"Be brief.\n\n{prompts.ENDING}"
    assert system("End with FINAL ANSWER: x") == "End with FINAL ANSWER: x"


def test_imported_references_have_the_gold_hash_that_earlier_releases_gave_them(tmp_path):
    small_project(tmp_path)
    (tmp_path / "r.csv").write_text(
        "id,tier,kind,tol_abs,reference\nQ1,easy,number,0.5,12\nQ2,easy,text,,Alder\n"
    )
    study = ImportedStudy(
        ImportedConfig(name="main", kind="readiness", references="r.csv"), Project.find(tmp_path), None
    )
    assert study.hashes() == {"gold": "e8c311ec8bd4839f0517723985fa16053cce76777c9d6c8a0cceecf382cd5f50"}


def test_a_search_for_ties_that_runs_out_of_time_shows_nothing_sound():
    query = "SELECT n FROM (VALUES (1, 0), (2, 0)) t(n, rank) ORDER BY rank LIMIT 1"
    slow = QueryResult(problem="it is too slow", timed_out=True)

    def run(sql):
        return QueryResult("1") if sql == query else slow

    with duckdb.connect() as database:
        assert checked_result(query, run, Steadiness(database), ONE_CELL, lambda _: 1) == slow
    assert not slow.lasts
