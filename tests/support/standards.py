"""A copy of the built-in `standards` study, run in the test's own process."""

import json
import logging
import shutil
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from leadline.cli import main
from leadline.core.running.budget import Ledger
from leadline.core.storage.project import Project
from leadline.operations.config.selection import select
from leadline.operations.running import run_missing
from tests.support.needs import REPOSITORY, shared_data


class Standards:
    def __init__(self, folder, monkeypatch):
        for name in ("conf", "gold/standards"):
            shutil.copytree(REPOSITORY / name, folder / name)
        (folder / "params.yaml").write_text("studies:\n  standards: {}\n")
        monkeypatch.chdir(folder)
        self.folder = folder

    def write(self, relative, text):
        (self.folder / relative).write_text(textwrap.dedent(text))

    def edit(self, relative, old, new):
        path = self.folder / relative
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def add_agent(self, name, target, listed=True, **fields):
        self.write(f"conf/model/{name}.yaml", json.dumps({"_target_": f"leadline.agents.{target}", **fields}))
        if listed:
            self.edit("gold/standards/policy.yaml", "agents:\n", f"agents:\n  {name}: advise\n")

    def add_function(self, name, listed=True, **config):
        """One of the advisors in advisors.py."""
        function = f"{Path(__file__).with_name('advisors.py')}:{name}"
        self.add_agent(name, "function.FunctionAgent", listed, function=function, config=config)

    def run(self, *words, max_usd=0):
        selection = select(Project.find(), words)
        run_missing([selection], Ledger(Ledger.new_path(selection.study.project.store.ledgers), max_usd))
        return selection.planned()

    def stored(self):
        return select(Project.find(), []).stored()

    def one(self, *words, case="soil-baseline", **options):
        [result] = self.run(*words, f"cases=[{case}]", **options).results
        return result

    def stored_text(self):
        return "".join(path.read_text() for path in (self.folder / ".leadline" / "store").rglob("*.json*"))


def leadline(*words, expect=0):
    """The real command, without the start-up of a new process."""
    log = logging.getLogger("leadline")
    before = log.handlers, log.propagate, log.level
    try:
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    finally:
        log.handlers, log.propagate, log.level = before
    assert done.exit_code == expect, done.output
    return done


def original():
    """The overrides for the original cases, profile, snapshot and ranking."""
    folder = shared_data("advisor")
    return [
        f"study.cases='{folder}/cases.yaml'",
        f"study.snapshot='{folder}/snapshot.jsonl'",
        *("model=advisor", f"model.ranking='{folder}/ranking.yaml'"),
    ]


def five(result):
    """outcome_matches, stopped_correctly, grounding_passed, expected_recall, no_wrong_recommendations."""
    return tuple(score.value for name, score in result.grade.scores.items() if name != "correct")


@pytest.fixture
def standards(tmp_path, monkeypatch):
    return Standards(tmp_path, monkeypatch)
