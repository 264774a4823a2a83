import pytest

from tests.support.sandboxes import Rig, provide


@pytest.fixture
def choice():
    return "bubblewrap"


@pytest.fixture
def rig(choice, tmp_path, monkeypatch):
    provide(choice, monkeypatch)
    return Rig(choice, tmp_path / "a user's project")
