"""Content hashes. Trial keys are built from these, so their results must never change."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from leadline.core.errors import InputError

# Litter that operating systems and tools leave beside data.
IGNORED_NAMES = frozenset({".DS_Store", "Thumbs.db", "__pycache__", ".git", ".ipynb_checkpoints"})
SCRATCH_NAME = re.compile(r"\.ll-[0-9a-f]{8}-(?P<pid>\d{1,9})-")
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def hash_json(value: object) -> str:
    return hash_text(_CANONICAL.encode(value))


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_files(files: Mapping[str, Path]) -> str:
    return hash_json({name: hash_file(path) for name, path in files.items()})


def hash_source(path: Path) -> str:
    """The hash of a text file, whichever line endings git checked it out with."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def hash_folder(folder: Path) -> str:
    """The hash of the names and contents under a folder, wherever that folder lies."""
    return hash_files(files_under(folder))


def files_under(
    folder: Path, leave_out: Callable[[str], bool] = lambda name: False, _parents: tuple[Path, ...] = ()
) -> dict[str, Path]:
    """Every file by its relative name, in order. Links are followed, as data folders often hold them."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if folder.resolve() in _parents:
        raise InputError(f"{folder} links to a folder that contains it. Remove the link.")
    files: dict[str, Path] = {}
    for entry in sorted(folder.iterdir()):
        if entry.name in IGNORED_NAMES or SCRATCH_NAME.match(entry.name) or leave_out(entry.name):
            continue
        if entry.is_dir():
            inner = files_under(entry, leave_out, (*_parents, folder.resolve()))
            files |= {f"{entry.name}/{name}": path for name, path in inner.items()}
        elif entry.is_file():
            files[entry.name] = entry
        else:
            raise InputError(f"{entry} is a broken link or not a regular file. Mend or remove it.")
    return files
