"""Rows of CSV and its kin."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.tables.layout import SAMPLE_ROWS, Row
from leadline.data.tables.spellings import PADDING
from leadline.data.text import fallback_encoding, open_bytes, require_text, too_large, unicode_encoding

# Of two that fit equally well the earlier wins: commas are common inside cells, and tabs are not.
SEPARATORS = "\t;,|"
EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
CHUNK = 4 * limits.MEGABYTE

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))


def as_utf8(path: Path, scratch: Path) -> Path:
    """The file itself if `write_utf8` would change nothing, which spares a large one its copy."""
    if _is_plain_ascii(path):
        return path
    write_utf8(path, scratch)
    return scratch


def _is_plain_ascii(path: Path) -> bool:
    # DuckDB goes by the suffix to unpack a file.
    if path.suffix not in (".csv", ".tsv") or path.stat().st_size > limits.TABLE_BYTES:
        return False
    with path.open("rb") as file:
        while chunk := file.read(limits.ROW_BYTES // 4):
            if not chunk.isascii() or b"\n" not in chunk or any(byte in chunk for byte in b"\r\0\x1a"):
                return False
    return True


def write_utf8(path: Path, target: Path) -> None:
    """Copy a file of any size as unpacked UTF-8 with `\\n` for every line ending."""
    with open_bytes(path) as file:
        encoding = unicode_encoding(file.read(1000))
    try:
        _transcode(path, encoding, target)
    except UnicodeDecodeError:
        with open_bytes(path) as file:
            encoding = fallback_encoding(encoding, iter(lambda: file.read(CHUNK), b""), path)
        _transcode(path, encoding, target)


def _transcode(path: Path, encoding: str, target: Path) -> None:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line_length = 0
    with open_bytes(path) as file, target.open("wb") as copy:
        while chunk := file.read(CHUNK):
            text = decoder.decode(chunk)
            require_text(text, path)
            line_length = len(text) - text.rfind("\n") - 1 + (0 if "\n" in text else line_length)
            if line_length > limits.ROW_BYTES:
                raise too_large(f"A line of {path}", limits.ROW_BYTES)
            if copy.tell() > limits.TABLE_BYTES:
                raise too_large(path, limits.TABLE_BYTES)
            # DOS programs end a file with Ctrl-Z.
            copy.write(text.removesuffix("\x1a").encode())
        copy.write(decoder.decode(b"", final=True).encode())


def find_separator(utf8: Path) -> str:
    lines = _first_lines(utf8)
    if lines and (hint := EXCEL_HINT.fullmatch(lines[0])):
        return hint[1]
    fits = {separator: _fit(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS, key=fits.__getitem__)
    return best if any(fits[best]) else ","


def is_table(utf8: Path) -> bool:
    """Whether a file whose name does not say holds columns rather than prose."""
    lines = _first_lines(utf8)
    return len(lines) > 1 and _fit(lines, find_separator(utf8))[0] > 0.7


def _first_lines(utf8: Path) -> list[str]:
    with utf8.open(encoding="utf-8") as file:
        return list(islice(file, SAMPLE_ROWS))


def _fit(lines: list[str], separator: str) -> tuple[float, bool]:
    """The share of rows that a separator cuts into equally many cells, and whether it cuts the first."""
    try:
        widths = [
            len(cells) for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True) if cells
        ]
    except csv.Error:
        return 0, False
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0, False
    if widths[0] == 1 and counts.total() < min(2, len(widths) / 2):
        return 0, False
    return max(counts.values()) / len(widths), widths[0] > 1


def delimited_rows(utf8: Path, separator: str, where: object) -> Iterator[Row]:
    with utf8.open(encoding="utf-8") as file:
        reader = csv.reader(
            _unpadded(file, separator), delimiter=separator, skipinitialspace=True, strict=True
        )
        line = 1
        try:
            for cells in reader:
                yield Row(line, [cell.strip(PADDING) for cell in cells])
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{where}, line {line}: a quote is not closed where its cell ends ({error}). "
                "Close it, and write a quote inside a cell twice."
            ) from None


def _unpadded(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Without the spaces after a closing quote, which a strict reader refuses."""
    padding = re.compile(rf'(?<!")("(?:"")*) +(?={re.escape(separator)}|$)')
    for number, line in enumerate(lines):
        if number == 0 and EXCEL_HINT.fullmatch(line):
            yield "\n"
        else:
            yield padding.sub(r"\1", line) if '" ' in line else line
