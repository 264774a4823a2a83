"""A candidate whose clock is off.

In a regular series a shifted clock still matches nearly every key, so the evidence is in the values: a gold
row that is wrong or missing has a twin in the candidate at another time.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from leadline.studies.harmonization.tables.alignment import Alignment
from leadline.studies.harmonization.tables.cells import Numbers, Table, near, spread
from leadline.studies.harmonization.tables.codes import row_codes, telling_columns
from leadline.studies.harmonization.tables.repairs import EXAMPLES, Repair, counted
from leadline.studies.harmonization.tables.results import Diagnosis, Example

HOUR = 3600e6
DAY = 24 * HOUR
# From UTC-12 to UTC+14; also a zone's offset applied the wrong way round, and a day's slip.
LARGEST_SHIFT = 28 * HOUR
ROWS_WEIGHED = 200
LEAST_SUPPORT = 0.2

Twins = dict[float, dict[int, int]]
"""For each shift, the gold rows that have a twin so far away, with that twin."""


def clock_shifts(alignment: Alignment) -> Iterator[Repair]:
    gold, candidate = alignment.gold, alignment.candidate
    for name in (name for name in gold.cells if gold.schema.columns[name].type == "timestamp"):
        faulty = np.flatnonzero(~alignment.equal & ~np.isnan(gold[name].numbers))
        sample = gold.take(spread(faulty, ROWS_WEIGHED))
        series = [other for other in gold.schema.key if other != name]
        values = [
            other
            for other in gold.schema.measurements or gold.value_columns
            if other in gold.cells and other != name
        ]
        attempts = [[*values, *series]]
        if alignment.paired.mean() < 0.5:
            attempts.append([*telling_columns(sample, candidate, values), *series])
            attempts.append(series)
        for names in attempts:
            yield from _proposals(name, alignment, sample, list(dict.fromkeys(names)))


def _proposals(name: str, alignment: Alignment, sample: Table, names: list[str]) -> Iterator[Repair]:
    gold, candidate = alignment.gold, alignment.candidate
    alike = _narrowed(candidate, sample, names)
    twins = _twins(name, sample, alike, names)
    shifts = _best_shifts(twins, sample.size)
    if not shifts:
        return
    shown = [name, *(other for other in names if other not in gold.schema.key)]
    examples = tuple(
        Example(gold=sample.show_row(ours, shown), candidate=alike.show_row(theirs, shown))
        for ours, theirs in list(twins[shifts[0]].items())[:EXAMPLES]
    )
    hidden = alignment.paired.mean() > 0.5 and name in gold.schema.key
    for offsets in (np.full(candidate.size, shifts[0]), _by_day(name, gold, candidate, names, shifts)):
        if offsets.any():
            repaired = candidate.with_numbers(name, candidate[name].numbers - offsets)
            yield Repair(_diagnosis(name, offsets, hidden, examples), gold, repaired)


def _narrowed(candidate: Table, sample: Table, names: list[str]) -> Table:
    """Leaves out, cheaply, most rows that can be no twin of any in the sample."""
    rows = np.arange(candidate.size)
    for name in names:
        cells, wanted = candidate[name][rows], sample[name]
        possible = near(cells.numbers, wanted.distinct_numbers, sample.schema.tolerance_of(name))
        rows = rows[
            possible | np.isnan(cells.numbers) & np.isin(cells.words, wanted.words[np.isnan(wanted.numbers)])
        ]
    return candidate.take(rows)


def _twins(name: str, sample: Table, candidate: Table, names: list[str]) -> Twins:
    ours, theirs = row_codes(sample, candidate, names)
    twins: Twins = {}
    for row, time in enumerate(sample[name].numbers):
        alike = np.flatnonzero(theirs == ours[row])
        shifts = candidate[name].numbers[alike] - time
        within = np.flatnonzero(np.abs(shifts) <= LARGEST_SHIFT)
        for place in within[np.argsort(np.abs(shifts[within]))[:ROWS_WEIGHED]]:
            twins.setdefault(float(shifts[place]), {})[row] = int(alike[place])
    return twins


def _best_shifts(twins: Twins, rows: int) -> list[float]:
    """The shift that explains the most rows, then the one that explains the most of the rest."""
    shifts: list[float] = []
    explained = set(twins.get(0, ()))
    while len(shifts) < 2:
        support = {shift: len(twins[shift].keys() - explained) for shift in sorted(twins, key=abs)}
        best = max(support, key=support.__getitem__, default=0)
        if not support.get(best) or (not shifts and support[best] < LEAST_SUPPORT * rows):
            break
        shifts.append(best)
        explained |= twins[best].keys()
    return shifts


def _by_day(name: str, gold: Table, candidate: Table, names: list[str], shifts: list[float]) -> Numbers:
    """For each candidate row, the shift that suits its day best: daylight saving makes it seasonal."""
    choices = np.array([*shifts, 0.0])
    days = np.unique(candidate[name].numbers // DAY, return_inverse=True)[1]
    votes = []
    for shift in choices:
        ours, theirs = row_codes(
            gold, candidate.with_numbers(name, candidate[name].numbers - shift), [name, *names]
        )
        votes.append(np.bincount(days, weights=np.isin(theirs, ours)))
    offsets: Numbers = choices[np.argmax(votes, axis=0)][days]
    return offsets


def _diagnosis(name: str, offsets: Numbers, hidden: bool, examples: tuple[Example, ...]) -> Diagnosis:
    shifts, counts = np.unique(offsets[offsets != 0], return_counts=True)
    found = Counter(dict(zip(shifts.tolist(), counts.tolist(), strict=True))).most_common()
    parts = [
        f"{_duration(shift)} {'late' if shift > 0 else 'early'} in {counted(rows, 'row')}"
        for shift, rows in found
    ]
    message = f"The candidate's {name} is {' and '.join(parts)}."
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
            "hidden": bool(hidden),
        },
        examples=examples,
    )


def _duration(shift: float) -> str:
    for unit, length in (("hour", HOUR), ("minute", HOUR / 60)):
        if shift % length == 0:
            return counted(int(abs(shift) / length), unit)
    return f"{abs(shift) / 1e6:g} s"
