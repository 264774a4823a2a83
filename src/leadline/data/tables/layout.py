"""Where the table lies among a file's rows: under its titles and units, and above its totals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, takewhile

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.data import limits
from leadline.data.notes import doubt, not_data, note
from leadline.data.tables.dialects import DECLARED, SPACES, Dialect, Field, LeftOut
from leadline.data.tables.headers import (
    doubt_words_over_values,
    header_among,
    header_position,
    joined,
    match_columns,
    with_groups,
)
from leadline.data.tables.rows import SAMPLE_ROWS, Row, is_units, value_columns
from leadline.data.tables.spellings import MISSING, VALUE

TOTAL = re.compile(
    r"((grand |overall |annual )?(totals?|sum|mean|average)|avg|median|min(imum)?|max(imum)?|s\.?d\.?|stdev)"
    r"( \(.*\))?[:.]?",
    re.IGNORECASE,
)
FOOTNOTE = re.compile(
    r"[*†‡]|\(?\d\) |\[\d\] |(notes?|sources?|data|legend|key) ?:|end.of.|end.data", re.IGNORECASE
)
SUBTOTAL = re.compile(r"\b(sub-? ?|grand )?totals?\b( for| of)?", re.IGNORECASE)


@dataclass
class Body:
    header: list[str]
    sample: Sequence[Row]
    where: object
    separator: str | None
    is_guessed: bool
    """False where a format or a datapackage.json states the layout, so that every row is data."""
    left_out: list[LeftOut] = field(default_factory=list)
    _hashed: list[int] = field(default_factory=list)
    """The lines that start with `#`, and are read as data."""

    def tidy(self, rows: Iterable[Row]) -> Iterator[Row]:
        width, short = len(self.header), list[int]()
        for row in self._data(rows) if self.is_guessed else (row for row in rows if row.filled):
            if len(row.cells) != width:
                self._check_width(row)
                if any(self.header[len(row.cells) :]):
                    short.append(row.line)
                row = Row(row.line, (row.cells + [""] * width)[:width])
            yield row
        if short:
            count = f"{len(short)} rows have fewer cells than the header, the first on line {short[0]}"
            note("short rows", f"{self.where}: {count}. They end in empty cells.")

    def may_end_table(self, row: Row) -> bool:
        """Whether it would be taken for a footnote or a total, if no plain row followed it."""
        return self.is_guessed and self._is_wide and (self._is_footnote(row, True) or self._is_total(row))

    @cached_property
    def hash_starts_data(self) -> bool:
        """Whether most rows start with a `#` that is data, as in a column of colours such as `#ff0000`."""
        return 2 * sum(row.is_comment and not _is_spaced(row) for row in self.sample) > len(self.sample)

    @cached_property
    def _is_wide(self) -> bool:
        return Row(0, self.header).filled > 1

    @cached_property
    def _values(self) -> list[int]:
        """The columns of numbers or dates, going by the rows that are about as full as the header."""
        full = [row for row in self.sample[:100] if 2 * row.filled > len(self.header) and not _label(row)]
        return value_columns(full)

    def _data(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Rows that may end the table wait until a plain row shows that they do not."""
        waiting: list[tuple[Row, bool]] = []
        after_gap, totals = False, set[str]()
        previous, summaries = Row(0, []), list[int]()
        for row in rows:
            if not row.filled:
                after_gap = True
            elif not self._is_wide:
                yield row
            elif row.cells == self.header:
                self._leave_out(row, row, "the header again", f", line {row.line} repeats the header, and is")
            elif row.is_comment and self._is_comment(row):
                self._leave_out(row, row, "a comment", f", line {row.line} is a comment, and is")
            elif (is_footnote := self._is_footnote(row, after_gap)) or self._is_total(row):
                waiting.append((row, is_footnote))
            else:
                totals.update(_label(each) for each, _ in waiting)
                summaries += [each.line for each, is_footnote in waiting if not is_footnote]
                summaries += [row.line] if _is_subtotal(row, previous) else []
                yield from (each for each, _ in waiting)
                waiting, after_gap, previous = [], False, row
                if "\n" in "".join(row.cells):
                    self._doubt_joined_lines(row)
                yield row
        for row in self._ending(waiting, totals):
            summaries.append(row.line)
            yield row
        if summaries:
            lines = f"line {some(map(str, summaries))}"
            doubt(f"{self.where}: what looks like a total on {lines} is read as data.", not_data(*summaries))
        if self._hashed:
            text = f"{self.where}, line {self._hashed[0]} starts with #, and is read as data."
            doubt(text, not_data(*self._hashed))

    def _ending(self, rows: list[tuple[Row, bool]], earlier: set[str]) -> Iterator[Row]:
        """The totals that stay. `earlier` has the labels, such as `total`, that also stand amid the data."""
        for row in (row for row, is_footnote in rows if not is_footnote):
            place = next(at for at, cell in enumerate(row.cells) if cell)
            if _label(row) not in earlier and place in self._values:
                self._leave_out(row, row, "a total", f", line {row.line} is a total, and is")
            else:
                yield row
        if notes := [row for row, is_footnote in rows if is_footnote]:
            self._leave_out(
                notes[0], notes[-1], "footnotes", f": the footnotes from line {notes[0].line} on are"
            )

    def _is_comment(self, row: Row) -> bool:
        if self.hash_starts_data and not _is_spaced(row):
            return False
        fits, has_values = len(row.cells) == len(self.header), Row(0, row.cells[1:]).has_values
        if (_is_spaced(row) and not (fits and has_values)) or (row.filled == 1 and " " in row.cell(0)):
            return True
        if not (fits or has_values):
            return True
        self._hashed.append(row.line)
        return False

    def _is_footnote(self, row: Row, after_gap: bool) -> bool:
        first = row.cells[0]
        if row.reach == len(self.header) or not first or VALUE.fullmatch(first) or first.lower() in MISSING:
            return False
        if row.filled == 1 and (" " in first or first == "```") and (after_gap or len(row.cells) == 1):
            return True
        if _label(row):
            return False
        is_cut_short = len(row.cells) < len(self.header)
        is_prose = " " in first and after_gap and is_cut_short
        return (
            is_prose
            or bool(FOOTNOTE.match(first))
            or (0 in self._values and (is_cut_short or row.filled == 1))
        )

    def _is_total(self, row: Row) -> bool:
        return bool(_label(row)) and row.has_values

    def _doubt_joined_lines(self, row: Row) -> None:
        """A ditto mark or an inch mark opens a quote, which swallows the rows up to the next one."""
        if not (separator := self.separator):
            return
        lines = [Row(0, line.split(separator)) for line in separator.join(row.cells).split("\n")]
        are_rows = all(len(each.cells) == len(self.header) for each in lines)
        is_lone = any(cell.startswith(separator) for cell in row.cells if "\n" in cell)
        if are_rows and (is_lone or all(each.has_values for each in lines)):
            doubt(
                f"{self.where}, line {row.line}: a quote joins {len(lines)} lines that each look like a row.",
                {"dialect": {"quoteChar": ""}},
            )

    def _check_width(self, row: Row) -> None:
        width = len(self.header)
        if row.reach > width:
            raise InputError(
                f"{self.where}, line {row.line} has {row.reach} cells, but the header has {width}. "
                "Name every column, and put quotes around text or numbers that hold the separator."
            )
        if self.separator == SPACES:
            raise InputError(
                f"{self.where}, line {row.line} has {row.reach} cells of {width}, and spaces do not show "
                "which are empty. Write NA there, or list the line under `commentRows` in a datapackage.json."
            )

    def _leave_out(self, first: Row, last: Row, what: str, words: str) -> None:
        self.left_out.append(LeftOut(first=first.line, last=last.line, what=what))
        note("rows left out", f"{self.where}{words} left out.")


def _is_spaced(row: Row) -> bool:
    return row.cell(0) == "#" or row.cell(0).startswith(("# ", "##"))


def _is_subtotal(row: Row, previous: Row) -> bool:
    """A cell says `total`, alone or with a name from the row above. `Total nitrogen` is no such cell."""
    if "total" not in "".join(row.cells).lower():
        return False
    above = {"", *(cell.lower() for cell in previous.cells)}
    return row.has_values and any(above & totalled_names(cell) for cell in row.cells)


def totalled_names(cell: str) -> set[str]:
    """What a cell may be the total of: `north` for `North total`, and "" for `Total` alone."""
    if not SUBTOTAL.search(cell):
        return set()
    rest = SUBTOTAL.sub("", cell).strip(" :.,-()").lower()
    return {rest, *rest.split()}


def _label(row: Row) -> str:
    """The word, such as `total`, with which a summary row starts."""
    first = row.cells[0] or next(filter(None, row.cells), "")
    return first.lower() if first[:1].isalpha() and TOTAL.fullmatch(first) else ""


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
