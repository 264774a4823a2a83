import shutil
from pathlib import Path

import pytest
import yaml

from tests.budget.conftest import Lab, server  # noqa: F401
from tests.support import needs

CATALOG = {"command": ["python", "server/main.py"], "source": ["server"]}


class TeamLab(Lab):
    def condition(self, name="ours", **keys):
        setting = {"kind": "readiness", "data": "release", "tools": ["bash"], **keys}
        (self.folder / f"conf/condition/{name}.yaml").write_text(yaml.safe_dump(setting))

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
    lab = TeamLab(tmp_path / "lab")
    (lab.folder / "server").mkdir()
    shutil.copy(Path(__file__).with_name("catalog_server.py"), lab.folder / "server/main.py")
    lab.skill("1.0")
    return lab
