"""A reference that another fair reading would change is refused. The data is synthetic."""

import json
import re
import shlex

import duckdb
import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.core.errors import InputError
from leadline.core.storage.project import Project
from leadline.data.releases.choices import Choice, choices
from leadline.data.releases.opening import open_release
from leadline.operations.config.request import Request
from leadline.operations.config.selection import open_study
from tests.support import needs
from tests.support.small_study import question, study_on
from tests.support.speed import quick_only

MEAN, COUNT, TOTAL = "select avg(n) from t", "select count(*) from t", "select sum(n) from t"
CODED = "site,n\nA,10\nB,12\nC,14\nD,-9999\n"
GUESSES = {
    "-9999": (CODED, MEAN, -2490.75, 12),
    "-99.99": ("site,n\nA,10\nB,14\nD,-99.99\n", "select min(n) from t", -99.99, 10),
    "999.9": ("site,n\nA,10\nB,14\nD,999.9\n", "select max(n) from t", 999.9, 14),
    "century": ("day,n\n25/12/38,1\n13/01/45,2\n", "select max(year(day)) from t where n = 1", 2038, 1938),
    "NA": ("species,n\ncod,1\nNA,2\nhake,3\n", "select count(distinct species) from t", 3, 2),
    "dates as text": ("day,n\n01/03/2024,1\n02/02/2024,2\n", "select arg_max(n, day) from t", 2, 1),
    "short dates": ("day,n\n30-12-24,1\n15-01-25,2\n", "select arg_max(n, day) from t", 1, 2),
    "odd date": ("d,n\n30/12/2024,1\n15/01/2025,2\n?,3\n", "select arg_min(n, d) from t", 2, 1),
    "numbers as text": ("v,n\n9,1\n10,2\n<1,3\n", "select arg_max(n, v) from t", 3, 2),
    "prices": ("v,n\n$9,1\n$10,2\n", "select arg_max(n, v) from t", 1, 2),
    "semicolons": ("site;n\nA;12.400\nB;1.100\n", TOTAL, 13.5, 13500),
    "subtotals": ("site,n\nA,3\nB,4\nSubtotal,7\nC,5\nSubtotal,5\n", TOTAL, 24, 12),
    "named subtotals": ("g,s,n\nA,x,3\nA,y,4\nA total,,7\nB,x,5\nB total,,5\n", TOTAL, 24, 12),
    "quoted ids": ('core,n\n"7.1",1\n"7.10",2\n', "select count(distinct core) from t", 1, 2),
    "rows above": ("1,2\n3,4\nx,n,z\n5,6,7\n8,9,10\n2,1,3\n", COUNT, 3, 5),
    "encoding": (
        "city,n\nŁódź,1\nPoznań,2\n".encode("cp1250"),
        "select count(*) from t where city = 'Łódź'",
        0,
        1,
    ),
}


def release(folder, content, **resource):
    (source := folder / "tables").mkdir()
    (source / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    if resource:
        package = {"title": "Ours", "resources": [{"name": "t", "path": "t.csv", **resource}]}
        (source / "datapackage.json").write_text(json.dumps(package))
    return source


def refusal(folder, source, **keys):
    with pytest.raises(InputError) as error:
        study_on(folder, source, [question(1, **keys)]).references()
    return str(error.value)


def choose(message, value):
    """Runs the command that the message offers for a value."""
    command = re.search(rf"it is {re.escape(str(value))}(\.0)?: .*\n *leadline (.*)", message)[2]
    done = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def references(folder):
    return open_study(Project.find(folder / "lab"), Request()).references()


@pytest.mark.parametrize("case", quick_only(GUESSES, "-9999", "dates as text", "subtotals", "encoding"))
def test_a_guess_that_decides_a_reference_is_refused_until_it_is_declared(tmp_path, case):
    content, sql, as_read, other = GUESSES[case]
    message = refusal(tmp_path, release(tmp_path, content), sql=sql)
    assert f"as read it is {as_read}" in message
    choose(message, other)
    assert references(tmp_path) == {"Q1": other}


@pytest.mark.parametrize("case", GUESSES)
def test_declaring_the_reading_that_was_taken_keeps_the_digest(tmp_path, case):
    source = release(tmp_path, GUESSES[case][0])
    before = open_release("v", str(source), tmp_path / "cache")
    [reading] = before.readings
    for doubt in reading.doubts:
        choices(before, reading, doubt)[0].declare()
    after = open_release("v", str(source), tmp_path / "cache")
    assert reading.doubts
    assert (after.digest, after.readings[0].doubts) == (before.digest, ())


def test_nothing_is_said_of_a_guess_that_decides_nothing(tmp_path, caplog):
    questions = [question(1, sql="select max(n) from t"), question(2, sql=f"{MEAN} where n <> -9999")]
    assert study_on(tmp_path, release(tmp_path, CODED), questions).references() == {"Q1": 14, "Q2": 12}
    assert "9999" not in caplog.text.replace(str(tmp_path), "")


def test_a_reading_is_built_once_and_only_for_what_a_question_reads(tmp_path, monkeypatch):
    built, load = [], Choice.load_into
    monkeypatch.setattr(Choice, "load_into", lambda self, path: (built.append(self.lines), load(self, path)))
    source = release(tmp_path, "site,eggs,depth\nA,1,-9999\nB,-999,5\n")
    (source / "unused.csv").write_text(CODED)
    questions = [question(1, sql="select max(eggs) from t"), question(2, sql=COUNT)]
    assert study_on(tmp_path, source, questions).references() == references(tmp_path) == {"Q1": 1, "Q2": 2}
    assert [each["schema"]["fields"][0]["name"] for each in built] == ["eggs"]


def test_what_was_declared_is_kept(tmp_path):
    schema = {"fields": [{"name": "site", "title": "Site"}, {"name": "n", "unit": "kg"}]}
    source = release(tmp_path, CODED, schema=schema)
    choose(refusal(tmp_path, source, sql=MEAN), 12)
    package = json.loads((source / "datapackage.json").read_text())
    schema["fields"][1]["missingValues"] = ["", "-9999"]
    assert package == {"title": "Ours", "resources": [{"name": "t", "path": "t.csv", "schema": schema}]}


def test_a_script_is_tried_too(tmp_path):
    needs.program("bwrap")
    opened = "duckdb.connect('/data/release/release.duckdb', read_only=True)"
    (script := tmp_path / "mean.py").write_text(
        f"import duckdb\nprint({opened}.sql('{MEAN}').fetchall()[0][0])"
    )
    asked = {key: value for key, value in question(1, python=str(script)).items() if key != "sql"}
    with pytest.raises(InputError, match=r"(?s)as read it is -2490.75.*otherwise it is 12"):
        study_on(tmp_path, release(tmp_path, CODED), [asked]).references()


def test_a_held_out_question_shows_no_value(tmp_path):
    message = refusal(tmp_path, release(tmp_path, CODED), sql=MEAN, held_out=True)
    assert "held out" in message
    assert "2490" not in message.replace(str(tmp_path), "")


@pytest.mark.parametrize("name", ["t.parquet", "t/year=1/0.parquet", "t.csv.gz"])
def test_other_kinds_of_file_are_tried_and_declared(tmp_path, name):
    source = release(tmp_path, CODED)
    (source / name).parent.mkdir(parents=True, exist_ok=True)
    duckdb.execute(f"COPY (FROM '{source}/t.csv') TO '{source / name}'")
    (source / "t.csv").unlink()
    choose(refusal(tmp_path, source, sql=MEAN), 12)
    assert references(tmp_path) == {"Q1": 12}


def in_parts(source):
    """Beside a folder whose file has a part's name, and is another table."""
    (source / "t.csv").unlink()
    (source / "0").mkdir()
    (source / "0/a.csv").write_text("n\n5\n")
    (source / "a.csv").write_text("site,n\nA,10\nB,12\n")
    (source / "b.csv").write_text("site,n\nC,14\nD,-9999\n")
    (source / "datapackage.json").write_text('{"resources": [{"name": "t", "path": ["a.csv", "b.csv"]}]}')


def inline(source):
    rows = [line.split(",") for line in (source / "t.csv").read_text().split()]
    (source / "t.csv").unlink()
    (source / "datapackage.json").write_text(json.dumps({"resources": [{"name": "t", "data": rows}]}))


def in_darwin_core(source):
    (source / "t.csv").write_text(CODED.partition("\n")[2])
    fields = '<field index="0" term="x/site"/><field index="1" term="x/n"/>'
    core = f'<core rowType="x"><files><location>t.csv</location></files>{fields}</core>'
    (source / "meta.xml").write_text(f"<archive>{core}</archive>")


def in_delta(source):
    (source / "t/_delta_log").mkdir(parents=True)
    duckdb.execute(f"COPY (SELECT 'Z' AS site, 500::BIGINT AS n) TO '{source}/t/removed.parquet'")
    duckdb.execute(f"COPY (FROM '{source}/t.csv') TO '{source}/t/written.parquet'")
    (source / "t.csv").unlink()
    (source / f"t/_delta_log/{0:020}.json").write_text('{"add": {"path": "written.parquet"}}\n')


@pytest.mark.parametrize("store", [in_parts, inline, in_darwin_core, in_delta])
def test_another_reading_takes_all_of_a_tables_files_and_no_others(tmp_path, store):
    store(source := release(tmp_path, CODED))
    choose(refusal(tmp_path, source, sql=MEAN), 12)
    assert references(tmp_path) == {"Q1": 12}


def test_a_query_that_runs_only_under_the_other_reading_is_offered_it(tmp_path):
    source = release(tmp_path, GUESSES["dates as text"][0])
    choose(refusal(tmp_path, source, sql="select max(month(day)) from t"), 3)
    assert references(tmp_path) == {"Q1": 3}
