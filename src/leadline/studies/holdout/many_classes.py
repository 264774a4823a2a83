"""The offline reasoner for three classes or more.

It is apart from `baselines.py`, since an edit there changes the key of every stored trial of `learner`.
"""

from typing import Any

import numpy as np

from leadline.core.cases import Input
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.core.trials import AgentSpec
from leadline.studies.holdout.baselines import KernelLearner, Model
from leadline.studies.holdout.inside.kernel_predictor import kernel_sum
from leadline.studies.holdout.prompts import PREDICTOR_FILE
from leadline.studies.holdout.tasks import Array

PREDICT = """

def predict(points):
    model = json.loads(Path(MODEL_FILE).read_text(encoding="utf-8"))
    unit = (points - model["low"]) / np.subtract(model["high"], model["low"])
    sums = [kernel_sum(each, unit) for each in model["machines"]]
    return np.take(model["classes"], np.argmax(sums, axis=0))
"""


class OneAgainstRest(KernelLearner):
    """Fits a machine for each class against all others, and predicts the class whose machine is surest."""

    def identity(self) -> Json:
        return super().identity() | {"base": KernelLearner(**self.model_dump()).identity()["source"]}

    def run(self, task: Input, workspace: Workspace) -> str:
        answer = super().run(task, workspace)
        with (workspace.folder / PREDICTOR_FILE).open("a", encoding="utf-8") as predictor:
            predictor.write(PREDICT)  # It takes the place of the one for two classes.
        return answer

    def _fit(self, unit: Array, labels: Array, kind: str) -> Model:
        classes, fit = np.unique(labels).tolist(), super()._fit
        machines = [fit(unit, (labels == each).astype(float), kind) for each in classes]
        weights = [weight for each in machines for weight in each["weights"]]
        return {"classes": classes, "machines": machines, "weights": weights}

    def _doubt(self, unit: Array, labels: Array, kind: str, candidates: Array) -> Array:
        """How near the second class comes to the first."""
        sums = [kernel_sum(each, candidates) for each in self._fit(unit, labels, kind)["machines"]]
        return np.asarray(-np.ptp(np.sort(sums, axis=0)[-2:], axis=0))


def with_many_classes(contestant: AgentSpec) -> AgentSpec:
    """The shipped learner's stand-in, under its names. Any other reasoner stays as it is."""
    identity: Any = contestant.identity
    if contestant.role != "baseline" or identity.get("class") != KernelLearner.__name__:
        return contestant
    agent = OneAgainstRest(**identity["config"])
    return AgentSpec.of(agent, contestant.model, contestant.effort, baselines_vary=True)
