"""Table equivalence: the strict scores, why the tables differ, and the scores once that is set aside."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from leadline.core.errors import InputError
from leadline.data.tables.headers import match_columns
from leadline.data.tables.table_files import is_parquet
from leadline.table_diff.alignment import Alignment, align
from leadline.table_diff.diagnosis import FLOAT_NOISE, diagnose, within_tolerance
from leadline.table_diff.reading import merged_keys, read_candidate, read_gold
from leadline.table_diff.results import Diagnosis, TableComparison, TableScores, with_excerpts
from leadline.table_diff.schema import CellTolerance, ColumnSpec, TableSchema
from leadline.table_diff.values import TypedTable

SHARE_OF_SPREAD = 1e-6


def compare_tables(
    gold_path: Path,
    candidate_path: Path,
    schema: TableSchema,
    *,
    every_column: bool = False,
    default_tolerance: bool = False,
) -> TableComparison:
    """Compare the schema's columns that the gold has, or with `every_column` all that it has.

    Bad gold is an InputError. A candidate that cannot be read scores as a table with no rows, and has the
    diagnosis `unreadable_table`. With `default_tolerance`, a column for which the schema states none gets
    one from its spread, and a diagnosis says where only a tolerance makes the tables equal.
    """
    # Only Parquet can tell an empty text from a null, so only two such files can differ in that.
    keeps_empty = every_column and all(
        path.is_file() and is_parquet(path) for path in (gold_path, candidate_path)
    )
    read = partial(read_gold, gold_path, every_column=every_column, keeps_empty=keeps_empty)
    gold = read(schema)
    # Two spellings of one time are one time, but two spellings of one number may be two ids.
    if guessed := [
        name for name in schema.key if name not in schema.columns and gold.schema.columns[name].is_numeric
    ]:
        merged = merged_keys(gold_path, gold.schema, guessed)
        with suppress(InputError):
            merged |= merged_keys(candidate_path, gold.schema, guessed)
        if merged:
            columns = schema.columns | dict.fromkeys(merged, ColumnSpec(type="text"))
            gold = read(schema.model_copy(update={"columns": columns}))
    if default_tolerance:
        gold = _with_spread_tolerances(gold, schema)
    try:
        candidate = read_candidate(candidate_path, gold)
    except InputError as error:
        nothing = align(gold, gold.take(np.empty(0, np.intp)))
        return _comparison(nothing, nothing, [Diagnosis(kind="unreadable_table", message=str(error))])
    absent = [name for name in candidate.lacking if name in gold.value_columns]
    if spared := {name for name in absent if gold.schema.columns[name].optional}:
        gold, candidate = gold.without(spared), candidate.without(spared)
    # A candidate may hold any number, and one that overflows simply agrees with nothing.
    with np.errstate(all="ignore"):
        strict = align(gold, candidate)
        repaired, diagnoses = diagnose(strict)
        tolerated = within_tolerance(strict) if default_tolerance and strict.perfect else ()
        return _comparison(strict, repaired, [*diagnoses, *tolerated])


def _with_spread_tolerances(gold: TypedTable, given: TableSchema) -> TypedTable:
    """A column's spread is the interquartile range of its distinct values, which few outliers can widen."""
    columns = dict(gold.schema.columns)
    for name in gold.value_columns:
        is_stated = columns[name].tolerance or (
            name in given.columns and "tolerance" in given.model_fields_set
        )
        if is_stated or columns[name].type != "number":
            continue
        values = np.setdiff1d(gold[name].distinct_numbers, given.sentinels)
        low, high = np.quantile(values, [0.25, 0.75], method="nearest") if len(values) else (0, 0)
        allowed = CellTolerance(absolute=SHARE_OF_SPREAD * high - SHARE_OF_SPREAD * low, relative=FLOAT_NOISE)
        columns[name] = columns[name].model_copy(update={"tolerance": allowed})
    return replace(gold, schema=gold.schema.model_copy(update={"columns": columns}))


def _comparison(strict: Alignment, repaired: Alignment, diagnoses: list[Diagnosis]) -> TableComparison:
    unreadable = any(diagnosis.kind == "unreadable_table" for diagnosis in diagnoses)
    return TableComparison(
        **dict(_scores(strict)),
        equal=strict.perfect and not strict.candidate.lacking and not unreadable,
        key=strict.gold.schema.key,
        subscores=_subscores(repaired),
        diagnoses=with_excerpts(diagnoses),
        after_repair=None if repaired is strict else _scores(repaired),
    )


def _scores(alignment: Alignment) -> TableScores:
    gold, candidate = alignment.gold, alignment.candidate
    matched = int(alignment.paired.sum())

    def share(count: int, total: int) -> float:
        return count / total if total else float(gold.size == candidate.size == 0)

    cells = {name: share(int(agreed.sum()), matched) for name, agreed in alignment.agreed.items()}
    compared = match_columns(candidate.header, gold.cells).values()
    return TableScores(
        gold_rows=gold.size,
        candidate_rows=candidate.size,
        matched_rows=matched,
        unequal_rows=matched - int(alignment.equal.sum()),
        row_precision=share(matched, candidate.size),
        row_recall=share(matched, gold.size),
        row_f1=share(2 * matched, gold.size + candidate.size),
        cell_agreement={**cells, **{name: None for name in candidate.header if name not in compared}},
        overall_cell_agreement=fmean(cells.values()) if cells else None,
        filled_agreement=dict(_filled_agreement(alignment)),
        repeated_rows=max(0, len(alignment.candidate_repeats) - len(alignment.gold_repeats)),
    )


def _filled_agreement(alignment: Alignment) -> Iterator[tuple[str, float]]:
    """Two empty cells agree, which in a sparse column would hide that every value is wrong."""
    gold, candidate, extra = alignment.gold, alignment.candidate, alignment.extra
    for name, agreed in alignment.agreed.items():
        empty = gold[name].null
        invented = (empty & alignment.paired & ~agreed).sum() + (~candidate[name][extra].null).sum()
        if filled := int((~empty).sum() + invented):
            yield name, int((agreed & ~empty).sum()) / filled


def _subscores(repaired: Alignment) -> dict[str, float | None]:
    """The share of the gold's values that the candidate has right as written.

    Rows are paired as they are after repair, so a renamed site does not count against the clock.
    """
    gold = repaired.gold
    counts = {column.subscore: [0, 0] for column in gold.schema.columns.values() if column.subscore}
    for name in gold.cells:
        if subscore := gold.schema.columns[name].subscore:
            wanted = ~gold.as_written(name).null
            counts[subscore][0] += int((repaired.agreed_as_written(name) & wanted).sum())
            counts[subscore][1] += int(wanted.sum())
    # A table with none of these columns belongs to another domain.
    if not any(gold.schema.columns[name].subscore for name in gold.cells):
        return {}
    return {subscore: right / total if total else None for subscore, (right, total) in counts.items()}
