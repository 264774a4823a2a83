"""Sets a baseline and a run side by side, and asks their `contrast` whether a score fell beyond noise."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from leadline.core.errors import InputError
from leadline.core.results import Score
from leadline.results.baselines import CellCase, GateBaseline, Value, mean_of
from leadline.results.contrasts import contrast
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable
from leadline.stats.shuffling import lost_cases

Better = Literal["higher", "lower"]
LOST_SHARE = 0.2
"""The part of a test's level for cases lost in every trial, which the others can hide in a mean."""


class Pair(NamedTuple):
    """One case's trials on each side."""

    before: list[Value]
    after: list[Value]


Pairs = Mapping[CellCase, Pair]


@dataclass(frozen=True)
class NoiseTest:
    cell: str
    score: str
    held_out: bool
    """It covers the held-out cases alone."""
    cases: int
    before: float | None
    after: float | None
    lost: int
    """Cases in which every trial of the run is worse than every trial of the baseline."""
    p: float
    threshold: float
    regressed: bool
    can_fail: bool


def noise_tests(
    accepted: GateBaseline, run: GateBaseline, scores: Mapping[str, Better], alpha: float
) -> list[NoiseTest]:
    """One test for each cell and score. They share `alpha`, which so bounds the chance of any false alarm."""
    parts = {
        (cell, name, False): pairs
        for cell in run.agents
        for name in scores
        if (pairs := _pairs(accepted, run, cell, name))
    }
    if not parts:
        raise InputError(
            f"No case of both the baseline and this run has {', '.join(scores) or 'a headline score'}. "
            "Name the scores to test with --higher or --lower, or accept a new baseline."
        )
    # A baseline of format 1 does not say whether its agent can vary, but the same agent still does.
    same = {cell for cell, digest in run.agents.items() if accepted.agents.get(cell) == digest}
    steady = run.cannot_vary & (accepted.cannot_vary | same)
    # Held-out cases are also tested alone, or gains on the cases that an agent was tuned on would hide them.
    least = alpha / (2 * len(parts))
    for (cell, name, _), pairs in list(parts.items()):
        held_out = {place: pair for place, pair in pairs.items() if place.held_out}
        if 0 < len(held_out) < len(pairs) and (cell in steady or _least_p(held_out.values()) <= least):
            parts[cell, name, True] = held_out
    tests = [
        _test(part, pairs, scores[part[1]], alpha / len(parts), part[0] in steady)
        for part, pairs in parts.items()
    ]
    if not any(test.can_fail for test in tests):
        raise InputError(
            f"With {max(test.cases for test in tests)} cases and {len(tests)} tests, no regression could "
            f"reach alpha={alpha:g}, so this gate could never fail. "
            "Add cases or repeats, or test fewer scores with --higher or --lower."
        )
    return tests


def _test(
    part: tuple[str, str, bool], pairs: Pairs, better: Better, threshold: float, cannot_vary: bool
) -> NoiseTest:
    name = part[1]
    found = contrast(*_tables(pairs, name, better, cannot_vary), name)
    assert found, "both sides have the same cases, and each trial has a value"
    lost = lost_cases(*found.trials)
    p_lost = float(not lost.cases) if found.cannot_vary else lost.p
    p = min(1.0, found.one_sided_p("less") / (1 - LOST_SHARE), p_lost / LOST_SHARE)
    before, after = (mean_of(map(mean_of, side)) for side in zip(*pairs.values(), strict=True))
    can_fail = found.cannot_vary or _least_p(pairs.values()) <= threshold
    return NoiseTest(*part, len(pairs), before, after, lost.cases, p, threshold, p <= threshold, can_fail)


def _least_p(pairs: Iterable[Pair]) -> float:
    """What `_test` gives if every case is lost."""
    return math.prod(1 / math.comb(len(old) + len(new), len(old)) for old, new in pairs) / (1 - LOST_SHARE)


def _tables(pairs: Pairs, name: str, better: Better, cannot_vary: bool) -> tuple[ResultsTable, ResultsTable]:
    """Turned so that higher is better. A trial with no value counts as worst, so a crash shows as a drop."""
    sign = 1 if better == "higher" else -1
    known = [sign * value for old, new in pairs.values() for value in old + new if value is not None]
    worst = min(known) - (max(known) - min(known) or 1)

    def rows(side: int) -> Iterator[ScoreRow]:
        for (cell, case), pair in pairs.items():
            for repeat, value in enumerate(pair[side], start=1):
                yield ScoreRow(
                    model=cell,
                    condition="",
                    case=case,
                    group=case,
                    repeat=repeat,
                    status="finished",
                    scores={name: Score(value=worst if value is None else sign * value)},
                )

    sheet = ScoreSheet(study="", cannot_vary=(next(rows(0)).cell,) if cannot_vary else ())
    before, after = (
        ResultsTable.from_sheet(sheet.model_copy(update={"rows": tuple(rows(side))})) for side in (0, 1)
    )
    return before, after


def _pairs(accepted: GateBaseline, run: GateBaseline, cell: str, name: str) -> Pairs:
    """The cases that have this score on both sides, and a value for it on at least one."""
    pairs = {
        place: Pair(scores[name], run.trials[place][name])
        for place, scores in accepted.trials.items()
        if place.cell == cell and name in scores and name in run.trials.get(place, {})
    }
    pairs = {place: pair for place, pair in pairs.items() if mean_of(pair.before + pair.after) is not None}
    return _from_means(pairs, accepted.repeats, run.repeats) if accepted.averaged and pairs else pairs


def _from_means(pairs: Pairs, repeats: int, run_repeats: int) -> Pairs:
    """A baseline's mean of marks of 0 and 1 gives its trials back. Any other meets the run's mean."""
    marks = {}
    for place, ((mean, *_), after) in pairs.items():
        # The baseline does not say how many held-out cases it pooled, so they are taken to be the run's.
        count = round(len(after) * repeats / run_repeats) if place.held_out else repeats
        if mean is not None and 0 <= mean <= 1 and set(after) <= {0, 1}:
            right = round(mean * count)
            if place.held_out or math.isclose(right, mean * count):
                marks[place] = Pair([float(trial < right) for trial in range(count)], after)
    if len(marks) == len(pairs):
        return marks
    if repeats != run_repeats:
        raise InputError(
            f"The baseline holds means over {repeats} repeats and this run has {run_repeats}, so their noise "
            f"differs. Run with repeats={repeats}, or accept a new baseline."
        )
    return {place: Pair(before, [mean_of(after)]) for place, (before, after) in pairs.items()}
