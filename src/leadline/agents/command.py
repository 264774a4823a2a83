"""Any command as an agent: the prompt on standard input, the answer on standard output."""

import os
from pathlib import Path

from pydantic import ConfigDict, Field

from leadline.agents.coding_clis.programs import describe_exit, raise_for_limit, run_program
from leadline.agents.coding_clis.services import URL, Answer
from leadline.agents.coding_clis.tool_routes import plain_routes
from leadline.agents.sources import ProjectAgent, hash_sources
from leadline.core.cases import Input
from leadline.core.errors import AgentCrashed, InputError
from leadline.core.execution import Command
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
    programs: tuple[Path, ...] = Field(
        default=(), description="Installed software: read-only, not in the key"
    )
    version: str = Field(default="", description="Stands for `programs` in the key")
    environment: dict[str, str] = {}

    def identity(self) -> Json:
        settings = self.model_dump(mode="json", include={"command", "version", "environment"})
        return {"protocol": "command/1", **settings, "source": self._hash()}

    def own_files(self) -> tuple[Path, ...]:
        return tuple(map(self._project.path, (*self.source, *self.programs)))

    def check_ready(self) -> None:
        if absent := [str(path) for path in self.own_files() if not path.exists()]:
            raise InputError.listing("These files of the agent are not there", absent)
        for word in self.command:
            is_file = os.path.isfile(self._project.root / word)  # noqa: PTH113 (Path raises on a long word)
            if is_file and not word.startswith("/") and not self._is_shown(word):
                raise InputError(f"The sandbox cannot see {word}. List it under the agent's `source`.")

    def run(self, task: Input, workspace: Workspace) -> str:
        workspace.environment["version"] = self.version or self._hash()
        words = map(self._inside, self.command)
        command = Command(
            ["bash", "--norc", "-c", WITH_TOOL, "agent", TOOL_SOURCE.read_text(encoding="utf-8"), *words],
            stdin="\n\n".join(filter(None, [task.system, task.prompt])),
            environment={"LEADLINE_URL": URL, **self.environment},
            programs=[path.resolve() for path in self.own_files()],
        )
        routes = plain_routes(workspace) | {"/task": lambda *_: Answer.of(task.model_dump(mode="json"))}
        completed = run_program(command, routes, workspace)
        details: Json = {"stderr": completed.stderr} if completed.stderr else {}
        workspace.record(Step(kind="model", text=completed.stdout.strip(), details=details))
        raise_for_limit(completed, workspace)
        if completed.exit_code:
            raise AgentCrashed(f"{self.command[0]} {describe_exit(completed)}")
        return completed.stdout.strip()

    def _is_shown(self, word: str) -> bool:
        return any(Path(word).is_relative_to(path) for path in (*self.source, *self.programs))

    def _inside(self, word: str) -> str:
        return str(self._project.path(word).resolve()) if self._is_shown(word) else word

    def _hash(self) -> str:
        return hash_sources(map(self._project.path, self.source))
