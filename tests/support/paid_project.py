"""The small study with a paid model behind a scripted server, and what its store holds."""

import time
from contextlib import suppress

import psutil

from leadline.core.store import Store
from tests.support.small_study import small_project


def paid_project(folder, server, **study):
    shell = small_project(folder, **study)
    shell.environment = dict(server.environment)
    return shell


def store_of(shell):
    return Store(shell.folder / ".leadline" / "store")


def finished(shell):
    """The bytes of each result, by key."""
    return {
        path.parent.name: path.read_bytes() for path in store_of(shell).root.glob("trials/*/*/result.jsonl")
    }


def files_holding(folder, secret):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if secret.encode() in path.read_bytes()]


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return outcome
