"""One cell's numbers, as `run`, the metrics files and MLflow show them. It loads no pandas."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.plans import AnyStudy
from leadline.core.records import Json, Usage
from leadline.core.results import CORRECT, DOUBTFUL, RULED_BY_MODEL, Result
from leadline.stats.efforts import effort_used
from leadline.stats.intervals import UNIT, Bounds, Estimate, mean_interval
from leadline.stats.paired import case_means

COUNTS = (
    *("planned", "scored", "errors", "missing", "limits", "scorer_errors", "unsandboxed"),
    *("refusals", "out_of_tokens", "replayed", "withheld", "redone", "clashes", "cut_off"),
    *(DOUBTFUL, RULED_BY_MODEL),
)
REFUSED = ("refusal", "content_filter")
OUT_OF_TOKENS = ("max_tokens", "length", "max_output_tokens")
"""Stop reasons, in each provider's words."""


@dataclass(frozen=True)
class CellSummary:
    cell: Cell
    planned: int
    scored: int
    errors: int
    missing: int
    limits: int
    """Scored trials in which the agent used up its own time, turns or money."""
    scorer_errors: int
    scores: dict[str, Estimate | None]
    """Each score's mean over the cases that it applies to; None if it applies to none."""
    accuracy_bounds: tuple[float, float] | None
    """Accuracy over all planned trials, if every unscored or doubtful one were wrong, or right."""
    usage: Usage
    """The total, with trials that ended in an error."""
    cost_usd: float | None
    """The same in dollars; None if any trial's cost is unknown."""
    mean_cost_usd: float | None
    median_seconds: float | None
    unsandboxed: int
    refusals: int = 0
    out_of_tokens: int = 0
    """Trials whose last reply reached `max_tokens`."""
    replayed: int = 0
    """Trials with replies from another release's."""
    withheld: int = 0
    """Trials that ended, and are not scored until the rest of the replay has."""
    spent_usd: float | None = None
    """`cost_usd` without the replayed replies, which count where they were bought."""
    redone: int = 0
    """Earlier attempts that `redo=` has replaced."""
    clashes: int = 0
    """Results that another clone also paid for, which are not scored."""
    cut_off: int = 0
    """Trials whose last call was cut at the time limit, before its tokens were counted."""
    doubtful: int = 0
    """Marks that could go either way. They count as not right."""
    ruled_by_model: int = 0
    effort_used: str = "default"
    """The level that was really sent, or that the provider is known to use when none is."""

    @property
    def complete(self) -> bool:
        return self.scored == self.planned and not self.scorer_errors

    @property
    def offline(self) -> bool:
        return is_offline(self.cell.contestant.role)

    def to_json(self) -> dict[str, Any]:
        accuracy = self.scores.get(CORRECT)
        return {
            **self.cell.labels,
            "role": self.cell.contestant.role,
            **({} if self.offline else {"effort_used": self.effort_used}),
            "complete": self.complete,
            **{name: getattr(self, name) for name in COUNTS},
            "accuracy": accuracy.value if accuracy else None,
            "accuracy_bounds": self.accuracy_bounds,
            "scores": {name: asdict(mean) if mean else None for name, mean in self.scores.items()},
            "cost_usd": self.cost_usd,
            "spent_usd": self.spent_usd,
            "mean_cost_usd": self.mean_cost_usd,
            "median_seconds": None if self.offline else self.median_seconds,
            "tokens": self.usage.model_dump(exclude={"usd"}),
        }


def summarize(study: AnyStudy, results: Sequence[Result]) -> CellSummary:
    statuses = Counter(result.status for result in results)
    complete = [result for result in results if result.complete]
    names = dict.fromkeys([*study.headline, *(name for result in complete for name in result.grade.scores)])
    seconds = [result.seconds for result in complete if result.seconds is not None]
    costs = [usd for result in complete if (usd := result.cost_usd) is not None]
    usage = sum((result.usage for result in results), Usage())
    last = [_last_replies(result) for result in complete]
    stages = [stage for result in results for stage in result.stages]
    same_redo = [each.redo == stage.record.redo for stage in stages if stage.record for each in stage.others]
    is_priced = all(result.cost_usd is not None for result in results)
    return CellSummary(
        cell=results[0].cell,
        planned=len(results),
        scored=sum(not _unmarked(result) for result in results),
        errors=statuses["error"],
        missing=statuses["missing"],
        limits=statuses["limit"],
        scorer_errors=sum(any(score.error for score in result.grade.scores.values()) for result in complete),
        scores={name: _score_mean(study, complete, name) for name in names},
        accuracy_bounds=accuracy_bounds(
            (each.case.id, None if _unmarked(each) or each.value(DOUBTFUL) else each.value())
            for each in results
            if _unmarked(each) or each.value() is not None
        ),
        usage=usage,
        cost_usd=usage.usd if is_priced else None,
        spent_usd=sum(result.spent_usd or 0.0 for result in results) if is_priced else None,
        mean_cost_usd=statistics.fmean(costs) if costs else None,
        median_seconds=statistics.median(seconds) if seconds else None,
        unsandboxed=sum(
            any(record.environment.get("sandbox") == "none" for record in result.records)
            for result in results
        ),
        refusals=sum(any(map(_is_refusal, one)) for one in last),
        out_of_tokens=sum(any(each.get("stop_reason") in OUT_OF_TOKENS for each in one) for one in last),
        replayed=sum(result.replayed for result in results if result.complete or result.withheld),
        withheld=sum(result.withheld for result in results),
        redone=same_redo.count(False),
        clashes=same_redo.count(True),
        cut_off=sum(_was_cut_off(result) for result in complete if result.status == "limit"),
        doubtful=sum(result.value(DOUBTFUL) == 1 for result in results),
        ruled_by_model=sum(result.value(RULED_BY_MODEL) == 1 for result in results),
        effort_used=effort_used(
            results[0].cell.contestant, (each for one in results for each in one.records)
        ),
    )


def _last_replies(result: Result) -> list[Json]:
    """The details of the model's last reply in each of a result's trials."""
    trials = ([step for step in each.outcome.transcript if step.kind == "model"] for each in result.records)
    return [replies[-1].details for replies in trials if replies]


def _was_cut_off(result: Result) -> bool:
    return any(step.details.get("unsettled") for each in result.records for step in each.outcome.transcript)


def _is_refusal(reply: Json) -> bool:
    return reply.get("stop_reason") in REFUSED or "refusal" in reply


def _score_mean(study: AnyStudy, results: Sequence[Result], name: str) -> Estimate | None:
    trials = ((each.case.id, each.case.group, each.value(name)) for each in results)
    return mean_over_cases(trials, study.score_ranges.get(name, UNIT), study.score_limits.get(name))


def within(mean: Estimate | None, limits: Bounds | None) -> Estimate | None:
    """The estimate with its interval cut at the limits, which the score cannot pass."""
    if not (mean and limits) or mean.low is None or mean.high is None:
        return mean
    return replace(mean, low=max(mean.low, limits[0]), high=min(mean.high, limits[1]))


def mean_over_cases(
    trials: Iterable[tuple[str, str, float | None]],
    bounds: Bounds | None = UNIT,
    limits: Bounds | None = None,
) -> Estimate | None:
    """From each trial's case, group and value. Cases weigh the same, and `n` counts the values."""
    scored = [((case, group), value) for case, group, value in trials if value is not None]
    if not (means := case_means(scored)):
        return None
    mean = mean_interval([*means.values()], [group for _, group in means], bounds)
    return within(replace(mean, n=len(scored)), limits)


def is_share(study: AnyStudy, results: Sequence[Result], name: str) -> bool:
    """Whether a score reads as a percentage: it has no declared range, and no value outside 0 to 1."""
    return name not in study.score_ranges and all(0 <= (result.value(name) or 0) <= 1 for result in results)


def _unmarked(result: Result) -> bool:
    correct = result.grade.scores.get(CORRECT)
    return not result.complete or bool(correct and correct.error)


def accuracy_bounds(marks: Iterable[tuple[str, float | None]]) -> tuple[float, float] | None:
    """From each trial's case and mark: the accuracy if every mark that is None were wrong, or right."""
    if not (trials := list(marks)):
        return None
    low, high = (
        case_means((case, guess if mark is None else mark) for case, mark in trials) for guess in (0.0, 1.0)
    )
    return statistics.fmean(low.values()), statistics.fmean(high.values())
