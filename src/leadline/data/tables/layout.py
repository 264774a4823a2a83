"""Where the table lies among a file's rows: under its titles and units, and above its footnotes."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from statistics import median_high
from typing import NamedTuple

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.tables.headers import header_among, match_columns
from leadline.data.tables.spellings import MISSING, UNIT, VALUE

log = logging.getLogger(__name__)

SAMPLE_ROWS = 2 * limits.TITLE_LINES
MOST_UNITS_ROWS = 3
LOGGER_FORMAT = "TOA5"
TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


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


@dataclass(frozen=True)
class Layout:
    header: list[str]
    first_line: int | None
    """Where the data starts, if there is any."""
    rows: Iterator[Row]
    """The rows of data, each as wide as the header."""


def find_layout(rows: Iterator[Row], where: object, expected: Sequence[str] = ()) -> Layout:
    """`expected` names show the header. The first is that of an id, and a row with an id is data."""
    start = list(islice(rows, SAMPLE_ROWS))
    sample = [row for row in start if row.filled]
    if not sample:
        raise InputError(f"{where} is empty. A table starts with a row of column names.")
    at = header_among((row.cells for row in sample[: limits.TITLE_LINES]), expected)
    if at is None:
        at = _header_position(sample, where)
    header, below = sample[at], sample[at + 1 :]
    if len(header.cells) > limits.COLUMNS:
        raise InputError(f"{where} has more than the limit of {limits.COLUMNS:,} columns. Split it.")
    if at:
        log.warning("%s: the header is on line %d. The titles above it are left out.", where, header.line)
    ids = [header.cells.index(name) for name in match_columns(header.cells, expected[:1], where).values()]
    for _ in range(MOST_UNITS_ROWS):
        if below and not _has_id(below[0], ids) and _is_units(below[0], below[1:100]):
            log.warning("%s, line %d holds units, not data, and is left out.", where, below.pop(0).line)
    if not below:
        return Layout(header.cells, None, _tidy(rows, header.cells, where))
    if len(header.cells) == 1 and len(header.cells[0].split()) == len(below[0].cell(0).split()) > 2:
        log.warning("%s is read as one column. Spaces do not separate columns: save it as CSV.", where)
    body = chain((row for row in start if row.line >= below[0].line), rows)
    return Layout(header.cells, below[0].line, _tidy(body, header.cells, where))


def _header_position(sample: Sequence[Row], where: object) -> int:
    at = _first_full_row(sample)
    if at > limits.TITLE_LINES:
        raise InputError(f"{where} has more than the limit of {limits.TITLE_LINES:,} lines above its header.")
    row, below = sample[at], sample[at + 1 : at + 20]
    above = sample[at - 1] if at else Row(0, [])
    # A header that lacks a name or two is not a title.
    is_nearly_full = above.line == row.line - 1 and above.filled >= row.filled - 1 > 0
    if not _is_like_data(row, below):
        is_all_text = not any(other.has_values for other in below)
        return at - 1 if is_nearly_full and is_all_text and above.filled > 1 and not above.is_comment else at
    if _is_series(row) and not is_nearly_full:
        log.warning("%s, line %d is taken for the header, though it holds numbers.", where, row.line)
        return at
    if above.filled > row.filled / 3:
        return at - 1
    raise InputError(f"{where}, line {row.line} looks like data. Add a row of column names above it.")


def _first_full_row(sample: Sequence[Row]) -> int:
    """The first row that is about as wide and as full as the data."""
    data = [row for row in sample if not row.is_comment] or sample
    data = data[len(data) // 2 :] if len(data) > 20 else data
    reach, filled = median_high(row.reach for row in data), median_high(row.filled for row in data)
    if len(sample) <= 20 and sample[-1].filled > filled == 1:
        reach, filled = sample[-1].reach, sample[-1].filled  # The titles outnumber the rows.
    for at, row in enumerate(sample):
        below = sample[at + 1 : at + 3]
        is_full = row.reach >= reach and row.filled + (not row.cell(0)) > filled / 2
        if (
            is_full
            and row.cell(0) != LOGGER_FORMAT
            and not _is_remark(row, below)
            and not _is_title(row, below)
        ):
            return at
    return 0


def _is_title(row: Row, below: Sequence[Row]) -> bool:
    """Over sparse data a title can be as full as a row. A gap or a much wider row follows it."""
    if len(below) < 2 or below[0].has_values:
        return False
    if row.reach == 1 and " " in row.cell(0) and below[0].line - row.line > below[1].line - below[0].line:
        return True
    return below[1].has_values and below[0].filled >= 2 * row.filled and below[0].reach > row.reach


def _is_remark(row: Row, below: Sequence[Row]) -> bool:
    """A line that starts with `#` is the header only when data follows it directly."""
    if not row.is_comment or not below:
        return False
    if below[0].is_comment:
        return not re.match(r"#\w", below[0].cell(0)) or row.cell(0).startswith("# ")
    return not below[0].has_values and (len(row.cell(0).split()) > 1 or row.filled == 1)


def _is_like_data(row: Row, below: Sequence[Row]) -> bool:
    """It has numbers or dates, and no name over a column of them."""
    if not row.has_values:
        return False
    cells = [row.cell(position) for position in _value_columns(below)]
    return bool(cells) and all(VALUE.fullmatch(cell) or cell.lower() in MISSING or not cell for cell in cells)


def _is_series(row: Row) -> bool:
    """A name, then rising years, depths or dates: the header of a table in wide form."""
    values = [cell for cell in row.cells if VALUE.fullmatch(cell)]
    if row.cells == [str(position) for position in range(len(row.cells))]:
        return True  # What pandas writes for columns without names.
    if VALUE.fullmatch(row.cell(0)) or len({re.sub(r"\d", "", value) for value in values}) > 1:
        return False
    if len(values) == 1:
        return bool(re.fullmatch(r"(19|20)\d\d", values[0]))
    return all((len(a), a) < (len(b), b) for a, b in pairwise(values))


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    positions = []
    for position in range(max((len(row.cells) for row in rows), default=0)):
        cells = [cell for row in rows if (cell := row.cell(position)) and cell.lower() not in MISSING]
        if sum(bool(VALUE.fullmatch(cell)) for cell in cells) > len(cells) / 2:
            positions.append(position)
    return positions


def _has_id(row: Row, positions: Sequence[int]) -> bool:
    return any(row.cell(position)[:1].isalnum() for position in positions)


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Only dashes, or mostly units with one over numbers. A row such as `S1, bdl, bdl` is data."""
    if not "".join(row.cells).strip("-=:"):
        return True
    words = {at: cell for at, cell in enumerate(row.cells) if cell and cell.lower() not in MISSING}
    units = {at for at, cell in words.items() if cell != "1" and len(cell) < 40 and UNIT.fullmatch(cell)}
    if not units or any(VALUE.fullmatch(cell) and cell != "1" for cell in words.values()):
        return False
    measured = set(_value_columns(below))
    # The site `T1` over `T2` is no unit, though it could be one.
    units -= {
        at for at in units - measured if _shape(words[at]) in {_shape(other.cell(at)) for other in below}
    }
    labels = words.keys() - measured - units
    return bool(units & measured) and (not labels or len(units) > len(words) / 2)


def _shape(cell: str) -> str:
    return re.sub("[A-Z]", "A", re.sub(r"\d", "0", cell))


def _tidy(rows: Iterable[Row], header: list[str], where: object) -> Iterator[Row]:
    width = len(header)
    short: list[int] = []
    row = None
    for row in _without_remarks(rows, header, where):
        if len(row.cells) > width and row.reach > width:
            raise InputError(
                f"{where}, line {row.line} has {row.reach} cells, but the header has {width}. "
                "Name every column, and put quotes around text or numbers that hold the separator."
            )
        if len(row.cells) < width and any(header[len(row.cells) :]):
            short.append(row.line)
        yield row if len(row.cells) == width else Row(row.line, (row.cells + [""] * width)[:width])
    if short:
        message = (
            "%s: %d rows have fewer cells than the header, the first on line %d. They end in empty cells."
        )
        log.warning(message, where, len(short), short[0])
    if row and TOTAL.fullmatch(row.cell(0)):
        log.warning(
            "%s, line %d looks like a total, and is read as data. Remove it if it is one.", where, row.line
        )


def _without_remarks(rows: Iterable[Row], header: list[str], where: object) -> Iterator[Row]:
    """Leave out empty rows, comments, a repeated header, and lines of prose that end the file."""
    is_wide = Row(0, header).filled > 1
    footnotes: list[Row] = []
    after_gap = False
    for row in rows:
        filled = row.filled
        is_prose = is_wide and filled == 1 and (" " in row.cell(0) or row.cell(0) == "```")
        if not filled:
            after_gap = True
        elif is_wide and row.cells == header:
            log.warning("%s, line %d repeats the header, and is left out.", where, row.line)
        elif is_prose and row.is_comment:
            log.warning("%s, line %d is a comment, and is left out.", where, row.line)
        elif is_prose and (after_gap or len(row.cells) == 1):
            footnotes.append(row)
        else:
            yield from footnotes
            yield row
            footnotes, after_gap = [], False
    if footnotes:
        log.warning("%s: the footnotes from line %d on are left out.", where, footnotes[0].line)
