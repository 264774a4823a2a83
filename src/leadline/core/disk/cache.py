"""Keeps the results of slow, pure work on disk, named by hash, and notices when they are damaged.

An entry that is missing or damaged is made again, so the cache may be deleted at any time between runs.
"""

import json
import os
import shutil
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from leadline.core.disk.files import locked, remove_folder, replacing, write_atomically, write_json
from leadline.core.hashing import hash_json

FIXED_TIME = 946_684_800
"""The start of 2000 in UTC. A zip file could not hold a time before 1980."""
KEPT_FOLDERS = 3
"""Of the folders that `hold` is given, so many stay when nobody uses them."""


def take_inventory(path: Path) -> None:
    """Note the size and time of a file, or of each file in a folder. Hashing would slow every trial."""
    files = [each for each in path.rglob("*") if each.is_file()] if path.is_dir() else [path]
    write_json(_inventory(path), {str(file.relative_to(path)): _state(file) for file in files})


def is_intact(path: Path) -> bool:
    try:
        listed = json.loads(_inventory(path).read_bytes())
        return path.exists() and all(_state(path / name) == state for name, state in listed.items())
    except (OSError, ValueError, AttributeError):
        return False


def _inventory(path: Path) -> Path:
    return path.with_name(f"{path.name}.inventory")


def _state(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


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


def hold(folder: Path, holder: object) -> None:
    """Keep a cached folder while `holder` lives, and remove those beside it that were held longest ago.

    A folder that any process holds is never removed. The system frees the locks of one that is killed.
    """
    mark, lock = folder.with_suffix(".held"), ExitStack()
    lock.enter_context(locked(mark, shared=True))
    weakref.finalize(holder, lock.close)
    mark.touch()
    others = [each for each in folder.parent.glob("*.held") if each != mark and each.with_suffix("").exists()]
    for other in sorted(others, key=lambda each: -each.stat().st_mtime_ns)[KEPT_FOLDERS - 1 :]:
        with locked(other, wait=False) as is_free:
            if is_free:
                _inventory(other.with_suffix("")).unlink(missing_ok=True)
                remove_folder(other.with_suffix(""))


def with_fixed_time(folder: Path) -> Path:
    """Give a cached folder, and all that it holds, `FIXED_TIME`. Its own time says that this is done."""
    if folder.stat().st_mtime == FIXED_TIME:
        return folder
    with locked(Path(f"{folder}.lock")):
        # A folder comes after what it holds, as replacing a file changes its folder's time.
        for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
            if (status := path.lstat()).st_mtime == FIXED_TIME:
                continue
            if status.st_nlink > 1 and path.is_file():  # A hard link shares its time with a file elsewhere.
                with replacing(path) as copy:
                    shutil.copy(path, copy)
            os.utime(path, (FIXED_TIME, FIXED_TIME), follow_symlinks=False)
        take_inventory(folder)
    return folder


def built_folder(cache: Path, inputs: object, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache that is filled once for these inputs."""
    return cached_folder(cache / "mounts" / hash_json(inputs), fill)
