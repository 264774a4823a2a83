"""A cell's results, grouped by case and paired with another cell's. Every study's report reads them so."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from leadline.core.cells import Cell
from leadline.core.grouping import grouped
from leadline.core.phrases import counted
from leadline.core.plans import by_cell
from leadline.core.results import CORRECT, Result
from leadline.core.trials import Contestant
from leadline.report.tables import cell_name, contestant_name
from leadline.stats import paired
from leadline.stats.intervals import Estimate
from leadline.stats.repeats import Spread, pass_all_k, pass_at_k, repeat_spread

Measure = str | Callable[[Result], float | None]
"""A score's name, or any other number of a result, such as its cost."""


class CellResults:
    cell: Cell
    results: Sequence[Result]

    def __init__(self, cell: Cell, results: Sequence[Result]) -> None:
        self.cell = cell
        self.results = results

    @property
    def contestant(self) -> Contestant:
        return self.cell.contestant

    @property
    def agent(self) -> str:
        return contestant_name(self.contestant)

    @property
    def condition(self) -> str:
        return self.cell.condition

    @property
    def name(self) -> str:
        return cell_name(self.cell)

    @property
    def labels(self) -> dict[str, str]:
        return self.cell.labels

    @cached_property
    def by_case(self) -> dict[str, list[Result]]:
        return grouped(self.results, lambda result: result.case.id)

    def values(self, score: Measure) -> list[tuple[str, float]]:
        """The case and the value of each trial that has one."""
        measure = score if callable(score) else lambda result: result.value(score)
        return [(each.case.id, value) for each in self.results if (value := measure(each)) is not None]

    def case_means(self, score: Measure) -> dict[str, float]:
        return paired.case_means(self.values(score))

    def paired_with(self, after: "CellResults", score: Measure = CORRECT) -> paired.Pairs:
        groups = {result.case.id: result.case.group for result in self.results}
        return paired.pair_up(self.values(score), after.values(score), groups)

    def passes(self, k: int) -> tuple[Estimate | None, Estimate | None]:
        """How often any, and how often all, of k tries at a case succeed."""
        tries = [[bool(each.value()) for each in same] for same in self.by_case.values()]
        groups = [same[0].case.group for same in self.by_case.values()]
        return pass_at_k(tries, groups, k), pass_all_k(tries, groups, k)


def split_cells(results: Iterable[Result]) -> list[CellResults]:
    return [CellResults(same[0].cell, same) for same in by_cell(results)]


def spread(results: Sequence[Result], score: str = CORRECT) -> Spread | None:
    """How a score's mean varies between the repeats of one cell."""
    values = [result.value(score) or 0.0 for result in results]
    return repeat_spread(values, [each.case.id for each in results], [each.trial.repeat for each in results])


def sample_limitations(results: Sequence[Result], noun: str = "case") -> Iterator[str]:
    """What a reader should know of the cases and repeats behind a report."""
    cases = {result.case.id: result.case for result in results}.values()
    clusters = len({case.group for case in cases})
    yield f"These results cover {counted(len(cases), noun)} in {counted(clusters, 'cluster')}. " + (
        f"Intervals treat these as a sample of such {noun}s, and are not adjusted for the number of "
        "comparisons."
        if clusters > 1
        else f"An interval needs two clusters or more. A {noun}'s group is its cluster."
    )
    if held_out := sum(case.held_out for case in cases):
        yield f"The totals include {counted(held_out, f'held-out {noun}')}, shown nowhere else."
    if all(result.trial.repeat == 1 for result in results):
        yield "Each trial ran once, so the spread between repeats is unknown."
