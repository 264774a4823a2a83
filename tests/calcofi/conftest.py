import pytest

from tests.support import needs
from tests.support.file_server import serve_folder
from tests.support.lab import QuickShell, enter, printed
from tests.support.projects import plain_project
from tests.support.small_study import small_project


@pytest.fixture(scope="session")
def mirror():
    """The catalog's address for each release, on loopback."""
    with serve_folder(needs.shared_data("calcofi/mirror")) as server:
        yield {
            name: f"{server.url}/ducklake/releases/{name}/catalog.json" for name in ("extract-1", "extract-2")
        }


@pytest.fixture(scope="session")
def mirrored(mirror, tmp_path_factory):
    """A project whose calcofi study cannot reach the public release, whatever a test asks of it."""
    shell = plain_project(tmp_path_factory.mktemp("mirrored"))
    study = shell.folder / "conf/study/calcofi.yaml"
    root = mirror["extract-1"].partition("/ducklake")[0]
    study.write_text(study.read_text().replace("https://storage.googleapis.com/calcofi-db", root))
    return QuickShell(shell.folder)


@pytest.fixture
def shell(tmp_path):
    return plain_project(tmp_path)


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A small study, with the command run in this process to spare each call its imports."""
    enter(small_project(tmp_path / "project").folder, monkeypatch)
    return printed
