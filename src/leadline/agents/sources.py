"""The files that make up a user's own agent."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import PrivateAttr

from leadline.core.agents import Agent
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_json, hash_source
from leadline.core.storage.project import Project
from leadline.core.user_modules import current_project


def _own_project() -> Project:
    """The project whose `conf/` is being read; for an agent that is made by hand, the working folder."""
    return current_project.get() or Project(Path(), Path())


class ProjectAgent(Agent):
    """An agent whose settings name files. Their paths start at its project's folder."""

    _project: Project = PrivateAttr(default_factory=_own_project)


def hash_sources(paths: Iterable[Path]) -> str:
    """The hash of these files' names and content, wherever the project lies."""
    hashes = []
    for path in paths:
        if not path.exists():
            raise InputError(f"The agent's source {path} is not there. Paths start at the project's folder.")
        files = files_under(path) if path.is_dir() else {path.name: path}
        hashes.append({name: hash_source(file) for name, file in files.items()})
    return hash_json(hashes)
