"""Locks between processes, which the system frees when their holder dies.

This is plain `flock`, as the filelock package polls for its turn and costs the ledger far more time a call.
"""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leadline.core.errors import InputError

LUSTRE_REFUSAL = 524
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, LUSTRE_REFUSAL)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold the lock of this file, which is made if need be. Without `wait`, yield whether it was free.

    Raises:
        InputError: The file system has no locks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        won = _acquire(file.fileno(), path, wait)
        try:
            yield won
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if another thread has just forked.


def _acquire(descriptor: int, path: Path, wait: bool) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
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
