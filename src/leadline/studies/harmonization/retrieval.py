"""The tool with which a curator gets its package. Its wording is part of a paid trial's key."""

from dataclasses import replace

from leadline.core.conditions import Mount, Tool, ToolResult
from leadline.core.execution import Command
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.studies.harmonization.config import RETRIEVE
from leadline.studies.harmonization.corpus.datasets import Dataset
from leadline.studies.harmonization.corpus.packages import normal_doi

COPY = 'mkdir -p raw && cp -fRL "$DATA_DIR/raw/." raw'


class Retrieve(Tool):
    """Serves one dataset's package from the study's own copy, and knows of no other."""

    name = RETRIEVE
    description = (
        "Retrieve a data package from the archive. Its files, and the archive's metadata if there is any, "
        "are put under /workspace/raw and listed."
    )
    parameters: Json = {
        "type": "object",
        "properties": {"identifier": {"type": "string", "description": "The package's identifier or DOI."}},
        "required": ["identifier"],
        "additionalProperties": False,
    }

    def __init__(self, dataset: Dataset, files: Mount) -> None:
        self._dataset, self._files = dataset, files

    def identity(self) -> Json:
        return {**super().identity(), "package": self._files.digest}

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        asked, dataset = str(arguments.get("identifier")).strip(), self._dataset
        if asked != dataset.identifier and not (dataset.doi and normal_doi(asked) == dataset.doi):
            return ToolResult(
                output="Give the task's package as `identifier`. No other is here.", failed=True
            )
        # The copy is made in the sandbox, where a link that the agent left leads to none of the host's files.
        command = Command(["bash", "--norc", "-c", COPY], trusted=True)
        condition = replace(workspace.condition, mounts=(self._files,))
        copied = workspace.sandbox.run(
            command, workspace.folder, condition, workspace.seconds_left, workspace.stop
        )
        workspace.check_time()
        if copied.exit_code:
            return ToolResult(output=f"The package could not be saved. {copied.stderr}", failed=True)
        return ToolResult(
            output="\n".join(f"/workspace/raw/{name}" for name in sorted(dataset.package.shown))
        )
