"""Tables whose columns are set apart by spaces, as many observatories publish them."""

from collections import Counter
from collections.abc import Sequence

from leadline.data.tables.dialects import SPACES, Dialect, Field
from leadline.data.tables.rows import Row, is_units
from leadline.data.tables.spellings import VALUE

MOST_LINES_OF_UNITS = 3
CLOCK_PARTS = frozenset({"month", "mon", "mo", "mm", "day", "dy", "dd", "hour", "hr", "hh", "minute", "doy"})


def spaced_table(lines: Sequence[str], least_width: int) -> Dialect | None:
    """If the last lines are evenly many words, mostly numbers, under a line that names each."""
    rows = [Row(number, line.split()) for number, line in enumerate(lines, start=1) if line.strip()]
    data = [row for row in rows if _is_data(row)]
    if not data:
        return None
    [(width, count)] = Counter(len(row.cells) for row in data).most_common(1)
    first = next(at for at, row in enumerate(rows) if _is_data(row) and len(row.cells) == width)
    if width < least_width or count < 0.7 * sum(not row.is_comment for row in rows[first:]):
        return None
    above = [Row(row.line, " ".join(row.cells).lstrip("#%").split()) for row in rows[:first]]
    fitting = [row for row in above[-1 - MOST_LINES_OF_UNITS :] if len(row.cells) == width]
    names = next((row for row in reversed(fitting) if not is_units(row, data)), next(iter(fitting), None))
    if names is None or names.has_values:
        return None
    units = next(
        (row.cells for row in fitting if row.line > names.line and "".join(row.cells).strip("-=")), []
    )
    fields = {name: Field(unit=unit.strip("[]()")) for name, unit in zip(names.cells, units, strict=False)}
    for at, name in enumerate(names.cells):
        if name.lower() in CLOCK_PARTS and all(row.cell(at).isdigit() for row in data):
            fields[name] = fields.get(name, Field()).model_copy(update={"type": "integer"})
    return Dialect(
        source="text separated by spaces",
        separator=SPACES,
        names=tuple(names.cells),
        first_line=rows[first].line,
        comment="#",
        fields=fields,
    )


def lacks_names(lines: Sequence[str]) -> bool:
    """Whether they would be such a table, given a line of names."""
    rows = [row for line in lines if (row := Row(0, line.split())).cells and not row.is_comment]
    widths = Counter(len(row.cells) for row in rows if _is_data(row))
    return 2 * max(widths.values(), default=0) > len(rows)


def _is_data(row: Row) -> bool:
    return not row.is_comment and 2 * sum(bool(VALUE.fullmatch(cell)) for cell in row.cells) >= len(row.cells)
