"""A seeded-defect study of a system that checks tables and documents."""

import json
import random

import pytest

import leadline
from leadline.core.errors import InputError
from leadline.studies.defects.casebook import ExpectedFindings
from leadline.studies.defects.config import Recipe
from leadline.studies.defects.mutations import WrongUnit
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
