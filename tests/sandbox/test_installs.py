"""The sandbox as an ordinary user, and from an installed wheel."""

import json
import os
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support import needs

HERE = Path(__file__).parent
NOBODY = "65534"

TRIAL = """
import json, sys, threading
from pathlib import Path
import leadline
from leadline.core.conditions import Condition, Mount
from leadline.core.execution import Command
from leadline.sandbox import open_sandbox

choice, script, project = sys.argv[1], sys.argv[2], Path.cwd()
assert Path(leadline.__file__).is_relative_to(project)
cache = project / ".leadline" / "cache"
given, other = (Mount.of_files(name, {"table.csv": project / name}, cache) for name in ("v2", "v1"))
other.folder()
command, condition = Command(["bash", "-c", script]), Condition((given,))
done = open_sandbox(choice, cache).run(command, project / "work", condition, 600, threading.Event())
print(json.dumps(done.stdout))
"""


def as_nobody(argv, scratch):
    """The interpreter may lie in root's home, so a private mount table shows it and nothing beside it."""
    options = ["--dev-bind", "/", "/"]
    if not (null := Path(os.devnull).stat()).st_mode & stat.S_IWOTH:
        # Root does not notice a null device that is closed to others, but pytest cannot start without one.
        os.mknod(own := scratch / "null", stat.S_IFCHR, null.st_rdev)
        own.chmod(0o666)
        options += ["--dev-bind", own, os.devnull]
    needed = {Path(path).resolve() for path in (sys.base_prefix, sys.prefix, needs.REPOSITORY)}
    closed = {path: [up for up in (path, *path.parents) if not up.stat().st_mode & 1] for path in needed}
    for folder in {folders[-1] for folders in closed.values() if folders}:
        options += ["--tmpfs", folder]
    for path in sorted(path for path in needed if closed[path]):
        options += ["--dir", path, "--ro-bind", path, path]
    user = [needs.program("setpriv"), "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    return [needs.program("bwrap"), *options, "--cap-add", "ALL", *user, *argv]


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run as an ordinary user")
@pytest.mark.parametrize(
    "tests",
    [
        ["test_isolation.py"],
        pytest.param(["test_commands.py", "test_proxy.py", "test_selection.py"], marks=pytest.mark.slow),
    ],
)
def test_an_ordinary_user_gets_the_same_sandbox(rig, tests, tmp_path):
    assert rig.sandbox.refusal is None  # Root builds the libraries, as an administrator would.
    options = ["-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", "-m", "not slow"]
    argv = as_nobody([sys.executable, "-m", "pytest", *options, *(HERE / name for name in tests)], tmp_path)
    environment = {"PATH": os.defpath, "HOME": "/nonexistent", "CI": "1"}
    done = subprocess.run(argv, env=environment, cwd=needs.REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_the_analysis_libraries_work_without_the_files_left_out(rig):
    code = """
import duckdb, pandas as pd, scipy.stats, sklearn.ensemble, statsmodels.api, statsmodels.formula.api as smf
import multiprocessing, statsmodels.tsa.api, zoneinfo
table = pd.DataFrame({"x": [1, 2, 3], "y": [3, 5, 7]})
table.to_excel("t.xlsx"); pd.read_excel("t.xlsx").to_parquet("t.parquet")
print(round(smf.ols("y ~ x", duckdb.sql("FROM 't.parquet'").df()).fit().params["x"], 6))
duckdb.sql("SELECT now()").fetchall(); zoneinfo.ZoneInfo("America/Denver"); multiprocessing.Lock()
"""
    done = rig.run(["python", "-c", code])
    assert (done.stdout, done.exit_code) == ("2.0\n", 0), done.stderr


@pytest.mark.slow
def test_a_trial_from_an_installed_wheel_finds_no_answer(tmp_path):
    needs.program("bwrap")
    project = tmp_path / "a project"
    python = install_wheel(project / ".venv", tmp_path)
    (project / "work").mkdir()
    home = tmp_path / "home"
    planted = [project / "gold/q.yml", project / "v1", project / ".leadline/store/t", home / ".cache/answers"]
    for path in planted:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"planted-in-{path.name}\n")
    (project / "v2").write_text("given\n")

    def trial(choice, script):
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "SECRET": "planted-in-environment"}
        argv = [python, "-c", TRIAL, choice, script]
        return json.loads(subprocess.check_output(argv, cwd=project, env=environment))

    def search(top, *more):
        names = "-name 'co2.csv' -o -name 'sunspots.csv' -o -name 'stl_co2.csv' -o -name 'leadline'"
        return f"""
            cat /data/v2/table.csv; grep -rh --exclude-dir=.venv planted-in- '{tmp_path}'
            grep -aho planted-in-environment /proc/1/environ /proc/$PPID/environ
            find '{top}' {" ".join(more)} -path /proc -prune -o \\( {names} \\) -printf '%f\\n'
        """

    # With no sandbox the same search finds everything, so it can fail.
    assert set(trial("none", search(project / ".venv", sysconfig.get_path("purelib"))).split()) >= {
        *("given", "leadline", "co2.csv", "sunspots.csv", "stl_co2.csv", "planted-in-environment"),
        *(f"planted-in-{path.name}" for path in planted),
    }
    assert trial("bubblewrap", search("/")) == "given\n"


def install_wheel(environment, scratch):
    """Leadline comes from the wheel. Its dependencies are borrowed from the tests' own environment."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch / "dist"]
    subprocess.run(build, cwd=needs.REPOSITORY, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    python = environment / "bin" / "python"
    wheel = next((scratch / "dist").glob("*.whl"))
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "--no-index", wheel], check=True)
    packages = next(environment.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return python
