"""A server's tools as a model is offered them. Nothing here loads the MCP SDK until a call is made."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from leadline.agents.mcp.specs import CallBroke, ListedTool, Listing, ServerSpec
from leadline.core.conditions import Tool, ToolResult
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace, awake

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
        try:
            result = session.call(self._listed, arguments)
        except CallBroke as fault:
            # Resuming repeats the call. If it breaks a second session too, it is the agent's own.
            call: Json = {"broke": self.spec.name, "tool": self.name, "arguments": arguments}
            workspace.note(str(fault), call)
            if not (workspace.past and any(step.details == call for step in workspace.past.steps)):
                raise
            result = ToolResult(output=f"{fault}\nThe next call starts a new session.", failed=True)
        details: Json = {"server": self.spec.name, "seconds": round(awake() - began, 4)}
        return result.model_copy(update={"details": details})

    def _session(self, workspace: Workspace) -> "Session":
        from leadline.agents.mcp.sessions import trial_session

        spec = replace(self.spec, condition=replace(workspace.condition, tools=()))
        broken = sum(step.details.get("broke") == spec.name for step in workspace.transcript)
        return workspace.kept(
            ("server", spec.name, broken), partial(trial_session, spec, self._listing, workspace)
        )
