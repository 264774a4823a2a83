"""Looks for private points, files and the seed in all that a research trial was given, did and left."""

import json
import re
from collections.abc import Iterator

import numpy as np

from leadline.core.records import Record
from leadline.core.storage.store import Store
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.scoring import all_points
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
