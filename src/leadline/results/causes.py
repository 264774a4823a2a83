"""Groups wrong trials by what made them wrong, and says what a fix would win back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.evaluations import Evaluation
from leadline.core.faults import Fault
from leadline.core.phrases import counted, shortened
from leadline.core.results import CORRECT, DOUBTFUL, Result
from leadline.results.table import ResultsTable

LONGEST_EVIDENCE = 2000

_found: "WeakKeyDictionary[Evaluation, Causes]" = WeakKeyDictionary()


class ExampleTrial(NamedTuple):
    case: str
    trial: str
    """Its key, for `leadline show`."""
    answer: str
    reference: str
    evidence: str


class Gain(NamedTuple):
    """What one agent would gain under one condition, in points of accuracy."""

    model: str
    effort: str
    condition: str
    trials: int
    points: float


@dataclass(frozen=True, eq=False)
class Cause:
    """The wrong trials that share a fault. None of them is held out."""

    fault: Fault
    results: Sequence[Result] = field(repr=False)
    points: float
    """What accuracy would gain from this fix alone, as a mean over all the cells that were examined."""
    gains: Sequence[Gain]
    """For each cell that has the fault."""
    example: ExampleTrial

    @property
    def cause(self) -> str:
        return self.fault.cause

    @property
    def sentence(self) -> str:
        return self.fault.sentence

    @property
    def columns(self) -> list[str]:
        return list(self.fault.columns)

    @property
    def advice(self) -> str:
        return self.fault.advice

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(result.case.id for result in self.results))

    @property
    def trials(self) -> int:
        return len(self.results)

    @property
    def summary(self) -> str:
        """Such as `The agent reached a limit: 9 cases, 21 trials, 14 points`."""
        sizes = counted(len(self.cases), "case"), counted(self.trials, "trial"), f"{self.points:.3g} points"
        return f"{self.sentence}: {', '.join(sizes)}"

    def to_json(self) -> dict[str, Any]:
        names = "cause", "sentence", "columns", "cases", "trials", "points", "advice"
        return {name: getattr(self, name) for name in names} | {
            "gains": [each._asdict() for each in self.gains],
            "example": self.example._asdict(),
            "trial_keys": [result.trial.key for result in self.results],
        }


@dataclass(frozen=True, eq=False)
class Causes:
    """Why some cells' answers were wrong."""

    table: ResultsTable = field(repr=False)
    """The cells that were examined."""
    causes: Sequence[Cause]
    """The largest first."""
    unexplained: int
    """The other wrong trials, with the `held_out` ones."""
    held_out: int
    """Wrong trials of held-out cases. They are never examined, so that they shape no advice."""
    unsettled: int
    """Trials with a doubtful mark or an undecided reference. They are not counted as wrong."""

    def of(self, result: Result) -> list[Cause]:
        """A trial's causes: none, one, or two where it made two slips."""
        return self._by_trial.get(_identity(result), [])

    @property
    def points_note(self) -> str:
        """What the points are measured on."""
        if not self.table:
            return ""
        first, *others = self.table.cells
        if others:
            whose = f"as a mean over the {len(others) + 1} pairs of agent and condition that were examined"
        else:
            whose = f"for {first.first.model} under {first.first.condition}"
        return f"Points are what accuracy would gain from that fix alone, {whose}."

    def to_json(self) -> dict[str, Any]:
        return {
            "causes": [each.to_json() for each in self.causes],
            **{name: getattr(self, name) for name in ("unexplained", "held_out", "unsettled")},
            "cells": [each.first.labels for each in self.table.cells],
        }

    @cached_property
    def _by_trial(self) -> dict[tuple[str, str, int], list[Cause]]:
        found: dict[tuple[str, str, int], list[Cause]] = {}
        for cause in self.causes:
            for result in cause.results:
                found.setdefault(_identity(result), []).append(cause)
        return found


def causes_of(evaluation: Evaluation) -> Causes:
    """The causes in the cells that a team would want to mend.

    Baselines, people, control conditions and earlier versions are left out, unless there is nothing else.
    """
    if evaluation not in _found:
        study, table = evaluation.study, ResultsTable.of(evaluation)
        cells = [each.cell for each in table.cells if each.scored_on(CORRECT)]
        reasons_to_skip: list[Callable[[Cell], bool]] = [
            lambda cell: is_offline(cell.contestant.role),
            lambda cell: cell.contestant.role == "person",
            lambda cell: cell.contestant.role == "ceiling",
            lambda cell: cell.superseded or cell.condition != cell.base_condition,
            lambda cell: study.setting(cell).is_control,
        ]
        for is_skipped in reasons_to_skip:
            cells = [cell for cell in cells if not is_skipped(cell)] or cells
        _found[evaluation] = causes_in(evaluation, table.where(cell={cell.name for cell in cells}))
    return _found[evaluation]


def causes_in(evaluation: Evaluation, table: ResultsTable) -> Causes:
    """The causes in a part of an evaluation's table, such as one cell."""
    marks = table.values() if table.is_share(CORRECT) else [None] * len(table)
    not_right = [
        each for each, mark in zip(table.results, marks, strict=True) if mark is not None and mark < 1
    ]
    wrong = list(filter(is_wrong, not_right))
    shown = [each for each in wrong if not each.case.held_out]
    faults = evaluation.study.faults(shown) if shown else []
    members: dict[Fault, list[tuple[Result, Fault]]] = {}
    for result, own in zip(shown, faults, strict=True):
        for fault in dict.fromkeys(own):
            members.setdefault(fault, []).append((result, fault))
    # A trial with two faults stays wrong until both are fixed.
    alone = {_identity(result) for result, own in zip(shown, faults, strict=True) if len(set(own)) == 1}
    causes = [_cause(own, alone, table) for own in members.values()]
    causes.sort(key=lambda cause: (-round(cause.points, 9), -cause.trials, cause.sentence))
    unexplained = len(wrong) - sum(map(bool, faults))
    return Causes(table, causes, unexplained, len(wrong) - len(shown), len(not_right) - len(wrong))


def is_wrong(result: Result) -> bool:
    """Its mark is settled, and is not full."""
    mark = result.value()
    return mark is not None and mark < 1 and not (result.value(DOUBTFUL) or result.case.undecided)


def _identity(result: Result) -> tuple[str, str, int]:
    """Not its key, which two cells may share."""
    return result.cell.name, result.case.id, result.trial.repeat


def _cause(
    members: Sequence[tuple[Result, Fault]], alone: set[tuple[str, str, int]], table: ResultsTable
) -> Cause:
    results = [result for result, _ in members]
    trials = set(map(_identity, results))
    gains = []
    for cell in table.cells:
        if count := sum(each[0] == cell.first.cell for each in trials):
            row = cell.first
            gains.append(Gain(row.model, row.effort, row.condition, count, _points(cell, trials & alone)))
    result, fault = next((each for each in members if _identity(each[0]) in alone), members[0])
    answer = "" if result.grade.answer is None else str(result.grade.answer)
    reference = f"{value:.10g}" if isinstance(value := result.case.reference, float) else str(value)
    texts = (shortened(each, LONGEST_EVIDENCE) for each in (answer, reference, fault.evidence))
    points = sum(each.points for each in gains) / len(table.cells)
    return Cause(fault, results, points, gains, ExampleTrial(result.case.id, result.trial.key, *texts))


def _points(cell: ResultsTable, mended: set[tuple[str, str, int]]) -> float:
    """How far the cell's accuracy, a mean over cases of means over repeats, would rise."""
    rows = zip(cell.results, cell.values(), strict=True)
    gained = [None if mark is None else (1 - mark) * (_identity(each) in mended) for each, mark in rows]
    return 100 * fmean(map(fmean, cell.by_case(gained).values()))
