"""Tells which processes share a ledger, and which of them are still alive."""

import os
import socket
import time
import uuid
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from leadline.core.disk.locks import locked
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json

LOCAL_LOCKS = {"localflock", "nolock", "local_lock=flock", "local_lock=all"}
"""The mount options of Lustre and NFS under which `flock` succeeds, but binds one machine only."""


class Presence:
    """Each process holds a lock in one folder for as long as it lives, also across a cluster's machines."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = ""

    def name(self) -> str:
        if not self._name:
            name, held = uuid.uuid4().hex[:12], ExitStack()
            held.enter_context(locked(self._folder / name))
            weakref.finalize(self, _leave, held, self._folder / name)
            self._name = name
        return self._name

    def is_live(self, name: str) -> bool:
        if name == self._name or not (name.isalnum() and (self._folder / name).exists()):
            return bool(name) and name == self._name
        with locked(self._folder / name, wait=False) as free:
            return not free


def _leave(held: ExitStack, path: Path) -> None:
    with suppress(OSError):
        held.close()
        path.unlink()


def require_shared_locks(folder: Path) -> None:
    mounts = [
        each for each in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(each.mountpoint)
    ]
    # Of two mounts at one place, as under an automounter, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    if mount and (options := LOCAL_LOCKS.intersection(mount.opts.split(","))):
        raise InputError(
            f"{mount.mountpoint} is mounted with {min(options)}, so jobs on two nodes could buy the same "
            "trial or pass max_usd. Move the project to a file system with shared locks, or run one job."
        )


def pipeline_name() -> str | None:
    """A name for the DVC command that this process is a stage of, which all its stages share."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents() if "DVC_STAGE" in os.environ else ():
            if "DVC_STAGE" not in parent.environ():
                started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(parent.create_time()))
                return f"{started}-dvc-{hash_json([socket.gethostname(), parent.pid])[:8]}"
    return None
