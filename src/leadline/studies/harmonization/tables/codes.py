"""Whole numbers that stand for keys: two rows get the same code when they match in the named columns."""

from collections.abc import Iterable

import numpy as np

from leadline.studies.harmonization.schema import Tolerance
from leadline.studies.harmonization.tables.cells import NO_WORD, Cells, Numbers, Rows, Table, close

LARGEST_CODE = 2**62


def row_codes(gold: Table, candidate: Table, names: Iterable[str]) -> tuple[Rows, Rows]:
    codes = np.zeros(gold.size + candidate.size, np.intp)
    count = 1
    for name in names:
        column, kinds = _column_codes(gold[name], candidate[name], gold.schema.tolerance_of(name))
        if count * kinds > LARGEST_CODE:
            distinct, codes = np.unique(codes, return_inverse=True)
            count = len(distinct)
        codes *= kinds
        codes += column
        count *= kinds
    return codes[: gold.size], codes[gold.size :]


def telling_columns(gold: Table, candidate: Table, names: Iterable[str]) -> list[str]:
    """The columns in which most of the gold's cells occur somewhere in the candidate too."""
    return [name for name in names if gold.size and np.isin(*row_codes(gold, candidate, [name])).mean() > 0.5]


def _column_codes(gold: Cells, candidate: Cells, tolerance: Tolerance) -> tuple[Rows, int]:
    codes, count = _number_codes(np.concatenate([gold.numbers, candidate.numbers]), tolerance)
    if not (gold.has_words or candidate.has_words):
        return codes, count
    words = np.concatenate([gold.words, candidate.words])
    return np.where(words == NO_WORD, codes, words + count), count + int(words.max()) + 1


def _number_codes(numbers: Numbers, tolerance: Tolerance) -> tuple[Rows, int]:
    """Neighbours within the tolerance share a code. Rounding would part those either side of a boundary."""
    distinct, places = np.unique(numbers, return_inverse=True)
    lower, upper = distinct[:-1], distinct[1:]
    apart = ~(close(lower, upper, tolerance) | close(upper, lower, tolerance))
    codes = np.concatenate([[0], np.cumsum(apart)])
    return codes[places], int(codes[-1]) + 1
