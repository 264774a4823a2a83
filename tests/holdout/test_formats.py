"""What earlier versions froze, scored and accepted still opens, and buys nothing again.

Each format-N folder is a synthetic project as `leadline gate --accept` and `leadline export inspect` left it.
A new format adds a folder, and leaves the old ones alone.
"""

import json
import shutil
from pathlib import Path

import pytest

from leadline import upgrade
from tests.support import needs
from tests.support.standards import leadline

PRIVATE = Path(".leadline/private/main/1")


@pytest.fixture(autouse=True, params=["format-1"])
def project(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "project"))
    upgrade()


def test_the_seed_gives_the_frozen_sets_byte_for_byte():
    frozen = {path: path.read_bytes() for path in PRIVATE.glob("*.csv")}
    for path in frozen:
        path.unlink()
    record = json.loads(leadline("prepare", "--json").stdout)
    assert (record["valid"], record["seed"], record["scorings"]) == (True, "private", 2)
    assert {path: path.read_bytes() for path in frozen} == frozen and len(frozen) == 3


@pytest.mark.parametrize(
    ("words", "scores"), [((), 16), (("model=mine,twin", "--baseline", "gold/main/two-cells.json"), 32)]
)
def test_the_stored_trials_give_the_accepted_baseline(words, scores):
    done = leadline("gate", "--json", *words)
    assert "0 done, 4 reused" in done.stderr
    assert json.loads(done.stdout)["compared"] == scores


def test_the_exported_log_gives_the_accepted_baseline():
    needs.module("inspect_ai")
    assert json.loads(leadline("gate", "--json", "run.eval").stdout)["compared"] == 16
