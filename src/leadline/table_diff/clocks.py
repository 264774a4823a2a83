"""A candidate whose clock or calendar is off.

In a regular series a shifted clock still matches nearly every key, so the evidence is in the values: a gold
row that is wrong or missing has a twin in the candidate at another time.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from leadline.core.phrases import counted
from leadline.table_diff.alignment import Alignment
from leadline.table_diff.repairs import EXAMPLES, Repair, beyond_chance, mended, other_evidence
from leadline.table_diff.results import Diagnosis, ExampleRow
from leadline.table_diff.values import Mask, Numbers, TypedTable, near, row_codes, spread, telling_columns

HOUR = 3600e6
DAY = 24 * HOUR
# From UTC-12 to UTC+14; also a zone's offset applied the wrong way round, and a day's slip.
LARGEST_SHIFT = 28 * HOUR
ROWS_WEIGHED = 200
# Of the faulty rows, the share that must have a twin: in key and values, or in key alone.
SUPPORT_OF_VALUES, SUPPORT_OF_KEYS = 0.2, 0.5
# Of the rows that match after a shift, the share that must then be twins. Chance reaches no such share.
LEAST_CONFIRMED = 0.8
MOST_PERIODS = 20_000

Twins = dict[float, dict[int, int]]
"""For each shift, the gold rows that have a twin so far away, with that twin."""


def day_shifts(alignment: Alignment) -> Iterator[Repair]:
    """Dates that are any whole number of days off, in any of the rows."""
    gold, candidate = alignment.gold, alignment.candidate
    for name in _timestamps(gold):
        # Outside the key a shift leaves unequal cells, and in it rows with no partner.
        right, dated = alignment.agreed.get(name, alignment.paired), ~np.isnan(gold[name].numbers)
        if (right | ~dated).all():
            continue
        faulty = dated & ~(alignment.equal if name in gold.schema.key else right)
        sample = gold.take(spread(np.flatnonzero(faulty), ROWS_WEIGHED))
        evidence = other_evidence(alignment, [name])
        names = [*evidence, *(other for other in gold.schema.key if other != name)]
        twins = _twins(name, sample, _narrowed(candidate, sample, names), names, lambda by: by % DAY == 0)
        shift = _convincing_shift(twins, sample[name].numbers, all_faulty=bool((faulty == dated).all()))
        if not shift or (abs(shift) <= LARGEST_SHIFT and any(clock_shifts(alignment))):
            continue
        shifted = candidate.with_numbers(name, candidate[name].numbers - shift)
        if len((found := mended(alignment, shifted, [name], evidence)).rows):
            message = f"The candidate's {name} is {_offset(shift, len(found.rows))}."
            yield found.repair("day_shift", message, {"days": int(shift / DAY)})


def _convincing_shift(twins: Twins, dates: Numbers, *, all_faulty: bool) -> float | None:
    """The shift that explains the most rows, if the next best would not do nearly as well.

    In a regular series of few values every shift finds twins. A date counts once, as its rows move together.
    """
    rows = {shift: set(found) - twins.get(0, {}).keys() for shift, found in twins.items()}
    if not rows:
        return None
    best = max(rows, key=lambda shift: len(rows[shift]))
    explained = rows.pop(best)
    rival = max(rows.values(), key=len, default=set[int]())
    fits, misses = (
        len(set(dates[list(each)])) for each in (explained - rival, set().union(*rows.values()) - explained)
    )
    return best if beyond_chance(fits, misses, all_faulty and len(explained) == len(dates)) else None


def _timestamps(table: TypedTable) -> list[str]:
    return [name for name in table.cells if table.schema.columns[name].type == "timestamp"]


def clock_shifts(alignment: Alignment) -> Iterator[Repair]:
    gold, candidate = alignment.gold, alignment.candidate
    for name in _timestamps(gold):
        faulty = np.flatnonzero(~alignment.equal & ~np.isnan(gold[name].numbers))
        sample = gold.take(spread(faulty, ROWS_WEIGHED))
        series = [other for other in gold.schema.key if other != name]
        values = [other for other in gold.measured_columns if other != name]
        attempts = [values]
        if alignment.equal.mean() < 0.5:
            attempts.append(telling_columns(sample, candidate, values) or values)
        if alignment.paired.mean() < 0.5:
            attempts.append([])
        for evidence in dict.fromkeys(map(tuple, attempts)):
            if repairs := list(_proposals(name, alignment, sample, series, list(evidence))):
                yield from repairs
                break


def _proposals(
    name: str, alignment: Alignment, sample: TypedTable, series: list[str], values: list[str]
) -> Iterator[Repair]:
    """One shift for the whole table, and one that changes with the season."""
    gold, candidate, names = alignment.gold, alignment.candidate, [*values, *series]
    alike = _narrowed(candidate, sample, names)
    twins = _twins(name, sample, alike, names, lambda by: np.abs(by) <= LARGEST_SHIFT)
    shifts = _best_shifts(twins, sample.size * (SUPPORT_OF_VALUES if values else SUPPORT_OF_KEYS))
    if not shifts:
        return
    examples = tuple(
        ExampleRow(
            gold=sample.show_row(ours, [name, *values]), candidate=alike.show_row(theirs, [name, *values])
        )
        for ours, theirs in list(twins[shifts[0]].items())[:EXAMPLES]
    )
    hidden = name in gold.schema.key and bool(alignment.paired.mean() > 0.5)

    def shifted(offsets: float | Numbers) -> TypedTable:
        return candidate.with_numbers(name, candidate[name].numbers - offsets)

    has_twin = {shift: _occurs(gold, shifted(shift), [name, *names]) for shift in (*shifts, 0.0)}
    uniform, seasonal = np.full(candidate.size, shifts[0]), _seasonal(candidate[name].numbers, has_twin)
    for offsets in [uniform] if (seasonal == uniform).all() else [uniform, seasonal]:
        confirmed = sum(np.count_nonzero(found & (offsets == shift)) for shift, found in has_twin.items())
        repaired = shifted(offsets)
        if offsets.any() and confirmed >= LEAST_CONFIRMED * _occurs(gold, repaired, gold.schema.key).sum():
            yield Repair(_diagnosis(name, offsets, hidden, examples), gold, repaired)


def _occurs(gold: TypedTable, candidate: TypedTable, names: Iterable[str]) -> Mask:
    """The candidate rows that some gold row matches in these columns."""
    ours, theirs = row_codes(gold, candidate, names)
    ours.sort()
    found: Mask = ours[np.searchsorted(ours, theirs).clip(max=gold.size - 1)] == theirs
    return found


def _narrowed(candidate: TypedTable, sample: TypedTable, names: list[str]) -> TypedTable:
    """Leaves out, cheaply, most rows that can be no twin of any in the sample."""
    rows = np.arange(candidate.size)
    for name in names:
        cells = candidate[name] if len(rows) == candidate.size else candidate[name][rows]
        wanted = sample[name]
        numbers, places = cells.factored()
        possible = near(numbers, wanted.distinct_numbers, sample.schema.tolerance_of(name))[places]
        if (lacking := np.isnan(wanted.numbers)).any():
            possible |= np.isnan(cells.numbers) & np.isin(cells.words, wanted.words[lacking])
        rows = rows[possible]
    return candidate.take(rows)


def _twins(
    name: str,
    sample: TypedTable,
    candidate: TypedTable,
    names: list[str],
    is_possible: Callable[[Numbers], Mask],
) -> Twins:
    ours, theirs = row_codes(sample, candidate, names)
    twins: Twins = {}
    for row, time in enumerate(sample[name].numbers):
        alike = np.flatnonzero(theirs == ours[row])
        shifts = candidate[name].numbers[alike] - time
        within = np.flatnonzero(is_possible(shifts))
        for place in within[np.argsort(np.abs(shifts[within]))[:ROWS_WEIGHED]]:
            twins.setdefault(float(shifts[place]), {})[row] = int(alike[place])
    return twins


def _best_shifts(twins: Twins, least_rows: float) -> list[float]:
    """The shift that explains the most rows, then the one that explains the most of the rest."""
    shifts: list[float] = []
    explained = set(twins.get(0, ()))
    while len(shifts) < 2:
        support = {shift: len(twins[shift].keys() - explained) for shift in sorted(twins, key=abs)}
        best = max(support, key=support.__getitem__, default=0)
        if not support.get(best) or (not shifts and support[best] < least_rows):
            break
        shifts.append(best)
        explained |= twins[best].keys()
    return shifts


def _seasonal(times: Numbers, has_twin: dict[float, Mask]) -> Numbers:
    """Each row's shift, along the course through time that finds the most twins with few changes."""
    distinct, periods = np.unique(times, return_inverse=True)
    periods //= math.ceil(len(distinct) / MOST_PERIODS)
    gains = np.column_stack([np.bincount(periods, weights=found) for found in has_twin.values()])
    price_of_change = 2 + 2 * math.sqrt(len(times) / len(gains))
    totals = [[0.0] * len(has_twin)]
    for gain in gains.tolist():
        changed = max(totals[-1]) - price_of_change
        totals.append([max(kept, changed) + more for kept, more in zip(totals[-1], gain, strict=True)])
    choice, course = totals[-1].index(max(totals[-1])), []
    for total in reversed(totals[1:]):
        if max(total) - price_of_change > total[choice]:
            choice = total.index(max(total))
        course.append(choice)
    return np.array(list(has_twin))[course[::-1]][periods]


def _diagnosis(name: str, offsets: Numbers, hidden: bool, examples: tuple[ExampleRow, ...]) -> Diagnosis:
    shifts, counts = np.unique(offsets[offsets != 0], return_counts=True)
    found = Counter(dict(zip(shifts.tolist(), counts.tolist(), strict=True))).most_common()
    message = f"The candidate's {name} is {' and '.join(_offset(*each) for each in found)}."
    if hidden:
        message += " Most keys still match, so the shift shows as wrong values."
    return Diagnosis(
        kind="clock_shift",
        column=name,
        rows=int(counts.sum()),
        message=message,
        details={
            "hours": found[0][0] / HOUR,
            "shifts": [{"hours": shift / HOUR, "rows": rows} for shift, rows in found],
            "hidden": hidden,
        },
        examples=examples,
    )


def _offset(shift: float, rows: int) -> str:
    return f"{_duration(shift)} {'late' if shift > 0 else 'early'} in {counted(rows, 'row')}"


def _duration(shift: float) -> str:
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", HOUR / 60)):
        if shift % length == 0:
            return counted(int(abs(shift) / length), unit)
    return f"{abs(shift) / 1e6:g} s"
