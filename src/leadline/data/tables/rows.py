"""A row of a file, and what it looks like: names, units or data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leadline.data import limits
from leadline.data.tables.spellings import MISSING, UNIT, VALUE

SAMPLE_ROWS = 2 * limits.TITLE_LINES
PURE_NUMBER = re.compile(r"1(e-\d+)?")
"""The unit of a ratio, such as salinity."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def has_values(self) -> bool:
        return any(map(VALUE.fullmatch, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and self.cells[0].startswith("#")

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def is_like_data(row: Row, below: Sequence[Row]) -> bool:
    """It has numbers or dates, and no name over a column of them."""
    if not row.has_values:
        return False
    cells = [row.cell(position) for position in value_columns(below)]
    return bool(cells) and all(VALUE.fullmatch(cell) or cell.lower() in MISSING or not cell for cell in cells)


def value_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    positions = []
    for position in range(max((len(row.cells) for row in rows), default=0)):
        cells = [cell for row in rows if (cell := row.cell(position)) and cell.lower() not in MISSING]
        if sum(bool(VALUE.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            positions.append(position)
    return positions


def is_units(row: Row, below: Sequence[Row]) -> bool:
    """Only dashes, or mostly units with one over numbers. A row such as `S1, bdl, bdl` is data."""
    if not "".join(row.cells).strip("-=:"):
        return True
    words = {at: cell for at, cell in enumerate(row.cells) if cell and cell.lower() not in MISSING}
    named = {at: cell for at, cell in words.items() if not PURE_NUMBER.fullmatch(cell)}
    units = {at for at, cell in named.items() if len(cell) < 40 and UNIT.fullmatch(cell)}
    if not units or any(map(VALUE.fullmatch, named.values())):
        return False
    measured = set(value_columns(below))
    if any(named[at].upper().startswith("YYYY") for at in units & measured):
        return True  # A date's format is nobody's data, whatever stands beside it.
    # The site `T1` over `T2` is no unit, though it could be one.
    units -= {
        at for at in units - measured if _shape(words[at]) in {_shape(other.cell(at)) for other in below}
    }
    labels = words.keys() - measured - units
    return bool(units & measured) and (not labels or len(units) > len(words) / 2)


def _shape(cell: str) -> str:
    return re.sub("[A-Z]", "A", re.sub(r"\d", "0", cell))
