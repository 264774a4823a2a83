"""The baseline as an agent."""

from pathlib import Path
from typing import ClassVar

from leadline.builtin.soil.baseline.curating import curate
from leadline.builtin.soil.baseline.harmonizing import harmonize
from leadline.builtin.soil.baseline.matching import Package
from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.disk.files import write_texts
from leadline.core.hashing import hash_source
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.studies.harmonization import bundles, similarity
from leadline.studies.harmonization.memo import json_text
from leadline.studies.harmonization.outputs import CURATOR
from leadline.studies.harmonization.programs import BUNDLE, SCRIPT, Interpreter, verdict


class StringMatching(Agent):
    """Picks files and columns by the words in their names. It reads its mounts, and ignores the skills."""

    role: ClassVar[Role] = "baseline"
    kinds = ("harmonization",)

    def identity(self) -> Json:
        sources = [*Path(__file__).parent.glob("*.py"), Path(bundles.__file__), Path(similarity.__file__)]
        return {**super().identity(), "source": {path.name: hash_source(path) for path in sorted(sources)}}

    def run(self, task: Input, workspace: Workspace) -> str:
        mounts = {mount.name: mount.folder() for mount in workspace.condition.mounts}
        package = Package(mounts["raw"], task.data)
        if task.data["stage"] == CURATOR:
            bundle = curate(package, mounts.get("exemplars"))
            write_texts(workspace.folder, {BUNDLE: json_text(bundle)})
            return str(bundle["curator_decision"])
        files = harmonize(package, mounts["bundle"] / BUNDLE)
        write_texts(workspace.folder, files)
        return verdict(workspace.execute(Interpreter().command())) if SCRIPT in files else "EXCLUDE"
