"""The code that a task imports is frozen with it."""

import pytest

from leadline.core.errors import InputError

TASK = """
from leadline.studies.holdout.tasks import Task, Variable

class Spring(Task):
    description = "The label is a spring's force."
    inputs = (Variable("stretch", 0.0, 1.0),)
    kind = "regression"

    def simulate(self, points):
        from physics import STIFFNESS
        return STIFFNESS * points[:, 0]
"""
SPRING = {"_target_": "spring.Spring"}


@pytest.fixture(autouse=True)
def spring(lab):
    (lab.folder / "spring.py").write_text(TASK)
    stiffen(lab, "2")
    lab.specify(task=SPRING)


def stiffen(lab, value):
    (lab.folder / "physics.py").write_text(f"STIFFNESS = {value}\n")


def keys(lab):
    return [result.trial.key for result in lab.select().planned().results]


def freeze_without_imports(lab, monkeypatch):
    """As a freeze was made before it held them."""
    with monkeypatch.context() as patch:
        patch.setattr("leadline.studies.holdout.study.hash_code", lambda files: None)
        return keys(lab), lab.study.hashes()


def test_an_edit_is_refused_until_it_is_undone_or_the_version_is_raised(lab):
    frozen = keys(lab)
    stiffen(lab, "30")
    with pytest.raises(InputError, match="reads or imports, has changed since version 1"):
        keys(lab)
    stiffen(lab, "2")
    assert keys(lab) == frozen
    stiffen(lab, "30")
    lab.specify(task=SPRING, version="2")
    assert lab.study.freeze.sets["holdout"].labels.max() > 25


def test_a_public_holdout_gets_new_labels_and_trials(lab):
    lab.specify(task=SPRING, public_seed=1)
    before = keys(lab)
    stiffen(lab, "30")
    assert keys(lab) != before and lab.study.freeze.sets["holdout"].labels.max() > 25


@pytest.mark.parametrize("seed", [None, 1])
def test_an_earlier_freeze_keeps_its_trials(lab, monkeypatch, seed):
    lab.specify(task=SPRING, public_seed=seed)
    before = freeze_without_imports(lab, monkeypatch)
    assert (keys(lab), lab.study.hashes()) == before


@pytest.mark.parametrize(("opened_first", "value"), [(False, "30"), (True, "30"), (True, "2.0")])
def test_an_earlier_freeze_refuses_an_edit(lab, monkeypatch, opened_first, value):
    frozen, _ = freeze_without_imports(lab, monkeypatch)
    if opened_first:
        keys(lab)
    stiffen(lab, value)
    with pytest.raises(InputError, match="has changed since version 1"):
        keys(lab)
    stiffen(lab, "2")
    assert keys(lab) == frozen


def test_a_public_holdout_keeps_its_earlier_keys_in_a_clone_if_its_imports_are_unkeyed(lab, monkeypatch):
    lab.specify(task=SPRING, public_seed=1)
    before, _ = freeze_without_imports(lab, monkeypatch)
    lab.specify(task=SPRING | {"unkeyed": ["/"]}, public_seed=1)
    assert keys(lab) == before


def test_a_reasoner_may_not_read_the_physics(lab):
    lab.reasoner(target="leadline.agents.command.CommandAgent", command=["true"], source=["physics.py"])
    with pytest.raises(InputError, match="could read the gold"):
        lab.select()
