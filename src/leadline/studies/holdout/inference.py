"""Runs a frozen predictor, in a sandbox of its own, on points without labels."""

import builtins
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from leadline.core.agents import Agent
from leadline.core.cases import Input
from leadline.core.disk.files import copy_files
from leadline.core.errors import LimitReached
from leadline.core.execution import Command, Completed
from leadline.core.hashing import hash_files
from leadline.core.records import Frozen, Json
from leadline.core.running.workspace import Workspace
from leadline.studies.holdout.tasks import Array, Task

PROTOCOL_VERSION = 1
RUNNER = Path(__file__).parent / "inside" / "run_predictor.py"
BYTES_PER_PREDICTION = 32


class Inferred(Frozen):
    """An inference trial's answer.

    The predictor has seen the private points, so none of its text is kept: only numbers, or our own words.
    """

    format: Literal[1] = 1
    predictor: str = Field(description="The hash of the files that ran")
    predictions: tuple[int | float, ...] = ()
    failure: Literal["crashed", "too slow", "bad output"] | None = None
    reason: str = ""


class Inference(Agent):
    """The predictor is a reasoner's work, and so is as little trusted as the reasoner."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    files: Mapping[str, Path]
    points: np.ndarray[Any, Any] = Field(repr=False, exclude=True)
    task: Task = Field(exclude=True)

    def identity(self) -> Json:
        return {"protocol": f"inference/{PROTOCOL_VERSION}"}

    def run(self, task: Input, workspace: Workspace) -> str:
        copy_files(self.files, workspace.folder)
        predictor = hash_files({name: workspace.folder / name for name in self.files})
        # Sorted, so that a row's place says nothing of its set or its class.
        rows, places = np.unique(self.points, axis=0, return_inverse=True)
        completed = _execute(rows, workspace)
        inferred = Inferred(predictor=predictor, **self._read(completed, len(rows), places.ravel()))
        return inferred.model_dump_json(exclude_none=True)

    def _read(self, completed: Completed, count: int, places: Any) -> dict[str, Any]:
        if completed.timed_out:
            return {"failure": "too slow", "reason": "The predictor did not finish in inference_seconds."}
        try:
            reply = json.loads(completed.stdout)
            if "raised" in reply:
                name = reply["raised"] if hasattr(builtins, reply["raised"]) else "an exception"
                return {"failure": "crashed", "reason": f"The predictor raised {name}."}
            predictions: Array = np.array(reply["predictions"], dtype=float)
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            if completed.exit_code or not completed.stdout:
                return {
                    "failure": "crashed",
                    "reason": f"The predictor ended with status {completed.exit_code}.",
                }
            predictions = np.empty(0)
        if problem := self.task.label_problem(predictions, count):
            return {"failure": "bad output", "reason": f"The predictor {problem}."}
        label_type = int if self.task.kind == "classification" else float
        return {"predictions": predictions[places].astype(label_type).tolist()}


class OfflineInference(Inference):
    """For the predictor of a shipped baseline, which may also run on a machine with no sandbox."""

    role = "baseline"


def _execute(points: Array, workspace: Workspace) -> Completed:
    command = Command(
        ["python", "-P", "-c", RUNNER.read_text(encoding="utf-8")],
        stdin=json.dumps(points.tolist()),
        keep_bytes=BYTES_PER_PREDICTION * len(points) + 1000,
    )
    try:
        return workspace.execute(command)
    except LimitReached:
        return Completed(exit_code=-1, stdout="", stderr="", timed_out=True)
