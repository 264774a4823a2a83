"""Any command as an agent: the prompt on standard input, the answer on standard output."""

from pathlib import Path

from pydantic import ConfigDict, Field

from leadline.agents.coding_clis.programs import (
    URL,
    HttpResponse,
    describe_exit,
    plain_routes,
    raise_for_limit,
    run_program,
)
from leadline.agents.sources import OwnProgram, ProjectAgent, hash_sources
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed
from leadline.core.execution import Command
from leadline.core.programs import hash_programs
from leadline.core.records import Json, Step
from leadline.core.running.workspace import Workspace

TOOL_SOURCE = Path(__file__).parent / "inside" / "tool.py"
WITH_TOOL = (
    'mkdir "$HOME/bin" && printf %s "$1" > "$HOME/bin/leadline-tool" && chmod +x "$HOME/bin/leadline-tool" '
    '&& shift && PATH="$PATH:$HOME/bin" exec "$@"'
)


class CommandAgent(ProjectAgent):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: tuple[str, ...] = Field(min_length=1)
    source: tuple[Path, ...] = Field(default=(), description="Files and folders: read-only, and in the key")
    programs: tuple[Path, ...] = Field(default=(), description="Installed software, likewise")
    version: str = Field(default="", description="A label in the key, for what it runs from /usr")
    environment: dict[str, str] = {}

    def identity(self) -> Json:
        settings = self.model_dump(mode="json", include={"command", "version", "environment"})
        if programs := hash_programs(self._project, self.programs, (*self.source, *self.unkeyed)):
            settings["programs"] = programs
        return {"protocol": "command/1", **settings, "source": self._hash()}

    def own_files(self) -> tuple[Path, ...]:
        return tuple(map(self._project.path, (*self.source, *self.programs)))

    def check_ready(self) -> None:
        self._program.require_files("agent")

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.environment["version"] = self.version or self._hash()
        words = self._program.argv
        command = Command(
            ["bash", "--norc", "-c", WITH_TOOL, "agent", TOOL_SOURCE.read_text(encoding="utf-8"), *words],
            stdin="\n\n".join(filter(None, [task.system, task.prompt])),
            environment={"LEADLINE_URL": URL, **self.environment},
            programs=self._program.folders,
        )
        routes = plain_routes(workspace) | {"/task": lambda *_: HttpResponse.of(task.model_dump(mode="json"))}
        completed = run_program(command, routes, workspace)
        details: Json = {"stderr": completed.stderr} if completed.stderr else {}
        workspace.record(Step(kind="model", text=completed.stdout.strip(), details=details))
        raise_for_limit(completed, workspace)
        if completed.exit_code:
            raise AgentCrashed(f"{self.command[0]} {describe_exit(completed)}")
        return completed.stdout.strip()

    @property
    def _program(self) -> OwnProgram:
        return OwnProgram(self._project, self.command, (*self.source, *self.programs))

    def _hash(self) -> str:
        return hash_sources(map(self._project.path, self.source))
