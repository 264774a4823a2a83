"""A table's header: which row it is, and the names of its columns."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from statistics import median_high

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.data import limits
from leadline.data.notes import doubt, not_data, note
from leadline.data.tables.rows import Row, is_like_data, value_columns
from leadline.data.tables.spellings import MISSING, VALUE

INVISIBLE = re.compile("[\ufeff\u200b-\u200f]")


def column_names(header: Sequence[str], filled: Sequence[bool], where: object) -> dict[int, str]:
    """A distinct name for each position. A column with neither a name nor values is left out."""
    written = [" ".join(INVISIBLE.sub("", cell).split()) for cell in header]
    taken = {name.lower() for name in written}
    names: dict[int, str] = {}
    seen = set()
    for position, name in enumerate(written):
        if not name and not filled[position]:
            continue
        if not name or name.lower() in seen:
            cause = f"repeats the name '{name}'" if name else "has no name"
            name = f"{name or 'column'}_{position + 1}"
            while name.lower() in taken:
                name += "_"
            note("columns named", f"{where}: column {position + 1} {cause}, so it is called '{name}'.")
        seen.add(name.lower())
        names[position] = name
    return names


def match_columns(
    found: Iterable[str], expected: Iterable[str], where: object = "The table"
) -> dict[str, str]:
    """From each expected name that is there to its spelling in the file.

    Case and padding do not count, and a space or a hyphen can stand for an underscore.
    """
    spellings = grouped(found, _folded)
    matches = {}
    for name in expected:
        candidates = spellings.get(_folded(name), [])
        if name in candidates:
            matches[name] = name
        elif len(candidates) > 1:
            raise InputError(
                f"{where} has both '{candidates[0]}' and '{candidates[1]}' for '{name}'. Keep one."
            )
        elif candidates:
            matches[name] = candidates[0]
    return matches


def resembles(found: str, expected: str) -> bool:
    """Whether it may be another name for that column: `tolerance` for `tol_abs`, or `repeat` for `rep`."""
    found, stem = _folded(found), expected.partition("_")[0]
    return (len(stem) > 2 and found.startswith(stem)) or SequenceMatcher(None, found, expected).ratio() > 0.8


def header_among(rows: Iterable[Sequence[str]], expected: Sequence[str]) -> int | None:
    """The first of the rows with most of the expected names, if it has two or the only one."""
    if not (wanted := set(map(_folded, expected))):
        return None
    counts = [len(wanted.intersection(map(_folded, cells))) for cells in rows]
    return counts.index(max(counts)) if max(counts) >= min(2, len(wanted)) else None


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


CENSORED = re.compile(r"[<>≤≥].*|b\.?d\.?l?\.?|n\.?d\.?|b?lo[dq]|trace|missing|\W+", re.IGNORECASE)
"""What stands in a row of data for a value that could not be measured."""


def header_position(sample: Sequence[Row], where: object, separator: str | None) -> int:
    at = _first_full_row(sample)
    if (wider := _wider_header(sample, at)) is not None:
        _doubt_narrower_table(sample[at:wider], sample[wider:], where)
        note("rows left out", f"{where}: the narrower lines above its table are left out.")
        at = wider
    at = _checked(sample, at, where)
    _doubt_titles(sample[:at], sample[at:], where, separator)
    _doubt_rows_above(sample[:at], sample[at], sample[at + 1 : at + 100], where)
    return at


def with_groups(above: Row, header: Row) -> list[str] | None:
    """The names with those of their groups, as in `Inlet Flag`, if only that makes them distinct."""
    names = header.cells[: header.reach]
    if _are_distinct(names) or above.line != header.line - 1 or above.reach < 2 or above.is_comment:
        return None
    if len(above.cells) < len(names) - 1 or (above.filled < 2 and above.cell(0)):
        return None
    both = joined([above, header], " ")
    return both if _are_distinct(both[: len(names)]) else None


def joined(rows: Sequence[Row], join: str) -> list[str]:
    """The names of a header of several rows. A group's name reaches over the empty cells to its right."""
    *upper, lowest = rows
    names, groups = [], [""] * len(upper)
    for position in range(max(len(row.cells) for row in rows)):
        for level, row in enumerate(upper):
            if row.cell(position) or not lowest.cell(position):
                groups[level:] = [row.cell(position), *[""] * (len(upper) - level - 1)]
        names.append(join.join(filter(None, [*groups, lowest.cell(position)])))
    return names


def doubt_words_over_values(below: Sequence[Row], where: object) -> None:
    """A row of words over every column of numbers may be units or the real header, and not data."""
    measured = value_columns(below[len(below) // 2 :][:100])
    for before, row in zip([None, *below], below[:50], strict=False):
        cells = [row.cell(position) for position in measured]
        are_words = all(
            cell and cell.lower() not in MISSING and not (VALUE.fullmatch(cell) or CENSORED.fullmatch(cell))
            for cell in cells
        )
        follows_gap = before is not None and row.line > before.line + 1 and "\n" not in "".join(before.cells)
        if cells and are_words and not row.is_comment and (follows_gap or len(cells) > 1):
            doubt(
                f"{where}, line {row.line} has words where the other rows have numbers. It is read as data, "
                "but may be units or another header.",
                not_data(row.line),
            )
            return


def _are_distinct(names: Sequence[str]) -> bool:
    return all(names) and len({name.lower() for name in names}) == len(names)


def _wider_header(sample: Sequence[Row], at: int) -> int | None:
    """The header of a wider table below `at`, for a file whose settings or footnotes outnumber its rows."""
    widest = max((row.reach for row in sample[at:] if row.has_values and not row.is_comment), default=0)
    if widest <= sample[at].reach:
        return None
    found = next(place for place in range(at, len(sample)) if sample[place].reach >= widest)
    row, below = sample[found], sample[found + 1 : found + 5]
    is_header = not row.has_values and not row.is_comment and row.filled >= row.reach - 1
    has_wider_data = any(each.has_values and each.reach > sample[at].reach for each in below)
    return found if is_header and has_wider_data else None


def _doubt_narrower_table(rows: Sequence[Row], rest: Sequence[Row], where: object) -> None:
    for names, first, second in zip(rows, rows[1:], rows[2:], strict=False):
        is_even = names.reach == first.reach == second.reach > 1
        if is_even and not names.has_values and first.has_values and second.has_values:
            doubt(
                f"{where}, line {names.line} starts a narrower table, which is left out.",
                {"dialect": {"headerRows": [names.line], "commentRows": [row.line for row in rest]}},
            )
            return


def _doubt_rows_above(titles: Sequence[Row], header: Row, below: Sequence[Row], where: object) -> None:
    """Lines with numbers just where the table has them may be rows of it, from before a column was added."""
    measured = set(value_columns(below))

    def is_row(row: Row) -> bool:
        values = {at for at, cell in enumerate(row.cells) if VALUE.fullmatch(cell)}
        filled = {at for at, cell in enumerate(row.cells) if cell and cell.lower() not in MISSING}
        return bool(values) and values == measured & filled and row.reach <= header.reach

    if rows := [row.line for row in titles if not row.is_comment and is_row(row)]:
        others = sorted(set(range(1, header.line + 1)).difference(rows))
        fields = [{"name": name or f"column_{at}"} for at, name in enumerate(header.cells[: header.reach], 1)]
        doubt(
            f"{where}, line {rows[0]} is left out as a title, but looks like a row of the table below it.",
            {"dialect": {"header": False, "commentRows": others}, "schema": {"fields": fields}},
        )


def _doubt_titles(titles: Sequence[Row], table: Sequence[Row], where: object, separator: str | None) -> None:
    """What was taken for titles over a table of words may be the first rows of a one-column file."""
    if not titles or titles[-1].line != table[0].line - 1 or any(row.has_values for row in table):
        return
    if any(len(row.cells) > 1 or row.is_comment for row in titles):
        return
    if separator in (";", "|") or (len(titles) > 1 and " " not in titles[0].cell(0)):
        doubt(
            f"{where}: the lines above line {table[0].line} are left out as titles, but the file may be "
            f"one column, with '{separator}' inside its cells.",
            {"dialect": {"delimiter": "\t", "headerRows": [titles[0].line]}},
        )


def _checked(sample: Sequence[Row], at: int, where: object) -> int:
    if at > limits.TITLE_LINES:
        raise InputError(f"{where} has more than the limit of {limits.TITLE_LINES:,} lines above its header.")
    row, below = sample[at], sample[at + 1 : at + 20]
    above = sample[at - 1] if at else Row(0, [])
    # A header that lacks a name or two is not a title.
    is_nearly_full = above.line == row.line - 1 and above.filled >= row.filled - 1 > 0
    if not is_like_data(row, below):
        is_all_text = not any(other.has_values for other in below)
        return at - 1 if is_nearly_full and is_all_text and above.filled > 1 and not above.is_comment else at
    if _is_series(row) and not is_nearly_full:
        note("columns named", f"{where}, line {row.line} is taken for the header, though it holds numbers.")
        return at
    if above.filled > row.filled / 3:
        return at - 1
    raise InputError(
        f"{where}, line {row.line} looks like data. Add a row of column names above it, or name them "
        "in a datapackage.json."
    )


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
        if is_full and not _is_remark(row, below) and not _is_title(row, below):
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
