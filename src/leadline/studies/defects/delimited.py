"""A table as its file spells it, so that a defect changes nothing else, and the defects of a file's bytes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

from pydantic import Field, PositiveInt

from leadline.core.records import Frozen
from leadline.data.tables.defects import Rows, chosen_rows


@dataclass(frozen=True)
class Delimited:
    records: list[list[str]]
    """The header and the rows. Cells keep their quotes."""
    separator: str
    encoding: str
    newline: str
    end: str
    """The line breaks after the last row."""

    @classmethod
    def parse(cls, content: bytes, separator: str = ",", encoding: str = "utf-8") -> Self:
        text, mark = content.decode(encoding), re.escape(separator)
        body = text.rstrip("\r\n")
        records, breaks = [list[str]()], set[str]()
        for cell, after in re.findall(rf'("(?:[^"]|"")*"|[^{mark}\r\n]*)({mark}|\r\n?|\n|\0)', body + "\0"):
            records[-1].append(cell)
            if after not in (separator, "\0"):
                records.append([])
                breaks.add(after)
        table = cls(records, separator, encoding, min(breaks, default="\n"), text[len(body) :])
        if table.encoded() != content or {*map(len, records)} != {len({*records[0]})}:
            raise ValueError(
                "it needs a text file with one kind of line ending, whose first line names each column once, "
                "and whose other lines have a cell for each"
            )
        return table

    def encoded(self) -> bytes:
        return (self.newline.join(map(self.separator.join, self.records)) + self.end).encode(self.encoding)

    def rows(self) -> Rows:
        names = list(map(_unquoted, self.records[0]))
        return [dict(zip(names, map(_unquoted, cells), strict=True)) for cells in self.records[1:]]

    def with_rows(self, rows: list[list[str]]) -> Self:
        """The header and rows in place of its own. A new cell has quotes if most of its column has."""
        known = {tuple(map(_unquoted, cells)): cells for cells in self.records}
        spelled: dict[str, dict[str, str]] = {
            _unquoted(name): {_unquoted(cell): cell for cell in cells}
            for name, *cells in zip(*self.records, strict=True)
        }
        quoted = {
            name for name, own in spelled.items() if 2 * sum(map(str.__ne__, own, own.values())) > len(own)
        }

        def spell(name: str, text: str) -> str:
            needs_quotes = name in quoted or re.search(f'["\r\n{re.escape(self.separator)}]', text)
            return spelled.get(name, {}).get(text, _quoted(text) if needs_quotes else text)

        records = [known.get(tuple(row)) or list(map(spell, rows[0], row)) for row in rows]
        return replace(self, records=records or self.records[:1])

    def changing(self, rows: tuple[int, ...] | None, change: Callable[[list[str]], list[str]]) -> Self:
        """With no `rows`, the header changes too."""
        chosen = chosen_rows(rows, len(self.records) - 1) | (set() if rows else {0})
        records = [change(cells) if place in chosen else cells for place, cells in enumerate(self.records)]
        return replace(self, records=records)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


class ByteDefect(Frozen, ABC):
    @abstractmethod
    def __call__(self, table: Delimited) -> Delimited: ...


class RaggedRows(ByteDefect):
    rows: tuple[PositiveInt, ...] = Field(min_length=1)
    cell: Literal["missing", "extra"] = "missing"

    def __call__(self, table: Delimited) -> Delimited:
        return table.changing(
            self.rows, lambda cells: cells[:-1] if self.cell == "missing" else [*cells, cells[-1]]
        )


class OtherSeparator(ByteDefect):
    separator: str = Field(pattern='^[^"\r\n]$')
    rows: tuple[PositiveInt, ...] | None = None

    def __call__(self, table: Delimited) -> Delimited:
        def joined(cells: list[str]) -> list[str]:
            safe = (_quoted(_unquoted(cell)) if self.separator in cell else cell for cell in cells)
            return [self.separator.join(safe)]

        return table if self.separator == table.separator else table.changing(self.rows, joined)


class OtherEncoding(ByteDefect):
    encoding: str

    def __call__(self, table: Delimited) -> Delimited:
        return replace(table, encoding=self.encoding)
