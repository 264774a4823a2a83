"""Rows of an Excel workbook, as the text that its cells stand for."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import note
from leadline.data.tables.rows import Row
from leadline.data.tables.spellings import PADDING
from leadline.data.text import too_large

WORKBOOK = (".xlsx", ".xlsm", ".xls")
XLS_MARK = b"\xd0\xcf\x11\xe0"
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
ZERO_PADDED = re.compile(r"00+\.?(0*)")
MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"')
ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)

Cell = tuple[object, str]
"""A value and its number format."""


@dataclass(frozen=True)
class _Sheet:
    title: str
    is_visible: bool
    cells: Callable[[], Iterator[list[Cell]]]


def workbook_rows(path: Path, sheet: str | None = None) -> Iterator[Row]:
    """Of the sheet with this name, or else of the first that holds a table."""
    formats: set[str] = set()
    with _opened(path) as workbook:
        if sheet and sheet not in workbook:
            raise InputError(f"{path} has no sheet '{sheet}'. It has {', '.join(workbook)}.")
        rows = list(_rows(workbook[sheet] if sheet else _table_sheet(workbook, path), formats))
    if any(each.endswith("%") for each in formats):
        shares = f"{path}: cells that show a percentage are read as fractions, so 12% is 0.12."
        note("values interpreted", shares)
    width = max((row.reach for row in rows), default=0)
    return (Row(row.line, (row.cells + [""] * width)[:width]) for row in rows)


def filled_sheets(path: Path) -> dict[str, int]:
    """The visible sheets that are not empty, each with its number of columns."""
    with _opened(path) as workbook:
        return {sheet.title: width for sheet, width in _widths(workbook).items() if width}


def sheet_names(path: Path) -> list[str]:
    """Of every sheet in order, hidden and empty ones too."""
    with _opened(path) as workbook:
        return list(workbook)


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, _Sheet]]:
    """Each kind has its own library, as those that read both do not give a cell's format, such as `007`."""
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
            sheets = _xls_sheets(path) if file.peek(4).startswith(XLS_MARK) else _xlsx_sheets(path, file)
            yield {sheet.title: sheet for sheet in sheets}
    except InputError:
        raise
    except Exception as error:  # Both libraries pass on whatever their parsers raise.
        raise InputError(
            f"{path} is not a readable workbook ({error}). Unpack it if it is a zip archive, "
            "or save it again as xlsx or CSV, with no password."
        ) from None


def _xlsx_sheets(path: Path, file: io.BufferedReader) -> Iterator[_Sheet]:
    import openpyxl

    def cells(sheet: Any) -> Iterator[list[Cell]]:
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
        return ([(cell.value, cell.number_format or "") for cell in row] for row in sheet.iter_rows())

    _check(path)
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
        yield _Sheet(sheet.title, sheet.sheet_state == "visible", partial(cells, sheet))


def _xls_sheets(path: Path) -> Iterator[_Sheet]:
    import xlrd

    if path.stat().st_size > limits.WORKBOOK_BYTES:
        raise too_large(path, limits.WORKBOOK_BYTES)
    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())

    def cells(sheet: Any) -> Iterator[list[Cell]]:
        return ([_xls_cell(cell, book) for cell in row] for row in sheet.get_rows())

    for sheet in book.sheets():
        if any(bottom - top > 1 for top, bottom, _, _ in sheet.merged_cells):
            note("values interpreted", f"{path}: of merged cells, only the first has the value.")
        yield _Sheet(sheet.name, not sheet.visibility, partial(cells, sheet))


def _xls_cell(cell: Any, book: Any) -> Cell:
    """As openpyxl gives the same cell of an xlsx file."""
    import xlrd
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    value, style = cell.value, book.format_map.get(book.xf_list[cell.xf_index].format_key)
    number_format = (style and style.format_str) or ""
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        value = bool(value)
    elif cell.ctype == xlrd.XL_CELL_ERROR:
        value = xlrd.error_text_from_code[value]
    elif isinstance(value, float) and ELAPSED.search(number_format):
        value = from_excel(value, timedelta=True)
    elif cell.ctype == xlrd.XL_CELL_DATE:
        value = from_excel(value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH)
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value, number_format


def _check(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise too_large(path, limits.WORKBOOK_BYTES)
        for sheet in (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")):
            if b"<f" in sheet and (formula := UNCALCULATED.search(sheet)):
                raise InputError(
                    f"{path}: cell {formula[1].decode()} has a formula but no value. "
                    "Open the workbook in a spreadsheet program and save it."
                )
            if merged := MERGED_DOWN.search(sheet):
                cells = f"{path}: of merged cells such as {merged[1].decode()}, only the first has the value."
                note("values interpreted", cells)


def _widths(workbook: dict[str, _Sheet]) -> dict[_Sheet, int]:
    return {
        sheet: max((row.filled for row in islice(_rows(sheet, set()), limits.TITLE_LINES)), default=0)
        for sheet in workbook.values()
        if sheet.is_visible
    }


def _table_sheet(workbook: dict[str, _Sheet], path: Path) -> _Sheet:
    """The first visible sheet that has several columns, so that a cover sheet is passed."""
    widths = _widths(workbook)
    chosen = max(widths, key=lambda sheet: min(widths[sheet], 2))
    if others := [f"'{sheet.title}'" for sheet, width in widths.items() if width and sheet is not chosen]:
        unread = f"{path}: only the sheet '{chosen.title}' is read, not {', '.join(others)}."
        note("files that are not tables", unread)
    return chosen


def _rows(sheet: _Sheet, formats: set[str]) -> Iterator[Row]:
    """Adds the formats of the sheet's numbers to `formats`."""
    for line, cells in enumerate(sheet.cells(), start=1):
        formats.update(number_format for value, number_format in cells if isinstance(value, int | float))
        yield Row(line, [_text(*cell).strip(PADDING) for cell in cells])


def _text(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours}{str(rest).removeprefix('0')}"
    if isinstance(value, datetime) and value.time() == time() and "h" not in number_format.lower():
        return value.date().isoformat()
    if isinstance(value, int | float) and (padded := ZERO_PADDED.fullmatch(number_format)):
        shown = f"{value:0{len(number_format)}.{len(padded[1])}f}"
        return shown if float(shown) == value else str(value)
    return str(value)
