"""The ways to break a table: row by row in its text, or as a DuckDB view that leaves the table as it is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation

from pydantic import Field, FiniteFloat, PositiveInt

from leadline.core.records import Frozen
from leadline.data.sql import identifier, literal

Rows = list[dict[str, str]]
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def chosen_rows(rows: tuple[int, ...] | None, count: int) -> set[int]:
    if rows and max(rows) > count:
        raise ValueError(f"the table has no row {max(rows)}")
    return set(rows or range(1, count + 1))


class TableDefect(Frozen, ABC):
    rows: tuple[PositiveInt, ...] | None = Field(default=None, description="Counted from 1, below the header")

    def __call__(self, table: Rows) -> Rows:
        if not (isinstance(table, list) and all(isinstance(row, dict) for row in table)):
            raise ValueError("it needs a table")
        chosen = chosen_rows(self.rows, len(table))
        return [
            each
            for place, row in enumerate(table, 1)
            for each in (self.broken(row) if place in chosen else [row])
        ]

    @abstractmethod
    def broken(self, row: dict[str, str]) -> Rows:
        """What takes the place of a chosen row."""

    @abstractmethod
    def view(self, table: str, chosen: str) -> str:
        """A query of the broken table. Both are SQL: its name, and a condition in place of `rows`."""


class CellDefect(TableDefect):
    column: str

    def broken(self, row: dict[str, str]) -> Rows:
        cell = _cell(row, self.column)
        return [row | {self.column: cell and self.changed(cell)}]

    def view(self, table: str, chosen: str) -> str:
        return _replacing(table, chosen, {self.column: self.changed_in_sql(identifier(self.column))})

    @abstractmethod
    def changed(self, cell: str) -> str: ...

    @abstractmethod
    def changed_in_sql(self, cell: str) -> str: ...


class WrongUnit(CellDefect):
    factor: FiniteFloat = 1
    offset: FiniteFloat = 0

    def changed(self, cell: str) -> str:
        try:
            number, factor = Decimal(cell.replace(",", ".")), Decimal(repr(self.factor))
        except InvalidOperation:
            return cell  # A code for a missing value.
        if not number.is_finite():
            return cell
        value = number * factor + Decimal(repr(self.offset))
        if mark := next((each for each in "eE" if each in cell), None):
            text = f"{value:.{len(number.as_tuple().digits) - 1}{mark}}"
        else:
            places = max(0, len(re.split(r"[.,]", f"{cell}.")[1]) - factor.adjusted())
            text = f"{value:.{places}f}"
        return text.replace(".", ",") if "," in cell else text

    def changed_in_sql(self, cell: str) -> str:
        """Unrounded, as a typed cell has no decimal places to keep. Whole numbers stay whole if they can."""
        factor, offset = (
            f"({each:.0f})::BIGINT" if each == int(each) else f"({each!r})"
            for each in (self.factor, self.offset)
        )
        return f"{cell} * {factor} + {offset}"


class ShiftedDates(CellDefect):
    days: int

    def changed(self, cell: str) -> str:
        if not (found := ISO_DATE.match(cell)):
            raise ValueError(f"'{cell}' does not start with a date such as 2024-06-30")
        return (date.fromisoformat(found[0]) + timedelta(self.days)).isoformat() + cell[found.end() :]

    def changed_in_sql(self, cell: str) -> str:
        return f"cast_to_type({cell} + to_days({self.days}), {cell})"


class Sentinel(CellDefect):
    value: str | int | float = -9999

    def broken(self, row: dict[str, str]) -> Rows:
        return [row | {self.column: self.changed(_cell(row, self.column))}]

    def changed(self, cell: str) -> str:
        return str(self.value)

    def changed_in_sql(self, cell: str) -> str:
        return literal(self.value) if isinstance(self.value, str) else repr(self.value)


class SwappedColumns(TableDefect):
    columns: tuple[str, str]

    def broken(self, row: dict[str, str]) -> Rows:
        first, second = self.columns
        return [row | {first: _cell(row, second), second: _cell(row, first)}]

    def view(self, table: str, chosen: str) -> str:
        first, second = self.columns
        return _replacing(table, chosen, {first: identifier(second), second: identifier(first)})


class DuplicatedRows(TableDefect):
    def broken(self, row: dict[str, str]) -> Rows:
        return [row, row]

    def view(self, table: str, chosen: str) -> str:
        return f"FROM {table} UNION ALL FROM {table} WHERE {chosen}"


class LostRows(TableDefect):
    def broken(self, row: dict[str, str]) -> Rows:
        return []

    def view(self, table: str, chosen: str) -> str:
        return f"FROM {table} WHERE ({chosen}) IS NOT TRUE"


def _replacing(table: str, chosen: str, values: Mapping[str, str]) -> str:
    cells = (
        f"if({chosen}, {value}, {identifier(name)}) AS {identifier(name)}" for name, value in values.items()
    )
    return f"SELECT * REPLACE ({', '.join(cells)}) FROM {table}"


def _cell(row: dict[str, str], column: str) -> str:
    if column not in row:
        raise ValueError(f"the table has no column {column}. It has {', '.join(row)}")
    return str(row[column])
