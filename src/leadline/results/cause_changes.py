"""Which causes came and went between two versions, and what happened on the other cases."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from leadline.core.evaluations import Evaluation
from leadline.core.faults import AGREEMENT
from leadline.core.results import DOUBTFUL, Result
from leadline.results.causes import Cause, Causes, causes_of
from leadline.results.contrasts import Contrast, contrast
from leadline.results.table import ResultsTable

State = Literal["went", "came", "stayed", "unclear"]


@dataclass(frozen=True)
class CauseChange:
    """One cause in one pair of cells."""

    cause: Cause
    cells: tuple[ResultsTable, ResultsTable] = field(repr=False)
    trials: tuple[int, int]
    """How many have it before, and after."""
    state: State
    """`unclear` where a side has no such trial, but may hide one among those not run or not explained."""
    elsewhere: Contrast | None
    """On the cases from which neither this cause's advice was drawn, nor that of any cause that went.

    Only a cause that shrank has one, since a gain is no credit to a fix that did nothing.
    """

    def to_json(self) -> dict[str, Any]:
        other = self.elsewhere
        return {
            **{name: getattr(self.cause, name) for name in ("cause", "sentence", "columns", "cases")},
            **self.cells[1].first.labels,
            "state": self.state,
            "trials_before": self.trials[0],
            "trials_after": self.trials[1],
            "other_cases": other
            and {
                "cases": len(other.cases),
                "difference": asdict(other.difference),
                **{
                    name: getattr(other, name) for name in ("before", "after", "verdict", "verdict_new_cases")
                },
            },
        }


@dataclass(frozen=True)
class _Side:
    found: Causes
    cell: ResultsTable

    @property
    def causes(self) -> list[Cause]:
        return [each for each in self.found.causes if self.having(each)]

    def having(self, cause: Cause) -> list[Result]:
        """Its trials with a cause of either side. One trial is enough to keep an agreement alive."""
        if cause.cause == AGREEMENT:
            answers = {str(each.grade.answer) for each in cause.results}
            own = self.cell.where(case=cause.cases).results
            if same := [each for each in own if each.value() == 0 and str(each.grade.answer) in answers]:
                return same
        results = (each for one in self.found.causes if one.fault == cause.fault for each in one.results)
        return [each for each in results if each.cell.name == self.cell.first.cell]

    def rules_out(self, cause: Cause, cases: set[str]) -> bool:
        """Whether each of these cases ran, and none of their trials can hide the cause."""

        def is_clear(result: Result) -> bool:
            if result.value() is None or result.value(DOUBTFUL) or result.case.undecided:
                return False
            # An agreement does not tell how its value came about, so it may hold a slip.
            own = [each for each in self.found.of(result) if each.fault.is_from_value]
            is_traced = any(each.cause != AGREEMENT or cause.cause == AGREEMENT for each in own)
            return result.value() == 1 or is_traced or not cause.fault.is_from_value

        results = self.cell.where(case=cases).results
        return {each.case.id for each in results} == cases and all(map(is_clear, results))


def cause_changes(
    before: Evaluation, after: Evaluation, pairs: Iterable[tuple[ResultsTable, ResultsTable]]
) -> list[CauseChange]:
    """For each pair of cells that `causes_of` examines, the causes of either side."""
    found = causes_of(before), causes_of(after)
    changes: list[CauseChange] = []
    for pair in pairs:
        old, new = (
            _Side(own, own.table.where(cell=cell.first.cell)) for own, cell in zip(found, pair, strict=True)
        )
        if old.cell and new.cell:
            changes += _changes(old, new)
    return changes


def _changes(old: _Side, new: _Side) -> Iterator[CauseChange]:
    earlier = old.causes
    fresh = [each for each in new.causes if not old.having(each) or not _is_among(each, earlier)]
    states = {cause: _state(cause, old, new) for cause in (*earlier, *fresh)}
    mended = {case for cause in earlier if states[cause] == "went" for case in cause.cases}
    for cause, state in states.items():
        trials, elsewhere = (len(old.having(cause)), len(new.having(cause))), None
        if cause in earlier and trials[1] < trials[0]:
            others = old.cell.groups.keys() - mended - set(cause.cases)
            elsewhere = contrast(old.cell.where(case=others), new.cell.where(case=others))
        yield CauseChange(cause, (old.cell, new.cell), trials, state, elsewhere)


def _is_among(cause: Cause, others: Sequence[Cause]) -> bool:
    """An agreement is one cause, though its sides round the value differently."""
    return any(
        each.fault == cause.fault or (each.cause == cause.cause == AGREEMENT and each.cases == cause.cases)
        for each in others
    )


def _state(cause: Cause, old: _Side, new: _Side) -> State:
    before, after = old.having(cause), new.having(cause)
    if before and after:
        return "stayed"
    if not (new if before else old).rules_out(cause, {each.case.id for each in (*before, *after)}):
        return "unclear"
    return "went" if before else "came"
