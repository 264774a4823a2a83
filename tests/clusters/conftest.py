import pytest

from tests.support import needs
from tests.support.paid_project import paid_project
from tests.support.scripted import ScriptedServer
from tests.support.small_study import knows
from tests.support.speed import share_cache


@pytest.fixture
def server():
    with ScriptedServer(knows) as running:
        yield running


@pytest.fixture
def project(tmp_path, server):
    needs.module("joblib")
    needs.module("submitit")
    shell = paid_project(tmp_path / "Ann's project, v2", server)
    share_cache(shell.folder)
    return shell
