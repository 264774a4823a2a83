"""Rows with no quotes, remarks or repeated header, which Arrow types in less time than DuckDB does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow
import pyarrow.csv

from leadline.data.tables.table_files import TableFile

# Small enough to stay in the processor's cache.
CHUNK = 96 * 1024


@dataclass(frozen=True)
class BareRows:
    path: Path
    start: int
    """The place of the first row's first byte."""
    separator: str
    width: int

    @classmethod
    def of(cls, file: TableFile) -> "BareRows | None":
        """For a text file that has rows, and no padding around any cell."""
        assert file.utf8 and file.layout.first_line
        header, separator = file.layout.header, file.separator
        # Arrow would pass over a misplaced quote. A row with one cell at most may be a remark.
        marks = ['"', separator.join(header), separator * (len(header) - 1) + "\n"]
        marks += [f"\n{file.comment}"] if file.comment else []
        with file.utf8.open("rb") as content:
            start = sum(map(len, islice(content, file.layout.first_line - 1)))
            if any(mark.encode() in lines for lines in whole_lines(content) for mark in marks):
                return None
        return cls(file.utf8, start, separator, len(header))

    def batches(self, types: Mapping[int, Any], nulls: Sequence[str]) -> Iterator[Any]:
        """The columns at some positions. Text is never null. What does not fit is ArrowInvalid."""
        wanted = {str(position): kind for position, kind in types.items()}
        # Arrow reads ahead in a thread, and closes the file when that is done with it.
        content = pyarrow.OSFile(bytes(self.path))
        content.seek(self.start)
        yield from pyarrow.csv.open_csv(
            content,
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(self.width))), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator),
            pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), null_values=nulls),
        )


def whole_lines(content: BinaryIO) -> Iterator[bytes]:
    """The rest of a file in pieces, each with a line ending before and after it."""
    while lines := content.read(CHUNK) + content.readline():
        yield b"\n%b\n" % lines
