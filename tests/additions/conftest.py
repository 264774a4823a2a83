import shutil
from pathlib import Path

import pytest

from tests.budget.conftest import server  # noqa: F401
from tests.support import needs
from tests.support.small_study import ReadinessLab
from tests.support.speed import share_cache

CATALOG = {"command": ["python", "server/main.py"], "source": ["server"]}


class AdditionsLab(ReadinessLab):
    def condition(self, name="ours", **keys):
        setting = {"kind": "readiness", "data": "release", "tools": ["bash"], **keys}
        self.write(f"conf/condition/{name}.yaml", setting)

    def skill(self, version, words="Use max(eggs).", folder="skills/ocean-sql"):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        front = f"name: ocean-sql\ndescription: How to query tows.\nmetadata: {{version: '{version}'}}"
        (self.folder / folder / "SKILL.md").write_text(f"---\n{front}\n---\n{words}\n")

    def one(self, *words):
        """The outcome of the first question under the team's condition."""
        (result,) = self.run("condition=ours", "cases=[Q1]", *words).results
        return result.records[0].outcome


@pytest.fixture
def lab(tmp_path, server):  # noqa: F811
    needs.program("bwrap")
    lab = AdditionsLab(tmp_path / "lab")
    share_cache(lab.folder)
    (lab.folder / "server").mkdir()
    shutil.copy(Path(__file__).with_name("catalog_server.py"), lab.folder / "server/main.py")
    lab.skill("1.0")
    return lab
