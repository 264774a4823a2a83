"""The files that make up a user's own agent."""

from collections.abc import Iterable
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_json, hash_source


def hash_sources(paths: Iterable[Path]) -> str:
    """By name and content, wherever the project lies."""
    hashes = []
    for path in paths:
        if not path.exists():
            raise InputError(f"The agent's source {path} is not there. Paths start at the project's folder.")
        files = files_under(path) if path.is_dir() else {path.name: path}
        hashes.append({name: hash_source(file) for name, file in files.items()})
    return hash_json(hashes)
