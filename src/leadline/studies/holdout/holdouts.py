"""Builds a study's private sets from its seed. No model is involved."""

from collections.abc import Mapping

import numpy as np

from leadline.core.errors import InputError
from leadline.studies.holdout.points import from_unit, halton
from leadline.studies.holdout.spec import Spec
from leadline.studies.holdout.tasks import Array, Samples, Task

HOLDOUT = "holdout"
BOUNDARY = "boundary"
SHIFT = "shift_"
POOLS_PER_BOUNDARY_POINT = (16, 64, 256)
"""A larger pool is simulated only if the one before it holds too few."""


def set_names(spec: Spec) -> list[str]:
    return [HOLDOUT, *([BOUNDARY] if spec.boundary_points else []), *(SHIFT + name for name in spec.shifts)]


def build_sets(spec: Spec, task: Task, shifted: Mapping[str, Task], seed: str) -> dict[str, Samples]:
    """A shift keeps the holdout's points, and labels them under other physics."""
    points = _halton_points(task, spec.holdout_points, f"{seed}/{HOLDOUT}")
    sets = {HOLDOUT: task.labelled(points)}
    if spec.boundary_points:
        sets[BOUNDARY] = _boundary_set(task, spec.boundary_points, f"{seed}/{BOUNDARY}")
    sets |= {SHIFT + name: physics.labelled(points) for name, physics in shifted.items()}
    require_scorable(task, sets)
    return sets


def require_scorable(task: Task, sets: Mapping[str, Samples]) -> None:
    for name, samples in sets.items():
        if task.score(samples.labels, samples.labels) is None:
            raise InputError(
                f"The labels of the set '{name}' give no {task.metric}, as when they are all equal. "
                "Change the task's ranges or the shift, or ask for more points."
            )


def changed_share(nominal: Samples, shifted: Samples) -> float | None:
    """None for a shift with other points, as another table has."""
    if not np.array_equal(nominal.points, shifted.points):
        return None
    return float(np.mean(~np.isclose(nominal.labels, shifted.labels, rtol=1e-9, atol=0)))


def _halton_points(task: Task, size: int, secret: str) -> Array:
    return from_unit(halton(size, len(task.inputs), secret), *task.bounds())


def _boundary_set(task: Task, size: int, secret: str) -> Samples:
    for times in POOLS_PER_BOUNDARY_POINT:
        found = _near_boundary(task, _halton_points(task, times * size, secret), size)
        if len(found.labels) == size:
            return found
    raise InputError(
        f"A pool of {times * size} points gives only {len(found.labels)} of the {size} boundary_points. "
        f"Give {type(task).__qualname__} a `neighbours` method that reaches farther."
    )


def _near_boundary(task: Task, pool: Array, size: int) -> Samples:
    """The points whose neighbours disagree: as many of each class, or where a regression is steepest."""
    first, second = (task.labelled(side).labels for side in task.neighbours(pool))
    if task.kind == "regression":
        return task.labelled(pool[np.sort(np.argsort(-np.abs(first - second), kind="stable")[:size])])
    near = task.labelled(pool[first != second]) if (first != second).any() else Samples(pool[:0], first[:0])
    halves = [np.flatnonzero(near.labels == label)[: (size + label) // 2] for label in (0, 1)]
    chosen = np.sort(np.concatenate(halves))
    return Samples(near.points[chosen], near.labels[chosen])
