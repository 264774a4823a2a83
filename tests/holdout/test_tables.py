"""A fixed table as a task, the files that a task reads, and a seed for each repeat."""

import numpy as np
import pytest
import yaml
from sklearn import datasets

import leadline
from leadline.core.errors import InputError
from leadline.core.plans import first_trials
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.studies.holdout.integrity import RowLeakDetector
from tests.support.projects import plain_project

ONE = ("study=lab", "tracking=off", "condition=samples-32", "cases=[r1]")


@pytest.fixture
def lab(tmp_path):
    plain_project(tmp_path)
    leadline.new_study("holdout", "lab", project=tmp_path)
    return tmp_path


def specify(lab, task=None, **fields):
    path = lab / "gold" / "lab" / "spec.yaml"
    spec = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(spec | {"task": spec["task"] | (task or {})} | fields))


def study_of(lab):
    return select(Project(lab, lab), Request.parse(["study=lab"])).study


def test_no_group_is_on_both_sides_and_the_pool_shows_no_label(lab):
    study = study_of(lab)
    farms = dict(zip(map(tuple, study.task.rows.points), study.task.groups, strict=True))
    private, for_sale = (
        {farms[tuple(row)] for row in each.points} for each in (study.freeze.sets["holdout"], study.pool)
    )
    assert (len(private), len(for_sale), private & for_sale) == (6, 14, set())
    result = leadline.run(*ONE, project=lab).results[0]
    shown = (result.trial.condition.mounts[0].folder() / "pool.csv").read_text().splitlines()
    assert (shown[0], len(shown)) == ("row,rain_mm,nitrogen_kg_ha,ph", 141)
    assert sum(len(step.details.get("samples", ())) for step in result.records[0].outcome.transcript) == 32
    assert result.value("holdout") > max(result.value("baseline"), 0)


def test_private_rows_are_a_leak_and_bought_ones_are_not(lab):
    study = study_of(lab)
    detector = RowLeakDetector(study.task, study.freeze, study.project.store, study.pool)
    assert detector.holds_point(np.column_stack(study.freeze.sets["holdout"])[:10].ravel())
    assert not detector.holds_point(np.column_stack(study.pool).ravel())


def test_an_edited_table_is_noticed_and_one_saved_again_is_not(lab):
    specify(lab, public_seed=None)
    leadline.prepare("study=lab", project=lab)
    table = lab / "gold" / "lab" / "plots.csv"
    text = table.read_text()
    table.write_text(
        text.upper()
        .replace(",", ";")
        .replace("RAIN_MM;NITROGEN_KG_HA;PH", "rain_mm;nitrogen_kg_ha;ph")
        .replace("\n", "\r\n"),
        encoding="utf-8-sig",
    )
    assert not leadline.prepare("study=lab", project=lab).problems
    table.write_text(f"{text}F01,500,10,6.0,4.00\n")
    with pytest.raises(InputError, match="has changed since version 1"):
        leadline.prepare("study=lab", project=lab)


@pytest.mark.parametrize(
    ("task", "fields", "message"),
    [
        ({"label": "yeild"}, {}, "has no column yeild"),
        ({"inputs": ["ph", "yield_t_ha"]}, {}, "named twice"),
        ({"label": "farm", "group": None}, {}, "must be numbers, or have two values"),
        ({}, {"holdout_points": 150}, "50 are left for a budget of 64"),
    ],
)
def test_a_bad_table_task_names_its_cause(lab, task, fields, message):
    specify(lab, task, **fields)
    with pytest.raises(InputError, match=message):
        leadline.prepare("study=lab", project=lab)


@pytest.mark.slow
def test_the_difficulty_protocol_runs_on_a_real_table(lab):
    """The Wisconsin breast cancer data (Wolberg, Street and Mangasarian), as scikit-learn ships it."""
    frame = datasets.load_breast_cancer(as_frame=True).frame.iloc[:, [0, 1, 4, 7, 30]]
    frame = frame.assign(target=frame.target.map({0: "malignant", 1: "benign"}))
    frame.to_csv(lab / "gold" / "lab" / "plots.csv", index=False)
    frame.assign(**{"mean radius": frame["mean radius"] * 1.3}).to_csv(
        lab / "gold" / "lab" / "zoomed.csv", index=False
    )
    shifts = {"zoomed": {"table": "gold/lab/zoomed.csv"}}
    specify(
        lab,
        {"label": "target", "group": None},
        protocol="difficulty",
        boundary_points=30,
        shifts=shifts,
        holdout_points=200,
    )
    [evaluation] = leadline.run(*ONE, project=lab).evaluations
    [result] = evaluation.results
    assert result.value("holdout") > 0.85 and result.value("holdout") > result.value("boundary")
    assert "1 where target is malignant" in result.trial.task.prompt
    assert all(check.passed for check in evaluation.checks.values())
    leadline.write_report("study=lab", project=lab)


def test_a_shift_whose_text_would_get_other_numbers_is_refused(lab):
    def write(name, soils):
        rows = (f"{name}{n},{soils[n % len(soils)]},{n % 7}\n" for n in range(200))
        (lab / f"{name}.csv").write_text("farm,soil,yield_t_ha\n" + "".join(rows))

    write("home", ["clay", "loam", "sand"])
    write("away", ["clay", "sand"])
    specify(lab, {"table": "home.csv", "inputs": ["soil"]}, shifts={"away": {"table": "away.csv"}})
    with pytest.raises(InputError, match=r"shifts\.away: soil has sand where the task's table has loam"):
        leadline.prepare("study=lab", project=lab)
    write("away", ["clay", "loam"])
    assert set(study_of(lab).freeze.sets["shift_away"].points[:, 0]) == {0, 1}


def test_a_file_that_a_task_declares_is_frozen(lab):
    (lab / "slope.txt").write_text("2")
    (lab / "line.py").write_text(
        "from leadline.studies.holdout.tasks import Task, Variable\n"
        "class Line(Task):\n"
        "    description, kind, inputs = 'A line.', 'regression', (Variable('x', 0, 1),)\n"
        "    def simulate(self, points): return points[:, 0]\n"
        "    def data_files(self): return ['slope.txt']\n"
    )
    spec = {
        "version": "1",
        "protocol": "generalization",
        "budgets": [32, 64],
        "task": {"_target_": "line.Line"},
    }
    (lab / "gold" / "lab" / "spec.yaml").write_text(yaml.safe_dump(spec))
    leadline.prepare("study=lab", project=lab)
    (lab / "slope.txt").write_text("3")
    with pytest.raises(InputError, match="a file that it reads"):
        leadline.prepare("study=lab", project=lab)


@pytest.mark.parametrize(("own", "seeds"), [(False, [1, 1]), (True, [1, 7])])
def test_repeats_share_a_seed_unless_asked(lab, own, seeds):
    specify(lab, seed_per_repeat=own)
    selection = select(Project(lab, lab), Request.parse([*ONE, "repeats=2"]))
    assert [each.task.data["seed"] for each in first_trials(selection.study, selection.cells[0])] == seeds
    limitations = selection.study.findings(selection.planned().results).limitations
    assert any("same random seed" in each for each in limitations) != own
