"""Tables in memory: cells as numbers, text or null, and whole numbers that stand for keys.

Timestamps are microseconds since 1970 and booleans are 0 or 1. A cell that its column's type cannot read
stays text, so it equals the same text and nothing else.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow
from numpy.typing import DTypeLike, NDArray
from pydantic import JsonValue

from leadline.core.phrases import shortened
from leadline.table_diff.schema import CellTolerance, ColumnType, TableSchema


class GrowingArray:
    """While it repeats one value it takes no memory, and many columns of a harmonized table do no more."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        # A bytearray grows in place, where joining batches would hold the array twice.
        self._content = bytearray()
        self._repeats = 0

    def extend(self, batch: NDArray[Any]) -> None:
        if not self._content and len(batch):
            self._content, self._repeats, batch = bytearray(batch[:1].data), 1, batch[1:]
        # In bytes, NaN equals itself.
        if self._repeats and batch.tobytes() == self._content * len(batch):
            self._repeats += len(batch)
            return
        if self._repeats:
            self._content *= self._repeats
            self._repeats = 0
        self._content += batch.data

    def finished(self) -> NDArray[Any]:
        content = np.frombuffer(self._content, self._dtype)
        return np.broadcast_to(content[0], self._repeats) if self._repeats else content


Numbers = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Item = TypeVar("Item", bound=np.generic)

NO_WORD = 0
ROWS_AT_ONCE = 32_768
EPOCH = datetime(1970, 1, 1)
SHOWN_CHARACTERS = 80


class Words:
    """The texts of one comparison, each under a code that both tables share."""

    def __init__(self, *, keeps_empty: bool = False) -> None:
        """With `keeps_empty`, an empty text is a text, and not a null."""
        self.nulls = frozenset(() if keeps_empty else [""])
        self.texts = [""]
        self._codes: dict[str, int] = {}

    def code(self, text: str) -> int:
        if text not in self._codes:
            self._codes[text] = len(self.texts)
            self.texts.append(text)
        return self._codes[text]

    def unmatchable(self) -> int:
        """A code that no cell of any file has."""
        self.texts.append("(no such column)")
        return len(self.texts) - 1

    def ranks(self) -> Rows:
        """Each code's place in alphabetical order, which unlike the code does not depend on row order."""
        return np.argsort(sorted(range(len(self.texts)), key=self.texts.__getitem__))


@dataclass(frozen=True)
class Cells:
    """One column. `numbers` is NaN where a cell is no number, and `words` is NO_WORD where it is no text."""

    numbers: Numbers
    words: NDArray[np.int32]

    @classmethod
    def filled(cls, size: int, word: int = NO_WORD) -> "Cells":
        """A column of nulls, or of one text, that takes no memory."""
        return cls(np.broadcast_to(np.nan, size), np.broadcast_to(np.int32(word), size))

    def __getitem__(self, rows: Rows | Mask | slice) -> "Cells":
        """The half of a column that is all blank stays free of memory."""
        if _is_filled(self.words):
            numbers = self.numbers[rows]
            return Cells(numbers, np.broadcast_to(self.words.flat[0], numbers.shape))
        return Cells(self.numbers[rows], self.words[rows])

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def has_words(self) -> bool:
        return bool(self.words.any())

    @property
    def null(self) -> Mask:
        null: Mask = np.isnan(self.numbers) & (self.words == NO_WORD)
        return null

    @cached_property
    def distinct_numbers(self) -> Numbers:
        """In ascending order."""
        distinct = np.sort(from_arrow(self._in_arrow().unique()))
        return distinct.compress(~np.isnan(distinct))

    def factored(self) -> tuple[Numbers, NDArray[np.int32]]:
        """The distinct numbers, NaN among them, and each cell's place in that list. Hashing beats sorting."""
        encoded = self._in_arrow().dictionary_encode()
        return from_arrow(encoded.dictionary), np.broadcast_to(from_arrow(encoded.indices), len(self))

    def _in_arrow(self) -> Any:
        return to_arrow(self.numbers[:1] if _is_filled(self.numbers) else self.numbers)

    def agree(self, other: "Cells", tolerance: CellTolerance) -> Mask:
        """Cell by cell, with this column as the gold."""
        both_lack = np.isnan(self.numbers) & np.isnan(other.numbers)
        agreed: Mask = close(self.numbers, other.numbers, tolerance) | both_lack & (self.words == other.words)
        return agreed


def from_arrow(array: Any) -> NDArray[Any]:
    """An Arrow array of numbers with no nulls. Its own `to_numpy` would import pandas."""
    return np.from_dlpack(array)


def to_arrow(numbers: Numbers) -> Any:
    """`pyarrow.array` would import pandas."""
    content = pyarrow.py_buffer(np.ascontiguousarray(numbers))
    return pyarrow.Array.from_buffers(pyarrow.float64(), len(numbers), [None, content])


def _is_filled(array: NDArray[Any]) -> bool:
    """It holds one value, repeated, in no memory."""
    return array.size > 0 and not any(array.strides)


def close(gold: Numbers, candidate: Numbers, tolerance: CellTolerance) -> Mask:
    return np.abs(gold - candidate) <= tolerance.absolute + tolerance.relative * np.abs(gold)


@dataclass(frozen=True)
class TypedTable:
    """A file's cells under a schema that gives the type of every column in `cells`."""

    schema: TableSchema
    cells: dict[str, Cells]
    size: int
    header: tuple[str, ...]
    lacking: frozenset[str]
    words: Words
    replaced: dict[str, Cells] = field(default_factory=dict)
    """The file's own cells, for the columns that a repair has changed."""

    def __getitem__(self, name: str) -> Cells:
        return self.cells[name]

    @property
    def value_columns(self) -> list[str]:
        return [name for name in self.cells if name not in self.schema.key]

    @property
    def measured_columns(self) -> list[str]:
        """The schema's measurements, or failing those all columns outside the key."""
        return [
            name for name in self.value_columns if self.schema.columns[name].measurement
        ] or self.value_columns

    def as_written(self, name: str) -> Cells:
        return self.replaced.get(name, self[name])

    def take(self, rows: Rows) -> "TypedTable":
        cells, replaced = ({name: part[name][rows] for name in part} for part in (self.cells, self.replaced))
        return replace(self, cells=cells, replaced=replaced, size=len(rows))

    def without(self, names: set[str]) -> "TypedTable":
        cells = {name: cells for name, cells in self.cells.items() if name not in names}
        return replace(self, cells=cells, lacking=self.lacking - names)

    def with_column(self, name: str, cells: Cells) -> "TypedTable":
        return replace(self, cells=self.cells | {name: cells}, replaced={name: self[name]} | self.replaced)

    def with_numbers(self, name: str, numbers: Numbers) -> "TypedTable":
        return self.with_column(name, Cells(numbers, self[name].words))

    def show(self, name: str, row: int) -> JsonValue:
        """A cell for a message, where a long text is cut."""
        value = self.value(name, row)
        return shortened(value, SHOWN_CHARACTERS) if isinstance(value, str) else value

    def value(self, name: str, row: int) -> JsonValue:
        """A cell as the file has it, before any repair."""
        cells = self.as_written(name)
        if cells.words[row] != NO_WORD:
            return self.words.texts[int(cells.words[row])]
        number = float(cells.numbers[row])
        return None if np.isnan(number) else _show_number(number, self.schema.columns[name].type)

    def show_row(self, row: int, names: Sequence[str] = ()) -> dict[str, JsonValue]:
        """A row's key, and its cells in the named columns."""
        shown = (name for name in (*self.schema.key, *names) if name not in self.lacking)
        return {name: self.value(name, row) for name in shown}


def near(numbers: Numbers, ascending: Numbers, tolerance: CellTolerance) -> Mask:
    """Which of the numbers are within the tolerance of any in a sorted list."""
    reach = tolerance.absolute + tolerance.relative * np.abs(numbers)
    above = np.append(ascending, np.nan)[np.searchsorted(ascending, numbers - reach)]
    return above <= numbers + reach


def parts(size: int) -> Iterator[slice]:
    """A large table in pieces, so that the steps of a calculation stay in the processor's cache."""
    return (slice(start, start + ROWS_AT_ONCE) for start in range(0, size, ROWS_AT_ONCE))


def spread(items: NDArray[Item], count: int) -> NDArray[Item]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(np.intp)]


def _show_number(number: float, kind: ColumnType) -> JsonValue:
    if kind == "boolean":
        return bool(number)
    if kind == "timestamp":
        return (EPOCH + timedelta(microseconds=number)).isoformat() + "Z"
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


# One more column can multiply this by as much again and stay within 64 bits.
LARGEST_COUNT = 2**31


def row_codes(gold: TypedTable, candidate: TypedTable, names: Iterable[str]) -> tuple[Rows, Rows]:
    codes = np.zeros(gold.size + candidate.size, np.intp)
    count = 1
    for name in names:
        if count > LARGEST_COUNT:
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
        count *= _append_digit(codes, (gold[name], candidate[name]), gold.schema.tolerance_of(name))
    return codes[: gold.size], codes[gold.size :]


def telling_columns(gold: TypedTable, candidate: TypedTable, names: Iterable[str]) -> list[str]:
    """The columns in which the gold has values, and most of them occur somewhere in the candidate too."""

    def tells(name: str) -> bool:
        ours, theirs = row_codes(gold, candidate, [name])
        ours = ours[~gold[name].null]
        return bool(2 * np.isin(ours, theirs).sum() > len(ours))

    return list(filter(tells, names))


def _append_digit(codes: Rows, columns: tuple[Cells, Cells], tolerance: CellTolerance) -> int:
    """Add both tables' cells of one column to `codes`, as a digit whose base is returned."""
    factored = [cells.factored() for cells in columns]
    tops = _cluster_tops(np.concatenate([numbers for numbers, _ in factored]), tolerance)
    base = len(tops) + 1 + max(int(cells.words.max()) if cells.has_words else 0 for cells in columns)
    for own, cells, (numbers, places) in zip(
        np.split(codes, [len(columns[0])]), columns, factored, strict=True
    ):
        # NaN sorts last, so null gets the digit after the numbers', and the texts get those after that.
        digits = np.searchsorted(tops, numbers)
        for rows in parts(len(cells)):
            own[rows] = own[rows] * base + digits.take(places[rows]) + cells.words[rows]
    return base


def _cluster_tops(numbers: Numbers, tolerance: CellTolerance) -> Numbers:
    """The largest number of each run of neighbours within the tolerance.

    Rounding instead would part two numbers that lie on either side of a boundary.
    """
    ascending = np.sort(numbers[~np.isnan(numbers)])
    lower, upper = ascending[:-1], ascending[1:]
    apart = ~(close(lower, upper, tolerance) | close(upper, lower, tolerance))
    return np.concatenate([lower[apart], ascending[-1:]])
