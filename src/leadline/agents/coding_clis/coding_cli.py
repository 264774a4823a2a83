"""What Claude Code and Codex share: a pinned program that runs in the sandbox, and a relay outside."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from leadline.agents.coding_clis.programs import (
    MCP_PATH,
    answer_mcp,
    describe_exit,
    raise_for_limit,
    run_program,
)
from leadline.agents.coding_clis.relay import Relay
from leadline.agents.models.faults import Flagged
from leadline.agents.models.replies import Wire
from leadline.agents.models.served import ServedAgent
from leadline.agents.models.transfers import StreamedReply
from leadline.agents.sources import ProjectAgent
from leadline.core.agents import Role
from leadline.core.cases import Input
from leadline.core.conditions import Condition, Tool
from leadline.core.errors import InputError, TrialError
from leadline.core.execution import Command
from leadline.core.records import Json, Step, encodable
from leadline.core.running.workspace import Workspace, cut

SHELL = "bash"
"""The name that a transcript gives to any agent's shell. Its argument is `command`."""
NO_RESULT = "[the run ended before this call did]"
# In every paid key. Raise it only if a CLI is started in a way that changes what its model sees.
PROTOCOL_VERSION = 1
VERSION_SECONDS = 120
WITH_SKILLS = 'mkdir -p "$HOME/$0" && ln -s "$DATA_DIR/skills" "$HOME/$0/skills" && exec "$@"'
# The relay decides when a call has taken too long, so the CLI must not give up first.
PATIENCE_MS = 24 * 3600 * 1000


class EventReader(ABC):
    """Reads the lines of JSON that a coding CLI prints."""

    def __init__(self) -> None:
        self.answer: str | None = None
        """The last message, once the CLI has reported success."""
        self.failure = ""
        self.unread_lines = 0
        self._running: dict[str, Step] = {}

    def feed(self, line: str) -> list[Step]:
        """The tool calls that this line completes. A line may be torn, or come from standard error."""
        try:
            event = json.loads(line.lstrip("\ufeff"), parse_constant=str)
            return self._take(json.loads(encodable(json.dumps(event, ensure_ascii=False))))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            self.unread_lines += bool(line.strip())
            return []

    def unfinished(self) -> list[Step]:
        return [
            step.model_copy(update={"text": NO_RESULT, "failed": True}) for step in self._running.values()
        ]

    @abstractmethod
    def _take(self, event: Wire) -> list[Step]: ...


class CodingCli(ServedAgent, ProjectAgent):
    role: ClassVar[Role] = "agent"
    package: ClassVar[str]
    reply_type: ClassVar[type[StreamedReply]]
    relay_path: ClassVar[str]
    skills_home: ClassVar[str]
    """Where, under its home folder, the CLI looks for its user's skills."""
    offers_skills: ClassVar[bool] = True

    version: str = Field(description="The CLI's version. Any other is refused")
    program: str = Field(description="A path from the project's folder, or a name on PATH")

    @abstractmethod
    def command(self, program: Path, task: Input, condition: Condition) -> Command: ...

    @abstractmethod
    def events(self) -> EventReader: ...

    def native(self, program: Path) -> Path:
        """The executable itself, where the installed command is only a launcher."""
        return program

    def identity(self) -> Json:
        return {
            "protocol": f"{self.package}/{PROTOCOL_VERSION}",
            "version": self.version,
            **super().identity(),
        }

    def check_ready(self) -> None:
        if self.service_tier == "flex":
            raise InputError(
                "A coding CLI has no flex tier, as waiting for it would use up the trial's time."
            )
        found = _version_of(program := self._locate(), program.stat().st_mtime_ns)
        if found != self.version:
            cure = f"To test the installed one, set model.version={found}. " if found else ""
            problem = f"is version {found}, not {self.version}" if found else "does not report its version"
            raise InputError(f"{self.program} {problem}. {cure}{self._installation()}")
        super().check_ready()

    def run(self, task: Input, workspace: Workspace) -> str:
        relay, events = Relay(self, self.reply_type, workspace), self.events()
        workspace.environment[self.package] = self.version
        tools = partial(answer_mcp, workspace, outside_tools(workspace.condition))
        command = self.command(self._locate(), task, workspace.condition)
        if workspace.condition.additions.skills:
            command = replace(
                command, argv=["bash", "--norc", "-c", WITH_SKILLS, self.skills_home, *command.argv]
            )
        command = replace(command, on_line=lambda line: _record(events.feed(line), workspace))
        try:
            completed = run_program(command, {self.relay_path: relay, MCP_PATH: tools}, workspace)
        except Flagged as flagged:
            workspace.note(f"The model refused to go on. {flagged}")
            return ""
        finally:
            _record(events.unfinished(), workspace)
        if events.answer is not None and relay.last_reply:
            return events.answer
        raise_for_limit(completed, workspace)
        if relay.last_reply:
            relay.last_reply.raise_for_limit()
            if relay.last_reply.ending == "refused":
                return relay.last_reply.text
        cause = f"failed: {events.failure}" if events.failure else describe_exit(completed)
        raise TrialError(f"{self.package} {cause}")

    def _locate(self) -> Path:
        named = self._project.path(self.program).absolute() if "/" in self.program else self.program
        found = shutil.which(named)
        if found is None:
            raise InputError(f"{self.program} is not there. {self._installation()}")
        return self.native(Path(found).resolve())

    def _installation(self) -> str:
        return f"Install the pinned version with: npm install --prefix .tools {self.package}@{self.version}"


def has_shell(condition: Condition) -> bool:
    return any(tool.name == SHELL for tool in condition.tools)


def outside_tools(condition: Condition) -> list[Tool]:
    """A CLI brings its own shell. It gets the condition's other tools through MCP."""
    return [tool for tool in condition.tools if tool.name != SHELL]


def _record(steps: list[Step], workspace: Workspace) -> None:
    for step in steps:
        shortened = cut(step.text, workspace.condition.limits.output_characters)
        workspace.record(step.model_copy(update={"text": shortened}))


@cache
def _version_of(program: Path, _modified: int) -> str | None:
    with tempfile.TemporaryDirectory() as home:
        try:
            done = subprocess.run(
                [program, "--version"],
                env={"HOME": home, "PATH": os.defpath},
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=VERSION_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired):
            return None
    found = re.search(r"\d+\.\d+\.\d+\S*", done.stdout.decode(errors="replace"))
    return found[0] if found else None
