import pytest

from tests.support import needs
from tests.support.lab import enter, printed
from tests.support.scripted import ScriptedServer
from tests.support.small_study import knows, small_project
from tests.support.speed import share_cache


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
    share_cache(shell.folder)
    enter(shell.folder, monkeypatch)
    return shell


@pytest.fixture
def leadline(project):
    return printed
