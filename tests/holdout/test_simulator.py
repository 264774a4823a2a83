import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leadline.builtin.beam.task import BeamTask
from leadline.core.conditions import Condition
from leadline.core.hashing import hash_json
from leadline.core.plans import first_trials
from leadline.core.running.budget import Ledger
from leadline.core.running.workspace import Workspace
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.sandbox import open_sandbox
from leadline.studies.holdout.prompts import PROMPT_VERSION
from leadline.studies.holdout.simulator import Simulator
from tests.support.holdout import BEAM, POINT

HEADER = "qx,qy,k2l,x0,y0,delta"
LOST = [1.3333, 1.3, 2.0, 0.025, 0.025, 0.0]


def workspace_in(folder, simulator=None):
    simulator = simulator or Simulator(BeamTask(turns=16), 5, "")
    return Workspace(
        key="key",
        folder=folder,
        condition=Condition(tools=(simulator,)),
        sandbox=open_sandbox("none", folder),
        ledger=Ledger(folder / "ledger", 0),
    )


def first_trial(selection):
    return next(first_trials(selection.study, selection.cells[0]))


def test_it_labels_points_and_files_until_the_budget_is_spent(tmp_path):
    workspace = workspace_in(tmp_path)
    assert workspace.call("simulate", points=[POINT, LOST]).output == "labels: 1 0\nbudget left: 3"
    (tmp_path / "next.csv").write_text("\ufeffid,delta, qx,qy,k2l,x0,y0\r\n\r\n7,0,1.2,1.3,0.5,0,0\r\n")
    assert workspace.call("simulate", file="/workspace/next.csv").output == "labels: 1\nbudget left: 2"
    refusal = workspace.call("simulate", points=[POINT] * 3)
    assert refusal.failed and "2 are left" in refusal.output
    assert workspace.call("simulate", points=[POINT] * 2).output.endswith("budget left: 0")
    lines = (tmp_path / "samples.csv").read_text().splitlines()
    assert (len(lines), lines[0], lines[3]) == (6, f"{HEADER},label", "1.2,1.3,0.5,0.0,0.0,0.0,1")


def test_a_bad_line_of_a_file_is_named(tmp_path):
    (tmp_path / "next.csv").write_text(f"{HEADER}\n1.2,1.3,0.5,0,0,0\n  \n1.2,1.3,NA,0,0,0\n")
    assert workspace_in(tmp_path).call("simulate", file="next.csv").output.startswith("Line 4 of the file")


def test_calls_at_once_cannot_overspend_and_trials_do_not_share_a_budget(tmp_path):
    first = workspace_in(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: first.call("simulate", points=[POINT]), range(16)))
    assert sum(not reply.failed for reply in replies) == 5
    assert not workspace_in(tmp_path, first.condition.tools[0]).call("simulate", points=[POINT]).failed


def test_deleting_or_blocking_the_samples_file_gives_no_budget_back(tmp_path):
    workspace = workspace_in(tmp_path)
    (tmp_path / "samples.csv").mkdir()
    assert workspace.call("simulate", points=[POINT] * 5).output.endswith("budget left: 0")
    assert workspace.call("simulate", points=[POINT]).failed


@pytest.mark.parametrize(
    "name", ["link.csv", "up/outside.csv", "../outside.csv", "pipe", ".", "a\0b", "none"]
)
def test_it_reads_nothing_but_plain_files_of_the_workspace(tmp_path, name):
    (tmp_path / "outside.csv").write_text(f"{HEADER}\n1.2,1.3,0.5,0,0,0\n")
    (folder := tmp_path / "work").mkdir()
    (folder / "link.csv").symlink_to(tmp_path / "outside.csv")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    assert "must name a plain file" in workspace_in(folder).call("simulate", file=name).output


def test_it_writes_through_no_link(tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "samples.csv").symlink_to(tmp_path / "precious")
    workspace_in(tmp_path).call("simulate", points=[POINT])
    assert (tmp_path / "precious").read_text() == "kept"


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=8
)
rows = st.lists(st.lists(st.floats() | st.booleans() | st.integers(2), min_size=6, max_size=6), max_size=2)


@given(st.dictionaries(st.sampled_from(["points", "file", "other"]), values | rows), st.text())
def test_bad_requests_are_refused_and_cost_nothing(tmp_path_factory, arguments, text):
    workspace = workspace_in(tmp_path_factory.getbasetemp())
    (workspace.folder / "bad.csv").write_text(f"{HEADER}\n{text}")
    assert workspace.call("simulate", **arguments).failed
    assert workspace.call("simulate", file="bad.csv").failed
    assert not workspace.call("simulate", points=[POINT] * 5).failed


def test_physics_budget_and_seed_are_in_the_key_and_the_holdouts_size_is_not(lab):
    def key(*words, **changes):
        lab.specify(**{"public_seed": 1} | changes)
        return first_trial(lab.select(*words)).key

    others = [
        key(task=BEAM | {"aperture_mm": 49}),
        key("condition=samples-64", budgets=[64]),
        key(public_seed=2),
    ]
    assert len({key(), *others}) == 4
    assert key(holdout_points=99) == key()


def test_a_paid_key_stays_the_same_from_release_to_release(lab):
    """If this fails, users pay again: the prompt, the simulator, the physics or a default has changed."""
    trial = first_trial(select(lab.project, Request.parse(["study=beam", "model=sonnet-5-5"])))
    ours = [trial.keyed["input"], trial.condition.tools[0].identity()]
    assert (PROMPT_VERSION, hash_json(ours)[:16]) == (1, "af9d914304c1e5ec")


def test_a_reasoner_is_not_told_that_it_is_being_evaluated(lab):
    trial = first_trial(select(lab.project, Request.parse(["study=beam-difficulty"])))
    shown = trial.task.model_dump_json() + str(
        [(tool.description, tool.parameters) for tool in trial.condition.tools]
    )
    assert not re.search("hold.?out|evaluat|benchmark|private|shift|scor|halton|boundary|test", shown, re.I)
    assert trial.condition.mounts == ()
