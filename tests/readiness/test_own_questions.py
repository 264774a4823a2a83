"""Questions with a script or a published answer, doubtful columns, and rulings. The data is synthetic."""

import json

import numpy as np
import pytest
from scipy.io import netcdf_file

import leadline
from leadline.core.errors import InputError
from tests.support import needs
from tests.support.projects import Shell
from tests.support.scripted import ScriptedServer
from tests.support.small_study import MODEL, asked, small_project, study_on

MEAN = """
from scipy.io import netcdf_file
print("Reading.")
print(netcdf_file("/data/release/sst.nc", mmap=False).variables["sst"][:].mean())
"""


def ask(sql, kind="number", **keys):
    return {"id": "Q", "kind": kind, "text": "What?", "sql": sql, **keys}


@pytest.fixture
def tables(tmp_path):
    (folder := tmp_path / "tables").mkdir()
    (folder / "t.csv").write_text(
        "site,no3,temp,day,station\nA,9.5,10,2020-01-02,093.3\nB,<0.1,-9999,2021-03-04,080.0\nC,12.25,12,2022-05-06,100.0\n"
    )
    return folder


@pytest.mark.parametrize(
    "sql",
    [
        "select max(no3) from t",
        "select temp from t order by no3 desc limit 1",
        "select no3 as x from t order by x limit 1",
        "select no3 from t order by 1 limit 1",
        "select arg_max(temp, t.no3) from t",
        "with u as (select no3 as n from t) select min(n) from u",
        "select temp from t qualify row_number() over (order by no3) = 1",
        "select count(*) from t where no3 > '10'",
    ],
)
def test_a_number_from_text_that_is_sorted_as_it_stands_is_refused(tables, tmp_path, sql):
    with pytest.raises(InputError, match=r"Q: .*rests on a guess.*'no3' is read as text"):
        study_on(tmp_path, tables, [ask(sql)]).references()


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("select max(try_cast(no3 as double)) from t", 12.25),
        ("select avg(temp) from t where temp <> -9999", 11),
        ("select max(strftime(day, '%Y')) from t", 2022),
        ("select count(no3) from t where station = '093.3'", 1),
    ],
)
def test_other_uses_of_such_a_column_pass(tables, tmp_path, caplog, sql, value):
    assert study_on(tmp_path, tables, [ask(sql)]).references() == {"Q": value}
    assert "Q:" not in caplog.text


@pytest.mark.slow
def test_the_oracle_meets_every_kind_but_a_published_answer(tables, tmp_path):
    needs.program("bwrap")
    (tmp_path / "sites.py").write_text(
        "import duckdb\nprint(list(duckdb.connect('/data/release/release.duckdb', True).sql('from "
        "t where temp <> -9999').df().temp.values))"
    )
    questions = [
        ask("select site from t", "list", id="rows", text="a"),
        ask("select list(day order by day desc) from t", "list", id="cell", text="b", ordered=True),
        ask("select max(day)::timestamp from t", "date", id="day", text="c"),
        {"id": "script", "kind": "list", "text": "d", "python": "sites.py"},
        {"id": "told", "kind": "number", "text": "e", "answer": "1,250"},
    ]
    study = study_on(tmp_path, tables, questions)
    assert study.references() == {
        "rows": '["A", "B", "C"]',
        "cell": '["2022-05-06", "2021-03-04", "2020-01-02"]',
        "day": "2022-05-06",
        "script": '["10", "12"]',
        "told": 1250,
    }
    run = leadline.run("tracking=off", project=study.project.root)
    assert run.ok and [result.value() for result in run.results] == [1, 1, 1, 1, None]
    assert (
        "That ceiling leaves out told" in leadline.write_report(project=study.project.root).page.read_text()
    )


def test_units_descriptions_and_keys_reach_the_dictionary(tables, tmp_path):
    schema = {"fields": [{"name": "temp", "unit": "degC", "description": "At 1 m."}], "primaryKey": "site"}
    (tables / "datapackage.json").write_text(json.dumps({"resources": [{"path": "t.csv", "schema": schema}]}))
    docs = study_on(tmp_path, tables, [ask("select 1")]).sources.documentation_mount("v2").folder()
    dictionary = (docs / "DICTIONARY.md").read_text()
    assert " Key: site." in dictionary and ". Unit: degC. At 1 m." in dictionary


@pytest.mark.slow
def test_doubtful_marks_come_first_and_a_ruling_rescores_for_free(tmp_path, monkeypatch):
    shell = small_project(tmp_path)
    answers = {
        1: ["10", "10", "10 or so"],
        2: ["20000", "7", "20"],
        3: ["30.4", "30", "30"],
        4: ["55", "55", "40"],
        5: ["50"] * 3,
    }
    with ScriptedServer(lambda request: f"FINAL ANSWER: {answers[asked(request)].pop()}") as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.environment["ANTHROPIC_BASE_URL"])
        leadline.run(*MODEL, "repeats=3", project=tmp_path, max_usd=5)
    listed = shell.json("review")
    assert [(each["answer"], each["doubt"]) for each in listed] == [
        ("55", "most trials agree on it"),
        ("10 or so", "unreadable"),
        ("20000", "a constant factor"),
        ("30.4", "a near miss"),
    ]
    before = leadline.load_results(project=tmp_path).correct.sum()
    shell.leadline("review", "rule", listed[1]["id"], "--as", "right", "--why", "A harmless hedge.")
    assert leadline.load_results(project=tmp_path).correct.sum() == before + 1
    assert (
        "A person ruled on the marks of 1 trial" in leadline.write_report(project=tmp_path).page.read_text()
    )
    (tmp_path / "v2/tows.csv").write_text((tmp_path / "v2/tows.csv").read_text().replace("s1,10", "s1,12"))
    shell.leadline("release", "add", "v2", "v2", "--replace")
    shell.leadline("references", "decide", "Q1", "--as", "corrected", "--why", "Counted again.")
    assert not any(each.ruling for each in leadline.review(project=tmp_path)), "it was tied to the reference"


@pytest.mark.slow
def test_a_study_of_netcdf_files_goes_through_the_pipeline_on_two_releases(tmp_path):
    needs.program("bwrap")
    for name, values in {"v1": [10, 12], "v2": [283.15, 285.15]}.items():
        (tmp_path / name).mkdir()
        with netcdf_file(tmp_path / name / "sst.nc", "w") as file:
            file.createDimension("x", 2)
            file.createVariable("sst", "d", ("x",))[:] = np.array(values)
    (tmp_path / "mean.py").write_text(MEAN)
    lines = [
        {"id": 1, "kind": "number", "text": "The mean?", "python": "mean.py"},
        {"id": 2, "kind": "list", "text": "Which?", "answer": [1, "a"]},
    ]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, lines)))
    Shell(tmp_path).leadline("init", "p", "--questions", "tasks.jsonl", "--release", "v1=v1")
    shell = Shell(tmp_path / "p")
    assert not (shell.folder / "skills").exists()
    assert {each.stem for each in shell.folder.glob("conf/condition/*")} == {
        "closed",
        "raw",
        "release",
        "documented",
    }
    commit = "dvc repro -q && git add -A && git commit -qm scores"
    shell.run("bash", "-c", commit)
    (move,) = shell.json("release", "add", "v2", "../v2")["references"]
    assert (move["case"], move["before"], move["after"], move["causes"]) == ("1", 11, 284.15, ["sst.nc"])
    shell.leadline("references", "decide", "1", "--as", "defect", "--why", "In kelvins.")
    shell.run("bash", "-c", commit)
    compared = shell.json("compare", "HEAD~1", "HEAD", "model=oracle")
    assert [each["case"] for each in compared["drift"]] == ["1"]
    assert [row["correct"] for row in shell.json("results", "model=oracle")] == [False, None]
