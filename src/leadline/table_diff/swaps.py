"""Two columns that the candidate has the wrong way round."""

from collections.abc import Iterator
from itertools import combinations

import duckdb
import numpy as np

from leadline.core.phrases import counted
from leadline.table_diff.alignment import Alignment
from leadline.table_diff.parsing import as_number, unreadable
from leadline.table_diff.repairs import ROWS_WEIGHED, Repair, beyond_chance, mended, other_evidence
from leadline.table_diff.values import NO_WORD, Cells, Rows, TypedTable, near, spread


def swapped_columns(alignment: Alignment) -> Iterator[Repair]:
    gold, candidate = alignment.gold, alignment.candidate
    wrong = {
        name: spread(np.flatnonzero(alignment.paired & ~agreed), ROWS_WEIGHED)
        for name, agreed in alignment.agreed.items()
    }
    suspects = [*(gold.schema.key if alignment.equal.mean() < 0.5 else ()), *wrong]
    for pair in combinations((name for name in suspects if name not in candidate.lacking), 2):
        # Only the way into a text column needs no parsing, so it is tried first.
        first, second = sorted(pair, key=lambda name: gold.schema.columns[name].type != "text")
        if not (_holds(alignment, second, first, wrong) and _holds(alignment, first, second, wrong)):
            continue
        crossed = candidate.with_column(first, _as_column(candidate, second, first, slice(None)))
        crossed = crossed.with_column(second, _as_column(candidate, first, second, slice(None)))
        found = mended(alignment, crossed, pair, other_evidence(alignment, pair))
        if beyond_chance(len(found.rows), found.misses, found.is_whole):
            message = (
                f"The candidate's {' and '.join(pair)} are swapped in {counted(len(found.rows), 'row')}."
            )
            yield found.repair("swapped_columns", message, {"columns": list(pair)})


def _holds(alignment: Alignment, source: str, target: str, wrong: dict[str, Rows]) -> bool:
    """A quick look at whether the candidate's `source` mostly holds the gold's `target`."""
    candidate, ours = alignment.candidate, alignment.gold[target]
    tolerance = candidate.schema.tolerance_of(target)
    if source in wrong and target in wrong:
        rows = wrong[target]
        found = ours[rows].agree(_as_column(candidate, source, target, alignment.partners[rows]), tolerance)
    else:  # With a wrong key, rows have no partners.
        theirs = _as_column(candidate, source, target, spread(np.arange(candidate.size), ROWS_WEIGHED))
        theirs = theirs[~theirs.null]
        found = near(theirs.numbers, ours.distinct_numbers, tolerance)
        if theirs.has_words and ours.has_words:
            found |= np.isnan(theirs.numbers) & np.isin(theirs.words, ours.words)
    return bool(2 * found.sum() > len(found))


def _as_column(table: TypedTable, source: str, target: str, rows: Rows | slice) -> Cells:
    """Some cells of `source`, with their texts read as the type of `target`."""
    cells, kind = table[source][rows], table.schema.columns[target].type
    if kind in ("text", table.schema.columns[source].type) or not cells.has_words:
        return cells
    codes, places = np.unique(cells.words, return_inverse=True)
    query = (
        f"SELECT {as_number('cell', 'VARCHAR', kind, table.schema.missing)} AS n FROM unnest(?) AS t(cell)"
    )
    with duckdb.connect(config={"threads": 1}).execute("SET TimeZone = 'UTC'") as connection:
        texts = [table.words.texts[code] for code in codes]
        numbers = np.asarray(connection.execute(query, [texts]).fetchnumpy()["n"])[places]
    read = (cells.words != NO_WORD) & ~unreadable(numbers, kind)
    return Cells(np.where(read, numbers, cells.numbers), np.where(read, np.int32(NO_WORD), cells.words))
