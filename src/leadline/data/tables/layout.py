"""Where the table lies among a file's rows: under its titles and units, and above its footnotes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import note
from leadline.data.tables.bodies import Body
from leadline.data.tables.dialects import DECLARED, Dialect, Field, LeftOut
from leadline.data.tables.header_rows import (
    doubt_words_over_values,
    header_position,
    joined,
    with_groups,
)
from leadline.data.tables.headers import header_among, match_columns
from leadline.data.tables.rows import SAMPLE_ROWS, Row, is_units, value_columns
from leadline.data.tables.spellings import MISSING, VALUE

MOST_UNITS_ROWS = 3
SETTING_WIDTH = 2


@dataclass(frozen=True)
class Layout:
    header: list[str]
    first_line: int | None
    """Where the data starts, if there is any."""
    rows: Iterator[Row]
    """The rows of data, each as wide as the header."""
    dialect: Dialect = field(default_factory=Dialect)
    body: Body | None = None
    """It knows what is left out, once `rows` has been read."""


def find_layout(
    rows: Iterator[Row], where: object, expected: Sequence[str] = (), dialect: Dialect | None = None
) -> Layout:
    """Apply what `dialect` states, and guess the rest.

    `expected` names show the header. The first is that of an id, and a row with an id is data.
    """
    dialect = dialect or Dialect()
    if dialect.skipped_lines or dialect.comment:
        rows = _without_declared_remarks(rows, dialect)
    start = list(islice(rows, SAMPLE_ROWS))
    sample = [row for row in start if row.filled]
    if not sample and not dialect.names:
        raise InputError(f"{where} is empty. A table starts with a row of column names.")
    if is_stated := dialect.is_stated:
        header, below, left_out = _stated(sample, where, dialect)
    else:
        header, below, left_out, dialect = _guessed(sample, where, expected, dialect)
    if len(header) > limits.COLUMNS:
        raise InputError(f"{where} has more than the limit of {limits.COLUMNS:,} columns. Split it.")
    if below:
        rows = chain((row for row in start if row.line >= below[0].line), rows)
    if dialect.end:
        rows = takewhile(lambda row: not row.cell(0).startswith(dialect.end), rows)
    if dialect.has_labels:
        rows = (Row(row.line, row.cells[1:]) for row in rows)
    body = Body(header, below, where, dialect.separator, is_guessed=not is_stated, left_out=left_out)
    return Layout(header, below[0].line if below else None, body.tidy(rows), dialect, body)


def _without_declared_remarks(rows: Iterator[Row], dialect: Dialect) -> Iterator[Row]:
    for row in rows:
        is_comment = dialect.comment and row.cell(0).startswith(dialect.comment)
        if row.line in (dialect.header_lines or ()) or not (is_comment or row.line in dialect.skipped_lines):
            yield row


def _stated(sample: list[Row], where: object, dialect: Dialect) -> tuple[list[str], list[Row], list[LeftOut]]:
    lines = dialect.header_lines or ()
    first = dialect.first_line or max(lines, default=0) + 1
    above = [row for row in sample if row.line in lines]
    if not dialect.names and (not lines or len(above) < len(lines)):
        raise InputError(f"{where}: its datapackage.json names no columns, or `headerRows` that are empty.")
    left_out = [LeftOut(first=line, last=line, what="a declared comment") for line in dialect.skipped_lines]
    if dialect.source != DECLARED and first > 1:
        left_out.append(LeftOut(first=1, last=first - 1, what=f"the header of {dialect.source}"))
    elif (top := min(lines, default=1)) > 1:
        left_out.append(LeftOut(first=1, last=top - 1, what="titles"))
    below = [row for row in sample if row.line >= first]
    return list(dialect.names) or joined(above, dialect.header_join), below, left_out


def _guessed(
    sample: list[Row], where: object, expected: Sequence[str], dialect: Dialect
) -> tuple[list[str], list[Row], list[LeftOut], Dialect]:
    named = header_among((row.cells for row in sample[: limits.TITLE_LINES]), expected)
    at = header_position(sample, where, dialect.separator) if named is None else named
    if named is None:
        _refuse_settings(sample[at:], where)
    header, below, top, left_out = sample[at].cells, sample[at + 1 :], at, []
    if at and named is None and (grouped := with_groups(sample[at - 1], sample[at])):
        header, top = grouped, at - 1
        note("columns named", f"{where}: line {sample[top].line} names groups of columns.")
    if top:
        left_out.append(LeftOut(first=1, last=sample[top].line - 1, what="titles"))
        titles = f"{where}: the header is on line {sample[top].line}. The titles above it are left out."
        note("rows left out", titles)
    ids = [header.index(name) for name in match_columns(header, expected[:1], where).values()]
    fields = dict(dialect.fields)
    for _ in range(MOST_UNITS_ROWS):
        if below and not _has_id(below[0], ids) and is_units(below[0], below[1:100]):
            line, units = below.pop(0)
            left_out.append(LeftOut(first=line, last=line, what="units"))
            note("rows left out", f"{where}, line {line} holds units, not data, and is left out.")
            for name, unit in zip(header, units, strict=False):
                known = fields.get(name, Field())
                if not known.unit and unit.strip("-=:") and unit.lower() not in MISSING:
                    fields[name] = known.model_copy(update={"unit": unit.strip("[]()")})
    if named is None:
        doubt_words_over_values([row for row in below if row.cells != sample[at].cells], where)
    lines = tuple(row.line for row in sample[top : at + 1])
    return header, below, left_out, dialect.model_copy(update={"header_lines": lines, "fields": fields})


def _refuse_settings(rows: Sequence[Row], where: object) -> None:
    """Lines such as `Gauge,212` above a table of two columns are as wide as its header."""
    first = next((at for at, row in enumerate(rows) if VALUE.fullmatch(row.cell(0))), 0)
    if first < 3 or rows[0].reach != SETTING_WIDTH or len(value_columns(rows[first:])) != SETTING_WIDTH:
        return
    names = rows[first - 1]
    are_names = (
        names.filled == SETTING_WIDTH and not names.has_values and names.cell(1).lower() not in MISSING
    )
    if are_names and any(row.has_values for row in rows[: first - 1]):
        raise InputError(
            f"{where}: line {names.line} looks like the header, under lines of settings. Say which line is "
            f'the header in a datapackage.json, as in `"headerRows": [{names.line}]`.'
        )


def _has_id(row: Row, positions: Sequence[int]) -> bool:
    return any(row.cell(position)[:1].isalnum() for position in positions)
