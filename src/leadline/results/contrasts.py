"""The one comparison of two sets of scores, behind `compare`, `history`, the gate and every report."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

from leadline.core.cases import same_value
from leadline.core.phrases import counted
from leadline.core.results import CORRECT, DOUBTFUL
from leadline.results.inputs import Change
from leadline.results.table import STATE, Doubts, ResultsTable
from leadline.stats import paired
from leadline.stats.intervals import Bounds, Estimate
from leadline.stats.shuffling import CaseTrials, Shuffle

Trials = Mapping[str, Sequence[float]]
"""By case: the value of each of its repeats."""
ON_NEW_CASES = {
    "higher": "it should be higher on new cases too",
    "lower": "it should be lower on new cases too",
    "within noise": "on new cases it is within noise",
    "too few clusters": "there are too few clusters to speak for new cases",
    "incomplete": "for new cases the verdict is incomplete",
}


class _Mark(NamedTuple):
    """One trial's score, with the least and the most that it may turn out to be."""

    value: float | None
    low: float
    high: float
    repeat: int
    key: str
    replayed: bool
    draw: str

    def is_twin(self, other: "_Mark") -> bool:
        """The two are one trial, or share their first reply through replay. An unknown draw may be shared."""
        may_share = self.draw == other.draw or not (self.draw and other.draw)
        return bool(self.key and self.key == other.key) or (may_share and (self.replayed or other.replayed))


def contrast(
    before: ResultsTable, after: ResultsTable, score: str = CORRECT, unit: Literal["group", "case"] = "group"
) -> "Contrast | None":
    """After minus before, paired by case. None if no case has the score on both sides.

    Each side is usually one cell, with its failed and missing trials, which can make a verdict
    `incomplete`. `unit` is what counts as independent, for the interval and the verdict on new cases.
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

    @property
    def flips(self) -> list[Change]:
        """The cases whose mean over repeats moved. None that is held out."""
        hidden = {case for side in self.sides for case in side.header.held_out}
        means = zip(self.cases, self.pairs.before, self.pairs.after, strict=True)
        return [Change(case, *both) for case, *both in means if case not in hidden and not same_value(*both)]

    @cached_property
    def in_points(self) -> bool:
        """The score reads as a percentage on both sides, and so its change in points."""
        return all(side.is_share(self.score) for side in self.sides)

    @cached_property
    def difference(self) -> Estimate:
        return paired.paired_difference(*self.pairs, self.sides[1].bounds(self.score))

    @cached_property
    def bootstrap(self) -> Estimate:
        return paired.paired_bootstrap(*self.pairs)

    @cached_property
    def verdict(self) -> paired.ChangeVerdict:
        """About these cases: whether the change is more than run-to-run noise."""
        return self._settled(self._on_these_cases)

    @cached_property
    def verdict_new_cases(self) -> paired.ChangeVerdict:
        """Whether the change would hold on other cases of the same sort. `difference` is its interval."""
        return self._settled(self._on_new_cases)

    @property
    def is_about_new_cases(self) -> bool:
        return self.sides[1].header.is_about_new_cases

    @property
    def headline(self) -> paired.ChangeVerdict:
        """The verdict that answers the study's question."""
        return self.verdict_new_cases if self.is_about_new_cases else self.verdict

    @property
    def incomplete(self) -> bool:
        """Whether errors, missing trials or doubtful marks could change `verdict`."""
        return self.verdict == "incomplete"

    @property
    def p(self) -> float:
        """Behind `verdict`. It is 0 or 1 where the agents cannot vary."""
        return float(not self._seen.change) if self.cannot_vary else self._seen.p()

    def one_sided_p(self, alternative: Literal["greater", "less"]) -> float:
        if self.cannot_vary:
            return float(self._seen.change <= 0 if alternative == "greater" else self._seen.change >= 0)
        return self._seen.p(alternative)

    @cached_property
    def p_new_cases(self) -> float:
        return paired.sign_flip_test(*self.pairs).p

    @cached_property
    def ruled_out(self) -> float | None:
        """The true change on these cases is at most this large, with 95% confidence. None if unknown."""
        if self.cannot_vary and not self._extremes:
            return abs(self._seen.change)
        sizes = [each.ruled_out(self._bounds) for each in (self._seen, *self._extremes)]
        return None if None in sizes or self._has_endless_gaps else max(filter(None, sizes))

    @cached_property
    def cannot_vary(self) -> bool:
        """Both agents are known to answer alike every time, and no repeats say otherwise."""
        agents = [side.header.agents.get(side.first.cell) for side in self.sides]
        known = [
            all(row.role == "ceiling" or row.cell in side.header.cannot_vary for row in side.rows)
            for side in self.sides
        ]
        # A sheet from before its agent's file said so learns it from the other side.
        is_known = any(known) if agents[0] and agents[0] == agents[1] else all(known)
        return is_known and all(len(set(own)) == 1 for side in self.trials for own in side.values())

    @cached_property
    def unscored(self) -> int:
        """How many trials lack the score through an error or by not having run, in cases of both sides."""
        return sum(mark.value is None for both in self._marks.values() for side in both for mark in side)

    @property
    def verdict_text(self) -> str:
        """The verdict, and with `within noise` how large a change it has ruled out."""
        return self._worded(self.verdict, self.ruled_out)

    @property
    def new_cases_text(self) -> str:
        """The same for `verdict_new_cases`."""
        low, high = self.difference.low, self.difference.high
        return self._worded(self.verdict_new_cases, None if low is None or high is None else max(-low, high))

    @property
    def headline_text(self) -> str:
        return self.new_cases_text if self.is_about_new_cases else self.verdict_text

    @property
    def sentence(self) -> str:
        """Both verdicts, in plain words."""
        if self.verdict == "undecided":
            return "The verdict is undecided, as a reference has moved with no decision."
        these = f"On {'this case' if len(self.cases) == 1 else f'these {len(self.cases)} cases'}"
        if self.incomplete:
            found = f"the verdict is incomplete, as {self.gaps_text} could change it"
        elif self.verdict == "within noise":
            found = "there is no change" if self.ruled_out == 0 else f"the change is {self.verdict_text}"
        else:
            why = "with no noise to allow for" if self.cannot_vary else "beyond run-to-run noise"
            found = f"the score is {self.verdict}, {why}"
        new = ON_NEW_CASES[self.verdict_new_cases].replace("within noise", self.new_cases_text)
        if self.verdict_new_cases != self.verdict:
            new = new.removesuffix(" too")
        return f"{these} {found}; {new}."

    @property
    def gaps_text(self) -> str:
        """What is not known yet, such as `2 trials with no score and 1 doubtful mark`."""
        doubtful = sum(each.doubtful for each in self.doubts) if self.score == CORRECT else 0
        parts = [f"{counted(self.unscored, 'trial')} with no score"] if self.unscored else []
        return " and ".join([*parts, counted(doubtful, "doubtful mark")] if doubtful else parts)

    @cached_property
    def undecided(self) -> list[str]:
        """The cases with this score whose reference moved between the sides with no decision."""
        moved = undecided_cases(*self.sides)
        scored = self.sides[1].case_means(self.score) if moved else {}
        return [case for case in moved if case in scored]

    @property
    def note(self) -> str | None:
        """A sentence for where the interval seems to say something else than `verdict_new_cases`."""
        return paired.disagreement_note(self.verdict_new_cases, self.difference)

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

    def _worded(self, verdict: paired.ChangeVerdict, ruled_out: float | None) -> str:
        if verdict != "within noise":
            return verdict
        if ruled_out == 0:
            return "no change"
        if ruled_out is None or (self.in_points and ruled_out > 0.99):
            return "within noise (rules out nothing)"
        size = f"{math.ceil(100 * ruled_out)} points" if self.in_points else f"{ruled_out:.2g}"
        return f"within noise (rules out over {size})"

    def _settled(self, judge: Callable[[Shuffle], paired.ChangeVerdict]) -> paired.ChangeVerdict:
        """The judge's verdict, if it holds whatever the unknown scores turn out to be."""
        if self.undecided:
            return "undecided"
        found = judge(self._seen)
        if self._has_endless_gaps or any(judge(each) != found for each in self._extremes):
            return "incomplete"
        return found

    def _on_these_cases(self, trials: Shuffle) -> paired.ChangeVerdict:
        if self.cannot_vary and trials.change:
            return "higher" if trials.change > 0 else "lower"
        return trials.verdict

    def _on_new_cases(self, trials: Shuffle) -> paired.ChangeVerdict:
        if trials is self._seen:
            return paired.verdict(*self.pairs)
        old, new = zip(*(map(fmean, case.sides()) for case in trials.cases), strict=True)
        return paired.verdict(old, new, [self.units[case] for case in self._marks])

    @cached_property
    def _bounds(self) -> Bounds | None:
        """The score's range. Values outside it show that it has none."""
        bounds = self.sides[1].bounds(self.score)
        values = (value for side in self.trials for own in side.values() for value in own)
        return bounds if bounds and all(bounds[0] <= value <= bounds[1] for value in values) else None

    @property
    def _has_endless_gaps(self) -> bool:
        """A score with no range is missing, so that one trial could outweigh all others."""
        return bool(self.unscored) and not self._bounds

    @cached_property
    def _marks(self) -> dict[str, tuple[list[_Mark], list[_Mark]]]:
        old, new = (_marks(side, self.score, self._bounds or (-math.inf, math.inf)) for side in self.sides)
        return {case: (old[case], new[case]) for case in old if case in new}

    @cached_property
    def _seen(self) -> Shuffle:
        return Shuffle([_case_trials(*self._marks[case], ("value", "value")) for case in self.cases])

    @cached_property
    def _extremes(self) -> list[Shuffle]:
        """The trials with every unknown score in favour of one side, and then of the other."""
        marks = (mark for both in self._marks.values() for side in both for mark in side)
        if self._has_endless_gaps or all(mark.low == mark.high for mark in marks):
            return []
        return [
            Shuffle([_case_trials(*both, ends) for both in self._marks.values()])
            for ends in (("low", "high"), ("high", "low"))
        ]


def ratio(before: ResultsTable, after: ResultsTable, column: str) -> Estimate | None:
    """After ÷ before for `cost_usd` or `seconds`, as a geometric mean over cases. None for a free agent."""
    old, new = (side.by_case(side.numbers(column)) for side in (before.ended, after.ended))
    return paired.paired_ratio(*_paired(old, new, after.groups))


def undecided_cases(before: ResultsTable, after: ResultsTable) -> list[str]:
    """The cases on which a change in score may be the gold's doing, and not the agent's."""
    data_differs = before.header.data_hash != after.header.data_hash
    first, second = before.references, after.references
    found = []
    for case in (case for case in second if case in first):
        old, new = before.header.facts(case), after.header.facts(case)
        may_move = data_differs and (old.follows_release or new.follows_release)
        if (
            old.undecided
            or new.undecided
            or not (may_move or same_value(first[case], second[case]))
            or old.differs(new, "marking")
        ):
            found.append(case)
    return found


def _paired(before: Trials, after: Trials, units: Mapping[str, str]) -> paired.Pairs:
    cases = [case for case in before if case in after]
    old, new = ([fmean(side[case]) for case in cases] for side in (before, after))
    return paired.Pairs(old, new, [units[case] for case in cases])


def _marks(side: ResultsTable, score: str, bounds: Bounds) -> dict[str, list[_Mark]]:
    """By case: the trials that have the score, or would have it but for an error or a missing run."""
    found: dict[str, list[_Mark]] = {}
    columns = side.column("case"), side.column(STATE + score), side.column("replayed")
    for row, value, case, state, replayed in zip(side.rows, side.values(score), *columns, strict=True):
        if value is not None:
            ends = value, 1.0 if score == CORRECT and row.value(DOUBTFUL) else value
        elif not row.scored and state != "not applicable":
            ends = bounds
        else:
            continue
        found.setdefault(case, []).append(
            _Mark(value, *ends, row.repeat, row.trial, bool(replayed), row.draw)
        )
    return found


def _case_trials(before: Sequence[_Mark], after: Sequence[_Mark], fields: tuple[str, str]) -> CaseTrials:
    """`fields` names the number to take from each side's marks."""
    old, new = (
        [(mark, number) for mark in side if (number := getattr(mark, name)) is not None]
        for side, name in zip((before, after), fields, strict=True)
    )
    repeats = {mark.repeat: place for place, (mark, _) in enumerate(old)}
    twins, own = {}, []
    for mark, number in new:
        place = repeats.pop(mark.repeat, None)
        other = None if place is None else old[place][0]
        if other and mark.is_twin(other):
            twins[place] = number
        else:
            own.append(number)
    rest = [number for place, (_, number) in enumerate(old) if place not in twins]
    shared = [(number, twins[place]) for place, (_, number) in enumerate(old) if place in twins]
    return CaseTrials(rest, own, shared)
