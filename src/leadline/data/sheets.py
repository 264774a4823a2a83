"""A small table whose rows are records, such as questions or trials run elsewhere."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from leadline.core.errors import InputError, validation_problems
from leadline.data.tables import read_numbered_rows

Model = TypeVar("Model", bound=BaseModel)
Rows = Mapping[int, dict[str, str]]

PROBLEMS_SHOWN = 20
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?\d+\.\d+([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def load_sheet(
    path: Path, model: type[Model], *, numbers: Sequence[str] = (), mixed: Sequence[str] = ()
) -> dict[int, Model]:
    """Each row as a model, by its line. An empty cell takes the field's default.

    `numbers` are the columns that hold only numbers, where `NA` is empty too. If they have decimal commas, so
    have the `mixed` columns, which hold numbers and text.
    """
    rows = read_numbered_rows(path, model.model_fields)
    if not rows:
        raise InputError(f"{path} has no rows.")
    header = next(iter(rows.values())).keys()
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    if missing := [name for name in required if name not in header]:
        raise InputError(f"{path} lacks the columns {', '.join(missing)}. It has {', '.join(header)}.")
    _use_decimal_points(rows, numbers, mixed)
    records, problems = {}, []
    for line, row in rows.items():
        cells = {name: cell for name, cell in row.items() if cell and not (name in numbers and cell == "NA")}
        try:
            records[line] = model.model_validate(cells)
        except ValidationError as error:
            place = f"line {line}" + (f", id {row['id']}" if row.get("id") else "")
            problems += [f"{place}: {problem}" for problem in validation_problems(error)]
    if problems:
        more = [f"and {len(problems) - PROBLEMS_SHOWN} more"] if len(problems) > PROBLEMS_SHOWN else []
        raise InputError.listing(f"{path} is not valid", problems[:PROBLEMS_SHOWN] + more)
    return records


def _use_decimal_points(rows: Rows, numbers: Sequence[str], mixed: Sequence[str]) -> None:
    def cells(columns: Iterable[str]) -> list[str]:
        return [row.get(column, "") for row in rows.values() for column in columns]

    if not any(
        _DECIMAL_COMMA.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells(numbers)
    ):
        return
    for column in (*numbers, *mixed):
        # Beside decimal points, as in a model's own words, a comma may still mark thousands.
        pointed = any(map(_DECIMAL_POINT.fullmatch, cells([column])))
        for row in rows.values():
            cell = row.get(column, "")
            if _DECIMAL_COMMA.fullmatch(cell) and not (pointed and _MAYBE_THOUSANDS.fullmatch(cell)):
                row[column] = cell.replace(",", ".")
