"""Keeps the results of slow, pure work on disk. A path in the cache is named by the hash of all that went in.

An entry that is missing or damaged is made again, so the cache may be deleted at any time between runs.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from leadline.core.disk.files import remove_folder, write_atomically
from leadline.core.disk.inventories import is_intact, take_inventory
from leadline.core.disk.locks import locked
from leadline.core.hashing import hash_json

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def read_cached(path: Path, kind: type[T]) -> T | None:
    try:
        value: T = _adapter(kind).validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
    return value


def write_cached(path: Path, kind: type[T], value: T) -> T:
    write_atomically(path, _adapter(kind).dump_json(value))
    return value


def cached(path: Path, kind: type[T], compute: Callable[[], T]) -> T:
    """The value that `path` holds as JSON, computed and stored if it holds none."""
    value = read_cached(path, kind)
    return write_cached(path, kind, compute()) if value is None else value


def cached_folder(folder: Path, fill: Callable[[Path], None]) -> Path:
    """A folder that is filled once, even if several processes ask for it together."""
    if is_intact(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(Path(f"{folder}.lock")):
        if not is_intact(folder):
            scratch = folder.with_suffix(".part")
            remove_folder(scratch)
            scratch.mkdir()
            fill(scratch)
            remove_folder(folder)
            scratch.rename(folder)
            take_inventory(folder)
    return folder


def built_folder(cache: Path, inputs: object, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that is filled once for these inputs."""
    return cached_folder(cache / "mounts" / hash_json(inputs), fill)
