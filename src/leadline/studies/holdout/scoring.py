"""One run of a reasoner, and its scores: its predictor's, and those of nine nearest neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from leadline.core.disk.cache import cached
from leadline.core.hashing import hash_json, hash_source
from leadline.core.records import Record
from leadline.core.results import CORRECT, Grade, Result, Score
from leadline.core.storage.store import Store
from leadline.studies.holdout.freezing import HOLDOUT, Freeze
from leadline.studies.holdout.inference import Inferred
from leadline.studies.holdout.points import from_unit, shuffled, uniform
from leadline.studies.holdout.prompts import PREDICTOR_FILE
from leadline.studies.holdout.spec import NEIGHBOURS
from leadline.studies.holdout.tasks import Array, Samples, Task

BASELINE = f"{NEIGHBOURS}-NN"
DISTANCES_AT_ONCE = 1_000_000

Scores = dict[str, float | None]


def predict_nearest(task: Task, training: Samples, points: Array) -> Array:
    """The commonest class, and the lowest of those that tie. For a regression, the mean."""
    known = task.to_unit(training.points)
    found = []
    for batch in np.array_split(task.to_unit(points), 1 + len(points) * len(known) // DISTANCES_AT_ONCE):
        distances = ((batch[:, None] - known) ** 2).sum(axis=2)
        nearest = np.sort(np.argpartition(distances, NEIGHBOURS - 1)[:, :NEIGHBOURS])
        found.append(training.labels[nearest])
    labels = np.concatenate(found)
    if task.kind == "regression":
        return np.asarray(labels.mean(axis=1))
    votes = [(labels == label).sum(axis=1) for label in range(task.class_count)]
    return np.asarray(np.argmax(votes, axis=0), dtype=float)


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
            training = self._pool.take(shuffled(len(self._pool.labels), seed, repeat)[:budget])
        else:
            training = task.labelled(
                from_unit(uniform(budget, len(task.inputs), seed, repeat), *task.bounds())
            )
        return {
            name: task.score(samples.labels, predict_nearest(task, training, samples.points))
            for name, samples in self._sets.items()
        }


RESEARCH = "research"
INFERENCE = "inference"
SHORT_ID = 12


@dataclass(frozen=True)
class ResearchRun:
    result: Result

    @property
    def id(self) -> str:
        """What `leadline show` takes."""
        return self.result.trial.key[:SHORT_ID]

    @property
    def budget(self) -> int:
        return int(str(self.result.case.input.data["budget"]))

    @property
    def seed(self) -> int:
        return int(str(self.result.case.input.data["seed"]))

    @property
    def slot(self) -> tuple[int, int]:
        """Runs with the same slot and budget are paired."""
        return self.seed, self.result.trial.repeat

    @property
    def research(self) -> Record | None:
        return self.result.stages[0].record

    @property
    def inference(self) -> Record | None:
        return next((stage.record for stage in self.result.stages[1:] if stage.complete), None)

    @property
    def predictor(self) -> str | None:
        """The hash under which the reasoner's files were frozen when its trial ended."""
        return hash_json(self.research.outcome.files) if self.research else None

    @cached_property
    def inferred(self) -> Inferred | None:
        return Inferred.model_validate_json(self.inference.outcome.answer) if self.inference else None

    @property
    def failure(self) -> str | None:
        """The category, if the run ended without success."""
        if self.result.status == "error":
            return "error"
        failure = self.result.grade.details.get("failure")
        return str(failure) if failure else None


def changed_files(research: Record, store: Store) -> list[str]:
    """The predictor's files that no longer have their frozen hashes."""
    return [name for name, digest in research.outcome.files.items() if not store.has_file(digest)]


IN_STUDY = "in_study"
GAP = "gap"
MARGIN = "margin"
NEAREST = "baseline"


def all_points(sets: Mapping[str, Samples]) -> Array:
    """The order of an inference trial's predictions."""
    return np.vstack([samples.points for samples in sets.values()])


def grade_run(
    run: ResearchRun, task: Task, sets: Mapping[str, Samples], baseline: float | None, goal: float | None
) -> Grade:
    """`sets` holds the private sets, then the reasoner's own samples."""
    assert run.research, "only complete runs are graded"
    if not run.inferred:
        return _failed(sets, *_without_inference(run.research))
    if run.inferred.failure:
        return _failed(sets, run.inferred.failure, run.inferred.reason)
    ends = np.cumsum([len(samples.labels) for samples in sets.values()])
    parts = np.split(np.array(run.inferred.predictions, dtype=float), ends[:-1])
    values = {
        name: task.score(samples.labels, predictions) if len(predictions) else None
        for (name, samples), predictions in zip(sets.items(), parts, strict=True)
    }
    holdout = values[HOLDOUT]
    values |= {NEAREST: baseline, GAP: minus(values[IN_STUDY], holdout), MARGIN: minus(holdout, baseline)}
    scores = {name: _score(name, value, task) for name, value in values.items()}
    if goal is not None and (holdout is None or holdout < goal):
        scores[CORRECT] = Score.of(False, f"Its {task.metric} is below the goal of {goal:g}.")
        return Grade(answer=holdout, scores=scores, details={"failure": "below goal"})
    scores[CORRECT] = Score.of(True, "Its predictor ran" + ("." if goal is None else " and met the goal."))
    return Grade(answer=holdout, scores=scores)


def _without_inference(research: Record) -> tuple[str, str]:
    if PREDICTOR_FILE in research.outcome.files:
        return "changed", "The predictor changed after it was frozen."
    if research.outcome.status == "limit":
        return "limit", f"It reached its {research.outcome.reason} with no {PREDICTOR_FILE}."
    return "no predictor", f"It left no {PREDICTOR_FILE}."


def _failed(sets: Mapping[str, Samples], category: str, reason: str) -> Grade:
    unscored = dict.fromkeys([*sets, NEAREST, GAP, MARGIN], Score.not_applicable(reason))
    return Grade(scores={**unscored, CORRECT: Score.of(False, reason)}, details={"failure": category})


def minus(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


def _score(name: str, value: float | None, task: Task) -> Score:
    if value is None:
        return Score.not_applicable(f"The reasoner's own samples give no {task.metric}.")
    meanings = {
        IN_STUDY: f"The {task.metric} on the reasoner's own samples.",
        NEAREST: f"The holdout score of {BASELINE} with this budget.",
        GAP: "In-study minus holdout.",
        MARGIN: f"Holdout minus {BASELINE}.",
    }
    return Score.of(value, meanings.get(name, f"The {task.metric} on this private set."))
