"""The files that make up a user's own agent."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import PrivateAttr

from leadline.core.agents import Agent
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_json, hash_source
from leadline.core.storage.project import Project
from leadline.core.user_modules import current_project
from leadline.sandbox.libraries import installations


def _own_project() -> Project:
    """The project whose `conf/` is being read; for an agent that is made by hand, the working folder."""
    current = current_project.get()
    return current if isinstance(current, Project) else Project(Path(), Path())


class ProjectAgent(Agent):
    """An agent whose settings name files. Their paths start at its project's folder."""

    _project: Project = PrivateAttr(default_factory=_own_project)


def hash_sources(paths: Iterable[Path]) -> str:
    """The hash of these files' names and content, wherever the project lies."""
    hashes = []
    for path in paths:
        if not path.exists():
            raise InputError(f"The source {path} is not there. Paths start at the project's folder.")
        files = files_under(path) if path.is_dir() else {path.name: path}
        hashes.append({name: hash_source(file) for name, file in files.items()})
    return hash_json(hashes)


@dataclass(frozen=True)
class OwnProgram:
    """A user's command, with the files of theirs that the sandbox shows it. Paths start at the project."""

    project: Project
    command: Sequence[str]
    shown: Sequence[Path]

    @property
    def argv(self) -> list[str]:
        return [self._inside(word) if self._is_shown(word) else word for word in self.command]

    @property
    def folders(self) -> list[Path]:
        own = [self.project.path(each).resolve() for each in self.shown]
        interpreters = [each / "bin" / "python" for each in own if (each / "pyvenv.cfg").is_file()]
        return list(dict.fromkeys([*own, *(each for one in interpreters for each in installations(one))]))

    def require_files(self, owner: str) -> None:
        if absent := [str(path) for path in map(self.project.path, self.shown) if not path.exists()]:
            raise InputError.listing(f"These files of the {owner} are not there", absent)
        for word in self.command:
            is_file = os.path.isfile(self.project.root / word)  # noqa: PTH113 (Path raises on a long word)
            if is_file and not word.startswith("/") and not self._is_shown(word):
                raise InputError(
                    f"The sandbox cannot see {word}. List it under `source`, as a file of the {owner}."
                )

    def _is_shown(self, word: str) -> bool:
        return any(Path(word).is_relative_to(path) for path in self.shown)

    def _inside(self, word: str) -> str:
        # A virtual environment's interpreter is a link, and knows its packages only by that name.
        path = self.project.path(word)
        return str(path.parent.resolve() / path.name if path.parent.name == "bin" else path.resolve())
