"""Deals out slices of a release at random, so that each table, column and period has its turn."""

import math
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import Any, TypeVar

from duckdb import DuckDBPyConnection

from leadline.studies.readiness.drafting.roles import LOGISTICS, PLACE, SurveyedColumn
from leadline.studies.readiness.drafting.slices import Filter, Slice, SliceFacts, between, equal_to, traps_of
from leadline.studies.readiness.drafting.survey import SurveyedTable

T = TypeVar("T")

ANY_VALUE = re.compile(r"value|result|reading")
VARIABLE = re.compile(r"measure(ment)?|variable|parameter|analyte|characteristic|indicator|quantity|metric")
STAGE = re.compile(r"(life)?stage")
UNITS = re.compile(r"units?")
FEWEST_VALUES = 5
FEWEST_FINDS = 0.03
"""A slice in which a smaller share of the values are not zero holds too little to ask about."""
FEWEST_CATCHES = 20
SHORT_RECORD = 3
"""A record of at most this many years is also asked about by month."""
MOST_SERIES = 200
MOST_LABELS = 15


class Unfit(Exception):
    """The template does not suit the slice that it was dealt."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


class Dealer:
    def __init__(self, database: DuckDBPyConnection, tables: Sequence[SurveyedTable], seed: int) -> None:
        self.random, self.tables = Random(seed), tables
        self._database = database
        self._decks: dict[Hashable, list[Any]] = {}
        self._answers: dict[str, list[Any]] = {}
        self.series = {table: own for table in tables if (own := list(self._series_of(table)))}

    def rows(self, query: str) -> list[Any]:
        if query not in self._answers:
            self._answers[query] = self._database.execute(query).fetchall()
        return self._answers[query]

    def deal(self, deck: Hashable, cards: Sequence[T]) -> T:
        """No card of a deck comes again until all have come."""
        require(cards)
        if not self._decks.get(deck):
            self._decks[deck] = self.random.sample(range(len(cards)), len(cards))
        card: T = cards[self._decks[deck].pop()]
        return card

    def pick(self, options: Sequence[T]) -> T:
        require(options)
        return self.random.choice(options)

    def next_series(self, deck: str) -> Slice:
        """A table with many series comes more often, but not in proportion."""
        tables = [table for table, own in self.series.items() for _ in range(math.ceil(len(own) ** 0.4))]
        table = self.deal(deck, tables)
        return self.deal((deck, table), self.series[table])

    def scoped(self, series: Slice, widths: Sequence[int]) -> Slice:
        """It gains a period of one of these widths, and perhaps a place or other label."""
        found = series
        if series.table.year:
            years, width = self.years_of(series), self.pick(widths)
            require(years)
            # Periods start on round years, and tile the record.
            starts = sorted({year - year % width for year in years})
            start = self.deal((series.rows, series.value, width), starts)
            found = series.during(max(start, years[0]), min(start + width - 1, years[-1]))
            if len(years) <= SHORT_RECORD and series.table.month and self.random.random() < 0.5:
                year = self.pick(years)
                found = series.during(year, year)
                found = replace(found, month=self.pick(self.months_of(found)))
        found = self.banded(found)
        if self.random.random() < (0.4 if series.table.year else 0.8) and (labels := self.labels(found)):
            column = self.pick(labels)
            found = found.where(equal_to(column, self.pick(self.values(found, column))))
        found = self.measured(found)
        require(found.facts.size >= FEWEST_CATCHES or not found.lacks_zeros)
        return found

    def banded(self, found: Slice, band: tuple[float, float] | None = None) -> Slice:
        """Values from all depths or heights are seldom pooled, so it gains a band of them."""
        vertical = [each for each in found.table.having("coordinate") if each.is_vertical]
        if not vertical or found.measure.per:
            return found
        column = vertical[0]
        if band:
            return found.where(between(column, *band))
        inside = f"{column.sql} between {column.low} and {column.high}"
        whole = replace(found, years=None, filters=(Filter("", inside),), traps=())
        [(cuts,)] = self.rows(
            f"select quantile_disc({column.sql}::DOUBLE, [0, .15, .4, .7, .95]) {whole.rows}"
        )
        edges = sorted({float(f"{each:.1g}") for each in cuts or ()})
        bands = list(pairwise(edges))
        return found.where(between(column, *self.deal((whole.rows, "band"), bands))) if bands else found

    def labels(self, found: Slice) -> list[SurveyedColumn]:
        """The columns that could narrow it. Cryptic names serve only if there are no others."""
        used = {each.column for each in (*found.series, *found.filters)}
        columns = [
            each
            for each in found.table.having("category", "key")
            if each.name not in used
            and (each.is_called(PLACE) or (each.role == "category" and not each.is_called(LOGISTICS)))
        ]
        plain = [each for each in columns if len(max(each.words, key=len, default="")) > 3]
        return [] if found.measure.per else plain or columns

    def values(self, found: Slice, column: SurveyedColumn) -> list[str]:
        """Its commonest values in the slice. None has a twin that differs only by case or spaces."""
        counts = (
            f"select {column.sql}::VARCHAR as label, count({found.value}) as n {found.rough_rows} group by 1"
        )
        rows = self.rows(
            f"select min(label) from ({counts}) group by lower(trim(label)) having count(*) = 1 "
            f"and min(label) = trim(min(label)) and min(label) <> '' and sum(n) >= {FEWEST_VALUES} "
            f"order by sum(n) desc, 1 limit {MOST_LABELS}"
        )
        return [value for (value,) in rows]

    def years_of(self, series: Slice) -> list[int]:
        whole = replace(series, years=None, traps=tuple(each for each in series.traps if not each.once))
        years = f"select {series.table.year}::INT as year, count({series.value}) as n {whole.rows} group by 1"
        return [
            year for (year,) in self.rows(f"select year from ({years}) where n > 0 and year > 0 order by 1")
        ]

    def months_of(self, found: Slice) -> list[int]:
        rows = replace(found, month=None, traps=()).rows
        months = self.rows(f"select distinct {found.table.month}::INT {rows} order by 1")
        return [month for (month,) in months if month]

    def measured(self, found: Slice) -> Slice:
        """With its facts. Too few values, or equal ones, are no ground for a question."""
        value = f"{found.value}::DOUBLE"
        year = "NULL" if found.measure.per else found.table.year or "NULL"
        [(count, finds, mean, spread, cuts, years)] = self.rows(
            f"select count({value}), count(nullif({value}, 0)), avg({value}), stddev_samp({value}), "
            f"quantile_disc({value}, [.3, .5, .7, .85]), "
            f"list(distinct {year}::INT) filter ({value} is not null) {found.rough_rows}"
        )
        require(finds >= max(FEWEST_VALUES, FEWEST_FINDS * count) and spread and math.isfinite(spread))
        cut = self.pick(cuts)
        threshold = round(cut, -math.floor(math.log10(min(spread, abs(cut) or spread) / 2))) + 0.0
        return replace(
            found, facts=SliceFacts(count, mean, spread, threshold, tuple(sorted(filter(None, years))))
        )

    def partner(self, found: Slice) -> Slice:
        """Another table's series, or another of the same column, over the same years and depths."""
        require(found.years)
        tables = [each for each in self.series if set(each.years) >= set(found.facts.years[::3])]
        other = self.pick([each for each in self.series[self.pick(tables)] if each.measure.is_outcome])
        if other.table is found.table:
            require(other.measure is found.measure and other.series != found.series)
            return self.measured(replace(other, years=found.years, filters=found.filters))
        band = next((each.band for each in found.filters if each.band), None)
        other = self.measured(self.banded(replace(other, years=found.years), band))
        # Two tables can hold the same measurements under different names.
        require(abs(other.facts.mean - found.facts.mean) > found.facts.spread / 10)
        return other

    def _named(self, table: SurveyedTable, column: SurveyedColumn, value: str) -> Filter:
        """A code is given with its name, if a table of codes has one."""
        own = equal_to(column, value)
        for link in (each for each in table.links if each.columns == (column,)):
            code = equal_to(link.parent_columns[0], value).sql
            for name in (each for each in link.parent.columns if "name" in each.words):
                for (text,) in self.rows(f"select {name.sql} from {link.parent.sql} where {code}"):
                    start, rest = own.words.split(" ", 1)
                    return own._replace(words=f"{start} {text} ({rest})") if text and text != value else own
        return own

    def _series_of(self, table: SurveyedTable) -> Iterator[Slice]:
        """Each measure, split by the columns that say what was measured, or complete a dated key."""
        named = [each for each in table.columns if each.type == "VARCHAR" and each.filled]
        is_dated = any(each.role == "time" for each in table.key)
        of_key = [each for each in table.key if is_dated and each.role != "time" and each.type == "VARCHAR"]
        of_key += [each for each in named if each.is_called(STAGE) and each not in of_key]
        for measure in table.having("measure"):
            naming = (
                [each for each in named if each.is_called(VARIABLE)] if measure.is_called(ANY_VALUE) else []
            )
            naming = sorted(naming, key=lambda each: -each.distinct)[:1]
            units = [each for each in named if naming and each.is_called(UNITS) and each not in naming][:1]
            splits = [*naming, *units, *(each for each in of_key if each not in (*naming, *units))]
            whole = Slice(table, measure, traps=tuple(traps_of(table, measure)))
            if not splits:
                yield whole
                continue
            terms = ", ".join(f"{each.sql}::VARCHAR" for each in splits)
            for values in self.rows(
                f"select {terms} from {table.sql} group by all "
                f"having count({measure.sql}) >= {FEWEST_VALUES} "
                f"order by count(*) desc, {terms} limit {MOST_SERIES}"
            ):
                series = tuple(
                    Filter(f"with no `{column.name}`", f"{column.sql} is null")
                    if value is None
                    else self._named(table, column, value)
                    for column, value in zip(splits, values, strict=True)
                )
                if not naming or values[0]:
                    yield replace(whole, series=series, variable=values[0] if naming else "")
