"""Means over replicates, and differences between runs that share a slot."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from leadline.core.grouping import grouped
from leadline.report.tables import contestant_name
from leadline.stats.intervals import Bounds, Estimate, mean_interval
from leadline.stats.paired import ChangeVerdict, case_means, verdict
from leadline.stats.summary import mean_over_cases, within
from leadline.studies.holdout.holdouts import HOLDOUT
from leadline.studies.holdout.runs import Run

Measure = Callable[[Run], float | None]


@dataclass(frozen=True)
class Series:
    """One reasoner's runs over the budgets."""

    name: str
    model: str
    runs: Sequence[Run]

    def by_budget(self) -> dict[int, list[Run]]:
        return dict(sorted(grouped(self.runs, lambda run: run.budget).items()))


def split_series(runs: Sequence[Run]) -> list[Series]:
    """Conditions that differ in more than their budget are never pooled."""
    groups = grouped(runs, _reasoner)
    names = [name for name, _ in groups]
    series = []
    for (name, _), members in groups.items():
        cell = members[0].result.cell
        label = name if names.count(name) == 1 else f"{name}, as in {cell.condition}"
        # Two conditions that differ only in name share their trials.
        series.append(Series(label, cell.contestant.model, list({run.id: run for run in members}.values())))
    return series


def _reasoner(run: Run) -> tuple[str, str]:
    cell = run.result.cell
    return contestant_name(cell.contestant), repr(cell.setting | {"samples": None})


def score(name: str) -> Measure:
    return lambda run: run.result.value(name)


def difference(first: Measure, second: Measure) -> Measure:
    def measure(run: Run) -> float | None:
        minuend, subtrahend = first(run), second(run)
        return None if minuend is None or subtrahend is None else minuend - subtrahend

    return measure


def partner_score(other: Series) -> Measure:
    """The holdout score of the other reasoner's run with the same budget and slot."""
    scores = {(run.budget, run.slot): run.result.value(HOLDOUT) for run in other.runs}
    return lambda run: scores.get((run.budget, run.slot))


def mean_of(runs: Iterable[Run], measure: Measure, limits: Bounds | None = None) -> Estimate | None:
    return within(mean_over_cases(_values(runs, measure), bounds=None), limits)


def verdict_on(runs: Iterable[Run], gain: Measure) -> ChangeVerdict:
    means = case_means(((case, group), value) for case, group, value in _values(runs, gain))
    return verdict([0.0] * len(means), [*means.values()], [group for _, group in means])


def _values(runs: Iterable[Run], measure: Measure) -> list[tuple[str, str, float]]:
    cases = ((run.result.case, measure(run)) for run in runs)
    return [(case.id, case.group, value) for case, value in cases if value is not None]


def gain_per_doubling(series: Series) -> Estimate | None:
    """The slope of holdout score on log₂ budget, fitted in each slot that has a score at every budget."""
    budgets = list(series.by_budget())
    slots: dict[tuple[tuple[int, int], str], dict[int, float]] = {}
    for run in series.runs:
        if (value := run.result.value(HOLDOUT)) is not None:
            slots.setdefault((run.slot, run.result.case.group), {})[run.budget] = value
    slopes = {
        slot: statistics.linear_regression([*map(math.log2, scores)], [*scores.values()]).slope
        for slot, scores in slots.items()
        if len(scores) == len(budgets) > 1
    }
    return mean_interval([*slopes.values()], [group for _, group in slopes], bounds=None) if slopes else None
