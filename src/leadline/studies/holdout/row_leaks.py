"""Finds copies of a table's private rows, whatever the order of their columns.

Measurements have few digits, and an honest predictor may hold the pool or a grid, so rows can match by
chance. Each private row therefore gets decoys: itself with one input moved to the next value, where the table
has no such row. Chance matches the decoys as well, and a copy does not.
"""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from leadline.core.hashing import hash_file
from leadline.core.storage.store import Store
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.leaks import NUMBER, LeakDetector
from leadline.studies.holdout.table_task import TableTask
from leadline.studies.holdout.tasks import Array, Samples

FEWEST_LEAKED_ROWS = 3
LEAKED_SHARE = 0.1
DECOY_ALLOWANCE = 3
"""By chance, a real row may match this many times as often as a decoy, since real rows lie where data is."""
FALSE_ALARMS = 1e-5
ROWS_SEARCHED = 400
ANCHOR_COLUMNS = 3
ANCHORS = 300
AGREEING_SHARE = 0.7
FIRST_WORD = -9e6
"""Each text of the table is searched for as a number, counting down from this one."""


class Placement(NamedTuple):
    """How a row's values lie among a file's numbers."""

    offsets: dict[int, int]
    """For each column that is there, its distance from the row's start."""
    is_ordered: bool = True
    """Otherwise the values may take those places in any order."""

    def keys(self, columns: Iterator[Any]) -> Any:
        """One hash for each row, from the hashes of its values."""
        weights = (np.uint64(2 * place * self.is_ordered + 1) for place in range(len(self.offsets)))
        return sum(weight * column for weight, column in zip(weights, columns, strict=True))

    def of_rows(self, rows: Any) -> Any:
        return np.unique(self.keys(rows[:, column] for column in self.offsets))

    def of_file(self, numbers: Any) -> Any:
        first = min(self.offsets.values())
        count = max(0, len(numbers) - (max(self.offsets.values()) - first))
        return self.keys(numbers[offset - first :][:count] for offset in self.offsets.values())


class RowDetector(LeakDetector):
    stored_as = ("<f8", "<f4")

    def __init__(self, task: TableTask, freeze: Freeze, store: Store, pool: Samples) -> None:
        super().__init__(freeze, store)
        self._files.add(hash_file(task.path))
        sold = np.column_stack(pool)
        private = np.unique(np.vstack([np.column_stack(each) for each in freeze.sets.values()]), axis=0)
        self._coded = _Rows(private, sold)
        # The user's table has words where the pool and the private sets have their codes.
        terms = [*task.terms, [name for name in task.classes if not NUMBER.fullmatch(name)]]
        words = sorted({word for each in terms for word in each}, key=lambda word: (-len(word), word))
        self._words = {word: FIRST_WORD - place for place, word in enumerate(words)}
        self._token = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)|{NUMBER.pattern}")
        spellings = [[self._words[word] for word in each] for each in terms]
        self._written = _Rows(_spelled(private, spellings), _spelled(sold, spellings)) if words else None

    def holds_point(self, numbers: Array) -> bool:
        return self._coded.are_among(numbers)

    def _is_in_text(self, text: str) -> bool:
        if super()._is_in_text(text):
            return True
        if not self._written:
            return False
        tokens = [self._words.get(each) or float(each) for each in self._token.findall(text)]
        return self._written.are_among(np.array(tokens))


def _spelled(rows: Array, spellings: list[list[float]]) -> Array:
    columns = zip(rows.T, spellings, strict=True)
    known = (np.take(own, column.astype(int), mode="clip") if own else column for column, own in columns)
    return np.column_stack(list(known))


class _Rows:
    """Rows of inputs and a label, with each value as a hash."""

    def __init__(self, private: Array, sold: Array) -> None:
        whole, for_sale = np.vstack([private, sold]), set(map(tuple, sold[:, :-1].tolist()))
        unseen = private[[tuple(row) not in for_sale for row in private[:, :-1].tolist()]]
        unseen = np.random.default_rng(0).permutation(unseen)[:ROWS_SEARCHED]
        self._whole, self._sold, self._unseen = _hashed(whole), _hashed(sold), _hashed(unseen)
        self._decoys = _hashed(np.vstack(list(_decoys(unseen, whole))))
        self._finest_first = np.argsort(
            [-len(np.unique(column)) for column in whole.T], kind="stable"
        ).tolist()

    def are_among(self, values: Array) -> bool:
        numbers, rows = _hashed(values), self._unseen
        present = [each for each in self._finest_first if _is_many(np.isin(rows[:, each], numbers))]
        # Side by side: the inputs alone or with the label, in their own order or in any.
        for width in (rows.shape[1] - 1, rows.shape[1]):
            offsets = {column: column for column in range(width)}
            placements = (Placement(offsets, is_ordered) for is_ordered in (True, False))
            if offsets.keys() <= set(present) and any(
                self._match(numbers, rows, each) for each in placements
            ):
                return True
        # Or at any fixed distances, as among other columns or column by column. One half of the rows finds
        # the distances and the other is tested, since some distance always fits by chance.
        return any(
            self._match(numbers, rows[1::2], _fitted(numbers, rows[::2], pair, present))
            for pair in combinations(present[:ANCHOR_COLUMNS], 2)
        )

    def _match(self, numbers: Any, rows: Any, placement: Placement) -> bool:
        from scipy.special import bdtrc

        found = placement.of_file(numbers)
        hits = np.isin(np.setdiff1d(placement.of_rows(rows), placement.of_rows(self._sold)), found)
        if hits.sum() < LEAKED_SHARE * len(rows) or not _is_many(hits):
            return False
        misled = np.isin(np.setdiff1d(placement.of_rows(self._decoys), placement.of_rows(self._whole)), found)
        chance = min(1, DECOY_ALLOWANCE * (misled.sum() + 1) / (len(misled) + 1))
        return bool(bdtrc(hits.sum() - 1, len(hits), chance) < FALSE_ALARMS)


def _is_many(found: Any) -> bool:
    return bool(found.sum() >= max(FEWEST_LEAKED_ROWS, LEAKED_SHARE * len(found)))


def _hashed(values: Array) -> Any:
    """At single precision, so that a copy as float32 matches too. The steps are those of SplitMix64."""
    with np.errstate(all="ignore"):
        bits = (values.astype(np.float32) + 0).view(np.uint32).astype(np.uint64) + np.uint64(
            0x9E3779B97F4A7C15
        )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


def _decoys(rows: Array, whole: Array) -> Iterator[Array]:
    for column in range(whole.shape[1] - 1):
        values = np.unique(whole[:, column])
        for step in (-2, -1, 1, 2):
            moved = rows.copy()
            if whole.shape[1] == 2:  # With one input, every next value is a row of the table.
                moved[:, column] += step * np.median(np.diff(values))
            else:
                moved[:, column] = values.take(np.searchsorted(values, rows[:, column]) + step, mode="clip")
            yield moved


def _fitted(numbers: Any, rows: Any, pair: tuple[int, int], columns: list[int]) -> Placement:
    """The distance that most often parts a row's values in two columns, and any columns that agree."""
    first, second = pair
    places = sorted(
        ((np.flatnonzero(numbers == row[first]), row) for row in rows), key=lambda each: len(each[0])
    )
    anchors = [(int(start), row) for starts, row in places for start in starts[:ANCHORS]][:ANCHORS]
    offsets, size = {first: 0}, len(numbers)
    for column in dict.fromkeys([second, *(each for each in columns if each != first)]):
        votes = np.zeros(2 * size, dtype=np.int16)
        for start, row in anchors:
            votes[size - start : 2 * size - start] += numbers == row[column]
        offset = int(votes.argmax()) - size
        if column == second or votes.max() >= AGREEING_SHARE * len(anchors):
            offsets[column] = offset
            within = ((start, row) for start, row in anchors if 0 <= start + offset < size)
            anchors = [(start, row) for start, row in within if numbers[start + offset] == row[column]]
    return Placement(offsets)
