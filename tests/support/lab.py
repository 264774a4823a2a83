"""The project that tests work in. Each kind of study adds only the methods that write its own files."""

import json
import logging
import sys
from contextlib import contextmanager

import pytest
import yaml
from click.testing import CliRunner

import leadline
from leadline.cli import main
from leadline.core.disk.files import write_texts
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from tests.support.projects import Shell


class QuickShell(Shell):
    """Runs `leadline` in this process. `run` and `start` still make a process, for signals and DVC."""

    def leadline(self, *words, expect=0, **environment):
        variables = self._options(environment)["env"]
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            return command(*words, expect=expect, environment=variables)


class Lab:
    """Works a project through the Python API. Every method reads it afresh, as a new command would."""

    usual = ()
    """The overrides that hold unless a test gives the same key."""
    max_usd = 100

    def __init__(self, folder):
        self.folder, self.shell = folder, QuickShell(folder)

    @property
    def project(self):
        return Project(self.folder, self.folder)

    def write(self, relative, content):
        """Text is written as it is, and anything else as YAML."""
        write_texts(self.folder, {relative: content if isinstance(content, str) else yaml.safe_dump(content)})

    def edit(self, relative, old, new):
        self.shell.edit(relative, old, new)

    def run(self, *words, max_usd=None):
        words = self._with_usual(words, "tracking=off")
        max_usd = self.max_usd if max_usd is None else max_usd
        is_sweep = any("," in word or word.startswith("hydra") for word in words)
        return leadline.run(*words, project=self.folder, max_usd=max_usd, multirun=is_sweep)

    def evaluate(self, *words, max_usd=None):
        """Run one study on one release, and return its evaluation."""
        (evaluation,) = Lab.run(self, *words, max_usd=max_usd).evaluations
        return evaluation

    def plan(self, *words):
        return leadline.plan(*self._with_usual(words), project=self.folder)

    def select(self, *words, running=False):
        """The study and its cells, for tests of what no command prints, such as a fold's mounts."""
        return select(self.project, Request.parse(self._with_usual(words)), running=running)

    def stored(self, *words):
        return self.select(*words).stored()

    def _with_usual(self, words, *more):
        given = {word.partition("=")[0] for word in words}
        return [*(word for word in (*self.usual, *more) if word.partition("=")[0] not in given), *words]


def command(*words, expect=0, environment=None):
    """The real command in this process and its working folder, which spares each call its imports."""
    with _undone_afterwards():
        done = CliRunner(env=environment).invoke(main, list(map(str, words)), catch_exceptions=False)
    assert expect is None or done.exit_code == expect, done.output
    return done


def printed(*words, expect=0):
    """What the command prints, parsed if it is JSON."""
    done = command(*words, expect=expect)
    return json.loads(done.stdout) if "--json" in words and expect != 2 else done.output


def enter(folder, monkeypatch):
    """Make a project the working folder until the test ends."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))


@contextmanager
def _undone_afterwards():
    """The command takes over the package's log, which would hide it from later tests."""
    log = logging.getLogger("leadline")
    before = log.handlers, log.propagate, log.level
    try:
        yield
    finally:
        log.handlers, log.propagate, log.level = before
