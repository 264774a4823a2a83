"""The simulator as a tool. It runs, and keeps its count, outside the reasoner's sandbox."""

import csv
import os
import stat
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from leadline.core.conditions import Tool, ToolResult
from leadline.core.disk.files import write_atomically
from leadline.core.records import Json, Outcome
from leadline.core.running.workspace import Workspace
from leadline.studies.holdout.points import label_texts, samples_csv
from leadline.studies.holdout.tasks import Array, Samples, Task

SAMPLES_FILE = "samples.csv"
LARGEST_REQUEST_BYTES = 32_000_000


class RequestRefused(Exception):
    """A request that is turned away whole, and costs nothing."""


@dataclass
class Account:
    """One trial's spending. A program in the sandbox can make many calls at once."""

    rows: list[list[float]] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Simulator(Tool):
    name = "simulate"
    description = (
        "Simulate points and get their labels, in order. Give either `points` or `file`. Each point uses one "
        f"simulation of your budget. /workspace/{SAMPLES_FILE} holds every point so far, with its label."
    )
    parameters = {
        "type": "object",
        "properties": {
            "points": {
                "type": "array",
                "items": {"type": "array", "items": {"type": "number"}},
                "description": "One list for each point, with the inputs in order.",
            },
            "file": {
                "type": "string",
                "description": "The name of a CSV file in /workspace, whose header names the inputs.",
            },
        },
        "additionalProperties": False,
    }

    nothing_spent = "Nothing was simulated."

    def __init__(self, task: Task, budget: int, seed_sha256: str, files: str | None = None) -> None:
        self.task = task
        self.budget = budget
        # With the seed's hash in its key, no trial can be older than the holdout that it is scored on.
        self._keyed: Json = {"physics": task.identity(), "budget": budget, "frozen_under": seed_sha256}
        self._keyed |= {"files": files} if files else {}
        self._accounts: WeakKeyDictionary[Workspace, Account] = WeakKeyDictionary()

    def identity(self) -> Json:
        return super().identity() | self._keyed

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        account = self._accounts.setdefault(workspace, Account())
        with account.lock:
            left = self.budget - len(account.rows)
            try:
                points, labels = self._buy(arguments, workspace.folder, left)
            except RequestRefused as refusal:
                return ToolResult(output=f"{refusal} {self.nothing_spent}", failed=True)
            rows = np.column_stack([points, labels]).tolist()
            account.rows += rows
            with suppress(IsADirectoryError, PermissionError):  # The reasoner's own doing.
                write_atomically(
                    workspace.folder / SAMPLES_FILE, samples_csv(self.task, _split(account.rows))
                )
        lines = [f"labels: {' '.join(label_texts(self.task, labels))}", f"budget left: {left - len(rows)}"]
        return ToolResult(output="\n".join(lines), details={"samples": rows})

    def _buy(self, arguments: Json, folder: Path, left: int) -> Samples:
        points = self._requested(arguments, folder)
        self._require_affordable(points, left)
        return self.task.labelled(points)

    def _require_affordable(self, points: Array, left: int) -> None:
        if len(points) > left:
            raise RequestRefused(
                f"That is {len(points)} points, and {left} are left of your budget of {self.budget}."
            )

    def _requested(self, arguments: Json, folder: Path) -> Array:
        names = [variable.name for variable in self.task.inputs]
        given = {name: value for name, value in arguments.items() if value not in (None, "", [])}
        match given:
            case {"points": list(rows)} if len(given) == 1:
                return self._checked(rows)
            case {"file": str(name)} if len(given) == 1:
                return self._checked(_csv_rows(_read_inside(folder, name), names))
        raise RequestRefused("Give either `points`, a list of lists of numbers, or `file`, a file's name.")

    def _checked(self, rows: Sequence[Any]) -> Array:
        inputs = self.task.inputs
        for number, row in enumerate(rows, start=1):
            if not isinstance(row, list) or len(row) != len(inputs):
                raise RequestRefused(f"Point {number} must list {', '.join(each.name for each in inputs)}.")
            for value, (name, low, high, _) in zip(row, inputs, strict=True):
                if type(value) not in (int, float) or not low <= value <= high:
                    raise RequestRefused(f"Point {number}: {name} must be a number from {low} to {high}.")
        return np.array(rows, dtype=float)


def bought(outcome: Outcome, task: Task) -> Samples:
    """Every simulation that a trial's transcript shows."""
    replies: list[Any] = [step.details.get("samples", []) for step in outcome.transcript]
    return _split(np.reshape([row for reply in replies for row in reply], (-1, len(task.inputs) + 1)))


def _split(rows: Array | list[list[float]]) -> Samples:
    table = np.asarray(rows, dtype=float)
    return Samples(table[:, :-1], table[:, -1])


def _read_inside(folder: Path, given: str) -> str:
    """Neither a link nor a folder is followed, as either could lead to the private sets."""
    name = given.removeprefix("/workspace/").removeprefix("./")
    try:
        if "/" not in name:
            with os.fdopen(os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                found = os.fstat(file.fileno())
                if stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_REQUEST_BYTES:
                    return file.read(found.st_size).decode("utf-8-sig", errors="replace")
    except (OSError, ValueError):
        pass
    raise RequestRefused("`file` must name a plain file of at most 32 MB, directly in /workspace.")


def _csv_rows(text: str, names: Sequence[str]) -> list[list[float]]:
    lines = [(number, line) for number, line in enumerate(text.splitlines(), start=1) if line.strip(" \t,")]
    header = _cells(lines[0][1]) if lines else []
    if len(lines) < 2 or not set(names) <= set(header):
        raise RequestRefused(
            f"The file needs the header {','.join(names)}, with commas, then a line for each point."
        )
    rows = []
    for number, line in lines[1:]:
        try:
            row = dict(zip(header, _cells(line), strict=True))
            rows.append([float(row[name]) for name in names])
        except ValueError:
            raise RequestRefused(f"Line {number} of the file needs a plain number under each name.") from None
    return rows


def _cells(line: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line]))]
    except csv.Error:
        return []
