"""A seeded-defect study of a system that checks tables and documents."""

import csv
import io
import json
import random

import pytest

import leadline
from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.data.tables.defects import WrongUnit
from leadline.studies.defects.casebook import ExpectedFindings
from leadline.studies.defects.config import Recipe
from leadline.studies.defects.delimited import Delimited
from leadline.studies.defects.scoring import grade_reply
from tests.support.projects import plain_project

ROWS = [{"day": "2024-02-28 09:00", "cm": "12.5", "kg": "3"}, {"day": "2024-03-01", "cm": "", "kg": "4"}]


@pytest.mark.parametrize(
    ("recipe", "column", "cells"),
    [
        ({"wrong_unit": {"column": "cm", "factor": 0.01}}, "cm", ["0.125", ""]),
        ({"wrong_unit": {"column": "kg", "factor": 1000, "rows": [2]}}, "kg", ["3", "4000"]),
        ({"swapped_columns": {"columns": ["cm", "kg"]}}, "kg", ["12.5", ""]),
        ({"duplicated_rows": {"rows": [1]}}, "kg", ["3", "3", "4"]),
        ({"lost_rows": {"rows": [1]}}, "kg", ["4"]),
        ({"shifted_dates": {"column": "day", "days": 2}}, "day", ["2024-03-01 09:00", "2024-03-03"]),
        ({"sentinel": {"column": "cm", "rows": [2]}}, "cm", ["12.5", "-9999"]),
    ],
)
def test_each_table_defect(recipe, column, cells):
    assert [row[column] for row in Recipe.model_validate(recipe)(ROWS)] == cells


def test_only_the_last_object_s_findings_count():
    chance, words = random.Random(1), ["ph", "phosphate", "depth_m", "depth"]
    for _ in range(200):
        named, (wanted, barred) = chance.sample(words, chance.randint(0, 3)), chance.sample(words, 2)
        status = chance.choice(["faulty", "Faulty ", "clean", "?"])
        reply = json.dumps({"status": status, "findings": [f"{each.upper()} is off." for each in named]})
        expect = ExpectedFindings(status="faulty", include=(wanted,), exclude=(barred,))
        grade = grade_reply(
            f"I read {' and '.join(words)}.\n```json\n{reply}\n```", expect, ["clean", "faulty"]
        )
        assert grade.scores["found"].value == ("aulty" in status and wanted in named and barred not in named)
        assert grade.scores["left_alone"].value is None


@pytest.fixture
def lab(tmp_path):
    plain_project(tmp_path)
    leadline.new_study("defects", "lab", project=tmp_path)
    return tmp_path


def test_both_rates_are_reported_by_defect(lab):
    [evaluation] = leadline.run("study=lab", "model=lab-checker", "tracking=off", project=lab).evaluations
    rows = {row["defect"]: row for row in evaluation.study.findings(evaluation.results).data["defects"]}
    assert rows["none"]["left_alone"] == {"right": 6, "of": 6}
    assert (rows["fahrenheit"]["found"], rows["late"]["found"]) == (
        {"right": 2, "of": 2},
        {"right": 0, "of": 2},
    )
    assert not any(
        each.case.tags["defect"] in each.trial.task.prompt
        for each in evaluation.results
        if each.value("found") == 1
    )


def test_a_document_is_broken_by_path_and_mounted_for_a_shell(lab):
    (lab / "gold/lab/record.json").write_text('{"licence": "CC0", "rows": 3}')
    case = "{id: a, base: r, defect: bare, expect: {status: faulty, include: [licence]}}"
    (lab / "gold/lab/cases.yaml").write_text(f"bases: {{r: record.json}}\ncases: [{case}]\n")
    (lab / "conf/condition/shell.yaml").write_text("tools: [bash]\n")
    words = ["study=lab", "model=oracle", "condition=shell", "tracking=off"]
    [result] = leadline.run(*words, "+study.defects.bare.drop=[licence]", project=lab).results
    assert json.loads((result.trial.condition.mounts[0].folder() / "document.json").read_text()) == {
        "rows": 3
    }
    assert result.value("found") == 1
    with pytest.raises(InputError, match="it needs a table"):
        leadline.run(*words, "+study.defects.bare.lost_rows.rows=[1]", project=lab)


@pytest.mark.parametrize(("cell", "changed"), [("1.5e-7", "1.5e-4"), ("2,50E+3", "2,50E+6"), ("nan", "nan")])
def test_a_wrong_unit_keeps_scientific_notation(cell, changed):
    assert WrongUnit(column="kg", factor=1000).changed(cell) == changed


TABLE = '"site","cm"\r\n"Río; upper",12.5\r\n"Weir\r\npool",3\r\nNA,4\r\n'
PACKAGE = {
    "catch.csv": TABLE.encode(),
    "schema.json": b'{"fields": [{"name": "site"}, {"name": "cm"}]}',
    "notes/read me.txt": b"Synthetic.\r\n",
}


def run_planted(lab, recipe, files=PACKAGE, base="deposit", condition="shell"):
    """The sound case's trial and the broken one's."""
    for name, content in files.items():
        write_atomically(lab / "gold/lab/deposit" / name, content)
    cases = [
        {"id": "sound", "base": "b", "expect": {"status": "clean"}},
        {"id": "telltale", "base": "b", "defect": "giveaway", "expect": {"status": "faulty"}},
    ]
    study = {
        "kind": "defects",
        "cases": "gold/lab/cases.yaml",
        "prompt": "Check.",
        "models": [{"model": "oracle"}],
        "conditions": [condition],
        "defects": {"giveaway": recipe},
    }
    (lab / "gold/lab/cases.yaml").write_text(json.dumps({"bases": {"b": base}, "cases": cases}))
    (lab / "conf/study/lab.yaml").write_text(json.dumps(study))
    (lab / "conf/condition/shell.yaml").write_text("tools: [bash]\n")
    return [result.trial for result in leadline.run("study=lab", "tracking=off", project=lab).results]


def mounted(trial):
    [mount] = trial.condition.mounts
    return {name: path.read_bytes() for name, path in files_under(mount.folder()).items()}


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ({"ragged_rows": {"rows": [2]}}, TABLE.replace(",3", "").encode()),
        ({"ragged_rows": {"rows": [3], "cell": "extra"}}, TABLE.replace(",4", ",4,4").encode()),
        ({"other_separator": {"separator": ";"}}, TABLE.replace(",", ";").encode()),
        ({"other_separator": {"separator": ".", "rows": [1]}}, TABLE.replace(",12.5", '."12.5"').encode()),
        ({"other_encoding": {"encoding": "cp1252"}}, TABLE.encode("cp1252")),
        ({"other_encoding": {"encoding": "utf-16-le"}}, TABLE.encode("utf-16-le")),
        ({"sentinel": {"column": "cm", "rows": [3]}}, TABLE.replace(",4", ",-9999").encode()),
        ({"sentinel": {"column": "site", "rows": [3], "value": "?"}}, TABLE.replace("NA", '"?"').encode()),
        ({"file": "*.json", "drop": ["fields.1"]}, b'{\n "fields": [\n  {\n   "name": "site"\n  }\n ]\n}\n'),
    ],
)
def test_a_checker_gets_the_broken_bytes_and_the_rest_of_the_folder(lab, recipe, expected):
    sound, faulty = run_planted(lab, recipe, PACKAGE | {".env": b"KEY=dummy"})
    assert mounted(sound) == PACKAGE
    assert mounted(faulty) == PACKAGE | {"schema.json" if "file" in recipe else "catch.csv": expected}
    assert faulty.task.system == sound.task.system
    told = faulty.task.model_copy(update={"solution": None}).model_dump_json()
    assert not any(word in told for word in ("telltale", "giveaway", "deposit", "ragged", "\\u0000"))


def test_a_file_keeps_its_own_separator_and_encoding(lab):
    table = "site;cm\nRío;12,5\nWeir;3,5\n"
    recipe = {"wrong_unit": {"column": "cm", "factor": 10, "rows": [1]}}
    _, faulty = run_planted(lab, recipe, {"a.csv": table.encode("cp1252")})
    assert mounted(faulty) == {"a.csv": table.replace("12,5", "125").encode("cp1252")}


def test_any_written_table_is_read_and_written_back_unchanged():
    chance = random.Random(0)
    for _ in range(300):
        separator, text = chance.choice(",;\t|"), io.StringIO()
        cells = [
            ["".join(chance.choices('a é,;|"\t\n', k=chance.randint(0, 3))) for _ in "xy"] for _ in range(4)
        ]
        form = {"lineterminator": chance.choice(["\n", "\r\n"]), "quoting": chance.choice([0, csv.QUOTE_ALL])}
        csv.writer(text, delimiter=separator, **form).writerows(grid := [["x", "y"], *cells])
        table = Delimited.parse(content := text.getvalue().encode(), separator)
        assert [list(row.values()) for row in table.rows()] == cells
        assert table.with_rows(grid).encoded() == content


def test_only_the_prompt_has_a_size_limit(lab):
    files = {"long.csv": b"note,n\n" + (b"x" * 999 + b",1\n") * 300}
    words = (lab, {"ragged_rows": {"rows": [300]}}, files, "deposit/long.csv")
    sound, faulty = run_planted(*words)
    assert sound.task.prompt == faulty.task.prompt
    assert len(faulty.task.prompt) < 300
    assert mounted(faulty) == {"table.csv": files["long.csv"].removesuffix(b",1\n") + b"\n"}
    with pytest.raises(InputError, match="would not get the files of sound and telltale"):
        run_planted(*words, "closed")


def test_a_prompt_holds_a_folder_but_no_other_encoding(lab):
    _, faulty = run_planted(lab, {"ragged_rows": {"rows": [3]}}, condition="closed")
    assert faulty.task.data["files"]["catch.csv"] == TABLE.replace(",4", "")
    assert all(text in faulty.task.prompt for text in faulty.task.data["files"].values())
    with pytest.raises(InputError, match=r"would not get the files of telltale\."):
        run_planted(lab, {"other_encoding": {"encoding": "cp1252"}}, condition="closed")


@pytest.mark.parametrize(
    ("recipe", "more", "cause"),
    [
        ({"other_encoding": {"encoding": "cp1252"}}, {"catch.csv": b"a,b\n1,2\n"}, "changes no byte"),
        ({"other_encoding": {"encoding": "latin-0x"}}, {}, "unknown encoding"),
        ({"other_separator": {"separator": ","}}, {}, "changes no byte"),
        ({"ragged_rows": {"rows": [4]}}, {}, "no row 4"),
        (
            {"ragged_rows": {"rows": [1]}},
            {"more.csv": b"a,b\n1,2\n"},
            "`file` must name one of catch.csv, more",
        ),
        ({"ragged_rows": {"rows": [1]}}, {"catch.csv": b"Title\na,b\n1,2\n"}, "first line names each column"),
        ({"ragged_rows": {"rows": [1]}, "file": "schema.json"}, {}, "it needs a table"),
        ({"lost_rows": {}}, {}, "list the `rows`"),
    ],
)
def test_a_defect_that_does_not_suit_its_base_is_refused(lab, recipe, more, cause):
    with pytest.raises(InputError, match=cause):
        run_planted(lab, recipe, PACKAGE | more)


def test_a_folder_may_not_hold_the_cases(lab):
    with pytest.raises(InputError, match="names the defects"):
        run_planted(lab, {"ragged_rows": {"rows": [1]}}, base=".")


def test_a_condition_s_own_mount_comes_beside_the_case(lab):
    (lab / "rules.txt").write_text("Lengths are in cm.")
    (lab / "conf/condition/ruled.yaml").write_text("tools: [bash]\nmounts: {rules: rules.txt}\n")
    _, faulty = run_planted(lab, {"ragged_rows": {"rows": [1]}}, condition="ruled")
    assert [mount.name for mount in faulty.condition.mounts] == ["rules", "case"]
