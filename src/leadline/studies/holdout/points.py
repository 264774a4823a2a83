"""Where points come from, and how they are written down."""

import hashlib
import math
from collections.abc import Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from leadline.studies.holdout.tasks import Array, Samples, Task

MANTISSA_BITS = 53


def halton(size: int, dimensions: int, secret: str) -> Array:
    """Halton points in the unit cube, with each digit's values permuted by a hash of the secret.

    SciPy's scrambling follows NumPy's generator, and neither promises to repeat it in a later version.
    A frozen holdout must come out the same for years.
    """
    points = np.zeros((size, dimensions))
    for column, base in enumerate(islice(_primes(), dimensions)):
        indices, weight = np.arange(size), 1.0
        for place in range(int(MANTISSA_BITS / math.log2(base))):
            indices, digits = np.divmod(indices, base)
            weight /= base
            points[:, column] += weight * _permutation(base, f"{secret}/{column}/{place}")[digits]
    return points


def _permutation(size: int, secret: str) -> Array:
    order = sorted(range(size), key=lambda digit: hashlib.sha256(f"{secret}/{digit}".encode()).digest())
    return np.array(order, dtype=float)


def _primes() -> Iterator[int]:
    return (n for n in count(2) if all(n % factor for factor in range(2, math.isqrt(n) + 1)))


def uniform(size: int, dimensions: int, seed: int, repeat: int) -> Array:
    """Random points in the unit cube. A smaller draw starts a larger one, which pairs the budgets."""
    return np.random.default_rng([seed, repeat]).random((size, dimensions))


def shuffled(size: int, seed: int, repeat: int) -> NDArray[np.intp]:
    """A table's rows in a random order, which takes the place of `uniform`."""
    return np.argsort(uniform(size, 1, seed, repeat)[:, 0], kind="stable")


def from_unit(unit: Array, low: Array, high: Array) -> Array:
    return np.clip(low + unit * (high - low), low, high)


def samples_csv(task: Task, samples: Samples) -> str:
    header = ",".join([*(variable.name for variable in task.inputs), "label"])
    rows = zip(samples.points.tolist(), label_texts(task, samples.labels), strict=True)
    return "\n".join([header, *(",".join([*map(repr, point), label]) for point, label in rows)]) + "\n"


def label_texts(task: Task, labels: Array) -> list[str]:
    return [repr(int(label) if task.kind == "classification" else label) for label in labels.tolist()]


def parse_samples(text: str) -> Samples:
    """Read what `samples_csv` wrote."""
    table = np.loadtxt(text.splitlines(), delimiter=",", skiprows=1, ndmin=2)
    return Samples(table[:, :-1], table[:, -1])
