"""Whole numbers that stand for keys: two rows get the same code when they match in the named columns."""

from collections.abc import Iterable, Iterator

import numpy as np

from leadline.studies.harmonization.schema import Tolerance
from leadline.studies.harmonization.tables.cells import Cells, Numbers, Rows, Table, close

LARGEST_CODE = 2**62
# In a longer list than this, numbers are found sooner if they are sorted first.
QUICK_SEARCH = 500


def row_codes(gold: Table, candidate: Table, names: Iterable[str]) -> tuple[Rows, Rows]:
    codes = np.zeros(gold.size + candidate.size, np.intp)
    count = 1
    for name in names:
        columns, kinds = _column_codes(gold[name], candidate[name], gold.schema.tolerance_of(name))
        if count * kinds > LARGEST_CODE:
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
        codes *= kinds
        for part, column in zip(np.split(codes, [gold.size]), columns, strict=True):
            part += column
        count *= kinds
    return codes[: gold.size], codes[gold.size :]


def telling_columns(gold: Table, candidate: Table, names: Iterable[str]) -> list[str]:
    """The columns in which the gold has values, and most of them occur somewhere in the candidate too."""

    def tells(name: str) -> bool:
        ours, theirs = row_codes(gold, candidate, [name])
        ours = ours[~gold[name].null]
        return bool(2 * np.isin(ours, theirs).sum() > len(ours))

    return list(filter(tells, names))


def _column_codes(gold: Cells, candidate: Cells, tolerance: Tolerance) -> tuple[Iterator[Rows], int]:
    """Each table's codes for one column, and how many codes there can be.

    Numbers that are neighbours within the tolerance share a code. Rounding would part two that lie on either
    side of a boundary.
    """
    distinct = np.union1d(gold.distinct_numbers, candidate.distinct_numbers)
    lower, upper = distinct[:-1], distinct[1:]
    apart = ~(close(lower, upper, tolerance) | close(upper, lower, tolerance))
    # NaN sorts after these, and so gets the code that comes next.
    tops = np.concatenate([lower[apart], distinct[-1:]])
    words = max(int(cells.words.max()) if cells.has_words else 0 for cells in (gold, candidate))

    def codes(cells: Cells) -> Rows:
        places = _places(tops, cells)
        if cells.has_words:
            places += cells.words
        return places

    return map(codes, (gold, candidate)), len(tops) + 1 + words


def _places(tops: Numbers, cells: Cells) -> Rows:
    if not len(cells.distinct_numbers):
        return np.full(len(cells), len(tops))
    if len(tops) < QUICK_SEARCH:
        return np.searchsorted(tops, cells.numbers)
    order = np.argsort(cells.numbers)
    places = np.empty(len(cells), np.intp)
    places[order] = np.searchsorted(tops, cells.numbers[order])
    return places
