"""A small holdout study in a scratch project, with a regression task and reasoners that follow orders."""

import math

import numpy as np

from leadline.core.agents import Agent
from leadline.studies.holdout.tasks import Task, Variable
from tests.support.lab import Lab
from tests.support.needs import REPOSITORY
from tests.support.projects import Shell, plain_project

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


class HoldoutLab(Lab):
    usual = ("study=main",)
    max_usd = 0
    run = Lab.evaluate

    def __init__(self, folder):
        super().__init__(plain_project(folder).folder)
        self.shell = Shell(folder, {"PYTHONPATH": str(REPOSITORY)})
        study = {"kind": "holdout", "spec": "gold/main/spec.yaml", "conditions": ["samples-32"]}
        self.write("conf/study/main.yaml", study | {"models": [{"model": "mine"}]})
        self.specify()
        self.reasoner()

    def specify(self, **changes):
        spec = {"version": "1", "protocol": "repeat", "task": BEAM, "budgets": [32], "holdout_points": 64}
        self.write("gold/main/spec.yaml", spec | changes)

    def reasoner(self, name="mine", target="tests.support.holdout.Obedient", **fields):
        self.write(f"conf/model/{name}.yaml", {"_target_": target, **fields})

    def select(self, *words):
        return super().select(*words, running=True)

    @property
    def study(self):
        return self.select().study


def failed_checks(evaluation):
    return [name for name, check in evaluation.checks.items() if not check.passed]


def figures(evaluation):
    return evaluation.study.findings(evaluation.results).data
