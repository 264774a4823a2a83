"""A server as a condition names it, and what it says of itself."""

import importlib.util
import os
from dataclasses import dataclass

from leadline.agents.sources import OwnProgram
from leadline.core.cells import Server
from leadline.core.conditions import Condition
from leadline.core.errors import InputError, TrialError
from leadline.core.records import Frozen, Json


class CallBroke(TrialError):
    """The server hung or died in a call, which may be that call's doing."""


class ListedTool(Frozen):
    name: str
    description: str = ""
    parameters: Json


class Listing(Frozen):
    """What a server says of itself."""

    instructions: str = ""
    tools: tuple[ListedTool, ...]
    has_resources: bool = False

    def by_name(self, only: tuple[str, ...] = ()) -> dict[str, ListedTool]:
        return {tool.name: tool for tool in self.tools if not only or tool.name in only}


# Leadline's own tool for a server that has resources. These words are in paid keys.
READER = ListedTool(
    name="read_resource",
    description="Read one of this server's resources, or with no `uri` list them.",
    parameters={"type": "object", "properties": {"uri": {"type": "string"}}},
)


@dataclass(frozen=True)
class ServerSpec:
    name: str
    config: Server
    label: str
    program: OwnProgram
    condition: Condition
    """The mounts, hosts, limits and Python that it runs with."""

    @property
    def token(self) -> str:
        return os.environ.get(self.config.token_variable or "", "").strip()

    def require_ready(self) -> None:
        if importlib.util.find_spec("mcp") is None:
            raise InputError(f"The server '{self.name}' needs the MCP SDK. Run: pip install 'leadline[mcp]'")
        if (variable := self.config.token_variable) and not self.token:
            raise InputError(
                f"The server '{self.name}' needs a token. Set the environment variable {variable}."
            )
        self.program.require_files(f"server '{self.name}'")
