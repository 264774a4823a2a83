"""Gold code and agent code run alike: `python harmonize.py` in an empty sandbox with the raw files."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from leadline.core.agents import Agent, Role
from leadline.core.cases import Input
from leadline.core.disk.files import write_texts
from leadline.core.errors import InputError
from leadline.core.execution import Command, Completed
from leadline.core.hashing import hash_json
from leadline.core.records import Json, Step
from leadline.core.running.workspace import Workspace, cut
from leadline.sandbox.libraries import installations

SCRIPT = "harmonize.py"
TABLE = "harmonized.csv"
LOCATIONS = "locations.csv"
MAPPING = "mapping.json"
BUNDLE = "bundle.json"

RAN = "The program ran to its end."
# In the key of every execution. Raise it if a program would run differently than before.
PROTOCOL_VERSION = 1

Program = dict[str, str]
"""File name to Python source."""


@dataclass(frozen=True)
class Interpreter:
    """The sandbox's own Python, or one that the user names for gold code."""

    path: Path | None = None

    @classmethod
    def named(cls, path: Path) -> "Interpreter":
        if not path.is_file():
            raise InputError(f"corpus.python is {path}, which is not a file. Give an interpreter's path.")
        return cls(path.parent.resolve() / path.name)

    @property
    def digest(self) -> str | None:
        """Stands for its version and installed packages."""
        if self.path is None:
            return None
        installed = self.path.parents[1].glob("lib/*/*-packages/*.*-info")
        return hash_json(sorted(each.parts[-3:] for each in installed))

    def command(self, *, trusted: bool = False) -> Command:
        if self.path is None:
            return Command(["python", SCRIPT], trusted=trusted)
        return Command([str(self.path), SCRIPT], trusted=trusted, programs=installations(self.path))


def verdict(completed: Completed) -> str:
    if completed.timed_out:
        return "The program ran out of time."
    if completed.exit_code:
        return f"The program ended with status {completed.exit_code}: {cut(completed.stderr.strip(), 2000)}"
    return RAN


class Rerun(Agent):
    """Runs the program in its input. Its answer is `RAN`, or what went wrong."""

    interpreter: Interpreter = Field(default=Interpreter())

    def identity(self) -> Json:
        return {"protocol": f"rerun/{PROTOCOL_VERSION}", "interpreter": self.interpreter.digest}

    def run(self, task: Input, workspace: Workspace) -> str:
        write_texts(workspace.folder, {name: str(source) for name, source in task.data.items()})
        answer = verdict(workspace.execute(self.interpreter.command()))
        workspace.record(Step(kind="note", text=f"python {SCRIPT}", failed=answer != RAN))
        return answer


class TrustedRerun(Rerun):
    """For the programs of shipped baselines and ceilings, which may run where there is no sandbox."""

    role: ClassVar[Role] = "baseline"
