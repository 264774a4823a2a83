"""Whether a holdout result can be trusted: leaks, integrity checks, and how often it was scored."""

import dataclasses
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.errors import Impossible
from leadline.core.findings import Check
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, look_up
from leadline.core.records import Record
from leadline.core.storage.store import Store, remembered
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.scoring import ResearchRun, all_points, changed_files
from leadline.studies.holdout.simulator import bought
from leadline.studies.holdout.tasks import Array, Samples, Task

NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:[eE][-+]?\d+)?", re.ASCII)
PIECE_BYTES = 16_000_000
OVERLAP_BYTES = 100_000
"""A file is read in pieces that overlap, so that no point falls between two."""
WIDEST_TOLERANCE = 1e-3
CHANCE_DIGITS = 14
"""Unrelated numbers match a given point about once in 10 to this power, however many inputs it has."""
FEWEST_LEAKED_ROWS = 3
LEAKED_SHARE = 0.1


class LeakDetector:
    def __init__(self, task: Task, freeze: Freeze, store: Store) -> None:
        points = np.unique(all_points(freeze.sets), axis=0)
        low, high = task.bounds()
        self._points = points
        self._tolerance = (high - low) * min(WIDEST_TOLERANCE, 10 ** (-CHANCE_DIGITS / points.shape[1]))
        self._files = {each.sha256 for each in freeze.record.sets.values()}
        self._seed = freeze.seed if freeze.record.seed == "private" else None
        self._store = store

    def leaks(self, research: Record) -> Iterator[str]:
        """Where private data shows. No message quotes it."""
        for name, digest in research.outcome.files.items():
            if digest in self._files:
                yield f"{name} is a private file"
        for place, content in self._places(research):
            text = content.decode(errors="replace")
            if self._seed and self._seed in text:
                yield f"the private seed is in {place}"
            if self.holds_point(np.array(NUMBER.findall(text), dtype=float)) or self._in_binary(content):
                yield f"a holdout point is in {place}"

    def holds_point(self, numbers: Array) -> bool:
        """Whether any run of consecutive numbers is a private point, give or take rounding."""
        width = len(self._tolerance)
        if len(numbers) < width:
            return False
        windows = np.lib.stride_tricks.sliding_window_view(numbers, width)
        firsts, slack = self._points[:, 0], self._tolerance[0]
        windows = windows[(windows[:, 0] >= firsts[0] - slack) & (windows[:, 0] <= firsts[-1] + slack)]
        # The points are sorted, so each window is held only to those that match its first number.
        places = np.searchsorted(firsts, windows[:, 0] - slack)
        ends = np.searchsorted(firsts, windows[:, 0] + slack, side="right")
        while (left := places < ends).any():
            windows, places, ends = windows[left], places[left], ends[left]
            if (np.abs(windows - self._points[places]) <= self._tolerance).all(axis=1).any():
                return True
            places = places + 1
        return False

    def _in_binary(self, content: bytes) -> bool:
        """As NumPy and pickle store an array: rows of doubles, at any offset."""
        if b"\0" not in content:
            return False
        with np.errstate(all="ignore"):
            return any(
                self.holds_point(np.frombuffer(content, "<f8", (len(content) - offset) // 8, offset))
                for offset in range(min(8, len(content)))
            )

    def _places(self, research: Record) -> Iterator[tuple[str, bytes]]:
        outcome = research.outcome
        yield "its prompt", _flat(research.keyed["input"])
        steps = [[step.text, step.arguments, step.details] for step in outcome.transcript]
        yield "its transcript", _flat([steps, outcome.answer])
        for name, digest in outcome.files.items():
            if self._store.has_file(digest):
                with self._store.file(digest).open("rb") as file:
                    piece = b""
                    while more := file.read(PIECE_BYTES):
                        yield name, (piece := piece[-OVERLAP_BYTES:] + more)


class RowLeakDetector(LeakDetector):
    """For a table. Measurements have few digits, so one row may match by chance, and several must."""

    def __init__(self, task: Task, freeze: Freeze, store: Store, pool: Samples) -> None:
        super().__init__(task, freeze, store)
        for_sale = set(map(tuple, pool.points.tolist()))
        rows = (row for each in freeze.sets.values() for row in np.column_stack(each).tolist())
        self._rows = {tuple(row) for row in rows if tuple(row[:-1]) not in for_sale}
        self._firsts = [row[0] for row in self._rows]

    def holds_point(self, numbers: Array) -> bool:
        """Whether several runs of consecutive numbers are each a private row's inputs, then its label."""
        if len(numbers) < (width := len(self._tolerance) + 1):
            return False
        windows = np.lib.stride_tricks.sliding_window_view(numbers, width)
        found = self._rows.intersection(map(tuple, windows[np.isin(windows[:, 0], self._firsts)].tolist()))
        return len(found) >= max(FEWEST_LEAKED_ROWS, LEAKED_SHARE * len(self._rows))


def _flat(value: object) -> bytes:
    """JSON, but with no escape that would join a line's first number to a letter."""
    return re.sub(r"\\[nrt]", " ", json.dumps(value)).encode()


BREACHES_SHOWN = 3
CLOCK_SLACK_SECONDS = 5
"""The two trials of a run may have been timed on different machines."""
PASSED = {
    "leakage": "No private point, file or seed shows in any reasoner's prompt, transcript or files.",
    "holdout_frozen": "Every private set has the hash in the freeze record.",
    "predictors_frozen": "Every predictor has the hash that it was frozen with, and ran with it.",
    "order": "Every predictor was frozen before it met the holdout.",
    "isolation": "No two trials shared a directory, and only shipped baselines ran with sandbox=none.",
    "budget": "No reasoner bought more labels than its budget.",
    "success": "At least one run succeeded.",
}


@dataclass(frozen=True)
class Breach:
    check: str
    reason: str
    run: str | None = None
    """None if it touches every run."""


def find_breaches(
    runs: Sequence[ResearchRun], task: Task, freeze: Freeze, store: Store, pool: Samples | None = None
) -> list[Breach]:
    detector = RowLeakDetector(task, freeze, store, pool) if pool else LeakDetector(task, freeze, store)
    records = {record.key: record for run in runs for record in run.result.records}
    directories = Counter(str(record.environment.get("folder")) for record in records.values())
    breaches = [Breach("holdout_frozen", problem) for problem in freeze.problems]
    for run in runs:
        if not run.research:
            continue
        found: dict[str, Iterable[str]] = {
            "leakage": dict.fromkeys(detector.leaks(run.research)),
            "predictors_frozen": _changes(run, run.research, store),
            "order": _disorder(run.research, run.inference),
            "isolation": _sharing(run, directories),
            "budget": _overspending(run, run.research, task),
        }
        breaches += [
            Breach(check, f"Run {run.id}: {reason}.", run.id) for check in found for reason in found[check]
        ]
    if not any(run.result.value() for run in runs):
        failures = Counter(run.failure or "not run" for run in runs)
        counts = ", ".join(f"{count} × {category}" for category, count in failures.items())
        breaches.append(Breach("success", f"No run succeeded ({counts or 'none is stored'})."))
    return breaches


def as_checks(breaches: Sequence[Breach]) -> dict[str, Check]:
    checks = {}
    for name, passed in PASSED.items():
        reasons = [breach.reason for breach in breaches if breach.check == name]
        more = [f"And {len(reasons) - BREACHES_SHOWN} more."] if len(reasons) > BREACHES_SHOWN else []
        checks[name] = Check(not reasons, " ".join([*reasons[:BREACHES_SHOWN], *more]) or passed)
    return checks


def _changes(run: ResearchRun, research: Record, store: Store) -> Iterator[str]:
    for name in changed_files(research, store):
        yield f"{name} has changed in the store, or is missing"
    if run.inferred and run.inferred.predictor != run.predictor:
        yield "the files that ran on the holdout are not those that were frozen"


def _disorder(research: Record, inference: Record | None) -> Iterator[str]:
    if research.started and inference and inference.started:
        frozen = research.started + (research.outcome.seconds or 0)
        if inference.started < frozen - CLOCK_SLACK_SECONDS:
            yield "inference began before its research had ended"


def _sharing(run: ResearchRun, directories: Counter[str]) -> Iterator[str]:
    for stage in run.result.stages:
        environment = stage.record.environment if stage.record else {}
        if (folder := environment.get("folder")) and directories[str(folder)] > 1:
            yield f"its {stage.trial.stage} trial shared a directory with another trial"
        if environment.get("sandbox") == "none" and not is_offline(stage.trial.contestant.role):
            yield f"its {stage.trial.stage} trial ran with no sandbox, so it could read the holdout"


def _overspending(run: ResearchRun, research: Record, task: Task) -> Iterator[str]:
    if (spent := len(bought(research.outcome, task).labels)) > run.budget:
        yield f"{spent} simulations on a budget of {run.budget}"


MOST_VERSIONS = 2
MOST_REASONERS = 10


@dataclass(frozen=True)
class Exposure:
    scorings: int
    """Predictors that have run on it. Scoring one again shows nothing new, and is not counted."""
    late: int
    """Those whose research began after the holdout was first scored, when someone could know its scores."""
    versions: dict[str, int]
    """For each reasoner's name and effort, how many configurations of it made those predictors."""

    @property
    def reasoners(self) -> int:
        return sum(self.versions.values())

    @property
    def warning(self) -> str | None:
        signs = [
            f"{count} versions of {name}" for name, count in self.versions.items() if count > MOST_VERSIONS
        ]
        if self.reasoners > MOST_REASONERS:
            signs.append(f"{self.reasoners} reasoners in all")
        if not signs:
            return None
        return (
            f"This holdout is being tuned against: it has been scored {self.scorings} times, by "
            f"{' and '.join(signs)}. The best score is likely too high. Confirm it on a new version of the "
            "specification, with a new seed."
        )


def measure_exposure(study: AnyStudy) -> Exposure:
    """Over the whole store, whichever cells a command asked for."""
    widest: dict[str, Cell] = {}
    for cell in remembered(study.project.store, study.config.name):
        if cell.repeats >= widest.get(cell.fingerprint, cell).repeats:
            widest[cell.fingerprint] = dataclasses.replace(cell, cases=None)
    scorings: dict[str, ResearchRun] = {}
    names: dict[str, str] = {}
    for cell in widest.values():
        try:
            scored = {run.id: run for run in map(ResearchRun, look_up(study, cell)) if run.inference}
        except Impossible:
            continue
        if scored:
            scorings |= scored
            model, effort = cell.contestant.model, cell.contestant.effort
            names[hash_json(cell.contestant.identity)] = (
                model if effort == "default" else f"{model} / {effort}"
            )
    return Exposure(len(scorings), _late(scorings.values()), dict(sorted(Counter(names.values()).items())))


def _late(runs: Collection[ResearchRun]) -> int:
    """An offline agent's trial that came from a pack has no time, and is not counted."""
    looks = [run.inference.started for run in runs if run.inference and run.inference.started]
    first = min(looks, default=math.inf)
    return sum((run.research.started or 0) > first for run in runs if run.research)
