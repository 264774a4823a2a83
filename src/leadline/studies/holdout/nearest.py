"""The fixed baseline: nine nearest neighbours among uniform samples, in the unit cube."""

from pathlib import Path

import numpy as np

from leadline.core.disk.cache import cached
from leadline.core.hashing import hash_json, hash_source
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.points import from_unit, shuffled, uniform
from leadline.studies.holdout.spec import NEIGHBOURS
from leadline.studies.holdout.tasks import Array, Samples, Task

BASELINE = f"{NEIGHBOURS}-NN"
DISTANCES_AT_ONCE = 1_000_000

Scores = dict[str, float | None]


def predict_nearest(task: Task, training: Samples, points: Array) -> Array:
    """A plain majority vote, or for a regression the mean."""
    known = task.to_unit(training.points)
    means = []
    for batch in np.array_split(task.to_unit(points), 1 + len(points) * len(known) // DISTANCES_AT_ONCE):
        distances = ((batch[:, None] - known) ** 2).sum(axis=2)
        nearest = np.sort(np.argpartition(distances, NEIGHBOURS - 1)[:, :NEIGHBOURS])
        means.append(training.labels[nearest].mean(axis=1))
    mean = np.concatenate(means)
    return (mean > 0.5).astype(float) if task.kind == "classification" else mean


class NearestBaseline:
    """It has the budget and the random stream of the run that it is paired with."""

    def __init__(self, task: Task, freeze: Freeze, cache: Path, pool: Samples | None = None) -> None:
        self._pool = pool
        self._task = task
        self._sets = freeze.sets
        sources = [hash_source(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]
        self._folder = cache / "baselines" / hash_json([sources, freeze.record.model_dump()])
        self._known: dict[Path, Scores] = {}

    def scores(self, budget: int, seed: int, repeat: int) -> Scores:
        """On each private set. They are kept, as a simulator can be slow."""
        path = self._folder / f"{budget}-{seed}-{repeat}.json"
        if path not in self._known:
            self._known[path] = cached(path, Scores, lambda: self._measure(budget, seed, repeat))
        return self._known[path]

    def _measure(self, budget: int, seed: int, repeat: int) -> Scores:
        task = self._task
        if self._pool:
            rows = shuffled(len(self._pool.labels), seed, repeat)[:budget]
            training = Samples(self._pool.points[rows], self._pool.labels[rows])
        else:
            training = task.labelled(
                from_unit(uniform(budget, len(task.inputs), seed, repeat), *task.bounds())
            )
        return {
            name: task.score(samples.labels, predict_nearest(task, training, samples.points))
            for name, samples in self._sets.items()
        }
