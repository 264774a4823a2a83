"""The rows under a header: which are data, and which are comments, totals or footnotes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.data.notes import doubt, not_data, note
from leadline.data.tables.dialects import SPACES, LeftOut
from leadline.data.tables.rows import Row, value_columns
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
