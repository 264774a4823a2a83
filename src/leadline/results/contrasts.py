"""The one comparison of two sets of scores, behind `compare`, `history`, the gate and every report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal

from leadline.core.cases import same_value
from leadline.core.results import CORRECT, DOUBTFUL
from leadline.results.table import Doubts, ResultsTable
from leadline.stats import paired
from leadline.stats.intervals import Estimate

Trials = Mapping[str, Sequence[float]]
"""By case: the value of each of its repeats."""


def contrast(
    before: ResultsTable, after: ResultsTable, score: str = CORRECT, unit: Literal["group", "case"] = "group"
) -> "Contrast | None":
    """After minus before, paired by case. None if no case has the score on both sides.

    Each side is usually one cell. `unit` is what counts as independent, for the interval and the test.
    """
    old, new = (side.by_case(side.values(score)) for side in (before, after))
    if not (cases := [case for case in old if case in new]):
        return None
    trials = {case: old[case] for case in cases}, {case: new[case] for case in cases}
    units = after.groups if unit == "group" else {case: case for case in after.groups}
    return Contrast(score, (before, after), trials, units)


@dataclass(frozen=True, eq=False)
class Contrast:
    """One score on the cases that both sides scored. Each figure is computed when it is first asked for."""

    score: str
    sides: tuple[ResultsTable, ResultsTable] = field(repr=False)
    trials: tuple[Trials, Trials] = field(repr=False)
    units: Mapping[str, str] = field(repr=False)
    """Each case's cluster."""

    @property
    def cases(self) -> list[str]:
        return list(self.trials[0])

    @cached_property
    def pairs(self) -> paired.Pairs:
        """Each side's mean over repeats, in the order of `cases`."""
        return _paired(*self.trials, self.units)

    @property
    def before(self) -> float:
        return fmean(self.pairs.before)

    @property
    def after(self) -> float:
        return fmean(self.pairs.after)

    @cached_property
    def difference(self) -> Estimate:
        return paired.paired_difference(*self.pairs, self.sides[1].bounds(self.score))

    @cached_property
    def bootstrap(self) -> Estimate:
        return paired.paired_bootstrap(*self.pairs)

    @cached_property
    def p(self) -> float:
        return paired.sign_flip_test(*self.pairs).p

    def one_sided_p(self, alternative: Literal["greater", "less"]) -> float:
        return paired.sign_flip_test(*self.pairs, alternative).p

    @cached_property
    def verdict(self) -> paired.ChangeVerdict:
        return "undecided" if self.undecided or self.rests_on_doubts else paired.verdict(*self.pairs)

    @cached_property
    def undecided(self) -> list[str]:
        """The cases with this score whose reference moved between the sides with no decision."""
        moved = undecided_cases(*self.sides)
        scored = self.sides[1].case_means(self.score) if moved else {}
        return [case for case in moved if case in scored]

    @cached_property
    def rests_on_doubts(self) -> bool:
        """Whether the verdict would change if either side's doubtful marks were ruled right."""
        if self.score != CORRECT or not any(any(side.values(DOUBTFUL)) for side in self.sides):
            return False
        (old, new), (old_at_best, new_at_best) = self.trials, map(_at_best, self.sides)
        extremes = [(old, new), (old, new_at_best), (old_at_best, new)]
        return len({paired.verdict(*_paired(*each, self.units)) for each in extremes}) > 1

    @property
    def note(self) -> str | None:
        """A sentence for the reader, where the interval seems to say something else than the verdict."""
        return paired.disagreement_note(self.verdict, self.difference)

    @cached_property
    def doubts(self) -> list[Doubts]:
        """Each side's, on the shared cases."""
        return [side.where(case=self.trials[0].keys()).doubts() for side in self.sides]

    @cached_property
    def cost_ratio(self) -> Estimate | None:
        return ratio(*self.sides, "cost_usd")

    @cached_property
    def time_ratio(self) -> Estimate | None:
        return ratio(*self.sides, "seconds")


def ratio(before: ResultsTable, after: ResultsTable, column: str) -> Estimate | None:
    """After ÷ before for `cost_usd` or `seconds`, as a geometric mean over cases. None for a free agent."""
    ended = (side.where(status=("finished", "limit")) for side in (before, after))
    old, new = (side.by_case(side.numbers(column)) for side in ended)
    return paired.paired_ratio(*_paired(old, new, after.groups))


def undecided_cases(before: ResultsTable, after: ResultsTable) -> list[str]:
    """The cases on which a change in score may be the gold's doing, and not the agent's."""
    crosses_releases = before.header.hashes.get("release") != after.header.hashes.get("release")
    first, second = before.references, after.references
    found = []
    for case in (case for case in second if case in first):
        old, new = before.header.facts(case), after.header.facts(case)
        may_move = crosses_releases and (old.follows_release or new.follows_release)
        if (
            (crosses_releases and (old.undecided or new.undecided))
            or not (may_move or same_value(first[case], second[case]))
            or old.differs(new, "marking")
        ):
            found.append(case)
    return found


def _paired(before: Trials, after: Trials, units: Mapping[str, str]) -> paired.Pairs:
    cases = [case for case in before if case in after]
    old, new = ([fmean(side[case]) for case in cases] for side in (before, after))
    return paired.Pairs(old, new, [units[case] for case in cases])


def _at_best(side: ResultsTable) -> Trials:
    """Each case's marks, with the doubtful ones as right."""
    marks = zip(side.values(), side.values(DOUBTFUL), strict=True)
    return side.by_case([None if mark is None else doubtful or mark for mark, doubtful in marks])
