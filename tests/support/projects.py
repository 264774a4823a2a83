"""Runs the real `leadline`, `dvc` and `git` in a project, as a user would."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.needs import REPOSITORY


@dataclass
class Shell:
    folder: Path
    environment: dict = field(default_factory=dict)
    first_on_path: Path | None = None

    def _options(self, environment):
        path = os.pathsep.join(
            map(str, filter(None, [self.first_on_path, Path(sys.executable).parent, os.environ["PATH"]]))
        )
        variables = {**os.environ, "PATH": path, **self.environment, **environment}
        return {"cwd": self.folder, "env": variables, "text": True, "stdin": subprocess.DEVNULL}

    def run(self, *argv, expect=0, **environment):
        done = subprocess.run(
            list(map(str, argv)), capture_output=True, timeout=900, **self._options(environment)
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, (
            f"{argv}: {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def start(self, *argv, **environment):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(list(map(str, argv)), **pipes, **self._options(environment))

    def leadline(self, *words, expect=0, **environment):
        return self.run("leadline", *words, expect=expect, **environment)

    def json(self, *words, expect=0, **environment):
        return json.loads(self.leadline(*words, "--json", expect=expect, **environment).stdout)

    def edit(self, relative, old, new):
        path = self.folder / relative
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))


def plain_project(folder):
    """The built-in studies without git or DVC, which is quicker than `leadline init`."""
    for name in ("conf", "gold", "skills"):
        if (REPOSITORY / name).exists():
            shutil.copytree(REPOSITORY / name, folder / name)
    shutil.copy(REPOSITORY / "params.yaml", folder)
    return Shell(folder)
