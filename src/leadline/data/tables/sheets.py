"""A small table whose rows are records, such as questions or trials run elsewhere."""

import logging
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from leadline.core.errors import InputError, validation_problems
from leadline.data.tables.headers import resembles
from leadline.data.tables.loading import read_numbered_rows
from leadline.data.tables.spellings import DECIMAL_COMMA, GAPS, GROUPED_POINT, MISSING

log = logging.getLogger(__name__)


Rows = Mapping[int, dict[str, str]]

NUMBER_AND_UNIT = re.compile(r"(.*?)(%|°\w?| \D.*|)", re.DOTALL)
RESPELLINGS = {
    ".": (GROUPED_POINT, str.maketrans("−", "-", "," + GAPS)),
    ",": (DECIMAL_COMMA, str.maketrans("−,", "-.", "." + GAPS)),
}


def use_decimal_points(
    rows: Rows, numbers: Sequence[str], mixed: Sequence[str], where: object, *, semicolons: bool
) -> None:
    """`mixed` columns hold answers, which stay as they were given unless the file has decimal commas."""
    marks = _marks(rows, numbers)
    has_commas = "," in marks if marks else semicolons or _marks(rows, mixed) == {","}
    for column in (*numbers, *(mixed if has_commas else ())):
        known = _marks(rows, [column]) or marks or _marks(rows, mixed)
        for line, row in rows.items():
            number, unit = _split(row.get(column, ""))
            readings = _readings(number)
            if len(readings) > 1 and (mark := _likely_mark(number, known, semicolons)):
                readings = {mark: readings[mark]}
            if len(set(readings.values())) > 1:
                whole, decimal = sorted(readings.values(), key=len)
                raise InputError(
                    f"{where}, line {line}: {column}: '{number}' is ambiguous. Write {whole} or {decimal}0."
                )
            for mark, plain in readings.items():
                row[column] = plain + unit
                if mark == "," and mark in number and column in mixed:
                    log.warning("%s: column '%s' is read with decimal commas.", where, column)


def _likely_mark(number: str, known: set[str], semicolons: bool) -> str | None:
    """For `1.234` and `1,234`. Beside decimal commas, `1.234` may be a slip or a thousand."""
    if "." in number:
        return None if known == {","} else "."
    if len(known) == 1:
        return next(iter(known))
    return "," if semicolons and not known else None


def _marks(rows: Rows, columns: Iterable[str]) -> set[str]:
    """The decimal marks of the numbers that have only one reading."""
    readings = (_readings(_split(row.get(column, ""))[0]) for column in columns for row in rows.values())
    return {mark for reading in readings if len(reading) == 1 for mark in reading}


def _readings(number: str) -> dict[str, str]:
    return {mark: number.translate(to) for mark, (form, to) in RESPELLINGS.items() if form.matches(number)}


def _split(cell: str) -> tuple[str, str]:
    parts = NUMBER_AND_UNIT.fullmatch(cell)
    assert parts
    return parts[1], parts[2]


Model = TypeVar("Model", bound=BaseModel)

# A shorter list than `MISSING`, which is for numbers, since `none` can be a name.
MISSING_TEXT = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-"})


def load_sheet(
    path: Path, model: type[Model], *, numbers: Sequence[str] = (), mixed: Sequence[str] = ()
) -> dict[int, Model]:
    """Each row as a model, by its line. The model's first field is the row's id.

    `numbers` are the columns that hold only numbers, and `mixed` those that hold numbers and text. An empty
    cell takes the field's default, and so does `NA` outside the `mixed` columns.
    """
    fields = model.model_fields
    rows, semicolons = read_numbered_rows(path, list(fields))
    if not rows:
        raise InputError(f"{path} has no rows.")
    _check_header(path, next(iter(rows.values())), model)
    use_decimal_points(rows, numbers, mixed, path, semicolons=semicolons)
    for name, field in fields.items():
        if field.annotation in (str, str | None) and name not in mixed:
            _note_near_twins(path, name, (row.get(name, "") for row in rows.values()))

    def is_given(name: str, cell: str) -> bool:
        if not cell or name not in fields:
            return False
        is_missing = cell.lower() in MISSING if name in numbers else cell in MISSING_TEXT
        return not is_missing or name in mixed or fields[name].is_required()

    records, problems = {}, []
    for line, row in rows.items():
        given = {name: cell for name, cell in row.items() if is_given(name, cell)}
        try:
            records[line] = model.model_validate(given)
        except ValidationError as error:
            place = f"line {line}" + (f", id {row['id']}" if row.get("id") else "")
            problems += [f"{place}: {problem}" for problem in validation_problems(error)]
    if problems:
        raise InputError.first_of(f"{path} is not valid", problems)
    return records


def _note_near_twins(path: Path, column: str, cells: Iterable[str]) -> None:
    first: dict[str, str] = {}
    for cell in dict.fromkeys(cells):
        if (twin := first.setdefault(unicodedata.normalize("NFKC", cell).casefold(), cell)) != cell:
            log.warning("%s: column '%s' has '%s' and '%s', which count as two.", path, column, twin, cell)


def _check_header(path: Path, header: Collection[str], model: type[BaseModel]) -> None:
    """An unknown column is passed over as remarks, unless it may be a misnamed one, such as a tolerance."""
    absent = [name for name in model.model_fields if name not in header]
    if missing := [name for name in absent if model.model_fields[name].is_required()]:
        raise InputError(f"{path} lacks the columns {', '.join(missing)}. It has {', '.join(header)}.")
    others = [name for name in header if name not in model.model_fields]
    for other in others:
        if meant := [name for name in absent if resembles(other, name)]:
            raise InputError(
                f"{path}: the column '{other}' is not known. Name it {' or '.join(meant)}, or remove it."
            )
    if others:
        log.warning("%s: these columns are not read: %s.", path, ", ".join(others))
