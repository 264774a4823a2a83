"""Passes a coding CLI's model calls to the provider. It holds the key, and pays through the ledger."""

from collections.abc import Iterator, Mapping

from leadline.agents.coding_clis.programs import HttpResponse
from leadline.agents.models.calls import Caller
from leadline.agents.models.replies import ModelReply, Wire
from leadline.agents.models.served import ServedAgent
from leadline.agents.models.transfers import StreamedReply, transfer
from leadline.core.errors import RunStopped, TrialError
from leadline.core.running.workspace import Workspace

PASSED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta", "originator", "x-app")
PASSED_PREFIXES = ("x-codex-", "x-openai-internal-codex-")
# These reach other servers, other models or the account's stored data, or cost what the relay cannot see.
REFUSED_FIELDS = (
    *("mcp_servers", "container", "fallbacks", "speed", "inference_geo"),
    *("background", "conversation", "previous_response_id", "prompt"),
)
CLIENT_TOOLS = (None, "custom", "function", "namespace", "local_shell", "apply_patch")
WEB_TOOLS = ("web_search", "web_fetch")
# The model's and the user's own data, in which any key may occur.
OPAQUE_FIELDS = ("input_schema", "parameters")


class Relay:
    """Each reply is read whole, and retried if need be, before the CLI sees any of it."""

    def __init__(self, agent: ServedAgent, reply_type: type[StreamedReply], workspace: Workspace) -> None:
        self.last_reply: ModelReply | None = None
        self._agent = agent
        self._reply_type = reply_type
        self._workspace = workspace
        self._caller = Caller(agent, workspace)
        # Now, as loading the SDK later would use up the running CLI's time.
        self._client = agent.connect(workspace)

    def __call__(self, request: Wire, headers: Mapping[str, str]) -> HttpResponse:
        if objection := next(self._objections(request), None):
            self._workspace.note(f"The relay refused a model call: {objection}", {"refused": objection})
            return HttpResponse.refusal(objection)
        self._confine(request)
        if not self.last_reply:
            self._note_effort(request)
        done = transfer(
            self._caller, self._client, self._reply_type, request, self._workspace, _passed(headers)
        )
        self.last_reply = reply = done.reply
        answer = HttpResponse.of_events(done.received) if done.streamed else HttpResponse.of(done.received[0])
        # A streamed key may come in pieces, so the assembled reply is searched as well.
        seen = [answer.body.decode(), reply.text, reply.reasoning, repr(reply.calls)]
        if any(self._caller.redact(text) != text for text in seen):
            raise TrialError("The provider's reply held the API key, so it was kept from the sandbox.")
        return answer

    def _note_effort(self, request: Wire) -> None:
        """A CLI picks its own effort by default, and may quietly swap one that its model lacks."""
        asked = self._agent.effort
        sent = str(
            (request.get("output_config") or request.get("reasoning") or {}).get("effort") or "default"
        )
        self._workspace.environment["effort_sent"] = sent
        if asked not in ("default", sent):
            raise RunStopped(
                f"At effort={asked} the CLI would send {self._agent.id} the effort {sent}. Use effort={sent}."
            )

    def _objections(self, request: Wire) -> Iterator[str]:
        if request.get("model") != self._agent.id:
            yield f"only the model {self._agent.id} is served."
        yield from (f"`{name}` is not served." for name in REFUSED_FIELDS if request.get(name))
        if request.get("service_tier") not in (None, "auto", "default", "standard_only"):
            yield "only the standard service tier is served."
        for tool in _tools(request):
            runs_here = tool.get("type") in CLIENT_TOOLS or tool.get("execution") == "client"
            if not (runs_here or (self._workspace.condition.network and _is_web_tool(tool))):
                yield f"the provider's tool {str(tool.get('type'))[:80]} is outside this condition."
        if any(map(_points_outside, _objects(request))):
            yield "files must be sent inline, not by address or id."

    def _confine(self, request: Wire) -> None:
        condition = self._workspace.condition
        if not condition.tools:
            # Codex has tools that no setting switches off.
            request.pop("tools", None)
            request.pop("tool_choice", None)
            if isinstance(items := request.get("input"), list):
                request["input"] = [
                    item for item in items if not (isinstance(item, dict) and "tools" in item)
                ]
        allowed = condition.network.allow if condition.network else ()
        domains = [host.removeprefix("*.").partition(":")[0] for host in allowed]
        for tool in filter(_is_web_tool, list(_tools(request))):
            tool.pop("blocked_domains", None)
            only = {"allowed_domains": domains}
            tool |= only if "messages" in request else {"filters": only}


def _passed(headers: Mapping[str, str]) -> dict[str, str]:
    """The CLI's API version and features."""
    return {
        name: value
        for name, value in headers.items()
        if (name in PASSED_HEADERS or name.startswith(PASSED_PREFIXES))
        and value.isascii()
        and value.isprintable()
    }


def _objects(request: Wire) -> Iterator[Wire]:
    """Every object of the API's own, at any depth: tools may also be added in mid-conversation."""
    waiting: list[object] = [request]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif isinstance(value, dict) and value.get("type") != "tool_use":
            yield value
            waiting += [inner for name, inner in value.items() if name not in OPAQUE_FIELDS]


def _tools(request: Wire) -> Iterator[Wire]:
    for each in _objects(request):
        listed = each["tools"] if isinstance(each.get("tools"), list) else []
        yield from (tool for tool in [*listed, each.get("definition")] if isinstance(tool, dict))


def _is_web_tool(tool: Wire) -> bool:
    return str(tool.get("type")).startswith(WEB_TOOLS)


def _points_outside(part: Wire) -> bool:
    address = part.get("image_url") or part.get("file_url") or "data:"
    return part.get("type") == "url" or bool(part.get("file_id")) or not str(address).startswith("data:")
