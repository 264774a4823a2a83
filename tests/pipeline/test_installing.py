"""The ways to install, each in a clean environment outside the checkout. They download packages."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import needs
from tests.support.projects import Shell

pytestmark = pytest.mark.opt_in


def metrics(folder):
    return {path.name: json.loads(path.read_text()) for path in (folder / "metrics").glob("*.json")}


@pytest.fixture
def download(tmp_path):
    """The last commit, without `.git`, in a path with spaces."""
    folder = tmp_path / "source download"
    folder.mkdir()
    archive = subprocess.run(
        ["git", "archive", "HEAD"], cwd=needs.REPOSITORY, capture_output=True, check=True
    )
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def run_a_new_project(folder, python, requirement):
    outside = Shell(folder, first_on_path=folder / "an environment" / "bin")
    uv = needs.program("uv")
    outside.run(uv, "venv", "--python", python, "an environment")
    outside.run(
        uv, "pip", "install", "--compile-bytecode", "--python", "an environment/bin/python", requirement
    )
    assert str(folder) in outside.run("python", "-c", "import leadline; print(leadline.__file__)").stdout
    outside.run("bash", "-c", "leadline init x && cd x && dvc repro")
    return metrics(folder / "x")


def test_make_repro_in_a_source_download_gives_the_committed_metrics(download):
    committed = metrics(download)
    shutil.rmtree(download / "metrics")
    output = Shell(download).run("make", "repro").stdout
    assert output.index("reports/climate/index.html") < output.index("run@beam")
    assert len(committed) == 4 and metrics(download) == committed


def test_a_wheel_on_the_newest_python(download, tmp_path):
    Shell(download).run(sys.executable, "-m", "hatchling", "build", "--target", "wheel")
    (wheel,) = (download / "dist").glob("*.whl")
    assert run_a_new_project(tmp_path, needs.program("python3.13"), wheel) == metrics(download)


def test_a_git_url(download, tmp_path):
    url = f"git+{needs.REPOSITORY.as_uri()}"
    assert run_a_new_project(tmp_path, sys.executable, url) == metrics(download)
