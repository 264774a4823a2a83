import pytest

from tests.support import needs
from tests.support.scripted import ScriptedServer
from tests.support.small_study import ReadinessLab
from tests.support.speed import share_cache


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def lab(tmp_path, server):
    needs.program("bwrap")
    share_cache(tmp_path / "lab")
    return ReadinessLab(tmp_path / "lab")
