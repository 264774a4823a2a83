"""A condition's tools for a program in the sandbox: as plain HTTP, and as an MCP server."""

from collections.abc import Mapping, Sequence
from functools import partial

from leadline.agents.coding_clis.services import Answer, Route
from leadline.agents.models.replies import Wire
from leadline.core.conditions import Tool
from leadline.core.running.workspace import Workspace

MCP_NAME = "leadline"
MCP_PATH = "/mcp"
MCP_VERSION = "2025-06-18"
METHOD_NOT_FOUND, INVALID_PARAMETERS = -32601, -32602


def plain_routes(workspace: Workspace) -> dict[str, Route]:
    def call(name: str, arguments: Wire, _: Mapping[str, str]) -> Answer:
        return Answer.of(workspace.call(name, **arguments).model_dump(include={"output", "failed"}))

    tools = workspace.condition.tools
    routes: dict[str, Route] = {f"/tools/{tool.name}": partial(call, tool.name) for tool in tools}
    return routes | {"/tools": lambda *_: Answer.of(_listing(tools))}


def mcp_route(workspace: Workspace, tools: Sequence[Tool]) -> Route:
    """The part of MCP's streamable HTTP transport that a server of tools alone needs."""

    def answer(message: Wire, _: Mapping[str, str]) -> Answer:
        if "id" not in message:
            return Answer(202)
        return Answer.of({"jsonrpc": "2.0", "id": message["id"], **_respond(message, workspace, tools)})

    return answer


def _respond(message: Wire, workspace: Workspace, tools: Sequence[Tool]) -> Wire:
    match message:
        case {"method": "initialize"}:
            server = {"serverInfo": {"name": MCP_NAME, "version": "1"}, "capabilities": {"tools": {}}}
            return {"result": {"protocolVersion": MCP_VERSION, **server}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": _listing(tools)}}
        case {"method": "tools/call", "params": {"name": str(name)} as params}:
            arguments = params.get("arguments") or {}
            if not isinstance(arguments, dict):
                return {"error": {"code": INVALID_PARAMETERS, "message": "The arguments must be an object."}}
            result = workspace.call(name, **arguments)
            return {
                "result": {"content": [{"type": "text", "text": result.output}], "isError": result.failed}
            }
    return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}


def _listing(tools: Sequence[Tool]) -> list[Wire]:
    return [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters} for tool in tools
    ]
