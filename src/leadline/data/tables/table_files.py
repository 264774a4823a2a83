"""Opening a file of rows, whichever format it turns out to have."""

import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.data.tables.delimited import as_utf8, delimited_rows, find_separator
from leadline.data.tables.layout import Layout, find_layout
from leadline.data.tables.workbooks import workbook_rows
from leadline.data.text import open_bytes

ZIP_MARK = b"PK\x03\x04"
PARQUET_MARK = b"PAR1"
OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\xfd7zxz|bzh\\d1ay|\\(\xb5/\xfd": "packed with xz, bzip2 or zstd (unpack it)",
    b"version https://git-lfs": "a Git LFS pointer, not the data (run `git lfs pull`)",
    b"<!doctype html|<html": "a web page",
    rb"<\?xml": "XML",
    b"%pdf": "a PDF",
    rb'{\s*"|\[\s*{': "JSON",
}


@dataclass(frozen=True)
class TableFile:
    path: Path
    layout: Layout
    scratch: Path
    utf8: Path | None = None
    """The file or a copy of it in plain UTF-8, if it is text."""
    separator: str = ","

    def can_skip_to_data(self) -> bool:
        """DuckDB skips rows, not lines. The two agree where each quote above the data closes on its line."""
        if self.utf8 is None or self.layout.first_line is None:
            return False
        separator = re.escape(self.separator)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        with self.utf8.open(encoding="utf-8") as file:
            above = islice(file, self.layout.first_line - 1)
            return all(re.fullmatch(rf"{cell}(?:{separator}{cell})*", line.rstrip("\n")) for line in above)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" or _start(path).startswith(PARQUET_MARK + b"\x15")


@contextmanager
def open_table(path: Path, expected: Sequence[str] = ()) -> Iterator[TableFile]:
    start = _start(path)
    for mark, kind in OTHER_FORMATS.items():
        if re.match(mark, start.removeprefix(BOM_UTF8).lstrip().lower()):
            raise InputError(f"{path} is {kind}. A table must be CSV, TSV, Parquet or xlsx.")
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as folder:
        scratch = Path(folder)
        if start.startswith(ZIP_MARK):
            yield TableFile(path, find_layout(workbook_rows(path), path, expected), scratch)
            return
        utf8 = as_utf8(path, scratch / "utf8.csv")
        separator = find_separator(utf8)
        layout = find_layout(delimited_rows(utf8, separator, path), path, expected)
        yield TableFile(path, layout, scratch, utf8, separator)


def _start(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(32)
