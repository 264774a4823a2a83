"""The tool loop that every model API shares."""

import json
from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from leadline.agents.models.calls import Caller
from leadline.agents.models.replies import Reply, ToolCall, Wire
from leadline.agents.models.served import ServedAgent
from leadline.core.cases import Input
from leadline.core.conditions import ToolResult
from leadline.core.errors import TrialError
from leadline.core.records import Json, Step, encodable
from leadline.core.running.workspace import Workspace

# In every paid key. Raise it only if a model would be shown something else than before.
PROTOCOL_VERSION = 1
SETTINGS = {"max_tokens", "temperature", "top_p", "top_k", "seed"}
NO_OUTPUT = "(no output)"

Answered = list[tuple[ToolCall, ToolResult]]


class LoopAgent(ServedAgent):
    """Calls the model and runs the tools that it asks for, until it asks for none."""

    reply_type: ClassVar[type[Reply]]

    max_tokens: int | None = Field(default=None, gt=0, description="For each reply, thinking included")
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, description="For the first repeat; each later one adds 1")

    @abstractmethod
    def unsupported(self) -> set[str]:
        """The settings that this endpoint does not take."""

    @abstractmethod
    def first_request(self, task: Input, workspace: Workspace) -> Wire: ...

    @abstractmethod
    def next_messages(self, reply: Reply, answered: Answered) -> list[Wire]: ...

    def settings(self) -> Json:
        return self.model_dump(include=SETTINGS - self.unsupported(), exclude_none=True)

    def identity(self) -> Json:
        protocol = f"{self.provider.name}/{PROTOCOL_VERSION}"
        return {"protocol": protocol, **super().identity(), **self.settings()}

    def run(self, task: Input, workspace: Workspace) -> str:
        if ignored := self.model_dump(include=self.unsupported(), exclude_none=True):
            workspace.environment["unsupported"] = ignored
        caller = Caller(self, workspace)
        request = self.first_request(task, workspace)
        said = ""
        while True:
            reply = caller.call(self.reply_type, request).reply
            reply.raise_for_limit()
            if reply.ending is None:
                raise TrialError(self.redact(f"The provider broke off the reply: {reply.stop_reason}."))
            said = self.redact(reply.text) or said
            if reply.ending == "refused":
                workspace.note("The model refused to go on.")
                return self.redact(reply.text)
            if reply.ending == "complete" and not reply.calls:
                return said
            answered = [(call, self._use_tool(call, workspace)) for call in reply.calls]
            request["messages"] += self.next_messages(reply, answered)

    def _use_tool(self, call: ToolCall, workspace: Workspace) -> ToolResult:
        name, written = self.redact(call.name), encodable(self.redact(call.arguments))
        arguments = parse_arguments(written)
        if arguments is not None:
            return workspace.call(name, **arguments)
        problem = "The arguments must be one JSON object."
        workspace.record(Step(kind="tool", tool=name, arguments={"text": written}, text=problem, failed=True))
        return ToolResult(output=problem, failed=True)


def parse_arguments(written: str) -> Json | None:
    try:
        arguments = json.loads(written or "{}", parse_constant=str)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
