"""Files that outlast a crash or a second process: scratch names, whole writes and locks.

This is plain `flock`, as the filelock package polls for its turn and costs the ledger far more time a call.
"""

import errno
import fcntl
import json
import os
import shutil
import socket
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from leadline.core.errors import InputError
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and rename the file written there to `path` if all went well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{scratch_prefix()}{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_texts(folder: Path, texts: Mapping[str, str | bytes]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    """Copy each file into the folder, under its relative name."""
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def remove_folder(folder: Path) -> None:
    """Remove a folder, also when the code that ran in it took its permissions away."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


LUSTRE_REFUSAL = 524
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, LUSTRE_REFUSAL)


@contextmanager
def locked(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[bool]:
    """Hold the lock of this file, which is made if need be. Without `wait`, yield whether it was free.

    Many can hold a `shared` lock together.

    Raises:
        InputError: The file system has no locks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        won = _acquire(file.fileno(), path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, wait)
        try:
            yield won
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if another thread has just forked.


def _acquire(descriptor: int, path: Path, kind: int, wait: bool) -> bool:
    try:
        fcntl.flock(descriptor, kind | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        raise InputError(
            f"The file system of {path.parent} cannot lock files (flock gave error {error.errno}), and "
            "without locks a trial could be paid for twice. Move the project's .leadline folder to one that "
            "can, such as your home or scratch space, and leave a link to it."
        ) from None
    return True
