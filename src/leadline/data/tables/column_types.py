"""The type of each column of text, decided from all its rows. A column in doubt stays text."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from leadline.data.sql import literal
from leadline.data.tables.spellings import (
    DECIMAL_COMMA,
    DECIMAL_POINT,
    GROUPED_POINT,
    LOCAL_SPELLINGS,
    MISSING,
    SPELLINGS,
    Spelling,
)

log = logging.getLogger(__name__)

MISSING_LIST = ", ".join(map(literal, sorted(MISSING)))
LEADING_ZERO = re.compile(r"-?0\d+([.,]\d+)?")
DRESSED_NUMBER = re.compile(
    r"-?[$€£] ?[-\d.,]+|[-\d.,]+(\s?[%$€£]|\s[^\s\d]{1,5})"
    r"|\([\d.,]+\)|'[-\d.,]+|=\".*\"|-?\d{1,3}( \d{3})+([.,]\d+)?"
)
SHORT_DATE = re.compile(r"\d\d[-.]\d\d[-.]\d\d( [\d:]+)?")
DAY_NUMBER = re.compile(r"[1-5]\d{4}(\.\d+)?")
SAMPLE_SIZE = 100


def typed_columns(
    connection: DuckDBPyConnection, table: str, names: Mapping[str, str], where: object, *, semicolons: bool
) -> list[str]:
    """SQL that converts each column of `table`. `names` gives each its name in the file."""
    columns = [_Column(connection, table, sql, name, where) for sql, name in names.items()]
    marks = _decimal_marks(columns)
    return [column.conversion(marks, semicolons) for column in columns]


def respelled_columns(
    connection: DuckDBPyConnection, table: str, names: Mapping[str, str], where: object, *, semicolons: bool
) -> list[str]:
    """The same, but every column stays text: `0,5` becomes `0.5`, and `31.12.2024` becomes `2024-12-31`."""
    columns = [_Column(connection, table, sql, name, where) for sql, name in names.items()]
    marks = _decimal_marks(columns)
    return [
        f"coalesce(({column.conversion(marks, semicolons)})::VARCHAR, {column.sql})"
        if any(spelling in LOCAL_SPELLINGS for spelling in column.fits)
        else column.sql
        for column in columns
    ]


def _decimal_marks(columns: list["_Column"]) -> set[str]:
    settled = {column.fits[0] for column in columns if len(column.fits) == 1}
    return {"," if spelling is DECIMAL_COMMA else "." for spelling in settled if spelling.family == "number"}


class _Column:
    def __init__(
        self, connection: DuckDBPyConnection, table: str, sql: str, name: str, where: object
    ) -> None:
        self.connection, self.table, self.sql, self.name = connection, table, sql, name
        self.place = f"{where}: column '{name}'"
        # The sample only rules spellings out, to save a pass over all rows for each.
        first = f"SELECT {sql} AS v FROM {table} WHERE {_is_present(sql)} LIMIT {SAMPLE_SIZE}"
        self.sample: list[str] = self.scalar(f"SELECT list(DISTINCT v ORDER BY v) FROM ({first})") or []
        self.fits = self.fitting_spellings() if self.sample else []

    def scalar(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]

    def example(self, condition: str) -> str:
        """The least value `v` that meets a condition, or ""."""
        # A WHERE would be pushed below DISTINCT, and run on every row.
        wanted = f"CASE WHEN {condition} THEN CASE WHEN {_is_present('v')} THEN v END END"
        distinct = f"SELECT DISTINCT {self.sql} AS v FROM {self.table}"
        return str(self.scalar(f"SELECT coalesce(min({wanted}), '') FROM ({distinct})"))

    def fitting_spellings(self) -> list[Spelling]:
        """The first spelling that fits every row, and a rival if one fits too but reads a row otherwise."""
        witnesses = list(self.sample)

        def fits(spelling: Spelling) -> bool:
            if not all(map(spelling.matches, witnesses)):
                return False
            if misfit := self.example(spelling.misfit("v")):
                witnesses.insert(0, misfit)
            return not misfit

        first = next(filter(fits, SPELLINGS), None)
        if first is None:
            return []
        rival = next(filter(fits, first.rivals_among(SPELLINGS)), None)
        return [first, rival] if rival and self.disagreement(first, rival) else [first]

    def disagreement(self, one: Spelling, other: Spelling) -> str:
        return self.example(f"{one.convert('v')} <> {other.convert('v')}")

    def conversion(self, marks: set[str], semicolons: bool) -> str:
        """`1.234` and `1,234` have two readings each. The file's other decimal marks can settle which."""
        if not self.fits:
            return self.text()
        first = self.fits[0]
        if self.fits == [DECIMAL_COMMA] and not semicolons:
            log.warning("%s is read with decimal commas.", self.place)
        if len(self.fits) == 1 or (first.family == "number" and marks == {"."}):
            return self.converted(first)
        if first is DECIMAL_POINT and not marks:
            if semicolons:
                log.warning("%s is read with decimal points, though the file has semicolons.", self.place)
            return self.converted(first)
        if first is GROUPED_POINT and (marks == {","} or (semicolons and not marks)):
            return self.converted(DECIMAL_COMMA)
        if first is DECIMAL_POINT and not semicolons and "." in marks:
            return self.converted(first)
        return self.ambiguous()

    def converted(self, spelling: Spelling) -> str:
        if spelling.remark:
            log.warning("%s %s.", self.place, spelling.remark)
        if re.search("(?i)date|day|time", self.name) and all(map(DAY_NUMBER.fullmatch, self.sample)):
            log.warning("%s stays numbers, which may be a spreadsheet's dates. Write 2024-12-31.", self.place)
        return f"CASE WHEN {_is_present(self.sql)} THEN {spelling.convert(self.sql)} END"

    def ambiguous(self) -> str:
        one, other = self.fits
        cure = "dates as 2024-12-31" if one.family == "date" else "numbers as 1234.5"
        message = "%s stays text: '%s' is ambiguous between %s and %s. Write %s."
        log.warning(message, self.place, self.disagreement(one, other), one.name, other.name, cure)
        return self.sql

    def text(self) -> str:
        if not self.sample:
            is_nan = self.scalar(f"SELECT bool_and(lower({self.sql}) = 'nan') FROM {self.table}")
            return "NULL::DOUBLE" if is_nan else self.sql
        if cause := self.why_not_typed():
            log.warning("%s stays text, %s.", self.place, cause)
        return self.sql

    def why_not_typed(self) -> str | None:
        """For a column that looks like numbers or dates, a value that prevents it."""
        if all(map(SHORT_DATE.fullmatch, self.sample)):
            return f"as the year in '{self.sample[0]}' is ambiguous. Write dates as 2024-12-31"
        nearest = max(SPELLINGS, key=lambda spelling: sum(map(spelling.matches, self.sample)))
        others = [value for value in self.sample if not nearest.matches(value)]
        is_near = all(LEADING_ZERO.fullmatch(value) or DRESSED_NUMBER.fullmatch(value) for value in others)
        if not is_near and len(others) > len(self.sample) / 2:
            return None
        misfit = others[0] if others else self.example(nearest.misfit("v"))
        if LEADING_ZERO.fullmatch(misfit):
            return f"to keep the leading zero of '{misfit}'"
        if DRESSED_NUMBER.fullmatch(misfit):
            return f"as '{misfit}' is not a bare number"
        return f"as '{misfit[:60]}' does not fit among {nearest.name}"


def _is_present(text: str) -> str:
    return f"({text} BETWEEN '0' AND ':' OR lower({text}) NOT IN ({MISSING_LIST}))"
