"""Rows of an Excel workbook, as the text that its cells stand for."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.data import limits
from leadline.data.notes import note
from leadline.data.tables.rows import Row
from leadline.data.tables.spellings import PADDING
from leadline.data.text import too_large

WORKBOOK = (".xlsx", ".xlsm")
UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
ZERO_PADDED = re.compile(r"00+\.?(0*)")
MERGED_DOWN = re.compile(rb'<mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"')


def workbook_rows(path: Path, sheet: str | None = None) -> Iterator[Row]:
    """Of the sheet with this name, or else of the first that holds a table."""
    formats: set[str] = set()
    with _opened(path) as workbook:
        if sheet and sheet not in workbook.sheetnames:
            raise InputError(f"{path} has no sheet '{sheet}'. It has {', '.join(workbook.sheetnames)}.")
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


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import openpyxl

    try:
        _check(path)
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which hold no data.
            yield openpyxl.load_workbook(file, read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InputError(
            f"{path} is not a readable xlsx workbook ({error}). Unpack it if it is a zip archive, "
            "or save it again as xlsx or CSV."
        ) from None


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


def _widths(workbook: Any) -> dict[Any, int]:
    return {
        sheet: max((row.filled for row in islice(_rows(sheet, set()), limits.TITLE_LINES)), default=0)
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible"
    }


def _table_sheet(workbook: Any, path: Path) -> Any:
    """The first visible sheet that has several columns, so that a cover sheet is passed."""
    widths = _widths(workbook)
    chosen = max(widths, key=lambda sheet: min(widths[sheet], 2))
    if others := [f"'{sheet.title}'" for sheet, width in widths.items() if width and sheet is not chosen]:
        unread = f"{path}: only the sheet '{chosen.title}' is read, not {', '.join(others)}."
        note("files that are not tables", unread)
    return chosen


def _rows(sheet: Any, formats: set[str]) -> Iterator[Row]:
    """Adds the formats of the sheet's numbers to `formats`."""
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        formats.update(cell.number_format for cell in cells if isinstance(cell.value, int | float))
        yield Row(line, [_text(cell.value, cell.number_format or "").strip(PADDING) for cell in cells])


def _text(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time() and "h" not in number_format.lower():
        return value.date().isoformat()
    if isinstance(value, int | float) and (padded := ZERO_PADDED.fullmatch(number_format)):
        shown = f"{value:0{len(number_format)}.{len(padded[1])}f}"
        return shown if float(shown) == value else str(value)
    return str(value)
