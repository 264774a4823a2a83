"""A fixed table as a task, its ids and classes, the files that a task reads, and a seed for each repeat."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import datasets

import leadline
from leadline.core.errors import InputError
from leadline.core.plans import first_trials
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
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
        ({"label": "farm", "group": None, "kind": "regression"}, {}, "is text, and a regression needs"),
        ({"kind": "classification"}, {}, "has over 20 values to classify"),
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
    def write_soils(name, soils):
        rows = (f"{name}{n},{soils[n % len(soils)]},{n % 7}\n" for n in range(200))
        (lab / f"{name}.csv").write_text("farm,soil,yield_t_ha\n" + "".join(rows))

    write_soils("home", ["clay", "loam", "sand"])
    write_soils("away", ["clay", "sand"])
    specify(lab, {"table": "home.csv", "inputs": ["soil"]}, shifts={"away": {"table": "away.csv"}})
    with pytest.raises(InputError, match=r"shifts\.away: soil has sand where the task's table has loam"):
        leadline.prepare("study=lab", project=lab)
    write_soils("away", ["clay", "loam"])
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


@pytest.mark.parametrize(("fields", "seeds"), [({"seed_per_repeat": False}, [1, 1]), ({}, [1, 7])])
def test_each_repeat_has_its_own_seed_by_default(lab, fields, seeds):
    specify(lab, **fields)
    selection = select(Project(lab, lab), Request.parse([*ONE, "repeats=2"]))
    assert [each.task.data["seed"] for each in first_trials(selection.study, selection.cells[0])] == seeds
    limitations = selection.study.findings(selection.planned().results).limitations
    assert any("same random seed" in each for each in limitations) == bool(fields)


def write(lab, frame, name="plots.csv", **task):
    frame.to_csv(lab / "gold" / "lab" / name, index=False)
    specify(lab, task)


def birds(rows=240):
    """Synthetic, and sorted by class. The middle class by name is not the middle one by size."""
    random, kind = np.random.default_rng(0), np.repeat([0, 1, 2], rows // 3)
    return pd.DataFrame(
        {
            "species": np.array(["auk", "gull", "tern"])[kind],
            "wing": (np.array([20, 40, 30])[kind] + random.normal(0, 2, rows)).round(1),
            "mass": random.normal(500, 50, rows).round(),
        }
    )


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("sample_id", np.arange(240) // 80, True),
        ("SampleID", np.arange(240) / 10, True),
        ("Sample Number", np.arange(240) * 7 % 80, True),
        ("tag", np.arange(240) * 7 % 240 * 13 + 1000, True),
        ("n", np.arange(240) % 80, True),
        ("n", 120 - np.arange(240) // 2, True),
        ("year", 2007 + np.arange(240) // 20 % 3, False),
        ("lipid", np.arange(240) * 7 % 50, False),
        ("leaf_area_index", np.arange(240) / 7, False),
    ],
)
def test_an_id_is_no_input_unless_it_is_listed(lab, caplog, name, values, is_id):
    write(lab, birds().assign(**{name: values}), label="species", group=None)
    assert len(study_of(lab).task.inputs) == 3 - is_id
    assert (f"as an id or row number: {name}." in caplog.text) == is_id
    specify(lab, {"inputs": ["wing", name]})
    assert study_of(lab).task.ids == [name] * is_id


def test_the_pool_of_a_sorted_table_is_in_no_order(lab):
    write(lab, birds(), label="species", group=None)
    labels = study_of(lab).pool.labels
    assert abs(np.corrcoef(labels, range(len(labels)))[0, 1]) < 0.2
    assert np.mean(labels[1:] == labels[:-1]) < 0.45


def test_a_split_far_from_what_was_asked_is_told_before_the_freeze(lab, caplog):
    write(lab, birds().assign(island=np.arange(240) // 120), label="species", group="island")
    specify(lab, public_seed=None)
    caplog.set_level("INFO")
    told = "60 private rows were asked for. Whole groups give 120 of the 240 usable rows, in 1 of 2 groups."
    assert leadline.prepare("study=lab", project=lab).facts["split"].startswith(told)
    said, frozen = caplog.records[-2:]
    assert (said.levelname, frozen.message[:5]) == ("WARNING", "Froze") and said.message.startswith(told)
    assert "No private row is" in said.message and "No row for sale is" in said.message


def test_three_classes_with_labels_that_are_missing(lab, caplog):
    frame = birds()
    frame.loc[::40, "species"] = "NA"
    write(lab, frame[frame.species != "auk"].assign(wing=frame.wing + 0.05), "later.csv")
    write(lab, frame, label="species", group=None)
    specify(lab, boundary_points=12, shifts={"later": {"table": "gold/lab/later.csv"}})
    [evaluation] = leadline.run(*ONE, project=lab).evaluations
    [result], sets = evaluation.results, evaluation.study.freeze.sets
    assert "left out 6 rows whose species is NA" in caplog.text and evaluation.valid
    assert "0 where species is auk, 1 where species is gull and 2 where" in result.trial.task.prompt
    assert "returns a whole number from 0 to 2" in result.trial.task.prompt
    assert result.value("holdout") > 0.9 and result.value("shift_later") > 0.9
    assert np.bincount(sets["boundary"].labels.astype(int)).tolist() == [4, 4, 4]
    assert result.value("baseline") > 0.7 and set(sets["shift_later"].labels) == {1, 2}
    counts = evaluation.study.findings(evaluation.results).data["sets"][0]["classes"]
    assert list(counts) == ["auk", "gull", "tern"] and sum(counts.values()) == len(sets["holdout"].labels)


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["male", "female", "NA", ".", ""], ["female", "male"]),
        (["None", "Mild", "Severe", "n/a"], ["Mild", "None", "Severe"]),
        (["+", "-", "NA"], ["+", "-"]),
        (["EU", "NA"], ["EU", "NA"]),
        ([5, 10, 20], ["5", "10", "20"]),
    ],
)
def test_which_labels_are_classes(lab, values, classes):
    write(lab, birds().assign(y=np.resize(values, 240)), label="y", group=None, kind="classification")
    specify(lab, holdout_points=20)
    assert study_of(lab).task.classes == classes


RELEASED = {"definition": "7314cea80ebd82ec", "key": "f8360d5d007262a2"}
"""What commit c4e19ba gave for the study below, and for its second repeat."""


@pytest.mark.parametrize("flow", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_upgrade_keeps_an_earlier_holdouts_inputs_and_seeds(lab, flow):
    rows = "".join(f"{n},{n * 7 % 31}.5,{n % 2}\n" for n in range(150))
    (lab / "t.csv").write_text("sample_id,x,y\n" + rows)
    spec = {"version": "1", "protocol": "repeat", "task": {"table": "t.csv", "label": "y"}}
    spec |= {"public_seed": 1, "budgets": [32], "holdout_points": 60}
    path = lab / "gold" / "lab" / "spec.yaml"
    path.write_text(text := yaml.safe_dump(spec, default_flow_style=flow))
    study_of(lab).freeze  # noqa: B018
    assert not leadline.upgrade(project=lab).changes, "a specification of today is left alone"

    shutil.rmtree(lab / ".leadline" / "private")
    path.write_text(
        yaml.safe_dump(spec | {"seed_per_repeat": False, "task": spec["task"] | {"inputs": "all"}})
    )
    study_of(lab).freeze  # noqa: B018
    path.write_text(text)
    [change] = leadline.upgrade(project=lab).changes
    assert "keeps sample_id as an input" in change.change and not leadline.upgrade(project=lab).changes
    selection = select(Project(lab, lab), Request.parse([*ONE, "repeats=2"]))
    *_, second = first_trials(selection.study, selection.cells[0])
    assert {"definition": selection.study.vault.definition[:16], "key": second.key[:16]} == RELEASED
    limitations = selection.study.findings(selection.planned().results).limitations
    assert any("sample_id looks like an id" in each for each in limitations)
