import json
import sys

import pytest
from click.testing import CliRunner

from leadline.cli import main
from tests.support import needs
from tests.support.scripted import ScriptedServer
from tests.support.small_study import knows, small_project


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer(knows) as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def bubblewrap():
    return needs.program("bwrap")


@pytest.fixture
def project(tmp_path, monkeypatch):
    shell = small_project(tmp_path / "a project")
    monkeypatch.chdir(shell.folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return shell


@pytest.fixture
def leadline(project):
    """The command in this process, which spares each call its imports."""

    def invoke(*words, expect=0):
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return json.loads(done.stdout) if "--json" in words and expect != 2 else done.output

    return invoke
