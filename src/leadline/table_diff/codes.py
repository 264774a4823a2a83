"""Whole numbers that stand for keys: two rows get the same code when they match in the named columns."""

from collections.abc import Iterable

import numpy as np

from leadline.table_diff.schema import CellTolerance
from leadline.table_diff.values import Cells, Numbers, Rows, TypedTable, close, parts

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
