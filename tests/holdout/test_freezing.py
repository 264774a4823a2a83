import json
import shutil
import sys

import pytest

from leadline import import_runs
from leadline.builtin.beam import task as beam
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file
from leadline.studies.holdout.spec import build_task
from tests.support.holdout import BEAM, PENDULUM, HoldoutLab


def flip_last_label(path):
    text = path.read_text()
    path.write_text(f"{text[:-2]}{1 - int(text[-2])}\n")


def test_a_private_seed_is_generated_and_only_its_hash_is_published(lab, tmp_path_factory):
    study = lab.study
    seed = (study.vault.folder / "seed").read_text().strip()
    assert len(seed) == 64
    assert study.vault.record_path == lab.folder / "data/freezes/main-1.json"
    assert seed not in study.vault.record_path.read_text() + repr(study.freeze)
    assert lab.study.spec_hash == study.spec_hash
    assert HoldoutLab(tmp_path_factory.mktemp("other")).study.freeze.digest != study.freeze.digest


def test_an_intact_preparation_is_reused_and_a_missing_file_is_rebuilt(lab, monkeypatch):
    before = lab.study
    with monkeypatch.context() as patch:
        patch.setattr(type(before.task), "simulate", None)
        assert (
            lab.study.freeze.sets["holdout"].points.tolist() == before.freeze.sets["holdout"].points.tolist()
        )
    (before.vault.folder / "holdout.csv").unlink()
    assert lab.study.freeze.problems == ()
    assert hash_file(before.vault.folder / "holdout.csv") == before.freeze.record.sets["holdout"].sha256


def test_an_edited_file_is_never_used_and_stays_a_problem_until_it_is_restored(lab):
    before = lab.study
    flip_last_label(before.vault.folder / "holdout.csv")
    for freeze in (lab.study.freeze, lab.study.freeze):
        assert "changed after it was frozen" in freeze.problems[0]
        assert freeze.sets["holdout"].labels.tolist() == before.freeze.sets["holdout"].labels.tolist()
    assert before.vault.open(restore=True).problems == lab.study.freeze.problems == ()


def test_editing_the_record_to_match_does_not_hide_it(lab):
    vault = lab.study.vault
    flip_last_label(vault.folder / "holdout.csv")
    record = json.loads(vault.record_path.read_text())
    record["sets"]["holdout"]["sha256"] = hash_file(vault.folder / "holdout.csv")
    vault.record_path.write_text(json.dumps(record))
    assert "the record was edited" in lab.study.freeze.problems[0]
    assert vault.open(restore=True).problems


def test_a_clone_needs_the_seed_and_gets_the_same_holdout_from_it(lab):
    study = lab.study
    seed = (study.vault.folder / "seed").read_text()
    shutil.rmtree(lab.project.state)
    with pytest.raises(InputError, match="Copy it from whoever froze"):
        lab.select()
    (study.vault.folder / "seed").write_text("another")
    with pytest.raises(InputError, match="not the private seed"):
        lab.select()
    (study.vault.folder / "seed").write_text(seed.replace("\n", "\r\n"))
    assert (lab.study.spec_hash, lab.study.freeze.problems) == (study.spec_hash, ())


def test_a_frozen_specification_changes_only_with_its_version(lab):
    first = lab.study
    lab.specify(holdout_points=65)
    with pytest.raises(InputError, match="has changed since version 1"):
        lab.select()
    lab.specify(holdout_points=65, version="2")
    assert lab.study.freeze.seed != first.freeze.seed


def test_overrides_of_the_reasoner_leave_the_hash_alone(lab):
    overrides = [
        ["model=learner"],
        ["model=sonnet-5-5", "effort=low", "+model.temperature=0.2"],
        ["model=openai", "model.id=other"],
    ]
    assert {lab.select(*words).study.spec_hash for words in overrides} == {lab.study.spec_hash}


@pytest.mark.parametrize(
    ("words", "conflict"),
    [
        (["model=openai"], "reasoner.provider as anthropic"),
        (["model=opus-5-5"], "reasoner.id as claude-sonnet-5-5"),
        (["model=sonnet-5-5", "+model.max_tokens=9"], "reasoner.max_tokens as 4000"),
        (["model=sonnet-5-5", "+model.max_tokens=4000", "condition=samples-64"], "freezes the budgets as 32"),
    ],
)
def test_an_override_that_conflicts_with_the_specification_is_refused(lab, words, conflict):
    lab.specify(reasoner={"provider": "anthropic", "id": "claude-sonnet-5-5", "max_tokens": 4000})
    assert lab.select("model=sonnet-5-5", "+model.max_tokens=4000", "effort=high").cells
    with pytest.raises(InputError, match=conflict):
        lab.select(*words)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budgets": [8]}, "line .*budgets"),
        ({"budgets": [32, 64]}, "takes one budget"),
        ({"protocol": "generalization"}, "two budgets or more"),
        ({"protocol": "generalization", "budgets": [64, 32]}, "must rise"),
        ({"protocol": "difficulty"}, "needs boundary_points"),
        ({"seed": 1}, "seed: unknown key"),
        ({"version": "../1"}, "version"),
        ({"task": {}}, "needs a _target_"),
        ({"task": {"_target_": "os.path"}}, "not a subclass"),
        (
            {"task": {"_target_": "leadline.studies.holdout.tasks.Task"}},
            "lacks description, inputs, kind, simulate",
        ),
        ({"task": PENDULUM, "shifts": {"moon": {"g": 1.6}}}, r"(?s)shifts.moon.*g: unknown key"),
        ({"task": BEAM | {"aperture_mm": 0.001}}, "all equal"),
    ],
)
def test_a_bad_specification_is_refused_with_its_cause(lab, changes, message):
    lab.specify(**changes)
    with pytest.raises(InputError, match=message):
        lab.select()


@pytest.mark.parametrize("base", ["leadline.builtin.beam.task.BeamTask", "tests.support.holdout.Pendulum"])
def test_the_physics_is_keyed_by_every_class_that_the_user_wrote(tmp_path, monkeypatch, base):
    module, _, name = base.rpartition(".")
    (tmp_path / "my_base.py").write_text(f"from {module} import {name}\nclass Base({name}): ...\n")
    (tmp_path / "my_task.py").write_text("from my_base import Base\nclass Mine(Base): ...\n")
    for each in ("my_base", "my_task"):
        monkeypatch.delitem(sys.modules, each, raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    task = build_task({"_target_": "my_task.Mine"}, "task")
    identities = [task.identity()]
    for each in ("my_base.py", "my_task.py"):
        with (tmp_path / each).open("a") as source:
            source.write("GRAVITY = 1.62\n")
        assert task.identity() not in identities
        identities.append(task.identity())


def test_the_pool_grows_until_a_thin_boundary_is_filled(lab, monkeypatch):
    monkeypatch.setattr(beam, "AMPLITUDE_NUDGE", 0.02)
    lab.specify(boundary_points=32, public_seed=1)
    assert lab.study.freeze.sets["boundary"].labels.sum() == 16
    monkeypatch.setattr(beam, "AMPLITUDE_NUDGE", 0)
    lab.specify(boundary_points=8, public_seed=1)
    with pytest.raises(InputError, match="A pool of 2048 points gives only 0 of the 8"):
        lab.select()


def test_trials_that_leave_files_cannot_be_imported(lab):
    (runs := lab.folder / "runs.csv").write_text("id,answer\nr1,My accuracy is 1.\n")
    with pytest.raises(InputError, match="this import brings none"):
        import_runs(runs, "study=main", "model=far", "condition=samples-32", project=lab.folder)
    assert not lab.project.store.keys()
