"""Adds entries to a file of questions, or takes some out, and leaves the rest as a person wrote it."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.records import Json
from leadline.data.text import read_text
from leadline.data.yaml_files import fields_of, parse_yaml, yaml_text
from leadline.report.numbers import csv_field
from leadline.studies.readiness.questions import (
    JSON_LINES,
    TOLERANCE_COLUMNS,
    YAML_SUFFIXES,
    QuestionRow,
)
from leadline.studies.readiness.set_aside import as_text, list_node

WIDE_COLUMNS = ("text", "sql", "flags")


def append_entries(path: Path, entries: Sequence[Json]) -> None:
    if path.suffix.lower() in JSON_LINES:
        write_atomically(path, f"{read_text(path).rstrip()}\n{as_text(entries, path)}".lstrip())
    elif path.suffix.lower() in YAML_SUFFIXES:
        text = read_text(path)
        _write_yaml(path, _appended(text, entries, path), [*_entries(text, path), *entries])
    else:
        _edit_sheet(path, list(map(_cells, entries)), ())


def remove_entries(path: Path, ids: Collection[str]) -> None:
    """The comments above and within an entry go with it."""
    if path.suffix.lower() not in YAML_SUFFIXES:
        _edit_sheet(path, [], ids)
        return
    text = read_text(path)
    nodes, entries = list_node(text).value, _entries(text, path)
    is_kept = [fields_of(node)["id"].value.strip() not in ids for node in nodes]
    # An entry runs from the comments above its dash to those above the next one's.
    lines, starts = text.split("\n"), [node.start_mark.line for node in nodes]
    for at, node in enumerate(nodes):
        above = re.compile(rf"\s{{0,{node.start_mark.column - 1}}}(#.*|-\s*)")
        while starts[at] and above.fullmatch(lines[starts[at] - 1]):
            starts[at] -= 1
    spans = zip(starts, [*starts[1:], len(lines)], is_kept, strict=True)
    kept = [*lines[: starts[0]], *(line for start, end, keep in spans if keep for line in lines[start:end])]
    wanted = [entry for entry, keep in zip(entries, is_kept, strict=True) if keep]
    _write_yaml(path, "\n".join(kept).rstrip("\n") + "\n", wanted)


def _entries(text: str, path: Path) -> list[Json]:
    content = parse_yaml(text, path)
    return list((content["questions"] if isinstance(content, dict) else content) or ())


def _appended(text: str, entries: Sequence[Json], path: Path) -> str:
    node, block = list_node(text), yaml_text(list(entries), width=110)
    start, end = node.start_mark.index, node.end_mark.index
    if not node.value and path.suffix.lower() != ".json":
        comment, _, rest = text[end:].partition("\n")
        return f"{text[:start].rstrip()}{comment}\n{block}{rest}"
    if node.flow_style:
        end = node.value[-1].end_mark.index if node.value else start + 1
        items = ",".join(f"\n  {json.dumps(each, ensure_ascii=False)}" for each in entries)
        return f"{text[:end]}{',' if node.value else ''}{items}{text[end:]}"
    before = text[:end] if text[:end].endswith("\n") else f"{text[:end]}\n"
    return before + textwrap.indent(block, " " * node.start_mark.column) + text[end:]


def _write_yaml(path: Path, text: str, wanted: Sequence[Json]) -> None:
    """Write the text only if it reads back as it should."""
    try:
        is_right = _entries(text, path) == list(wanted)
    except InputError:
        is_right = False
    if not is_right:
        raise InputError(
            f"{path} cannot be edited safely. Start each entry with `- ` on a new line, and use no anchors."
        )
    write_atomically(path, text)


def _cells(entry: Any) -> dict[str, Any]:
    """An entry as a row, in the spelling that `SheetRow.question` reads."""
    row: dict[str, Any] = {}
    for key, value in entry.items():
        if key == "tol":
            row |= {f"tol_{name}": value.get(name) for name in ("abs", "rel")}
        elif key == "tags":
            row[key] = "; ".join(f"{name}={each}" for name, each in value.items())
        elif key == "flags":
            row[key] = "\n".join(value)
        else:
            row[key] = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    return row


def _edit_sheet(path: Path, added: Sequence[Json], removed: Collection[str]) -> None:
    """Columns that Leadline does not read, such as a person's remarks, stay."""
    from leadline.data.tables.loading import read_numbered_rows

    names = list(dict.fromkeys([*QuestionRow.model_fields, *(name for row in added for name in row)]))
    rows, semicolons = read_numbered_rows(path, names) if path.exists() else ({}, False)
    leaving = [line for line, row in rows.items() if row["id"] in removed]
    if path.suffix.lower() == ".xlsx":
        _edit_workbook(path, added, leaving)
    elif path.suffix.lower() == ".csv":
        _write_csv(path, [row for line, row in rows.items() if line not in leaving], added, semicolons)
    else:
        raise InputError(f"Questions cannot be added to {path}. Save it as YAML, CSV or xlsx.")


def _write_csv(
    path: Path, kept: Sequence[Mapping[str, str]], added: Sequence[Json], semicolons: bool
) -> None:
    """New rows take the separator and the decimal mark with which the file was saved."""
    tolerances = "".join(row.get(name, "") for row in kept for name in TOLERANCE_COLUMNS)
    mark = "," if "," in tolerances or (semicolons and "." not in tolerances) else "."
    new = [{name: csv_field(value) for name, value in row.items()} for row in added]
    for row in new:
        row |= {name: row[name].replace(".", mark) for name in TOLERANCE_COLUMNS if name in row}
    text, columns = io.StringIO(), dict.fromkeys(name for row in (*kept, *new) for name in row)
    writer = csv.DictWriter(text, columns, delimiter=";" if semicolons else ",")
    writer.writeheader()
    writer.writerows([*kept, *new])
    write_atomically(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark, to read UTF-8.


def _edit_workbook(path: Path, added: Sequence[Json], leaving: Sequence[int]) -> None:
    import openpyxl

    from leadline.data.tables.headers import match_columns

    book = openpyxl.load_workbook(path) if path.exists() else openpyxl.Workbook()
    rows = [row for sheet in book.worksheets for row in sheet.iter_rows()]
    if formula := next((cell for row in rows for cell in row if cell.data_type == "f"), None):
        raise InputError(
            f"{path}: an edit would lose the result of the formula in {formula.coordinate}. Paste its value."
        )
    header = next((row for row in rows if any(str(cell.value).strip().lower() == "id" for cell in row)), ())
    sheet, top = (header[0].parent, header[0].row) if header else (book.active, 1)
    found = [str(cell.value) for cell in header]
    spellings = match_columns(found, {name for row in added for name in row}, path)
    names = {spelling: name for name, spelling in spellings.items()}
    columns = [names.get(each, each) for each in found]
    for line in reversed(leaving):
        sheet.delete_rows(line)
    for line, row in enumerate(added, start=sheet.max_row + 1):
        for name, value in row.items():
            if name not in columns:
                columns.append(name)
                letter = sheet.cell(top, len(columns), name).column_letter
                sheet.column_dimensions[letter].width = 70 if name in WIDE_COLUMNS else 14
            cell = sheet.cell(line, columns.index(name) + 1, value)
            if isinstance(value, str):  # Otherwise `=1+1` is a formula.
                cell.data_type, cell.number_format = "s", "@"
    book.save(saved := io.BytesIO())
    write_atomically(path, saved.getvalue())
