"""The ceiling of a harmonization study."""

from typing import ClassVar

from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.disk.files import write_texts
from leadline.core.running.workspace import Workspace
from leadline.studies.harmonization.mappings.entries import as_entry


class Oracle(Agent):
    """Hands in the gold bundle, or the gold code and mapping. The code is then run like anyone's."""

    role: ClassVar[Role] = "ceiling"
    kinds = ("harmonization",)

    def run(self, task: Input, workspace: Workspace) -> str:
        files = dict(as_entry(task.solution))
        write_texts(workspace.folder, files)
        return f"Wrote {', '.join(files)}."
