"""A server as a condition names it, and what it says of itself."""

import importlib.util
import os
from dataclasses import dataclass

from leadline.agents.sources import OwnProgram
from leadline.core.cells import Server
from leadline.core.conditions import Condition
from leadline.core.errors import InputError
from leadline.core.records import Frozen, Json


class ListedTool(Frozen):
    name: str
    description: str = ""
    parameters: Json


class Listing(Frozen):
    """What a server says of itself."""

    instructions: str = ""
    tools: tuple[ListedTool, ...]


@dataclass(frozen=True)
class ServerSpec:
    name: str
    config: Server
    label: str
    program: OwnProgram
    condition: Condition
    """The mounts, hosts, limits and Python that it runs with."""

    def require_ready(self) -> None:
        if importlib.util.find_spec("mcp") is None:
            raise InputError(f"The server '{self.name}' needs the MCP SDK. Run: pip install 'leadline[mcp]'")
        if (variable := self.config.token_variable) and not os.environ.get(variable):
            raise InputError(
                f"The server '{self.name}' needs a token. Set the environment variable {variable}."
            )
        self.program.require_files(f"server '{self.name}'")
