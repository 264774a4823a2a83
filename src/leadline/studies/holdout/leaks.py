"""Searches all that a reasoner saw, said and left for private data."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from leadline.core.records import Record
from leadline.core.storage.store import Store
from leadline.data.packings import Unsearchable, contents
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.scoring import all_points
from leadline.studies.holdout.tasks import Array, Task

NUMBER = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
PICKLED_FLOAT = re.compile(rb"G(.{8})", re.DOTALL)
PIECE_BYTES = 16_000_000
OVERLAP_BYTES = 100_000
"""A file is read in pieces that overlap, so that no point falls between two."""
WIDEST_TOLERANCE = 1e-3
CHANCE_DIGITS = 14
"""Unrelated numbers match a given point about once in 10 to this power, however many inputs it has."""


class LeakDetector(ABC):
    stored_as: tuple[str, ...] = ("<f8",)
    """The types of array that are looked for in a binary file."""

    def __init__(self, freeze: Freeze, store: Store) -> None:
        self._files = {each.sha256 for each in freeze.record.sets.values()}
        self._seed = freeze.seed if freeze.record.seed == "private" else None
        self._store = store

    @abstractmethod
    def holds_point(self, numbers: Array) -> bool:
        """Whether private data is among these numbers, which are in the order of their file."""

    def leaks(self, research: Record) -> Iterator[str]:
        """Where private data shows. No message quotes it."""
        for name, digest in research.outcome.files.items():
            if digest in self._files:
                yield f"{name} is a private file"
        for place, content in self._places(research):
            if self._seed and self._seed.encode() in content:
                yield f"the private seed is in {place}"
            if self.is_in(content):
                yield f"a holdout point is in {place}"

    def is_in(self, content: bytes) -> bool:
        text = content.decode(errors="replace").replace("\0", "")  # UTF-16 pads each digit with a zero.
        readings = [text, *([DECIMAL_COMMA.sub(".", text)] if ";" in text or "\t" in text else [])]
        with np.errstate(all="ignore"):
            is_in_text = any(map(self._is_in_text, dict.fromkeys(readings)))
            return is_in_text or any(map(self.holds_point, self._arrays(content)))

    def _arrays(self, content: bytes) -> Iterator[Array]:
        """The bytes as NumPy would have stored an array at any offset, and as pickle stores plain floats."""
        for each in map(np.dtype, self.stored_as if b"\0" in content else ()):
            for start in range(min(each.itemsize, len(content))):
                yield np.frombuffer(content, each, (len(content) - start) // each.itemsize, start)
        if content.startswith(b"\x80"):
            yield np.frombuffer(b"".join(PICKLED_FLOAT.findall(content)), ">f8")

    def _is_in_text(self, text: str) -> bool:
        return self.holds_point(np.array(NUMBER.findall(text), dtype=float))

    def _places(self, research: Record) -> Iterator[tuple[str, bytes]]:
        outcome = research.outcome
        yield "its prompt", _flat(research.keyed["input"])
        steps = [[step.text, step.arguments, step.details] for step in outcome.transcript]
        yield "its transcript", _flat([steps, outcome.answer])
        for name, digest in outcome.files.items():
            if self._store.has_file(digest):
                yield from ((name, piece) for piece in pieces(self._store.file(digest)))


def pieces(path: Path) -> Iterator[bytes]:
    """The whole of a file, and then the start of each file or table that is packed in it."""
    with path.open("rb") as file:
        piece = b""
        while more := file.read(PIECE_BYTES):
            yield (piece := piece[-OVERLAP_BYTES:] + more)
    with suppress(Unsearchable):
        for content in contents(path):
            if content.start.startswith(b"PAR1"):
                yield _parquet_as_text(content.start)
            elif content.within:
                yield content.start


def _parquet_as_text(content: bytes) -> bytes:
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    text = io.BytesIO()
    with suppress(pa.ArrowException, OSError):
        pyarrow.csv.write_csv(pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(), text)
    return text.getvalue()


def _flat(value: object) -> bytes:
    """JSON, but with no escape that would join a line's first number to a letter."""
    return re.sub(r"\\[nrt]", " ", json.dumps(value)).encode()


class PointDetector(LeakDetector):
    """For a simulator. Its points have so many digits that one of them is proof."""

    def __init__(self, task: Task, freeze: Freeze, store: Store) -> None:
        super().__init__(freeze, store)
        self._points = np.unique(all_points(freeze.sets), axis=0)
        low, high = task.bounds()
        self._tolerance = (high - low) * min(WIDEST_TOLERANCE, 10 ** (-CHANCE_DIGITS / len(low)))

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
