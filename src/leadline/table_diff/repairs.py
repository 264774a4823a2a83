"""Systematic faults in a candidate's keys and values. Each finder proposes repairs with their diagnoses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leadline.core.phrases import counted
from leadline.core.records import Json
from leadline.table_diff.alignment import Alignment, align
from leadline.table_diff.results import Diagnosis, DiagnosisKind, ExampleRow
from leadline.table_diff.schema import CellTolerance
from leadline.table_diff.values import (
    Cells,
    Mask,
    Numbers,
    Rows,
    TypedTable,
    close,
    near,
    spread,
    telling_columns,
)

EXAMPLES = 3
ROWS_WEIGHED = 1000
CONVINCING_VALUES = 10
# A fair coin leads by this many standard deviations about once in a thousand tries.
CONVINCING_LEAD = 3.3
FEWEST_FITS = 3
FACTORS = tuple(sign * factor for factor in (1, 100, 1000, 10, 0.01, 0.001, 0.1) for sign in (1, -1))


@dataclass(frozen=True)
class Repair:
    """Both tables with a fault set aside. Rows keep their places."""

    diagnosis: Diagnosis
    gold: TypedTable
    candidate: TypedTable
    evident: bool = False
    """Accept it even if no more rows then match, as a second fault in the key may keep them apart."""


def beyond_chance(fits: int, misses: int, is_whole: bool) -> bool:
    """Whether a rule fits far more often than it misses, or describes a whole table exactly."""
    return fits >= FEWEST_FITS and (is_whole or fits - misses >= CONVINCING_LEAD * (fits + misses) ** 0.5)


def other_evidence(alignment: Alignment, names: Sequence[str]) -> list[str]:
    """The measurements by which rows must be recognised, if the key is among the columns at fault."""
    gold = alignment.gold
    if set(names).isdisjoint(gold.schema.key):
        return []
    others = [name for name in gold.measured_columns if name not in names]
    if alignment.equal.mean() >= 0.5:
        return others
    sample = gold.take(spread(np.flatnonzero(~alignment.equal), ROWS_WEIGHED))
    return telling_columns(sample, alignment.candidate, others)


@dataclass(frozen=True)
class Mended:
    """The gold rows that a change to some columns puts right, and every row's partner after it."""

    before: Alignment
    names: Sequence[str]
    rows: Rows
    partners: Rows
    misses: int
    """How many rows are wrong either way."""
    is_whole: bool
    """The change leaves no row wrong."""

    def repair(self, kind: DiagnosisKind, message: str, details: Json) -> Repair:
        """Only these rows are changed, so a fault may lie in any part of a table."""
        gold, candidate, names = self.before.gold, self.before.candidate, self.names
        examples = pair_examples(replace(self.before, partners=self.partners), self.rows, names)
        for name in names:
            candidate = candidate.with_column(
                name, overwritten(candidate[name], self.partners[self.rows], gold[name][self.rows])
            )
        diagnosis = Diagnosis(
            kind=kind,
            column=names[0],
            rows=len(self.rows),
            message=message,
            details=details,
            examples=examples,
        )
        return Repair(diagnosis, gold, candidate)


def mended(before: Alignment, changed: TypedTable, names: Sequence[str], evidence: Sequence[str]) -> Mended:
    """`changed` is the candidate with other cells in `names`. A right row agrees in `evidence` too."""

    def right(each: Alignment) -> Mask:
        masks = [each.agreed.get(name, each.paired) for name in (*names, *evidence)]
        return np.asarray(np.all(masks, axis=0))

    after = align(before.gold, changed)
    was_right, is_right = right(before), right(after)
    rows = np.flatnonzero(is_right & ~was_right)
    rows = rows[~np.isin(after.partners[rows], before.partners[was_right])]
    # Outside the key, a missing row says nothing about a column.
    wrong = ~was_right & (before.paired | (not set(names).isdisjoint(changed.schema.key)))
    return Mended(before, names, rows, after.partners, int(wrong.sum()) - len(rows), bool(is_right.all()))


def overwritten(cells: Cells, rows: Rows, new: Cells) -> Cells:
    numbers, words = cells.numbers.copy(), cells.words.copy()
    numbers[rows], words[rows] = new.numbers, new.words
    return Cells(numbers, words)


def null_keys(alignment: Alignment) -> Iterator[Repair]:
    """A key column that one table leaves empty is set aside in both."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in gold.schema.key:
        lacking = name in candidate.lacking and candidate[name].has_words
        gold_empty, candidate_empty = gold[name].null.all(), lacking or candidate[name].null.all()
        if gold_empty == candidate_empty and not lacking:
            continue
        side, table = ("candidate", candidate) if candidate_empty else ("gold", gold)
        diagnosis = Diagnosis(
            kind="null_key",
            column=name,
            rows=table.size,
            message=f"The key column {name} is null in every row of the {side}.",
            details={"table": side},
            examples=(ExampleRow(gold=gold.show_row(0), candidate=candidate.show_row(0)),),
        )
        blank_gold, blank_candidate = (t.with_column(name, Cells.filled(t.size)) for t in (gold, candidate))
        yield Repair(diagnosis, blank_gold, blank_candidate, evident=True)


def powers_of_ten(alignment: Alignment) -> Iterator[Repair]:
    """A usual change of unit or sign, seen in a column's distinct values. It needs no matched rows."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in _suspects(alignment, gold.cells):
        ours, theirs = gold[name].distinct_numbers, candidate[name].distinct_numbers
        ours = spread(ours[ours != 0], ROWS_WEIGHED)
        tolerance = gold.schema.tolerance_of(name)
        found = {factor: near(ours, np.sort(theirs / factor), tolerance).mean() for factor in FACTORS}
        factor = max(found, key=found.__getitem__)
        # Among very many values, any few would be found by chance.
        by_chance = len(ours) < CONVINCING_VALUES and len(theirs) > CONVINCING_VALUES**2
        if found[factor] > 0.5 >= found[1] and not by_chance:
            rows = np.flatnonzero(np.abs(candidate[name].numbers) > 0)
            paired = pair_examples(alignment, _unequal_numbers(alignment, name), [name])
            examples = paired or row_examples("candidate", candidate, rows, [name])
            repaired = candidate.with_numbers(name, candidate[name].numbers / factor)
            yield Repair(_factor_diagnosis(name, factor, len(rows), examples), gold, repaired, evident=True)


def _suspects(alignment: Alignment, names: Iterable[str]) -> Iterator[str]:
    """The numeric columns in which the candidate has few of the gold's numbers right. Zero has any unit."""
    for name in (name for name in names if alignment.gold.schema.columns[name].is_numeric):
        numbers = alignment.gold[name].numbers
        telling = (numbers > 0) | (numbers < 0)
        right = alignment.agreed.get(name, alignment.paired) & telling
        if 2 * np.count_nonzero(right) < np.count_nonzero(telling):
            yield name


def _unequal_numbers(alignment: Alignment, name: str) -> Rows:
    """The gold rows whose partner has another number."""
    rows = np.flatnonzero(alignment.paired & ~alignment.agreed.get(name, alignment.paired))
    ours = alignment.gold[name].numbers[rows]
    theirs = alignment.candidate[name].numbers[alignment.partners[rows]]
    return rows[~np.isnan(ours) & ~np.isnan(theirs)]


def sentinels(alignment: Alignment) -> Iterator[Repair]:
    """A number such as -9999 that one table holds in a column where the other never does."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in (name for name in gold.value_columns if gold.schema.columns[name].is_numeric):
        for side, table, other in (("candidate", candidate, gold), ("gold", gold, candidate)):
            rows = np.flatnonzero(np.isin(table[name].numbers, gold.schema.sentinels))
            values = [v for v in np.unique(table[name].numbers[rows]) if v not in other[name].numbers]
            if not values or name in candidate.lacking:
                continue
            rows = rows[np.isin(table[name].numbers[rows], values)]
            numbers = table[name].numbers.copy()
            numbers[rows] = np.nan
            spelled = " or ".join(f"{value:g}" for value in values)
            diagnosis = Diagnosis(
                kind="sentinels",
                column=name,
                rows=len(rows),
                message=f"The {side}'s {name} holds the sentinel {spelled} in {counted(len(rows), 'row')}.",
                details={"table": side, "values": list(map(float, values))},
                examples=row_examples(side, table, rows, [name]),
            )
            cleaned = table.with_numbers(name, numbers)
            tables = (gold, cleaned) if side == "candidate" else (cleaned, candidate)
            yield Repair(diagnosis, *tables, evident=True)


def wrong_units(alignment: Alignment) -> Iterator[Repair]:
    """A value column that differs by one factor, or one offset, in most of its matched rows."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in _suspects(alignment, gold.value_columns):
        numbers, rows = candidate[name].numbers, _unequal_numbers(alignment, name)
        if len(rows) < 2:
            continue
        sample = spread(rows, ROWS_WEIGHED)
        ours, theirs = gold[name].numbers[sample], numbers[alignment.partners[sample]]
        tolerance, examples = gold.schema.tolerance_of(name), pair_examples(alignment, rows, [name])
        if factor := _constant(np.divide, ours, theirs, tolerance):
            diagnosis = _factor_diagnosis(name, factor, len(rows), examples)
            yield Repair(diagnosis, gold, candidate.with_numbers(name, numbers / factor))
        elif offset := _constant(np.subtract, ours, theirs, tolerance):
            diagnosis = Diagnosis(
                kind="unit_offset",
                column=name,
                rows=len(rows),
                message=f"The candidate's {name} is off by {offset:+.10g}.",
                details={"offset": offset},
                examples=examples,
            )
            yield Repair(diagnosis, gold, candidate.with_numbers(name, numbers - offset))
        elif rounded := _rounded_factor(ours, theirs):
            factor, room = rounded
            partners, repaired = alignment.partners[rows], numbers / factor
            fits = np.abs(repaired[partners] - gold[name].numbers[rows]) <= room
            repaired[partners[fits]] = gold[name].numbers[rows[fits]]
            diagnosis = _factor_diagnosis(name, factor, len(rows), examples)
            diagnosis = diagnosis.model_copy(
                update={"message": f"{diagnosis.message[:-1]}, but for rounding."}
            )
            yield Repair(diagnosis, gold, candidate.with_numbers(name, repaired))


def _rounded_factor(ours: Numbers, theirs: Numbers) -> tuple[float, float] | None:
    """The shortest factor between two columns of which one was rounded, and that rounding in our unit."""
    if len(np.unique(ours[ours != 0])) < 3:
        return None
    estimate = float(ours @ theirs / (ours @ ours))
    for factor in (float(f"{estimate:.{digits}g}") for digits in range(1, 8)):
        if not (factor and np.isfinite(factor)):
            continue
        for room in sorted((_rounding(theirs) / abs(factor), _rounding(ours))):
            # Coarse rounding would let any two columns that rise together pass.
            is_fine = 50 * room < np.median(np.abs(ours)) * min(abs(1 - 1 / factor), 1)
            if is_fine and (np.abs(theirs / factor - ours) <= room).mean() >= 0.95:
                return factor, room
    return None


def _rounding(numbers: Numbers) -> float:
    """Half a unit of the last decimal place that any of the numbers has."""
    places = next((each for each in range(12) if (np.round(numbers, each) == numbers).all()), 12)
    return 0.500001 * 10.0**-places


def _constant(undo: np.ufunc, ours: Numbers, theirs: Numbers, tolerance: CellTolerance) -> float | None:
    """The shortest number for which `undo(theirs, number)` gives most of ours."""
    estimates = undo(theirs, ours)
    estimates = np.sort(estimates[np.isfinite(estimates)])
    if not len(estimates):
        return None
    guesses = (float(f"{estimates[len(estimates) // 2]:.{digits}g}") for digits in range(1, 10))
    explained = {guess: close(ours, undo(theirs, guess), tolerance).mean() for guess in guesses}
    best = max(explained, key=explained.__getitem__)
    return best if explained[best] > 0.5 else None


def _factor_diagnosis(name: str, factor: float, rows: int, examples: tuple[ExampleRow, ...]) -> Diagnosis:
    fault = "has the opposite sign" if factor == -1 else f"is {factor:.10g} times the gold's"
    return Diagnosis(
        kind="sign_flip" if factor == -1 else "unit_factor",
        column=name,
        rows=rows,
        message=f"The candidate's {name} {fault}.",
        details={"factor": factor},
        examples=examples,
    )


def row_examples(side: str, table: TypedTable, rows: Rows, names: Sequence[str]) -> tuple[ExampleRow, ...]:
    """Some of these rows of one table. `side` is `gold` or `candidate`."""
    return tuple(ExampleRow(**{side: table.show_row(row, names)}) for row in spread(rows, EXAMPLES))


def pair_examples(alignment: Alignment, rows: Rows, names: Sequence[str]) -> tuple[ExampleRow, ...]:
    """Some of these gold rows, each beside its partner."""
    gold, candidate = alignment.gold, alignment.candidate
    return tuple(
        ExampleRow(
            gold=gold.show_row(row, names), candidate=candidate.show_row(alignment.partners[row], names)
        )
        for row in spread(rows, EXAMPLES)
    )
