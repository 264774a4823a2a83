"""The small study with a paid model behind a scripted server, and what its store holds."""

import time
import zipfile
from contextlib import suppress
from functools import partial

import psutil

from leadline.core.storage.store import Store
from tests.support.lab import command, enter
from tests.support.small_study import small_project

CALL_USD = 0.0004
"""What the scripted server's usual reply costs."""


def paid_project(folder, server, **study):
    shell = small_project(folder, **study)
    shell.environment = dict(server.environment)
    return shell


def in_process(shell, monkeypatch):
    """The command in this process, which spares each call its imports."""
    enter(shell.folder, monkeypatch)
    return partial(command, expect=None, environment=shell.environment)


def store_of(shell):
    return Store(shell.folder / ".leadline" / "store")


def finished(shell):
    """The bytes of each result, by key."""
    return {
        path.parent.name: path.read_bytes() for path in store_of(shell).root.glob("trials/*/*/result.jsonl")
    }


def key_sent(request):
    return request.headers.get("x-api-key") or request.headers["authorization"].removeprefix("Bearer ")


def files_holding(folder, secret):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [path for path in files if any(secret.encode() in content for content in _contents(path))]


def _contents(path):
    yield path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            yield from map(archive.read, archive.namelist())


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
