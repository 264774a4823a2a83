"""What a confined command cannot see or do. Each test plants the thing that it then looks for."""

import socket
import sys
from pathlib import Path

import pytest

from leadline.core.errors import InputError
from tests.support.sandboxes import CONFINING, Rig, Sleeper, eventually

pytestmark = pytest.mark.parametrize("choice", CONFINING)

MARKER = "planted-answer"


def read(rig, paths, **options):
    return rig.run(["cat", *map(str, paths)], **options).stdout


def test_the_project_other_mounts_and_the_home_folder_are_absent(rig):
    given, other = rig.mount("release", {"x": "given"}), rig.mount("other", {"x": MARKER})
    cached = Path.home() / ".planted-cache"
    cached.write_text(MARKER)
    paths = [rig.write("gold/answers", MARKER), rig.write(".leadline/store/trial", MARKER), cached]
    paths += [other.folder() / "x", "/data/other/x", "../store/trial", "/data/release/x"]
    assert read(rig, paths, mounts=[given]) == "given"


def test_no_process_shows_the_runners_environment(rig, monkeypatch):
    monkeypatch.setenv("PLANTED", MARKER)
    output = rig.run("cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline").stdout
    assert "DATA_DIR" in output and MARKER not in output


def test_mounts_and_libraries_are_read_only(rig):
    mount = rig.mount("raw", {"x": "kept"})
    script = """
        mount -o remount,rw /data/raw; chmod u+w /data/raw/x; echo lost > /data/raw/x; cat /data/raw/x
        touch "$(dirname "$(command -v python)")/new" && echo written
    """
    assert rig.run(script, mounts=[mount]).stdout == "kept"


def test_the_hosts_loopback_is_out_of_reach(rig):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert rig.run(f": <>/dev/tcp/127.0.0.1/{server.getsockname()[1]}").exit_code != 0


def test_an_orphan_in_its_own_session_dies_too(rig):
    sleeper = Sleeper()
    rig.run(
        f"(setsid sh -c 'touch up; exec {sleeper.command}' >&- 2>&- &); until [ -e up ]; do sleep .01; done"
    )
    assert (rig.folder / "up").exists()
    assert eventually(lambda: not sleeper.count())


def test_python_has_neither_leadline_nor_its_other_dependencies(rig):
    code = "import sys, importlib.util as u; print(*filter(u.find_spec, sys.argv[1:]))"
    names = ["pandas", "sklearn", "leadline", "anthropic", "mlflow", "pydantic", "pip"]
    assert rig.run(["python3", "-c", code, *names]).stdout == "pandas sklearn\n"


def test_no_installed_python_shows_its_packages(rig):
    folders = f"{sys.base_prefix}/lib/python*/*-packages /usr/lib/python*/*-packages"
    assert rig.run(f"find {folders} -mindepth 1").stdout == ""


def test_a_project_under_a_shown_folder_is_covered(choice, rig, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    inner = Rig(choice, tmp_path / "lib" / "project")
    (tmp_path / "lib" / "library").write_text("shown")
    assert read(inner, [tmp_path / "lib" / "library", inner.write("gold/answers", MARKER)]) == "shown"


def test_a_program_shows_without_the_project_around_or_inside_it(rig):
    gold, tool = rig.write("gold/answers", MARKER), rig.write("tools/agent", "tool")
    assert read(rig, [gold, tool], programs=[tool.parent]) == "tool"
    assert read(rig, [gold, tool], programs=[tool, rig.project.parent]) == "tool"
    with pytest.raises(InputError, match="holds your gold"):
        read(rig, [gold], programs=[rig.project])


def test_a_users_own_environment_shows_without_answers(rig):
    packages = ".venv/lib/python3.12/site-packages"
    names = ("leadline/gold.yml", "statsmodels/datasets/co2/co2.csv", "statsmodels/tsa/tests/co2.csv")
    paths = [
        rig.write(".venv/lib/R/library/datasets/data/Rdata.rdb", MARKER),
        *(rig.write(f"{packages}/{name}", MARKER) for name in names),
        rig.write(f"{packages}/own.py", "own"),
    ]
    assert read(rig, paths, programs=[rig.project / ".venv"]) == "own"
