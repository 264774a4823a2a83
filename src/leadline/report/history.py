"""A history for people: its table, its figure, and the section that leads a report."""

from functools import partial
from typing import TYPE_CHECKING

from leadline.core.agents import is_offline
from leadline.core.findings import Block, Bullets, Figure, Findings, Paragraph, Section, Table
from leadline.core.grouping import grouped
from leadline.core.phrases import counted
from leadline.report.palette import styles
from leadline.report.spreadsheets import csv_text
from leadline.report.tables import agent_name, dollars, with_doubts, with_interval
from leadline.results.history import History, Point
from leadline.stats.efforts import effort_label
from leadline.stats.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

DIGITS = 6
MOST_SENTENCES = 4


def history_table(history: History, *, commits: bool = True) -> Table:
    rows = [
        {
            "version": point.version,
            **({"commit": (point.commit or "")[:7]} if commits else {}),
            "agent": _agent(point),
            "condition": point.condition,
            history.title: _value(history, point, interval=True),
            "cases": point.cases,
            "cost": dollars(point.cost_usd),
            "verdict": point.verdict or "",
            "also changed": ", ".join(point.changed),
        }
        for series in _series(history).values()
        for point in series
    ]
    return Table.of(f"{history.study}: means with 95% intervals. A verdict is against the row above.", rows)


def history_figure(history: History) -> Figure:
    caption = (
        f"{history.title.capitalize()} at each version, with 95% intervals. A hollow mark is an undecided "
        "change, and a dotted line shows where something else changed too."
    )
    return Figure("history", caption, partial(_draw, history), (8, 5.2 if _is_paid(history) else 4))


def history_findings(history: History) -> Findings | None:
    """What leads a report. It names no commit, so that a report is the same once it is committed."""
    if all(len(series) < 2 for series in _series(history).values()):
        return None
    steps = [(series[-2], series[-1]) for series in _series(history).values() if len(series) > 1]
    steps.sort(key=lambda step: (is_offline(step[1].role), -abs(step[1].value - step[0].value)))
    told = [*steps[:1], *((old, new) for old, new in steps[1:MOST_SENTENCES] if old.value != new.value)]
    sentences = [
        f"From {old.version} to {new.version}, {history.title} for "
        f"{_agent(new)} in the {new.condition} condition went from "
        f"{_value(history, old)} to {_value(history, new)} on "
        f"{counted(new.cases, 'case')}: {new.verdict or 'not comparable'}."
        for old, new in told
    ]
    blocks: list[Block] = [Paragraph(" ".join(sentences), quote=True)] if sentences else []
    blocks += [history_figure(history), history_table(history, commits=False)]
    blocks += [Bullets(history.warnings)] if history.warnings else []
    points = [
        {name: value for name, value in vars(point).items() if name != "commit"} for point in history.points
    ]
    return Findings("", [Section("History", blocks)], {"history": list(points)})


def history_csv(history: History) -> str:
    rows = [
        {"step": history.names.index(point.version) + 1, "version": point.version, "cell": name}
        | {"score": round(point.value, DIGITS)}
        for name, series in _series(history).items()
        for point in series
    ]
    return csv_text(["step", "version", "cell", "score"], rows)


def _series(history: History) -> dict[str, list[Point]]:
    return grouped(history.points, lambda each: f"{_agent(each)}, {each.condition}")


def _value(history: History, point: Point, *, interval: bool = False) -> str:
    low, high = (point.low, point.high) if interval else (None, None)
    text = with_interval(Estimate(point.value, low, high, point.cases, 0), as_percent=history.is_share)
    return with_doubts(text, point.doubtful, point.accuracy_bounds)


def _is_paid(history: History) -> bool:
    return any(point.cost_usd for point in history.points)


def _draw(history: History, canvas: "Canvas") -> None:
    heights = [3, 1.3] if _is_paid(history) else [1]
    scores, *costs = canvas.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    names, series = history.names, _series(history)
    dodge = min(0.04, 0.4 / len(series))
    for lane, (name, (colour, marker)) in enumerate(styles(series).items()):
        points = series[name]
        places = [names.index(each.version) + dodge * (lane - (len(series) - 1) / 2) for each in points]
        scores.plot(places, [each.value for each in points], marker=marker, color=colour, label=name)
        for place, point in zip(places, points, strict=True):
            if point.low is not None and point.high is not None:
                scores.vlines(place, point.low, point.high, colour, alpha=0.45)
            if point.verdict == "undecided":
                scores.plot(place, point.value, marker=marker, color=colour, markerfacecolor="white")
        for axes in costs:
            axes.plot(places, [each.cost_usd for each in points], marker=marker, color=colour)
    for version, points in grouped(history.points, lambda each: each.version).items():
        if changed := dict.fromkeys(name for point in points for name in point.changed):
            place = names.index(version) - 0.5
            scores.axvline(place, color="#8a939b", linestyle=":")
            label = "\n".join(changed)
            scores.text(place, 1.01, label, ha="center", fontsize=8, transform=scores.get_xaxis_transform())
    scores.set(ylabel=history.title, xlim=(-0.4, len(names) - 0.6))
    if history.is_share:
        scores.set_ylim(-0.04, 1.04)
        scores.yaxis.set_major_formatter("{x:.0%}")
    for axes in costs:
        axes.set(ylabel="cost (USD)", ylim=(0, None))
    for axes in (scores, *costs):
        axes.grid(axis="y")
    crowded = sum(map(len, names)) > 60
    (costs or [scores])[0].set_xticks(
        range(len(names)), names, rotation=30 * crowded, ha="right" if crowded else "center"
    )
    canvas.legend(*scores.get_legend_handles_labels(), loc="outside lower center", ncols=min(len(series), 2))


def _agent(point: Point) -> str:
    return agent_name(point.model, effort_label(point.effort, point.effort_used), point.role)
