"""Scores and checks of one table, which need no gold."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leadline.core.errors import InputError
from leadline.core.phrases import counted, quoted
from leadline.core.results import Score
from leadline.table_diff.reading import read_alone
from leadline.table_diff.schema import ColumnSpec, TableSchema
from leadline.table_diff.values import NO_WORD, TypedTable

FAULTS_SHOWN = 8


class Criterion(NamedTuple):
    passed: bool
    fault: str
    """What to say if the check did not pass."""


def share_passed(verdicts: Iterable[Criterion], if_none: str) -> Score:
    """The share that passed, with the faults as its reason. With no verdicts it is not applicable."""
    verdicts = list(verdicts)
    if not verdicts:
        return Score.not_applicable(if_none)
    faults = list(dict.fromkeys(verdict.fault for verdict in verdicts if not verdict.passed))
    if len(faults) > FAULTS_SHOWN:
        faults[FAULTS_SHOWN:] = [f"and {len(faults) - FAULTS_SHOWN} more"]
    return Score.of(sum(verdict.passed for verdict in verdicts) / len(verdicts), "; ".join(faults))


TERM_SEPARATOR = re.compile(r"[\s,;|]+")


@dataclass(frozen=True)
class ColumnProfile:
    values: int
    unreadable: int
    out_of_range: int
    sentinels: int
    terms: frozenset[str]
    """The terms in use, if the column has a vocabulary."""


@dataclass(frozen=True)
class TableProfile:
    """What one reading of a file tells of it. `columns` holds the schema's columns that it has."""

    schema: TableSchema
    rows: int
    header: tuple[str, ...]
    columns: dict[str, ColumnProfile]
    error: str | None = None
    """Why the file could not be read."""

    @property
    def filled_columns(self) -> set[str]:
        return {name for name, column in self.columns.items() if column.values}


@dataclass(frozen=True)
class GoldProblem:
    message: str
    fatal: bool
    """No score against this table would mean anything. Other problems are warnings."""


def profile_table(path: Path, schema: TableSchema) -> TableProfile:
    """Never fails on a file's account: one that is missing or unreadable gives a profile with an `error`."""
    try:
        table = read_alone(path, schema)
    except InputError as error:
        return TableProfile(schema, 0, (), {}, str(error))
    return TableProfile(
        schema, table.size, table.header, {name: _profile(table, name) for name in table.cells}
    )


def _profile(table: TypedTable, name: str) -> ColumnProfile:
    cells, column = table[name], table.schema.columns[name]
    low, high = column.range or (-np.inf, np.inf)
    slack = table.schema.tolerance_of(name).absolute
    texts = [] if column.vocabulary is None else [table.words.texts[word] for word in np.unique(cells.words)]
    return ColumnProfile(
        values=int((~cells.null).sum()),
        unreadable=0 if column.type == "text" else int((cells.words != NO_WORD).sum()),
        out_of_range=int(((cells.numbers < low - slack) | (cells.numbers > high + slack)).sum()),
        sentinels=int(np.isin(cells.numbers, table.schema.sentinels).sum()) if column.is_numeric else 0,
        terms=frozenset(term for text in texts for term in TERM_SEPARATOR.split(text) if term),
    )


def schema_conformance(profile: TableProfile) -> Score:
    """The share of four checks that pass: columns, types, ranges and required values."""
    if profile.error or not profile.rows or not profile.columns:
        return Score.of(0, profile.error or "the table has no rows under the schema's columns")
    checks = (_column_faults, _type_faults, _range_faults, _required_faults)
    faults = [list(check(profile)) for check in checks]
    return share_passed((Criterion(not found, "; ".join(found)) for found in faults), "")


def gold_problems(profile: TableProfile) -> list[GoldProblem]:
    """What is wrong with a gold table, to be told before any trial is paid for."""
    if profile.error or not profile.rows:
        return [GoldProblem(profile.error or "the table has no rows", fatal=True)]
    schema = profile.schema
    fatal = [f"the key column {name} is missing" for name in schema.key if name not in profile.columns]
    fatal += _required_faults(profile)
    empty_keys = [name for name in schema.key if name in profile.columns.keys() - profile.filled_columns]
    warnings = [
        f"the key column {name} is null in every row"
        for name in empty_keys
        if not schema.columns[name].required
    ]
    if len(misnamed := list(_column_faults(profile))) > 1:
        warnings.append(f"there is {' but '.join(misnamed)}; only the schema's columns are scored")
    warnings += [*_type_faults(profile), *_range_faults(profile)]
    return [GoldProblem(text, fatal=text in fatal) for text in (*fatal, *warnings)]


def term_verdicts(profile: TableProfile) -> Iterator[Criterion]:
    """Whether each term in a column with a vocabulary belongs to it."""
    for name, found in profile.columns.items():
        for term in sorted(found.terms):
            allowed = profile.schema.columns[name].vocabulary or {}
            yield Criterion(term in allowed, f"{name} holds {quoted(term)}, not one of {', '.join(allowed)}")


def _column_faults(profile: TableProfile) -> Iterator[str]:
    columns = profile.schema.columns
    if lacking := [name for name in columns if name not in profile.header and not columns[name].optional]:
        yield f"no column {', '.join(lacking)}"
    if extra := [name for name in profile.header if name not in columns]:
        yield f"{counted(len(extra), 'column')} outside the schema, such as {quoted(extra[0])}"


def _type_faults(profile: TableProfile) -> Iterator[str]:
    for name, column, found in _columns(profile):
        if found.unreadable:
            yield f"{name} is not of type {column.type} in {counted(found.unreadable, 'row')}"


def _range_faults(profile: TableProfile) -> Iterator[str]:
    for name, column, found in _columns(profile):
        if column.range and found.out_of_range:
            low, high = column.range
            yield f"{name} is outside {low:g} to {high:g} in {counted(found.out_of_range, 'row')}"
        if found.sentinels:
            yield f"{name} holds a sentinel in place of null in {counted(found.sentinels, 'row')}"


def _required_faults(profile: TableProfile) -> Iterator[str]:
    schema, filled = profile.schema, profile.filled_columns
    for name, column in schema.columns.items():
        if column.required and name not in filled:
            yield f"{name} has no values"
    if schema.measurements and filled.isdisjoint(schema.measurements):
        yield f"none of {', '.join(schema.measurements)} has a value"


def _columns(profile: TableProfile) -> Iterator[tuple[str, ColumnSpec, ColumnProfile]]:
    return ((name, profile.schema.columns[name], found) for name, found in profile.columns.items())
