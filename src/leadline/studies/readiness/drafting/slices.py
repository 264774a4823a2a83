"""A part of one measured column, in words and in SQL. Both come from one record, so they cannot differ."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self

from leadline.data.sql import literal
from leadline.studies.readiness.drafting.roles import AMOUNT, PLACE, SurveyedColumn, words_of
from leadline.studies.readiness.drafting.survey import SurveyedTable

LONGEST_NOUN = 60


class Filter(NamedTuple):
    words: str
    sql: str
    column: str = ""
    value: str | None = None
    """What the column must equal, if the filter is of that kind."""
    band: tuple[float, float] | None = None


class Trap(NamedTuple):
    """Something in the data that an answer must allow for."""

    mistake: str
    sentence: str
    column: str
    where: str = ""
    once: str = ""
    """The columns, in SQL, whose repeats count once."""


class SliceFacts(NamedTuple):
    size: int = 0
    mean: float = 0
    spread: float = 0
    threshold: float = 0
    """A round number that a fair share of the values exceed."""
    years: tuple[int, ...] = ()


@dataclass(frozen=True)
class Slice:
    table: SurveyedTable
    measure: SurveyedColumn
    series: tuple[Filter, ...] = ()
    """Picks one series from a table that holds several."""
    variable: str = ""
    """What was measured, where a table names that in a column."""
    filters: tuple[Filter, ...] = ()
    years: tuple[int, int] | None = None
    month: int | None = None
    traps: tuple[Trap, ...] = ()
    facts: SliceFacts = field(default_factory=SliceFacts)

    @property
    def value(self) -> str:
        # DuckDB keeps the median of a DECIMAL to that type's digits.
        return f"{self.measure.sql}::DOUBLE" if "DECIMAL" in self.measure.type else self.measure.sql

    @property
    def rows(self) -> str:
        """Its FROM and WHERE."""
        terms = [each.sql for each in (*self.series, *self.filters)]
        if self.years:
            first, last = self.years
            terms.append(
                f"{self.table.year} " + (f"between {first} and {last}" if first < last else f"= {last}")
            )
        terms += [f"{self.table.month} = {self.month}"] if self.month else []
        terms += [each.where for each in self.traps if each.where]
        rows = f"from {self.table.sql}" + (f" where {' and '.join(terms)}" if terms else "")
        once = next((each.once for each in self.traps if each.once), "")
        return f"from (select distinct {once} {rows})" if once else rows

    @property
    def rough_rows(self) -> str:
        """With any exact repeats left in, which is much quicker."""
        return replace(self, traps=tuple(each for each in self.traps if each.once != "*")).rows

    @property
    def yearly(self) -> str:
        """A subquery with the columns `year` and `mean`."""
        means = f"select {self.table.year} as year, avg({self.value}) as mean {self.rows} group by 1"
        return f"({means} having count({self.value}) > 0)"

    @property
    def subject(self) -> str:
        """What is measured and where, such as: `rain` at `site` 'A'."""
        words = [each.words for each in (*self.series, *self.filters) if each.value != self.variable]
        # Filters that start alike are joined, as in: at `depth` 5 and `site` 'A'.
        runs = groupby((each.split(" ", 1) for each in words), lambda each: each[0])
        joined = [f"{start} {' and '.join(rest for _, rest in run)}" for start, run in runs]
        noun = f"{self.variable} (in `{self.measure.name}`)" if self.variable else noun_of(self.measure)
        return " ".join([noun, *joined])

    @property
    def period(self) -> str:
        if not self.years:
            return "over the whole record" if self.table.year else ""
        first, last = self.years
        if self.month:
            return f"in {calendar.month_name[self.month]} {last}"
        return f"in the years {first} to {last}" if first < last else f"in {last}"

    def __str__(self) -> str:
        return f"{self.subject} {self.period}".strip()

    @property
    def unit(self) -> str:
        return self.measure.unit or "the table's own units"

    @property
    def is_amount(self) -> bool:
        is_named_so = any(map(AMOUNT.fullmatch, words_of(self.variable)))
        return is_named_so and self.measure.low >= 0 if self.variable else self.measure.is_amount

    @property
    def lacks_zeros(self) -> bool:
        """It counts things, and a sample in which there were none may have no row."""
        return self.is_amount and self.measure.low > 0 and bool(self.table.links)

    def where(self, *filters: Filter) -> Self:
        return replace(self, filters=(*self.filters, *filters))

    def during(self, first: int, last: int) -> Self:
        return replace(self, years=(first, last))

    def without(self, trap: Trap) -> Self:
        return replace(self, traps=tuple(each for each in self.traps if each != trap))

    def neighbours(self) -> Iterator[Self]:
        """The periods before and after it, and itself with one filter forgotten."""
        if self.years:
            first, last = self.years
            width = last - first + 1
            yield from (self.during(first + step, last + step) for step in (-width, width))
        if self.month:
            yield replace(self, month=self.month % 12 + 1)
        for forgotten in self.filters:
            yield replace(self, filters=tuple(each for each in self.filters if each != forgotten))


def noun_of(column: SurveyedColumn) -> str:
    """The start of its description, if that is short and is not its unit, and its name."""
    start = re.split(r"[,;(]|\.(?!\d)| - ", column.description)[0].strip()
    words = words_of(start)
    if (
        not words
        or len(start) > LONGEST_NOUN
        or words == column.words
        or words[:1] == words_of(column.unit)[:1]
    ):
        return f"`{column.name}`"
    return f"{start[0].lower() + start[1:] if start[1:2].islower() else start} (`{column.name}`)"


def shown(column: SurveyedColumn, value: str) -> str:
    return value.removesuffix(".0") if column.is_number else f"'{value}'"


def equal_to(column: SurveyedColumn, value: str) -> Filter:
    words = f"{'at' if column.is_called(PLACE) else 'for'} `{column.name}` {shown(column, value)}"
    is_exact = column.is_number and column.type != "FLOAT"
    return Filter(words, f"{column.sql} = {value if is_exact else literal(value)}", column.name, value)


def between(column: SurveyedColumn, low: float, high: float) -> Filter:
    unit = f" {column.unit}" if column.unit else ""
    words = f"at `{column.name}` {low:.10g} to {high:.10g}{unit} (inclusive)"
    return Filter(words, f"{column.sql} between {low:.10g} and {high:.10g}", column.name, band=(low, high))


def traps_of(table: SurveyedTable, measure: SurveyedColumn) -> Iterator[Trap]:
    name, sql = f"`{measure.name}`", measure.sql
    if measure.has_nan:
        sentence = f"Leave out rows in which {name} is NaN or infinite."
        yield Trap("Kept values that are NaN", sentence, measure.name, f"isfinite({sql})")
    if codes := [f"{each:.10g}" for each in measure.codes]:
        sentence = f"In {name}, {' or '.join(codes)} marks a missing value, which is left out."
        where = f"{sql} not in ({', '.join(codes)})"
        yield Trap("Took a code for missing as a value", sentence, measure.name, where)
    if measure.flag:
        flag, usual = measure.flag
        sentence = (
            f"Use only {name} values whose `{flag.name}` is {shown(flag, usual) if usual else 'empty'}."
        )
        where = f"{flag.sql} is null" if usual is None else equal_to(flag, usual).sql
        yield Trap("Ignored the quality flag", sentence, flag.name, where)
    if measure.per:
        sentence = f"{name} is repeated on the rows of each `{measure.per.name}`, which counts once."
        yield Trap(
            "Counted a repeated value on each row", sentence, measure.name, once=f"{measure.per.sql}, {sql}"
        )
    elif table.has_repeats:
        sentence = f"Rows of `{table.name}` that are identical in every column count once."
        yield Trap("Counted repeated rows", sentence, measure.name, once="*")
