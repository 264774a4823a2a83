"""Numbers among the cells of a small table, respelled with a decimal point and no other separator."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

from leadline.core.errors import InputError
from leadline.data.tables.spellings import DECIMAL_COMMA, GAPS, GROUPED_POINT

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
