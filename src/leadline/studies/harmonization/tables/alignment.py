"""Pairs each gold row with at most one candidate row of the same key.

Rows that share a key are paired so that the most rows are equal, and then the most cells. Row order never
matters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leadline.studies.harmonization.tables.cells import Mask, Rows, Table
from leadline.studies.harmonization.tables.codes import row_codes

UNPAIRED = -1
# The most pairings that are weighed for one key: 1,000 rows against 1,000.
LARGEST_ASSIGNMENT = 1_000_000
ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Alignment:
    gold: Table
    candidate: Table
    partners: Rows
    """For each gold row its candidate row, or UNPAIRED."""
    gold_repeats: Rows
    candidate_repeats: Rows
    """The rows whose key an earlier row has."""
    approximate: bool
    """Some key has too many unequal rows to weigh every pairing, so cell agreement is a lower bound."""

    @cached_property
    def paired(self) -> Mask:
        paired: Mask = self.partners != UNPAIRED
        return paired

    @cached_property
    def agreed(self) -> dict[str, Mask]:
        """By value column, the gold rows whose partner has the same cell."""
        return {name: self.agreement(name, self.gold, self.candidate) for name in self.gold.value_columns}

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

    def agreement(self, name: str, gold: Table, candidate: Table) -> Mask:
        """The same for any column, of these tables or of the same rows before a repair."""
        agreed = self.paired.copy()
        for start in range(0, gold.size if candidate.size else 0, ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            partners = candidate[name][self.partners[rows]]
            agreed[rows] &= gold[name][rows].agree(partners, gold.schema.tolerance_of(name))
        return agreed


@dataclass(frozen=True)
class _Groups:
    """One table's rows, gathered by code. Group i is `order[starts[i] : starts[i] + sizes[i]]`."""

    order: Rows
    codes: Rows
    starts: Rows
    sizes: Rows

    @classmethod
    def of(cls, codes: Rows, table: Table) -> "_Groups":
        """Within a group the rows are sorted by their values."""
        order = np.argsort(codes)
        codes = codes[order]
        first = np.diff(codes, prepend=-1) != 0
        starts = np.flatnonzero(first)
        sizes = np.diff(starts, append=len(codes))
        crowded = np.flatnonzero(np.repeat(sizes > 1, sizes))
        rows = order[crowded]
        order[crowded] = rows[_sort_by_value(table.take(rows), codes[crowded])]
        return cls(order, codes[starts], starts, sizes)

    def rows(self, groups: Rows, size: int) -> Rows:
        """A line of rows for each of these groups, which have one size."""
        return self.order[self.starts[groups, None] + np.arange(size)]

    def leading(self, groups: Rows, counts: Rows) -> Rows:
        """The first `counts` rows of each of these groups."""
        places = np.repeat(self.starts[groups] - (np.cumsum(counts) - counts), counts)
        places += np.arange(len(places))
        return self.order[places]

    def repeats(self) -> Rows:
        return np.sort(np.delete(self.order, self.starts))


def align(gold: Table, candidate: Table) -> Alignment:
    return _align(gold, candidate, list(gold.schema.key))


def _align(gold: Table, candidate: Table, names: list[str], *, split: bool = True) -> Alignment:
    ours, theirs = map(_Groups.of, row_codes(gold, candidate, names), (gold, candidate))
    our_groups, their_groups = _shared(ours.codes, theirs.codes)
    counts = np.minimum(ours.sizes[our_groups], theirs.sizes[their_groups])
    partners = np.full(gold.size, UNPAIRED)
    partners[ours.leading(our_groups, counts)] = theirs.leading(their_groups, counts)

    # Pairing in order of value is the best there is for a group in which it leaves no unequal pair.
    crowded = (ours.sizes[our_groups] > 1) | (theirs.sizes[their_groups] > 1)
    our_groups, their_groups, counts = our_groups[crowded], their_groups[crowded], counts[crowded]
    rows = ours.leading(our_groups, counts)
    unequal = _agreeing_cells(gold, candidate, rows, partners[rows]) < len(gold.value_columns)
    unsettled = np.unique(np.repeat(np.arange(len(counts)), counts)[unequal])
    our_groups, their_groups = our_groups[unsettled], their_groups[unsettled]

    approximate = False
    shapes = np.column_stack([ours.sizes[our_groups], theirs.sizes[their_groups]])
    for shape in np.unique(shapes, axis=0):
        alike = (shapes == shape).all(axis=1)
        our_rows, their_rows = (
            ours.rows(our_groups[alike], shape[0]),
            theirs.rows(their_groups[alike], shape[1]),
        )
        if shape.prod() <= LARGEST_ASSIGNMENT:
            _assign(gold, candidate, our_rows, their_rows, partners)
        elif split:
            approximate |= _pair_crowds(gold, candidate, our_rows.ravel(), their_rows.ravel(), partners)
        else:
            approximate = True
    return Alignment(gold, candidate, partners, ours.repeats(), theirs.repeats(), approximate)


def _shared(ours: Rows, theirs: Rows) -> tuple[Rows, Rows]:
    """The places at which two sorted lists of distinct codes hold the same code."""
    places = np.searchsorted(theirs, ours)
    found = np.flatnonzero(np.append(theirs, -1)[places] == ours)
    return found, places[found]


def _sort_by_value(table: Table, codes: Rows) -> Rows:
    columns = [table[name] for name in reversed(table.value_columns)]
    texts = [cells.words for cells in columns if cells.has_words]
    ranks = table.words.ranks() if texts else np.empty(0, np.intp)
    return np.lexsort([*(cells.numbers for cells in columns), *(ranks[words] for words in texts), codes])


def _agreeing_cells(gold: Table, candidate: Table, ours: Rows, theirs: Rows) -> Rows:
    count = np.zeros(np.broadcast_shapes(ours.shape, theirs.shape), np.intp)
    for name in gold.value_columns:
        count += gold[name][ours].agree(candidate[name][theirs], gold.schema.tolerance_of(name))
    return count


def _assign(gold: Table, candidate: Table, ours: Rows, theirs: Rows, partners: Rows) -> None:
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


def _pair_crowds(gold: Table, candidate: Table, ours: Rows, theirs: Rows, partners: Rows) -> bool:
    """Pair very large groups: the equal rows first, then the rest. True if the result is approximate."""
    partners[ours] = UNPAIRED
    alike = _align(gold.take(ours), candidate.take(theirs), list(gold.cells), split=False)
    taken = alike.partners[alike.equal]
    partners[ours[alike.equal]] = theirs[taken]
    ours, theirs = ours[~alike.equal], np.delete(theirs, taken)
    rest = _align(gold.take(ours), candidate.take(theirs), list(gold.schema.key), split=False)
    partners[ours[rest.paired]] = theirs[rest.partners[rest.paired]]
    return alike.approximate or rest.approximate
