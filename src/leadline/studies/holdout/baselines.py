"""The offline reasoner. It knows no task: it sees the inputs' ranges and the simulator, as a model does."""

import json
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import numpy as np

from leadline.core.agents import Agent
from leadline.core.cases import Input
from leadline.core.disk.files import write_atomically
from leadline.core.errors import TrialError
from leadline.core.hashing import hash_source
from leadline.core.records import Json
from leadline.core.running.workspace import Workspace
from leadline.studies.holdout import points
from leadline.studies.holdout.inside import kernel_predictor
from leadline.studies.holdout.inside.kernel_predictor import MODEL_FILE, features, kernel_sum
from leadline.studies.holdout.pool import POOL, POOL_FILE, Labeller
from leadline.studies.holdout.prompts import PREDICTOR_FILE
from leadline.studies.holdout.simulator import SAMPLES_FILE, Simulator
from leadline.studies.holdout.tasks import Array

ROUNDS = 4
CANDIDATES_PER_CHOICE = 16
DERIVED_FEATURES = 3
PENALTY = 10.0
DIGITS = 6
"""Of the stored weights, so that one machine's rounding does not change the predictor's hash."""

Model = dict[str, Any]


class KernelLearner(Agent):
    """Fits a support vector machine. After a random half of its budget, it samples where it is least sure."""

    role = "baseline"
    kinds = ("holdout",)

    sampling: Literal["active", "random"] = "active"
    derived_features: bool = True

    def identity(self) -> Json:
        helpers = [hash_source(Path(str(module.__file__))) for module in (kernel_predictor, points)]
        return {**super().identity(), "helpers": list(helpers)}

    def run(self, task: Input, workspace: Workspace) -> str:
        brief: Any = task.data
        low, high = (
            np.array([each[end] for each in brief["inputs"]], dtype=float) for end in ("low", "high")
        )
        budget, kind = brief["budget"], brief["kind"]
        stream, buy = _on_offer(budget * (1 + CANDIDATES_PER_CHOICE), low, high, brief["seed"], workspace)
        bought = np.arange(budget // 2 if self.sampling == "active" else budget)
        unit, labels = stream[bought], buy(bought)
        # A small table cannot spare the points that the random half left unused.
        unseen = np.arange(budget if len(stream) >= 2 * budget else len(bought), len(stream))
        for done, candidates in enumerate(np.array_split(unseen, ROUNDS)):
            if count := min(len(candidates), (budget - len(unit)) // (ROUNDS - done)):
                doubt = self._doubt(unit, labels, kind, stream[candidates])
                chosen = candidates[np.argsort(-doubt.round(DIGITS), kind="stable")[:count]]
                unit, labels = np.vstack([unit, stream[chosen]]), buy(chosen)
        model = self._fit(unit, labels, kind) | {"kind": kind, "low": low.tolist(), "high": high.tolist()}
        write_atomically(workspace.folder / MODEL_FILE, json.dumps(model))
        write_atomically(
            workspace.folder / PREDICTOR_FILE, Path(kernel_predictor.__file__).read_text("utf-8")
        )
        return f"Fitted {len(model['weights'])} kernels to {len(unit)} simulations."

    def _doubt(self, unit: Array, labels: Array, kind: str, candidates: Array) -> Array:
        """Nearness to the decision boundary, or for a regression the gap between fits to two halves."""
        if kind == "classification":
            distance: Array = np.abs(kernel_sum(self._fit(unit, labels, kind), candidates))
            return -distance
        even, odd = (self._fit(unit[start::2], labels[start::2], kind) for start in (0, 1))
        gap: Array = np.abs(kernel_sum(even, candidates) - kernel_sum(odd, candidates))
        return gap / (labels.std() or 1)

    def _fit(self, unit: Array, labels: Array, kind: str) -> Model:
        from sklearn.svm import SVC, SVR

        if len(np.unique(labels)) < 2:
            constant = labels[0] - 0.5 if kind == "classification" else labels[0]
            return {
                "derived": [],
                "scale": 1,
                "gamma": 1,
                "centres": [],
                "weights": [],
                "intercept": constant,
            }
        derived = _telling_features(unit, labels) if self.derived_features else []
        table = features(unit, derived)
        scale = table.std(axis=0).round(DIGITS)
        scale[scale == 0] = 1
        scaled, gamma = (table / scale).round(DIGITS), 1 / (2 * table.shape[1])
        if kind == "classification":
            mean, spread = 0.0, 1.0
            machine = SVC(C=PENALTY, gamma=gamma, class_weight="balanced").fit(scaled, labels)
        else:
            mean, spread = labels.mean(), labels.std()
            machine = SVR(C=PENALTY, gamma=gamma, epsilon=0.01).fit(scaled, (labels - mean) / spread)
        return {
            "derived": derived,
            "scale": scale.tolist(),
            "gamma": gamma,
            "centres": machine.support_vectors_.tolist(),
            "weights": (spread * machine.dual_coef_[0].round(DIGITS)).tolist(),
            "intercept": float(mean + spread * machine.intercept_[0].round(DIGITS)),
        }


def _on_offer(
    size: int, low: Array, high: Array, seed: int, workspace: Workspace
) -> tuple[Array, Callable[[Any], Array]]:
    """Random points in the unit cube, and a function that buys the labels of those at some places."""
    pool = next((mount for mount in workspace.condition.mounts if mount.name == POOL), None)
    if pool is None:
        unit = points.uniform(size, len(low), seed, workspace.repeat)
        return unit, lambda places: _labels(
            workspace, Simulator.name, points=points.from_unit(unit[places], low, high).tolist()
        )
    table = np.loadtxt(pool.folder() / POOL_FILE, delimiter=",", skiprows=1, ndmin=2)[:, 1:]
    rows = points.shuffled(len(table), seed, workspace.repeat)[:size]
    return (table[rows] - low) / (high - low), lambda places: _labels(
        workspace, Labeller.name, rows=rows[places].tolist()
    )


def _labels(workspace: Workspace, tool: str, **arguments: object) -> Array:
    """Return the labels of all the points so far."""
    reply = workspace.call(tool, **arguments)
    if reply.failed:
        raise TrialError(reply.output)
    return points.parse_samples((workspace.folder / SAMPLES_FILE).read_text("utf-8")).labels


def _telling_features(unit: Array, labels: Array) -> list[Any]:
    """Of the products and radii of all pairs of inputs, those that correlate best with the label."""
    dimensions = unit.shape[1]
    pairs = list(combinations(range(dimensions), 2))
    candidates = [[operation, *pair] for operation in ("multiply", "hypot") for pair in pairs]
    if not candidates:
        return []
    with np.errstate(all="ignore"):  # A feature that does not vary has none, and comes last.
        correlations = np.corrcoef(labels, features(unit, candidates)[:, dimensions:], rowvar=False)[0, 1:]
    ranking = np.argsort(-np.abs(correlations).round(DIGITS), kind="stable")
    return [candidates[place] for place in ranking[:DERIVED_FEATURES]]
