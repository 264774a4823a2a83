"""What a reasoner studies. To bring your own problem, subclass `Task`."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from leadline.core.errors import InputError, LeadlineError
from leadline.core.hashing import hash_json, hash_source
from leadline.core.records import Frozen, Json

Array = NDArray[np.float64]
Kind = Literal["classification", "regression"]

NUDGE = 0.02
"""How far a point's neighbours lie from it by default, as a share of each input's range."""


class Variable(NamedTuple):
    name: str
    low: float
    high: float
    meaning: str = ""


class Samples(NamedTuple):
    """Points, one a row, with their labels."""

    points: Array
    labels: Array

    def take(self, rows: Any) -> "Samples":
        return Samples(self.points[rows], self.labels[rows])


class Task(Frozen, ABC):
    """A simulator with its inputs and metric. Its fields are its physics, which a shift may change."""

    description: ClassVar[str]
    """What the reasoner is told of the system and its label."""
    inputs: ClassVar[tuple[Variable, ...]]
    kind: ClassVar[Kind]
    class_count: ClassVar[int] = 2
    """A classification's labels are the whole numbers below it, from 0."""

    unkeyed: tuple[Path, ...] = Field(
        default=(), exclude=True, description="Imported files and folders that are not frozen with it"
    )

    @abstractmethod
    def simulate(self, points: Array) -> Array:
        """A label for each row. The same row must always give the same label."""

    @property
    def metric(self) -> str:
        """The name of what `score` computes."""
        return "balanced accuracy" if self.kind == "classification" else "R²"

    def score(self, labels: Array, predictions: Array) -> float | None:
        """Higher is better. None if these labels cannot give a score, as when they are all equal."""
        if len(present := np.unique(labels)) < 2:
            return None
        if self.kind == "classification":
            return float(np.mean([np.mean(predictions[labels == label] == label) for label in present]))
        return float(1 - np.mean((labels - predictions) ** 2) / np.var(labels))

    @property
    def score_limits(self) -> tuple[float, float]:
        """What `score` cannot pass, and so no interval of it does."""
        if type(self).score is not Task.score:
            return -np.inf, np.inf
        return 0 if self.kind == "classification" else -np.inf, 1

    def neighbours(self, points: Array) -> tuple[Array, Array]:
        """A point on either side of each row. Where their labels differ, the row is near a boundary."""
        low, high = self.bounds()
        step = NUDGE * (high - low)
        return np.maximum(points - step, low), np.minimum(points + step, high)

    def identity(self) -> Json:
        """What a trial's key holds of the physics: by default the fields, and the source of your classes."""
        classes = [each for each in type(self).__mro__ if issubclass(each, Task)]
        files = [inspect.getfile(each) for each in classes if not each.__module__.startswith("leadline.")]
        source = hash_json([hash_source(Path(file)) for file in dict.fromkeys(files)])
        return {"class": type(self).__qualname__, "source": source, **self.model_dump(mode="json")}

    def data_files(self) -> Sequence[Path | str]:
        """The files and folders that `simulate` reads, from the project's folder. They are frozen with it."""
        return ()

    def bounds(self) -> tuple[Array, Array]:
        low, high = np.array([(each.low, each.high) for each in self.inputs], dtype=float).T
        return low, high

    def to_unit(self, points: Array) -> Array:
        low, high = self.bounds()
        return (points - low) / (high - low)

    def labelled(self, points: Array) -> Samples:
        """Simulate, and hold the answer to this interface."""
        where = f"{type(self).__qualname__}.simulate"
        try:
            labels = np.asarray(self.simulate(points.copy()), dtype=float)
        except LeadlineError:
            raise
        except Exception as fault:
            raise InputError(f"{where} failed ({type(fault).__name__}: {fault}). Mend the task.") from fault
        if problem := self.label_problem(labels, len(points)):
            raise InputError(f"{where} {problem}. Mend the task.")
        return Samples(points, labels)

    @property
    def label_range(self) -> str:
        if self.kind == "regression":
            return "one number"
        return "0 or 1" if self.class_count == 2 else f"a whole number from 0 to {self.class_count - 1}"

    def label_problem(self, labels: Array, count: int) -> str | None:
        """What is wrong with a simulator's or a predictor's answer. It quotes none of the values."""
        if labels.shape != (count,):
            return f"did not give one number for each of {count} rows"
        # Larger numbers overflow when a metric squares them.
        if not (np.abs(labels) < 1e100).all():
            return "gave NaN, infinity or a number beyond 1e100"
        if self.kind == "classification" and not np.isin(labels, range(self.class_count)).all():
            return f"gave a label other than {self.label_range}"
        return None
