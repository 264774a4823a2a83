"""What each condition adds to the one before it, in score, cost and time."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from operator import attrgetter
from statistics import fmean
from typing import TYPE_CHECKING, Any

from leadline.core.agents import is_offline
from leadline.core.findings import Figure, Findings, Section, Table
from leadline.core.grouping import grouped
from leadline.core.results import CORRECT
from leadline.report.cells import CellResults
from leadline.report.means import draw_estimate
from leadline.report.palette import styles
from leadline.report.tables import percent, points, ratio
from leadline.stats import paired
from leadline.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True)
class Rung:
    agent: str
    before: str
    after: str
    cases: int
    score_before: float
    score_after: float
    gain: Estimate
    verdict: paired.ChangeVerdict
    cost_ratio: Estimate | None
    time_ratio: Estimate | None

    @property
    def step(self) -> str:
        return f"{self.before} → {self.after}"


def ladder_findings(cells: Sequence[CellResults], score: str = CORRECT, title: str = "accuracy") -> Findings:
    """`cells` are in the order of their conditions, and `score` is a share."""
    steps = (step for same in grouped(cells, lambda cell: cell.agent).values() for step in pairwise(same))
    rungs = [rung for step in steps if (rung := _rung(*step, score))]
    if not rungs:
        return Findings("", [])
    rows = [
        {
            "agent": each.agent,
            "step": each.step,
            "cases": each.cases,
            title: f"{percent(each.score_before)} → {percent(each.score_after)}",
            "gain, points": points(each.gain),
            "verdict": each.verdict,
            "cost": ratio(each.cost_ratio),
            "time": ratio(each.time_ratio),
        }
        for each in rungs
    ]
    caption = "What each step adds to the one before, paired by case, with 95% intervals."
    size = (9, 1.3 + 0.2 * len(rungs) + 0.25 * len({each.step for each in rungs}))
    figure = Figure(
        "ladder", f"{caption} A filled mark is a change beyond noise.", partial(_draw, rungs, title), size
    )
    table = Table.of("The same in numbers. Cost and time are ratios.", rows)
    numbers: dict[str, Any] = {"ladder": list(map(asdict, rungs))}
    return Findings("", [Section("What each step adds", [figure, table])], numbers)


def _rung(before: CellResults, after: CellResults, score: str) -> Rung | None:
    if not (pairs := before.paired_with(after, score)).groups:
        return None
    cost = time = None
    if not is_offline(after.contestant.role):
        cost = paired.paired_ratio(*before.paired_with(after, attrgetter("cost_usd")))
        time = paired.paired_ratio(*before.paired_with(after, attrgetter("seconds")))
    means = fmean(pairs.before), fmean(pairs.after)
    gain, verdict = paired.paired_difference(*pairs), paired.verdict(*pairs)
    return Rung(
        after.agent, before.condition, after.condition, len(pairs.groups), *means, gain, verdict, cost, time
    )


def _draw(rungs: Sequence[Rung], title: str, canvas: "Canvas") -> None:
    ratios = [name for name in ("cost_ratio", "time_ratio") if any(getattr(each, name) for each in rungs)]
    widths = [2, *[1] * len(ratios)]
    gains, *others = canvas.subplots(1, len(widths), sharey=True, squeeze=False, width_ratios=widths)[0]
    steps, looks = list(dict.fromkeys(each.step for each in rungs)), styles(each.agent for each in rungs)
    for each in rungs:
        lane = (list(looks).index(each.agent) - (len(looks) - 1) / 2) * min(0.2, 0.7 / len(looks))
        place, look = steps.index(each.step) + lane, looks[each.agent]
        draw_estimate(gains, each.gain, place, look, filled=each.verdict in ("higher", "lower"))
        for axes, name in zip(others, ratios, strict=True):
            if found := getattr(each, name):
                draw_estimate(axes, found, place, look, filled=found.excludes(1))
    gains.axvline(0, color="#8a939b")
    gains.set(xlabel=f"gain in {title}, points", ylim=(len(steps) - 0.5, -0.5))
    gains.xaxis.set_major_formatter(lambda value, _: f"{100 * value:+z.0f}" if value else "0")
    gains.set_yticks(range(len(steps)), [step.replace(" → ", "\n→ ") for step in steps])
    for axes, name in zip(others, ratios, strict=True):
        axes.axvline(1, color="#8a939b")
        axes.set_xscale("log", base=2)
        low, high = axes.get_xlim()
        axes.set(xlabel=name.replace("_", " "), xlim=(min(low, 0.45), max(high, 2.2)))
        axes.xaxis.set_major_formatter("{x:.3g}×")
        axes.xaxis.get_major_locator().set_params(numticks=4)
    for axes in (gains, *others):
        axes.grid(axis="x")
    keys = [
        gains.plot([], marker=marker, color=colour, label=name)[0] for name, (colour, marker) in looks.items()
    ]
    canvas.legend(handles=keys, loc="outside lower center", ncols=min(len(looks), 3))
