"""Scratch files carry their process's id in their names, so that a later run can clear up after a kill."""

import os
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from leadline.core.hashing import SCRATCH_NAME, hash_json


def scratch_prefix() -> str:
    return f".ll-{_machine()}-{os.getpid()}-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that is removed afterwards, by default in the system's temporary folder."""
    with tempfile.TemporaryDirectory(prefix=scratch_prefix(), dir=parent) as folder:
        yield Path(folder)


def abandoned_scratch(folders: Iterable[Path]) -> list[Path]:
    """What processes that have ended left in these folders. Another machine's may still be at work."""
    paths = (path for folder in folders for path in folder.glob(f".ll-{_machine()}-*"))
    return [path for path in paths if (name := SCRATCH_NAME.match(path.name)) and _ended(int(name["pid"]))]


def _ended(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@cache
def _machine() -> str:
    """Equal for one user's processes that can see each other's ids."""
    namespace = ""
    with suppress(OSError):
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return hash_json([socket.gethostname(), namespace, os.getuid()])[:8]
