"""The two kinds of Excel workbook give the same cells."""

import json
from datetime import date, datetime, time, timedelta

import duckdb
import openpyxl
import pytest
import xlwt

import leadline
from leadline.data.releases.opening import open_release
from leadline.data.tables.workbooks import filled_sheets, sheet_names, workbook_rows

CELLS = [
    (7, "000", "007"),
    (3, "General", "3"),
    (0.12, "0%", "0.12"),
    ("Łódź", "General", "Łódź"),
    (True, "General", "true"),
    (date(2024, 2, 29), "yyyy-mm-dd", "2024-02-29"),
    (datetime(2024, 2, 29, 6, 30), "yyyy-mm-dd hh:mm", "2024-02-29 06:30:00"),
    (time(6, 30), "hh:mm", "06:30:00"),
    (1 / 24, "[h]:mm", "1:00:00"),
    (40 / 24, "[h]:mm:ss", "40:00:00"),
    (-1.5 / 24, "[h]:mm", "-1:30:00"),
]


def write_xlsx(path):
    book = openpyxl.Workbook()
    book.active.title, book.active.sheet_state, book.active["A1"] = "old", "hidden", "stale"
    sheet = book.create_sheet("casts")
    for column, (value, number_format, _) in enumerate(CELLS, start=1):
        sheet.cell(2, column, value).number_format = number_format
    book.active = 1
    book.save(path)


def write_xls(path):
    book = xlwt.Workbook()
    hidden, sheet = book.add_sheet("old"), book.add_sheet("casts")
    hidden.write(0, 0, "stale")
    hidden.visibility = 1
    for column, (value, number_format, _) in enumerate(CELLS):
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=number_format))
    book.save(path)


@pytest.mark.parametrize(("name", "write"), [("book.xlsx", write_xlsx), ("book.xls", write_xls)])
def test_cells_are_read_as_they_show(tmp_path, name, write):
    write(path := tmp_path / name)
    *_, last = workbook_rows(path)
    assert (last.line, last.cells) == (2, [text for _, _, text in CELLS])
    assert filled_sheets(path) == {"casts": len(CELLS)}
    assert sheet_names(path) == ["old", "casts"]


def test_durations_past_a_day_are_intervals_and_a_draft_keeps_them_so(tmp_path):
    (source := tmp_path / "v1").mkdir()
    book = openpyxl.Workbook()
    for row in (["site", "soak"], ["a", timedelta(hours=9)], ["b", timedelta(hours=40)]):
        book.active.append(row)
    book.save(source / "soaks.xlsx")
    release = open_release("v1", str(source), tmp_path / "cache")
    release.build(tmp_path / "built.duckdb")
    with duckdb.connect(tmp_path / "built.duckdb") as built:
        assert built.sql("SELECT max(soak) FROM soaks").fetchall() == [(timedelta(hours=40),)]
    (source / "datapackage.json").write_text(json.dumps(leadline.read_tables(source=source).datapackage()))
    assert open_release("v1", str(source), tmp_path / "cache").digest == release.digest
