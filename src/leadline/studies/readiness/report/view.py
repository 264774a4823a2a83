"""A readiness study's results, arranged as the report reads them."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from leadline.core.agents import is_offline
from leadline.core.cells import ADDITIONS
from leadline.core.plans import by_cell
from leadline.core.results import DOUBTFUL, Result
from leadline.report.cells import CellResults
from leadline.stats import paired
from leadline.stats.intervals import Estimate
from leadline.stats.summary import CellSummary, summarize
from leadline.studies.readiness.questions import Question
from leadline.studies.readiness.scoring import Reference

if TYPE_CHECKING:
    from leadline.studies.readiness.base import QuestionStudy

DATA_ORDER = ("none", "raw", "release", "documented")
USUAL_CONDITIONS = ("closed", "raw", "release", "documented")
STEPS = (("raw", "release"), ("release", "documented"))
"""The gain from integration, and the gain from documentation."""


@dataclass
class CellView(CellResults):
    summary: CellSummary
    marked: list[Result]
    """The results that are right or wrong."""

    def __post_init__(self) -> None:
        super().__init__(self.summary.cell, self.marked)

    @property
    def data(self) -> str:
        return str(self.summary.cell.setting["data"])

    @property
    def is_own(self) -> bool:
        """It has skills, servers or metadata."""
        return any(key in self.cell.setting for key in ADDITIONS)

    @property
    def accuracy(self) -> float | None:
        return share(self.marked)

    @property
    def superseded(self) -> bool:
        return self.contestant.superseded

    @property
    def questions(self) -> set[str]:
        return set(self.by_case)

    def on(self, questions: set[str], study: "QuestionStudy[Any]") -> "CellView":
        kept = [result for result in self.marked if result.case.id in questions]
        return CellView(summarize(study, kept), kept)

    def of_tier(self, tier: str | None) -> list[Result]:
        return [result for result in self.marked if tier in (None, result.case.tags["tier"])]

    def of_question(self, question: str) -> list[Result]:
        return self.by_case.get(question, [])


@dataclass(frozen=True)
class Gain:
    """One agent under two conditions, paired by question."""

    before: CellView
    after: CellView
    pairs: paired.Pairs

    @cached_property
    def accuracy(self) -> Estimate:
        return paired.paired_difference(*self.pairs)

    @cached_property
    def verdict(self) -> paired.ChangeVerdict:
        at_best = self.before.paired_with(self.after, lambda each: each.value(DOUBTFUL) or each.value())
        return paired.verdict(*self.pairs, undecided=paired.rests_on_doubts(self.pairs, at_best))

    @property
    def cost_cut(self) -> float | None:
        return self._cut(lambda result: result.cost_usd, statistics.fmean)

    @property
    def time_cut(self) -> float | None:
        return (
            None if self.before.summary.offline else self._cut(lambda each: each.seconds, statistics.median)
        )

    def ratio(self, measure: Callable[[Result], float | None]) -> Estimate | None:
        pairs = self.before.paired_with(self.after, measure)
        return None if self.before.summary.offline else paired.paired_ratio(*pairs)

    def _cut(
        self, measure: Callable[[Result], float | None], middle: Callable[[list[float]], float]
    ) -> float | None:
        before, after = (
            [value for case, value in one.values(measure) if case in other.by_case]
            for one, other in ((self.before, self.after), (self.after, self.before))
        )
        return 1 - middle(after) / middle(before) if before and after and middle(before) else None


class View:
    def __init__(self, study: "QuestionStudy[Any]", results: Sequence[Result]) -> None:
        self.study = study
        self.results = results
        cells = [
            CellView(summarize(study, cell), [result for result in cell if result.value() is not None])
            for cell in by_cell(results)
        ]
        self.agents = list(dict.fromkeys(cell.agent for cell in cells))
        listed = [
            *study.config.conditions,
            *(name for each in study.config.models for name in each.conditions or ()),
        ]

        def rung(cell: CellView) -> tuple[int, int, bool]:
            name = cell.condition.partition("@")[0]
            if name in USUAL_CONDITIONS:
                return 0, USUAL_CONDITIONS.index(name), cell.is_own
            place = listed.index(name) if name in listed else len(listed) + DATA_ORDER.index(cell.data)
            return 1, place, name == cell.condition

        ordered = sorted(cells, key=rung)
        self.cells = sorted(ordered, key=lambda cell: self.agents.index(cell.agent))
        self.conditions = list(dict.fromkeys(cell.condition for cell in ordered))
        asked = {result.case.id for result in results}
        self.asked = [pair for pair in study.answer_key.values() if pair[0].id in asked]
        self.tiers = list(dict.fromkeys(question.tier for question, _ in self.asked))

    @property
    def shown(self) -> list[tuple[Question, Reference]]:
        """The questions that may be named, by tier. Those held out appear only in totals."""
        shown = [pair for pair in self.asked if not pair[0].held_out]
        return sorted(shown, key=lambda pair: self.tiers.index(pair[0].tier))

    @property
    def subjects(self) -> list[CellView]:
        """The cells that the summary speaks of: those of real agents, or else those of the baselines."""
        marked = [cell for cell in self.cells if cell.marked]
        marked = [cell for cell in marked if not cell.superseded] or marked
        real = [cell for cell in marked if not is_offline(cell.contestant.role)]
        return real or [cell for cell in marked if cell.contestant.role == "baseline"] or marked

    def gains(self, before: str, after: str) -> list[Gain]:
        gains = [
            Gain(one, other, one.paired_with(other))
            for one in self.subjects
            for other in self.subjects
            if (one.agent, one.data, other.data) == (other.agent, before, after)
            and not (one.is_own or other.is_own)
        ]
        return [gain for gain in gains if gain.pairs.groups]


def share(results: Sequence[Result]) -> float | None:
    """Accuracy, in which each question weighs the same whatever its repeats."""
    means = paired.case_means((result.case.id, result.value() or 0.0) for result in results)
    return statistics.fmean(means.values()) if means else None


def right(results: Sequence[Result]) -> int:
    return sum(result.value() == 1 for result in results)
