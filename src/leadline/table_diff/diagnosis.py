"""Says why two tables differ: repairs one systematic fault after another, then describes what is left."""

from collections.abc import Callable, Iterator

import numpy as np

from leadline.core.phrases import counted
from leadline.table_diff.alignment import Alignment, align
from leadline.table_diff.clocks import clock_shifts, day_shifts
from leadline.table_diff.renames import renamed_labels
from leadline.table_diff.repairs import (
    Repair,
    null_keys,
    pair_examples,
    powers_of_ten,
    row_examples,
    sentinels,
    wrong_units,
)
from leadline.table_diff.results import Diagnosis, DiagnosisKind
from leadline.table_diff.swaps import swapped_columns
from leadline.table_diff.values import NO_WORD, Rows, TypedTable

Finder = Callable[[Alignment], Iterator[Repair]]

# The finders of repairs. Those that need no matched rows come first.
FINDERS: tuple[Finder, ...] = (
    swapped_columns,
    null_keys,
    sentinels,
    powers_of_ten,
    renamed_labels,
    day_shifts,
    clock_shifts,
    wrong_units,
)
MOST_REPAIRS = 20
FLOAT_NOISE = 1e-12


def diagnose(strict: Alignment) -> tuple[Alignment, list[Diagnosis]]:
    """The alignment after the repairs, which is `strict` if there are none, and the diagnoses."""
    alignment, repairs = strict, list[Diagnosis]()
    while len(repairs) < MOST_REPAIRS and (step := _next_repair(alignment, repairs)):
        alignment, diagnosis = step
        repairs.append(diagnosis.model_copy(update={"repaired": True}))
    return alignment, [
        *_column_faults(strict),
        *repairs,
        *_unmatched_rows(alignment),
        *_unequal_cells(alignment),
        *_duplicates(strict),
        *_approximation(strict, alignment),
    ]


def within_tolerance(alignment: Alignment) -> Iterator[Diagnosis]:
    """The columns of two equal tables that differ by more than float noise."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in (name for name in gold.value_columns if gold.schema.columns[name].is_numeric):
        ours, theirs = gold[name].numbers, candidate[name].numbers[alignment.partners]
        if len(rows := np.flatnonzero(np.abs(ours - theirs) > FLOAT_NOISE * np.abs(ours))):
            allowed = gold.schema.tolerance_of(name)
            yield Diagnosis(
                kind="within_tolerance",
                column=name,
                rows=len(rows),
                message=f"{name} differs in {counted(len(rows), 'row')}, and only the default tolerance of "
                f"{allowed.absolute:.3g} plus {allowed.relative:g} of the value makes it equal. A "
                f"schema can set another.",
                examples=pair_examples(alignment, rows, [name]),
            )


def _next_repair(alignment: Alignment, done: list[Diagnosis]) -> tuple[Alignment, Diagnosis] | None:
    if alignment.equal.all() or not alignment.candidate.size:
        return None
    # Only labels can have several faults of one kind. Elsewhere a second repair would fit noise.
    closed = {(diagnosis.kind, diagnosis.column) for diagnosis in done if diagnosis.kind != "renamed"}
    for finder in FINDERS:
        best, found = alignment, None
        for repair in finder(alignment):
            if (repair.diagnosis.kind, repair.diagnosis.column) in closed:
                continue
            repaired = align(repair.gold, repair.candidate)
            if repair.evident and _merit(repaired) >= _merit(alignment):
                return repaired, repair.diagnosis
            if _merit(repaired) > _merit(best):
                best, found = repaired, repair.diagnosis
        if found:
            return best, found
    return None


def _merit(alignment: Alignment) -> tuple[int, int]:
    """Equal rows, then agreeing cells; a matched key counts as a cell."""
    cells = sum(int(agreed.sum()) for agreed in (alignment.paired, *alignment.agreed.values()))
    return int(alignment.equal.sum()), cells


def _column_faults(alignment: Alignment) -> Iterator[Diagnosis]:
    gold, candidate = alignment.gold, alignment.candidate
    for name in gold.cells:
        kind = gold.schema.columns[name].type
        if name in candidate.lacking:
            yield Diagnosis(
                kind="missing_column",
                column=name,
                rows=candidate.size,
                message=f"The candidate has no column {name}.",
            )
            continue
        for side, table in (("gold", gold), ("candidate", candidate)):
            if kind != "text" and table[name].has_words:
                rows = np.flatnonzero(table[name].words != NO_WORD)
                message = f"The {side}'s {name} is not of type {kind} in {counted(len(rows), 'row')}."
                yield _about_rows("unreadable_values", message, side, table, rows, name)


def _unmatched_rows(alignment: Alignment) -> Iterator[Diagnosis]:
    gold, candidate = alignment.gold, alignment.candidate
    missing, extra = np.flatnonzero(~alignment.paired), alignment.extra
    for name in gold.schema.key:
        rows = extra[candidate[name][extra].null]
        if len(rows) and not gold[name].null.any():
            message = f"The key column {name} is null in {counted(len(rows), 'row')} of the candidate."
            yield _about_rows("null_key", message, "candidate", candidate, rows, name)
    if len(missing):
        message = (
            f"The candidate lacks {counted(len(missing), 'row')} of the gold{_in_common(gold, missing)}."
        )
        yield _about_rows("missing_rows", message, "gold", gold, missing)
    if len(extra):
        count, shared = counted(len(extra), "row"), _in_common(candidate, extra)
        message = f"The candidate has {count} that the gold lacks{shared}."
        yield _about_rows("extra_rows", message, "candidate", candidate, extra)


def _in_common(table: TypedTable, rows: Rows) -> str:
    """What sets these rows apart from the rest of their table, if anything simple does."""
    if len(rows) in (1, table.size):
        return ""
    measurements = [name for name in table.schema.measurements if name in table.cells]
    if measurements and all(table[name][rows].null.all() for name in measurements):
        return ", none with a measurement"
    for name in table.schema.key:
        like_first = table[name][rows[:1]].agree(table[name], table.schema.tolerance_of(name))
        if like_first[rows].all() and like_first.sum() == len(rows):
            return f": all those whose {name} is {table.show(name, rows[0])!r}"
    return ""


def _unequal_cells(alignment: Alignment) -> Iterator[Diagnosis]:
    for name, agreed in alignment.agreed.items():
        rows = np.flatnonzero(alignment.paired & ~agreed)
        if not len(rows) or name in alignment.candidate.lacking:
            continue
        nulls = {
            "gold": int(alignment.gold[name][rows].null.sum()),
            "candidate": int(alignment.candidate[name][alignment.partners[rows]].null.sum()),
        }
        notes = "".join(f"; the {side} is null in {count:,}" for side, count in nulls.items() if count)
        yield Diagnosis(
            kind="unequal_cells",
            column=name,
            rows=len(rows),
            message=f"{name} differs in {counted(len(rows), 'matched row')}{notes}.",
            details={f"null_in_{side}": count for side, count in nulls.items()},
            examples=pair_examples(alignment, rows, [name]),
        )


def _duplicates(alignment: Alignment) -> Iterator[Diagnosis]:
    for side, table, rows in (
        ("gold", alignment.gold, alignment.gold_repeats),
        ("candidate", alignment.candidate, alignment.candidate_repeats),
    ):
        if len(rows):
            message = (
                f"The {side} repeats a key in {counted(len(rows), 'row')}; such rows are paired by value."
            )
            yield _about_rows("duplicate_keys", message, side, table, rows)


def _approximation(strict: Alignment, repaired: Alignment) -> Iterator[Diagnosis]:
    if strict.approximate or repaired.approximate:
        yield Diagnosis(
            kind="approximate_pairing",
            message="One key has too many unequal rows to weigh every pairing, so cell agreement "
            f"{'' if strict.approximate else 'after repair '}may be too low.",
            details={"strict": strict.approximate},
        )


def _about_rows(
    kind: DiagnosisKind, message: str, side: str, table: TypedTable, rows: Rows, column: str | None = None
) -> Diagnosis:
    shown = [column] if column else table.measured_columns
    return Diagnosis(
        kind=kind,
        message=message,
        column=column,
        rows=len(rows),
        details={"table": side},
        examples=row_examples(side, table, rows, shown),
    )
