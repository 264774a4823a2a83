"""Rows of CSV and its kin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import note
from leadline.data.tables.dialects import SPACES, Dialect
from leadline.data.tables.formats import recognized, spaced_table
from leadline.data.tables.rows import SAMPLE_ROWS, Row
from leadline.data.tables.spellings import PADDING, VALUE
from leadline.data.text import decoded, open_bytes, too_large

# Of two that fit equally well the earlier wins: commas are common inside cells, and tabs are not.
SEPARATORS = "\t;,|"
EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
EVEN = 0.7
"""A separator that cuts over this share of the lines alike is the file's."""
QUOTE_INSIDE = re.compile(r'(?<![^\t])"(?:[^"\t\n]|"")+" *[^"\t\n ][^\t\n]*')
"""A cell such as `"Old Ferry" landing`. Programs that write tabs seldom quote."""

csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))


def as_utf8(path: Path, scratch: Path, encoding: str | None = None) -> Path:
    """The file itself if `write_utf8` would change nothing, which spares a large one its copy."""
    if _is_plain_ascii(path):
        return path
    write_utf8(path, scratch, encoding)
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


def write_utf8(path: Path, target: Path, encoding: str | None = None) -> None:
    """Copy a file of any size as unpacked UTF-8 with `\\n` for every line ending."""
    line_length = 0
    with open_bytes(path) as file, target.open("wb") as copy:
        for text in decoded(file, path, encoding):
            line_length = len(text) - text.rfind("\n") - 1 + (0 if "\n" in text else line_length)
            if line_length > limits.ROW_BYTES:
                raise too_large(f"A line of {path}", limits.ROW_BYTES)
            if copy.tell() > limits.TABLE_BYTES:
                raise too_large(path, limits.TABLE_BYTES)
            # DOS programs end a file with Ctrl-Z.
            copy.write(text.removesuffix("\x1a").encode())


def find_dialect(utf8: Path, where: object, declared: Dialect | None = None) -> Dialect:
    """What is declared, then what the file's format says, and a guess at the separator if neither does."""
    lines = _first_lines(utf8)
    separator = declared.separator if declared and declared.separator else _separator(lines)
    if declared and declared.is_stated:
        return declared.model_copy(update={"separator": separator})
    bare = [line.rstrip("\n") for line in lines]
    found = recognized(bare, where)
    if not found and (separator == SPACES or _fit(_uncommented(lines), separator)[0] <= EVEN / 2):
        # `Site 1` under `Station name` is one column, in a file that calls itself CSV.
        found = spaced_table(bare, 3 if re.search(r"(?i)\.[ct]sv(\.gz)?$", str(where)) else 2)
    if not found:
        return (declared or Dialect()).model_copy(update={"separator": separator})
    note("rows left out", f"{where} is read as {found.source}, from line {found.first_line}.")
    return with_declared(found, declared) if declared else found


def with_declared(found: Dialect, declared: Dialect) -> Dialect:
    """A format's own layout, with what a datapackage.json adds on its columns, keys and codes."""
    fields = dict(found.fields)
    for name, field in declared.fields.items():
        fields[name] = fields.get(name, field).model_copy(update=field.model_dump(exclude_defaults=True))
    kept = {
        name: getattr(declared, name)
        for name in ("description", "key", "foreign_keys", "skipped_lines", "parts")
    }
    kept["encoding"] = declared.encoding or found.encoding
    missing = tuple(dict.fromkeys([*found.missing, *declared.missing]))
    return found.model_copy(update=kept | {"fields": fields, "missing": missing})


def holds_table(utf8: Path) -> bool:
    """Whether a file whose name does not say holds columns, perhaps under titles or a format's header."""
    lines = _first_lines(utf8)
    bare = [line.rstrip("\n") for line in lines]
    if recognized(bare, utf8) or spaced_table(bare, 2):
        return True
    return any(_values_in_table(lines, each) > 2 for each in SEPARATORS) or _is_even(_uncommented(lines))


def _is_even(lines: list[str]) -> bool:
    return len(lines) > 1 and _fit(lines, _evenest(lines))[0] > EVEN


def _separator(lines: list[str]) -> str:
    """The one that cuts the lines most evenly, unless it cuts only the prose around a table."""
    evenest = _evenest(lines)
    if lines and EXCEL_HINT.fullmatch(lines[0]):
        return evenest
    if sum(separator in "".join(lines) for separator in SEPARATORS) < 2:
        return next((each for each in SEPARATORS if _values_in_table(lines, each)), evenest)
    values = {separator: _values_in_table(lines, separator) for separator in SEPARATORS}
    return evenest if values[evenest] or not any(values.values()) else max(values, key=values.__getitem__)


def _evenest(lines: list[str]) -> str:
    if lines and (hint := EXCEL_HINT.fullmatch(lines[0])):
        return hint[1]
    fits = {separator: _fit(lines, separator) for separator in SEPARATORS}
    best = max(SEPARATORS, key=fits.__getitem__)
    return best if any(fits[best]) else ","


def _values_in_table(lines: list[str], separator: str) -> int:
    """The most numbers and dates in a run of equally wide rows that starts with names. It stops at a few."""
    most = count = width = 0
    with suppress(csv.Error):
        for cells in _split(_uncommented(lines), separator):
            values = sum(bool(VALUE.fullmatch(cell.strip())) for cell in cells)
            if len(cells) != width:
                count, width = 0, len(cells) if len(cells) > 1 and values < len(cells) / 2 else 0
            elif (most := max(most, count := count + values)) > 100:
                break
    return most


def _split(lines: list[str], separator: str) -> Iterator[list[str]]:
    """The cells of each row that is not empty."""
    return filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _uncommented(lines: list[str]) -> list[str]:
    return [line for line in lines if not line.startswith("# ")]


def _first_lines(utf8: Path) -> list[str]:
    with utf8.open(encoding="utf-8") as file:
        return list(islice(file, SAMPLE_ROWS))


def _fit(lines: list[str], separator: str) -> tuple[float, bool]:
    """The share of rows that a separator cuts into equally many cells, and whether it cuts the first."""
    try:
        widths = list(map(len, _split(lines, separator)))
    except csv.Error:
        return 0, False
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0, False
    if widths[0] == 1 and counts.total() < min(2, len(widths) / 2):
        return 0, False
    return max(counts.values()) / len(widths), widths[0] > 1


def delimited_rows(
    utf8: Path, separator: str, where: object, dialect: Dialect | None = None
) -> Iterator[Row]:
    dialect = dialect or Dialect()
    with utf8.open(encoding="utf-8") as file:
        reader = csv.reader(
            _mended(file, separator, dialect),
            delimiter=separator,
            quotechar=dialect.quote or '"',
            quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
            escapechar=dialect.escape,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                yield Row(line, [cell.strip(PADDING) for cell in cells])
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{where}, line {line}: a quote is not closed where its cell ends ({error}). Close it, and "
                'write a quote inside a cell twice. If quotes are plain text, give "quoteChar": "" in a '
                "datapackage.json."
            ) from None


def _mended(lines: Iterable[str], separator: str, dialect: Dialect) -> Iterator[str]:
    """With the lines that are known not to be data emptied, and the quotes as a strict reader wants them."""
    padding = re.compile(rf'(?<!")("(?:"")*) +(?={re.escape(separator)}|$)')
    kept = dialect.header_lines or ()
    first, is_on_top = dialect.first_line or max(kept, default=0), True
    for number, line in enumerate(lines, start=1):
        is_on_top = is_on_top and line.startswith(("#", "\n"))
        if (
            number in dialect.skipped_lines
            or (number < first and number not in kept)
            or (dialect.comment and line.startswith(dialect.comment) and number not in kept)
            or (number == 1 and EXCEL_HINT.fullmatch(line))
        ):
            line = "\n"
        elif separator == SPACES:
            line = line.replace("\t", " ").strip() + "\n"
        elif dialect.quote == '"' and '"' in line:
            if is_on_top and line.startswith("# ") and line.count('"') % 2:
                line = line.replace('"', "")
            if separator == "\t":
                line = QUOTE_INSIDE.sub(lambda cell: '"' + cell[0].replace('"', '""') + '"', line)
            line = padding.sub(r"\1", line) if '" ' in line else line
        yield line
