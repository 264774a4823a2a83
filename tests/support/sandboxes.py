"""A project with one trial's folder, for tests that run commands in a real sandbox."""

import os
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from leadline.core.conditions import Condition, Limits, Mount
from leadline.core.execution import Command
from leadline.core.running.budget import Ledger
from leadline.core.running.workspace import Workspace
from leadline.sandbox import open_sandbox
from tests.support import needs, npm

RUNTIME = pytest.param("sandbox-runtime", marks=pytest.mark.slow)
CONFINING = ["bubblewrap", RUNTIME]
EVERY = [*CONFINING, "none"]


class Rig:
    def __init__(self, choice, project):
        self.project = project
        self.cache = project / ".leadline" / "cache"
        self.folder = project / ".leadline" / "work"
        self.folder.mkdir(parents=True)
        self.sandbox = open_sandbox(choice, self.cache)
        self.stop = threading.Event()

    def mount(self, name, files):
        sources = {
            relative: self.write(f"sources/{name}/{relative}", text) for relative, text in files.items()
        }
        return Mount.of_files(name, sources, self.cache)

    def write(self, relative, text):
        path = self.project / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, script, *, seconds=120, mounts=(), network=None, limits=None, **command):
        condition = Condition(tuple(mounts), (), Limits(**limits or {}), network)
        argv = ["bash", "-c", script] if isinstance(script, str) else script
        return self.sandbox.run(Command(argv, **command), self.folder, condition, seconds, self.stop)

    def workspace(self, condition, **options):
        ledger = Ledger(self.project / "ledger", 0)
        return Workspace(
            key="k", folder=self.folder, condition=condition, sandbox=self.sandbox, ledger=ledger, **options
        )


def provide(choice, monkeypatch):
    if choice != "none":
        needs.program("bwrap")
    if choice == "sandbox-runtime":
        needs.program("socat")
        needs.program("rg")
        monkeypatch.setenv("PATH", str(Path(npm.program("srt")).parent), prepend=os.pathsep)


class Sleeper:
    """A `sleep` that can be told from every other process on the machine."""

    def __init__(self):
        self.seconds = f"120.{uuid.uuid4().int % 10**12}"
        self.command = f"sleep {self.seconds}"

    def count(self):
        found = 0
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += process.name() == "sleep" and process.cmdline() == ["sleep", self.seconds]
        return found


def eventually(happened, seconds=60):
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
