"""A server's tools as a model is offered them. Nothing here loads the MCP SDK until a call is made."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from leadline.agents.mcp.specs import ListedTool, Listing, ServerSpec
from leadline.core.clock import awake
from leadline.core.conditions import Tool, ToolResult
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace

if TYPE_CHECKING:
    from leadline.agents.mcp.sessions import Session

LONGEST_NAME = 64


class ServerTool(Tool):
    def __init__(self, spec: ServerSpec, listed: ListedTool, listing: Listing) -> None:
        self.spec, self._listed, self._listing = spec, listed, listing
        self.name = re.sub(r"[^\w-]", "_", f"{spec.name}__{listed.name}", flags=re.ASCII)[:LONGEST_NAME]
        self.description, self.parameters = listed.description, listed.parameters

    def identity(self) -> Json:
        return {**super().identity(), "server": self.spec.label}

    def prepare(self, workspace: Workspace) -> None:
        self._session(workspace)

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        session, began = self._session(workspace), awake()
        result = session.call(self._listed.name, arguments)
        details: Json = {"server": self.spec.name, "seconds": round(awake() - began, 4)}
        return result.model_copy(update={"details": details})

    def _session(self, workspace: Workspace) -> "Session":
        from leadline.agents.mcp.sessions import trial_session

        spec = replace(self.spec, condition=replace(workspace.condition, tools=()))
        return workspace.kept(("server", spec.name), partial(trial_session, spec, self._listing, workspace))
