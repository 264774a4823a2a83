"""Pairs each gold row with at most one candidate row of the same key.

Rows that share a key are paired so that the most rows are equal, and then the most cells. Row order never
matters.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leadline.table_diff.values import Cells, Mask, Rows, TypedTable, parts, row_codes, telling_columns

UNPAIRED = -1
# The most pairings that are weighed for one key: 1,000 rows against 1,000.
LARGEST_ASSIGNMENT = 1_000_000


@dataclass(frozen=True)
class Alignment:
    gold: TypedTable
    candidate: TypedTable
    partners: Rows
    """For each gold row its candidate row, or UNPAIRED."""
    gold_repeats: Rows
    candidate_repeats: Rows
    """All rows but one of each key that is repeated."""
    approximate: bool
    """Some key has too many unequal rows to weigh every pairing, so cell agreement is a lower bound."""

    @cached_property
    def paired(self) -> Mask:
        paired: Mask = self.partners != UNPAIRED
        return paired

    @cached_property
    def agreed(self) -> dict[str, Mask]:
        """By value column, the gold rows whose partner has the same cell."""
        return {
            name: self._agreement(name, self.gold[name], self.candidate[name])
            for name in self.gold.value_columns
        }

    @cached_property
    def equal(self) -> Mask:
        equal = self.paired.copy()
        for agreed in self.agreed.values():
            equal &= agreed
        return equal

    @property
    def perfect(self) -> bool:
        return self.gold.size == self.candidate.size and bool(self.equal.all())

    @property
    def extra(self) -> Rows:
        unpaired = np.ones(self.candidate.size, bool)
        unpaired[self.partners[self.paired]] = False
        return np.flatnonzero(unpaired)

    def agreed_as_written(self, name: str) -> Mask:
        """The same for any column, in the cells as they were before repairs."""
        if name in self.gold.replaced or name in self.candidate.replaced:
            return self._agreement(name, self.gold.as_written(name), self.candidate.as_written(name))
        return self.agreed.get(name, self.paired)

    def _agreement(self, name: str, ours: Cells, theirs: Cells) -> Mask:
        agreed = self.paired.copy()
        for rows in parts(len(ours) if len(theirs) else 0):
            agreed[rows] &= ours[rows].agree(theirs[self.partners[rows]], self.gold.schema.tolerance_of(name))
        return agreed


@dataclass(frozen=True)
class _Sorted:
    """One table's rows in order of code, and within one code in order of value."""

    rows: Rows
    codes: Rows
    repeats: Rows
    """The places whose code is that of the place before."""

    @classmethod
    def of(cls, codes: Rows, table: TypedTable) -> "_Sorted":
        """Sorts `codes` in place."""
        rows = _sort_in_place(codes)
        repeats = np.flatnonzero(codes[1:] == codes[:-1]) + 1
        crowded = np.union1d(repeats - 1, repeats)
        rows[crowded] = rows[crowded][_sort_by_value(table.take(rows[crowded]), codes[crowded])]
        return cls(rows, codes, repeats)

    def first_rows(self, ascending: Rows) -> Rows:
        """A row with each of these codes, or UNPAIRED."""
        start, end = np.searchsorted(self.codes, ascending[[0, -1]])
        places = (start + np.searchsorted(self.codes[start:end], ascending)).clip(max=len(self.codes) - 1)
        return np.where(self.codes[places] == ascending, self.rows[places], UNPAIRED)

    def groups(self, codes: Rows) -> tuple[Rows, Rows]:
        """Where the rows with each of these codes start, and how many there are."""
        starts = np.searchsorted(self.codes, codes)
        return starts, np.searchsorted(self.codes, codes, side="right") - starts

    def lines(self, starts: Rows, size: int) -> Rows:
        """A line of rows for each of some groups of one size."""
        return self.rows.take(np.add.outer(starts, np.arange(size)))


def _sort_in_place(codes: Rows) -> Rows:
    """Where each code was. If that fits in its spare bits, one sort does the work of a far slower argsort."""
    bits = len(codes).bit_length()
    if int(codes.max(initial=0)).bit_length() + bits >= np.iinfo(codes.dtype).bits:
        rows = np.argsort(codes)
        codes.sort()
        return rows
    rows = np.arange(len(codes))
    codes <<= bits
    codes |= rows
    codes.sort()
    np.bitwise_and(codes, 2**bits - 1, out=rows)
    codes >>= bits
    return rows


def align(gold: TypedTable, candidate: TypedTable) -> Alignment:
    return _align(gold, candidate, list(gold.schema.key))


def _align(gold: TypedTable, candidate: TypedTable, names: list[str], *, split: bool = True) -> Alignment:
    ours, theirs = map(_Sorted.of, row_codes(gold, candidate, names), (gold, candidate))
    partners = np.full(gold.size, UNPAIRED)
    for part in parts(gold.size if candidate.size else 0):
        partners[ours.rows[part]] = theirs.first_rows(ours.codes[part])
    approximate = False
    for our_lines, their_lines in _crowded_groups(ours, theirs):
        unsettled = _pair_in_order(gold, candidate, our_lines, their_lines, partners)
        our_lines, their_lines = our_lines[unsettled], their_lines[unsettled]
        if not unsettled.any():
            continue
        if our_lines.shape[1] * their_lines.shape[1] <= LARGEST_ASSIGNMENT:
            _assign(gold, candidate, our_lines, their_lines, partners)
        elif split:
            approximate |= _pair_crowds(gold, candidate, our_lines.ravel(), their_lines.ravel(), partners)
        else:
            approximate = True
    return Alignment(
        gold, candidate, partners, ours.rows[ours.repeats], theirs.rows[theirs.repeats], approximate
    )


def _crowded_groups(ours: _Sorted, theirs: _Sorted) -> Iterator[tuple[Rows, Rows]]:
    """The keys that both tables have and one repeats, gathered by how many rows each table has for them."""
    codes = np.union1d(ours.codes[ours.repeats], theirs.codes[theirs.repeats])
    (our_starts, our_sizes), (their_starts, their_sizes) = ours.groups(codes), theirs.groups(codes)
    shapes = our_sizes * (len(theirs.rows) + 1) + their_sizes
    for shape in np.unique(shapes[(our_sizes > 0) & (their_sizes > 0)]):
        alike = np.flatnonzero(shapes == shape)
        yield (
            ours.lines(our_starts[alike], our_sizes[alike[0]]),
            theirs.lines(their_starts[alike], their_sizes[alike[0]]),
        )


def _pair_in_order(gold: TypedTable, candidate: TypedTable, ours: Rows, theirs: Rows, partners: Rows) -> Mask:
    """Pair each group in order of value. Only a group that this leaves with an unequal pair can do better."""
    count = min(ours.shape[1], theirs.shape[1])
    partners[ours] = UNPAIRED
    partners[ours[:, :count]] = theirs[:, :count]
    agreeing = _agreeing_cells(gold, candidate, ours[:, :count], theirs[:, :count])
    unsettled: Mask = agreeing.min(axis=1) < len(gold.value_columns)
    return unsettled


def _sort_by_value(table: TypedTable, codes: Rows) -> Rows:
    columns = [table[name] for name in reversed(table.value_columns)]
    texts = [cells.words for cells in columns if cells.has_words]
    ranks = table.words.ranks() if texts else np.empty(0, np.intp)
    return np.lexsort([*(cells.numbers for cells in columns), *(ranks[words] for words in texts), codes])


def _agreeing_cells(gold: TypedTable, candidate: TypedTable, ours: Rows, theirs: Rows) -> Rows:
    count = np.zeros(np.broadcast_shapes(ours.shape, theirs.shape), np.intp)
    for name in gold.value_columns:
        count += gold[name][ours].agree(candidate[name][theirs], gold.schema.tolerance_of(name))
    return count


def _assign(gold: TypedTable, candidate: TypedTable, ours: Rows, theirs: Rows, partners: Rows) -> None:
    """Find the best pairing in each of many groups of one shape, given as a line of rows each."""
    from scipy.optimize import linear_sum_assignment

    partners[ours] = UNPAIRED
    columns = len(gold.value_columns)
    step = LARGEST_ASSIGNMENT // (ours.shape[1] * theirs.shape[1])
    for start in range(0, len(ours), step):
        our_lines, their_lines = ours[start : start + step], theirs[start : start + step]
        weights = _agreeing_cells(gold, candidate, our_lines[:, :, None], their_lines[:, None, :])
        # One more equal row outweighs all the cells of a group.
        weights[weights == columns] += columns * ours.shape[1]
        for our_rows, their_rows, weight in zip(our_lines, their_lines, weights, strict=True):
            chosen, matches = linear_sum_assignment(weight, maximize=True)
            partners[our_rows[chosen]] = their_rows[matches]


def _pair_crowds(gold: TypedTable, candidate: TypedTable, ours: Rows, theirs: Rows, partners: Rows) -> bool:
    """Pair very large groups: the equal rows first, then the rest. True if the result is approximate."""
    partners[ours] = UNPAIRED

    def left(names: Iterable[str]) -> Alignment:
        return _align(gold.take(ours), candidate.take(theirs), list(names), split=False)

    def keep(found: Alignment, chosen: Mask) -> tuple[Rows, Rows]:
        partners[ours[chosen]] = theirs[found.partners[chosen]]
        return ours[~chosen], np.delete(theirs, found.partners[chosen])

    alike = left(gold.cells)
    ours, theirs = keep(alike, alike.equal)
    rest = left(gold.schema.key)
    approximate = alike.approximate or rest.approximate
    if rest.approximate:
        # Often one column is wrong throughout, and the others still tell which rows belong together.
        partly = left([*gold.schema.key, *telling_columns(rest.gold, rest.candidate, gold.value_columns)])
        ours, theirs = keep(partly, partly.paired)
        rest = left(gold.schema.key)
    keep(rest, rest.paired)
    return approximate
