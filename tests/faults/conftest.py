import pytest

from tests.support.paid_project import paid_project
from tests.support.scripted import ScriptedServer
from tests.support.small_study import knows


@pytest.fixture
def server():
    with ScriptedServer(knows) as running:
        yield running


@pytest.fixture
def project(tmp_path, server):
    return paid_project(tmp_path / "a project", server)
