"""A copy of the built-in `standards` study, run in the test's own process."""

import json
import shutil
import textwrap
from pathlib import Path

import pytest

from tests.support.lab import Lab, command
from tests.support.needs import REPOSITORY, shared_data


class StandardsLab(Lab):
    max_usd = 0
    run = Lab.evaluate

    def __init__(self, folder, monkeypatch):
        for name in ("conf", "gold/standards"):
            shutil.copytree(REPOSITORY / name, folder / name)
        (folder / "params.yaml").write_text("studies:\n  standards: {}\n")
        monkeypatch.chdir(folder)
        super().__init__(folder)

    def write(self, relative, text):
        super().write(relative, textwrap.dedent(text))

    def add_agent(self, name, target, listed=True, **fields):
        self.write(f"conf/model/{name}.yaml", json.dumps({"_target_": f"leadline.agents.{target}", **fields}))
        if listed:
            self.edit("gold/standards/policy.yaml", "agents:\n", f"agents:\n  {name}: advise\n")

    def add_function(self, name, listed=True, **config):
        """One of the advisors in advisors.py."""
        function = f"{Path(__file__).with_name('advisors.py')}:{name}"
        self.add_agent(name, "function.FunctionAgent", listed, function=function, config=config)

    def one(self, *words, case="soil-baseline", **options):
        [result] = self.run(*words, f"cases=[{case}]", **options).results
        return result

    def stored_text(self):
        return "".join(path.read_text() for path in (self.folder / ".leadline" / "store").rglob("*.json*"))


leadline = command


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
    return StandardsLab(tmp_path, monkeypatch)
