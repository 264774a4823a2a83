"""A small holdout study in a scratch project, with a regression task and reasoners that follow orders."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from leadline.core.agents import Agent
from leadline.core.running.budget import Ledger
from leadline.core.storage.project import Project
from leadline.operations.config.selection import select
from leadline.operations.running import run_missing
from leadline.studies.holdout.tasks import Task, Variable
from tests.support.needs import REPOSITORY
from tests.support.projects import plain_project

BEAM = {"_target_": "leadline.builtin.beam.task.BeamTask", "turns": 32}
PENDULUM = {"_target_": "tests.support.holdout.Pendulum"}
POINT = [1.2, 1.3, 0.5, 0.001, 0.001, 0.0]
SMALL_AMPLITUDES_SURVIVE = (
    "import numpy as np\ndef predict(points):\n    return np.hypot(points[:, 3], points[:, 4]) < 0.018\n"
)


class Pendulum(Task):
    description = "A pendulum is let go from rest. The label is its period in seconds."
    inputs = (Variable("length", 0.1, 2.0, "in m"), Variable("angle", 0.0, 2.5, "in radians"))
    kind = "regression"

    gravity: float = 9.81

    def simulate(self, points):
        length, angle = points.T
        return 2 * math.pi * np.sqrt(length / self.gravity) * (1 + angle**2 / 16 + 11 * angle**4 / 3072)


class Obedient(Agent):
    """Untrusted, like a model. It simulates the points that it is given, and leaves these files."""

    points: list[list[float]] = [POINT]
    files: dict[str, str] = {"predictor.py": SMALL_AMPLITUDES_SURVIVE}
    says: str = "My balanced accuracy is 1.0."

    def run(self, task, workspace):
        workspace.call("simulate", points=self.points)
        for name, text in self.files.items():
            (workspace.folder / name).parent.mkdir(exist_ok=True)
            (workspace.folder / name).write_text(text)
        return self.says


@dataclass
class Lab:
    """The study `main`. Every method reads the project afresh, as a new command would."""

    folder: Path

    def __post_init__(self):
        self.shell = plain_project(self.folder)
        self.shell.environment["PYTHONPATH"] = str(REPOSITORY)
        self.project = Project(self.folder, self.folder)
        study = {"kind": "holdout", "spec": "gold/main/spec.yaml", "conditions": ["samples-32"]}
        self.write("conf/study/main.yaml", study | {"models": [{"model": "mine"}]})
        self.specify()
        self.reasoner()

    def write(self, relative, content):
        (self.folder / relative).parent.mkdir(exist_ok=True)
        (self.folder / relative).write_text(yaml.safe_dump(content))

    def specify(self, **changes):
        spec = {"version": "1", "protocol": "repeat", "task": BEAM, "budgets": [32], "holdout_points": 64}
        self.write("gold/main/spec.yaml", spec | changes)

    def reasoner(self, name="mine", target="tests.support.holdout.Obedient", **fields):
        self.write(f"conf/model/{name}.yaml", {"_target_": target, **fields})

    def select(self, *words):
        return select(self.project, ["study=main", *words], running=True)

    @property
    def study(self):
        return self.select().study

    def run(self, *words):
        selection = self.select(*words)
        run_missing([selection], Ledger(Ledger.new_path(self.project.store.ledgers), 0))
        return selection.planned()

    def stored(self, *words):
        return self.select(*words).stored()


def failed_checks(evaluation):
    return [name for name, check in evaluation.checks.items() if not check.passed]


def figures(evaluation):
    return evaluation.study.findings(evaluation.results).figures
