"""Looks over a release once: its columns' roles, its keys and joins, and the traps that it holds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import prod
from typing import Any

from duckdb import DuckDBPyConnection

from leadline.core.grouping import grouped
from leadline.data.releases.databases import table_name
from leadline.data.sql import identifier
from leadline.data.tables.dialects import Dialect, Field, TableReading
from leadline.studies.readiness.drafting.roles import FLAG, Role, SurveyedColumn, role_of, unit_in, words_of

COLUMNS = """
    SELECT schema_name, table_name, column_name, data_type, coalesce(c.comment, '')
    FROM duckdb_columns() c JOIN duckdb_tables() USING (database_name, schema_name, table_name)
    WHERE database_name = current_database() ORDER BY schema_name, table_name, column_index"""
NO_UNIT = re.compile(r"(?i)\W*(n\W?a|none|unitless|dimensionless|1)?\W*")
MISSING_CODE = re.compile(r"-9{2,}(\.9+|\.0)?|9{3,}(\.9+|\.0)?|99\.9+|-(8888|7777|32768)\.0")
WHOLE_ROW = {"ok", "is", "code", "sample", "record", "data", "row", "value", "measurement"}
"""A flag with no other word in its name is about every measure in its row."""
SAMPLE_ROWS = 2000
MOST_KEYS_TRIED = 12
NEARLY_ALL = 0.9


@dataclass(eq=False)
class SurveyedTable:
    name: str
    sql: str
    columns: list[SurveyedColumn]
    rows: int = 0
    key: tuple[SurveyedColumn, ...] = ()
    links: list["Link"] = field(default_factory=list)
    has_repeats: bool = False
    """Some rows are exact copies of others."""
    year: str | None = None
    """SQL for a row's year. `month` and `day` give its month and date."""
    month: str | None = None
    day: str | None = None
    years: tuple[int, ...] = ()
    dated_by: SurveyedColumn | None = None
    """The column that dates a row, where the table's columns disagree on that."""

    def having(self, *roles: Role) -> list[SurveyedColumn]:
        return [each for each in self.columns if each.role in roles]

    def named(self, *names: str) -> tuple[SurveyedColumn, ...]:
        """Empty unless the table has them all."""
        own = {each.name: each for each in self.columns}
        return tuple(own[name] for name in names) if own.keys() >= set(names) else ()


@dataclass(frozen=True)
class Link:
    """A join on which a row meets at most one row of the parent."""

    columns: tuple[SurveyedColumn, ...]
    parent: SurveyedTable
    parent_columns: tuple[SurveyedColumn, ...]


def survey(database: DuckDBPyConnection, readings: Sequence[TableReading] = ()) -> list[SurveyedTable]:
    """`readings` hold what the release declares: units, descriptions and keys."""
    declared = {each.table: each.dialect for each in readings}
    tables = [
        SurveyedTable(
            table_name(schema, name),
            ".".join(map(identifier, [name] if schema == "main" else [schema, name])),
            [SurveyedColumn(column, kind, description=comment) for *_, column, kind, comment in rows],
        )
        for (schema, name), rows in grouped(database.sql(COLUMNS).fetchall(), lambda row: row[:2]).items()
    ]
    glossary = dict(entry for table in tables for entry in _glossary(database, table))
    texts = {each.name.lower() for table in tables for each in table.columns if each.type == "VARCHAR"}
    for table in tables:
        dialect = declared.get(table.name, Dialect())
        for column in table.columns:
            _describe(column, dialect.fields.get(column.name, Field()), glossary.get(column.name, Field()))
        _count(database, table)
        keys = {*dialect.key, *(name for each in dialect.foreign_keys for name in each.columns)}
        labels = keys | set(_numbered_labels(database, table))
        for column in table.columns:
            column.role = role_of(column, table.rows, column.name in labels or column.name.lower() in texts)
        _find_dates(database, table)
        _find_key(database, table, dialect)
        _find_flags(database, table)
        _find_codes(database, table)
        _find_repeated_measures(database, table)
    for table in tables:
        table.links = list(_links(database, table, tables, declared.get(table.name, Dialect())))
    return tables


def _row(database: DuckDBPyConnection, table: SurveyedTable, *terms: str) -> tuple[Any, ...]:
    return database.sql(f"SELECT {', '.join(terms)} FROM {table.sql}").fetchall()[0] if terms else ()


def _glossary(database: DuckDBPyConnection, table: SurveyedTable) -> Iterator[tuple[str, Field]]:
    """The entries of a table that describes the fields of others."""

    def find(pattern: str) -> str:
        return next((each.sql for each in table.columns if each.is_called(re.compile(pattern))), "NULL")

    name, unit, text = map(find, ("field|column|variable|attribute|parameter", "units?", "desc.*|definition"))
    if "NULL" not in (name, text):
        terms = ", ".join(f"coalesce({each}::VARCHAR, '')" for each in (name, unit, text))
        for row in database.sql(f"SELECT {terms} FROM {table.sql} ORDER BY ALL").fetchall():
            yield row[0].strip(), Field(unit=row[1].strip(), description=row[2].strip())


def _describe(column: SurveyedColumn, declared: Field, listed: Field) -> None:
    unit = declared.unit or listed.unit or unit_in(column.name)
    column.unit = "" if NO_UNIT.fullmatch(unit) else unit
    column.description = declared.description or column.description or listed.description


def _count(database: DuckDBPyConnection, table: SurveyedTable) -> None:
    (table.rows,) = _row(database, table, "count(*)")
    for column in table.columns:
        column.filled, column.distinct = _row(
            database, table, f"count({column.sql})", f"count(DISTINCT {column.sql})"
        )
        if column.is_number and column.filled:
            value = f"{column.sql}::DOUBLE"
            facts = (f"min({value})", f"max({value})", f"bool_and({value} = round({value}))")
            low, high, column.is_whole, column.has_nan, column.zeros = _row(
                database,
                table,
                *(f"{each} FILTER (isfinite({value}))" for each in facts),
                f"bool_or(NOT isfinite({value}))",
                f"count_if({value} = 0)",
            )
            column.low, column.high = low or 0, high or 0


def _numbered_labels(database: DuckDBPyConnection, table: SurveyedTable) -> Iterator[str]:
    """Numbers that are spelled within a text of their row, or that count up as the rows go."""
    texts = [each.sql for each in table.columns if each.type == "VARCHAR"]
    numbers = [each for each in table.columns if each.is_number and each.distinct > 1 and not each.unit]
    spelled = f"regexp_extract_all(concat_ws(' ', '', {', '.join(texts)}), '\\d+(\\.\\d+)?')::DOUBLE[]"
    terms = [f"avg(list_contains({spelled}, {each.sql})::INT) FILTER ({each.sql} > 1)" for each in numbers]
    if texts and numbers:
        rows = f"FROM {table.sql} QUALIFY row_number() OVER () % {1 + table.rows // SAMPLE_ROWS} = 0"
        shares = database.sql(f"SELECT {', '.join(terms)} FROM ({rows})").fetchall()[0]
        yield from (
            each.name for each, share in zip(numbers, shares, strict=True) if (share or 0) > NEARLY_ALL
        )
    for each in numbers:
        if each.is_whole and not each.has_nan and each.distinct > (each.high - each.low) / 2:
            numbered = f"SELECT {each.sql}, row_number() OVER () FROM {table.sql}"
            [(order,)] = database.sql(f"SELECT corr(#1, #2) FROM ({numbered})").fetchall()
            yield from [each.name] if abs(order or 0) > 0.98 else []


def _find_dates(database: DuckDBPyConnection, table: SurveyedTable) -> None:
    def counting(pattern: str, low: int, high: int) -> list[SurveyedColumn]:
        whole = (each for each in table.columns if each.is_whole and low <= each.low <= each.high <= high)
        return [each for each in whole if each.is_called(re.compile(pattern)) and each.role != "measure"]

    dates = [each for each in table.columns if re.match("DATE|TIMESTAMP", each.type) and each.filled]
    dates.sort(key=lambda each: -each.distinct)
    years, months, days = counting("year|yr", 1000, 2500), counting("month", 1, 12), counting("day", 1, 31)
    if dates:
        table.day = dates[0].sql if dates[0].type == "DATE" else f"{dates[0].sql}::DATE"
        table.year, table.month = f"year({dates[0].sql})", f"month({dates[0].sql})"
    elif years:
        table.year, table.month = years[0].sql, months[0].sql if months else None
        table.day = (
            f"try(make_date({table.year}::INT, {table.month}::INT, {days[0].sql}::INT))"
            if months and days
            else None
        )
    else:
        return
    rivals = [f"{each.sql}::DATE IS DISTINCT FROM {table.day}" for each in dates[1:]]
    rivals += [f"{each.sql} IS DISTINCT FROM {table.year}" for each in years]
    rivals += [f"{each.sql} IS DISTINCT FROM {table.month}" for each in months]
    if any(_row(database, table, *(f"bool_or({each})" for each in rivals))):
        table.dated_by = (dates or years)[0]
    elif years:
        table.year = years[0].sql
    (found,) = _row(database, table, f"list(DISTINCT {table.year}::INT) FILTER ({table.year} IS NOT NULL)")
    table.years = tuple(sorted(found or ()))


def _find_key(database: DuckDBPyConnection, table: SurveyedTable, dialect: Dialect) -> None:
    """The declared key if it holds, or else the fewest labels and times that tell the rows apart."""

    def is_unique(columns: Sequence[SurveyedColumn]) -> bool:
        # Hashes are counted much faster than rows, and 64 bits all but never collide.
        hashed = f"count(DISTINCT hash({', '.join(each.sql for each in columns)}))"
        return bool(columns) and _row(database, table, hashed) == (table.rows,)

    if not is_unique(table.columns):
        # With nothing to name or date a row, equal rows may well be different things.
        table.has_repeats = bool(table.having("key") or table.day)
        return
    usable = [each for each in table.having("time", "key", "category") if each.filled == table.rows]
    usable.sort(key=lambda each: (each.role != "time", -each.distinct))
    tried = [table.named(*dialect.key)]
    for size in (1, 2, 3):
        sets = combinations(usable[:MOST_KEYS_TRIED], size)
        tried += [each for each in sets if prod(one.distinct for one in each) >= table.rows][:MOST_KEYS_TRIED]
    table.key = next(filter(is_unique, tried), ())


def _find_flags(database: DuckDBPyConnection, table: SurveyedTable) -> None:
    """A flag is about the measure that it is named after, or else the one before it."""
    measures = table.having("measure")
    for flag in table.having("flag"):
        commonest = f"SELECT {flag.sql}::VARCHAR, count(*) FROM {table.sql} GROUP BY 1 ORDER BY 2 DESC, 1"
        usual, rows = next(iter(database.sql(commonest).fetchall()), (None, 0))
        if not 2 / 3 * table.rows < rows < table.rows:
            continue
        stem = [word for word in flag.words if not FLAG.fullmatch(word) and word not in WHOLE_ROW]
        before = [each for each in table.columns[: table.columns.index(flag)][-1:] if each in measures]
        for measure in [each for each in measures if words_of(each.name)[: len(stem)] == stem] or before:
            if stem or not measure.flag:
                measure.flag = flag, usual


def _find_codes(database: DuckDBPyConnection, table: SurveyedTable) -> None:
    """A code looks like one, and lies far from all other values."""
    for column in table.having("measure", "coordinate"):
        if ends := [each for each in (column.low, column.high) if MISSING_CODE.fullmatch(str(each))]:
            value = f"{column.sql}::DOUBLE"
            rest = f"FILTER (isfinite({value}) AND {value} NOT IN ({', '.join(map(str, ends))}))"
            low, high = _row(database, table, f"min({value}) {rest}", f"max({value}) {rest}")
            if low is not None:
                reach = (high - low) / 2
                column.codes = tuple(
                    each for each in ends if each < 0 <= low or not low - reach < each < high + reach
                )
                column.low = low if column.low in column.codes else column.low
                column.high = high if column.high in column.codes else column.high


def _find_repeated_measures(database: DuckDBPyConnection, table: SurveyedTable) -> None:
    """Such as a site's height, on the row of each sample from that site."""
    for key in (each for each in table.having("key") if each.distinct < table.rows / 2):
        possible = [
            each
            for each in table.having("measure")
            if not each.per and each.distinct <= key.distinct < each.filled / 2
        ]
        if possible and key.filled == table.rows:
            varies = ", ".join(f"(min({each.sql}) < max({each.sql}))::INT" for each in possible)
            counts = f"SELECT sum(COLUMNS(*)) FROM (SELECT {varies} FROM {table.sql} GROUP BY {key.sql})"
            for measure, count in zip(possible, database.sql(counts).fetchall()[0], strict=True):
                measure.per = key if count == 0 else None


def _links(
    database: DuckDBPyConnection, table: SurveyedTable, tables: Sequence[SurveyedTable], dialect: Dialect
) -> Iterator[Link]:
    """Declared joins, and those to a key that is named alike. Nearly every row must find its parent."""
    for parent in (each for each in tables if each is not table):
        declared = [
            (each.columns, each.table_columns) for each in dialect.foreign_keys if each.table == parent.name
        ]
        for own, theirs in declared or _named_alike(table, parent):
            link = Link(table.named(*own), parent, parent.named(*theirs))
            pairs = list(zip(link.columns, link.parent_columns, strict=False))
            if not pairs or any(a.type != b.type and not (a.is_number and b.is_number) for a, b in pairs):
                continue
            on = " AND ".join(f"a.{a.sql} = b.{b.sql}" for a, b in pairs)
            met, rows = (
                database.sql(f"SELECT count(*) FROM {table.sql} a {join} {parent.sql} b ON {on}").fetchall()[
                    0
                ][0]
                for join in ("JOIN", "SEMI JOIN")
            )
            if met == rows > NEARLY_ALL * table.rows:
                yield link


def _named_alike(table: SurveyedTable, parent: SurveyedTable) -> Iterator[tuple[tuple[str, ...], ...]]:
    """For each of the parent's keys, the table's columns that may refer to it, and then that key's."""
    unique = [(each,) for each in parent.having("key") if each.distinct == parent.rows]
    for key in filter(None, [parent.key, *(each for each in unique if each != parent.key)]):
        names = tuple(each.name for each in key)
        if len(key) > 1:
            yield names, names
            continue
        # The `id` of `sites` is called `site_id` elsewhere.
        spellings = [key[0].words, words_of(f"{parent.name.removesuffix('s')} {names[0]}")]
        for each in table.columns:
            # Two tables that each number their rows as `id` have nothing in common.
            if each.words in spellings and not (each.is_number and each.distinct == table.rows):
                yield (each.name,), names
