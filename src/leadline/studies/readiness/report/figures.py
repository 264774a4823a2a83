"""The report's figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from leadline.core.findings import Figure
from leadline.report.cells import spread
from leadline.report.palette import styles
from leadline.studies.readiness.report.view import USUAL_CONDITIONS, CellView, Gain, View, share

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

MOST_NAMED_ROWS = 200
LEGEND_CHARACTERS = 100
"""The text that fits on one line, beside its markers."""
Measure = Callable[[CellView], float | None]


def _cost(cell: CellView) -> float | None:
    return cell.summary.mean_cost_usd


def _minutes(cell: CellView) -> float | None:
    seconds = cell.summary.median_seconds
    return None if cell.summary.offline or seconds is None else seconds / 60


def headline(view: View) -> Figure:
    def draw(canvas: "Canvas") -> None:
        tiers = [None, *view.tiers]
        panels = canvas.subplots(1, len(tiers), sharey=True, squeeze=False)[0]
        for axes, tier in zip(panels, tiers, strict=True):
            _accuracy_panel(axes, view, tier)
        panels[0].set_yticks(range(len(view.agents)), view.agents)
        panels[0].set_ylim(len(view.agents) - 0.5, -0.5)
        canvas.supxlabel("% correct", fontsize=10)
        _legend(canvas, panels[0], view.conditions)

    caption = "Accuracy of each agent by condition, overall and by tier."
    if any(result.trial.repeat > 1 for result in view.results):
        caption += (
            " A point is the mean over repeats, and its bar runs from the lowest repeat to the highest."
        )
    return Figure("accuracy", caption, draw, (10, 1.4 + 0.5 * len(view.agents)))


def _accuracy_panel(axes: "Axes", view: View, tier: str | None) -> None:
    look = styles([*USUAL_CONDITIONS, *view.conditions])
    for cell in view.cells:
        results = cell.of_tier(tier)
        if (mean := share(results)) is None:
            continue
        colour, marker = look[cell.condition]
        lane = (view.conditions.index(cell.condition) + 0.5) / len(view.conditions) - 0.5
        y = view.agents.index(cell.agent) + 0.7 * lane
        if repeats := spread(results):
            axes.hlines(y, 100 * repeats.low, 100 * repeats.high, colour, linewidth=2, alpha=0.45)
        axes.plot(100 * mean, y, marker, color=colour, markersize=5.5, label=cell.condition)
    for row in range(0, len(view.agents), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", zorder=0)
    axes.set(title=tier or "all questions", xlim=(-7, 107), xticks=[0, 50, 100])
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def efficiency(gains: Sequence[Gain]) -> Figure | None:
    measures = {"mean USD per answer (log scale)": _cost, "median minutes per answer (log scale)": _minutes}
    drawable = {
        label: measure
        for label, measure in measures.items()
        if any(measure(gain.before) and measure(gain.after) for gain in gains)
    }

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(drawable), sharey=True, squeeze=False)[0]
        for axes, (label, measure) in zip(panels, drawable.items(), strict=True):
            _arrows(axes, gains, measure)
            axes.set_xlabel(label)
        panels[0].set_ylabel("% correct")
        _legend(canvas, panels[0], [gain.before.agent for gain in gains])

    caption = (
        "Each arrow runs from raw sources (hollow) to the release (filled). Up and to the left is better."
    )
    return Figure("efficiency", caption, draw, (10, 4)) if drawable else None


def _arrows(axes: "Axes", gains: Sequence[Gain], measure: Measure) -> None:
    look = styles(gain.before.agent for gain in gains)
    for gain in gains:
        before, after = measure(gain.before), measure(gain.after)
        if not (before and after):
            continue
        colour, marker = look[gain.before.agent]
        start, end = (before, 100 * (gain.before.accuracy or 0)), (after, 100 * (gain.after.accuracy or 0))
        axes.plot(*start, marker, color=colour, markerfacecolor="white", markersize=7)
        axes.plot(*end, marker, color=colour, markersize=7, label=gain.before.agent)
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 5, "shrinkB": 5, "alpha": 0.7}
        axes.annotate("", end, start, arrowprops=arrow)
    _plain_log_axis(axes)
    axes.margins(0.12)
    axes.grid()


def _plain_log_axis(axes: "Axes") -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())


def heat_map(view: View) -> Figure | None:
    questions = [question for question, _ in view.shown]
    starts = [row for row, each in enumerate(questions) if not row or each.tier != questions[row - 1].tier]
    columns = [[cell for cell in view.cells if cell.condition == condition] for condition in view.conditions]
    named = len(questions) <= MOST_NAMED_ROWS

    def draw(canvas: "Canvas") -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("right", ["#d55e00", "#f0d58c", "#0a66a3"])
        widths = [len(cells) for cells in columns]
        panels = canvas.subplots(1, len(columns), sharey=True, squeeze=False, width_ratios=widths)[0]
        for axes, cells in zip(panels, columns, strict=True):
            shares = [[share(cell.of_question(question.id)) for cell in cells] for question in questions]
            grid = [[math.nan if value is None else 100 * value for value in row] for row in shares]
            edges = "white" if named else "none"
            mesh = axes.pcolormesh(grid, cmap=shades, vmin=0, vmax=100, edgecolors=edges, linewidth=0.8)
            labels = [cell.agent for cell in cells]
            axes.set_xticks(
                [x + 0.5 for x in range(len(cells))], labels, rotation=40, ha="right", fontsize=8.5
            )
            axes.set_title(cells[0].condition)
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
            for row in starts[1:]:
                axes.axhline(row, color="white", linewidth=5 if named else 1)
        names = {row: each.id for row, each in enumerate(questions) if named}
        names |= {row: f"{questions[row].tier}   {questions[row].id}" for row in starts}
        panels[0].set_yticks([row + 0.5 for row in names], list(names.values()), fontsize=8.5)
        panels[0].invert_yaxis()
        canvas.colorbar(mesh, ax=panels, shrink=0.4, label="% of repeats correct")

    caption = "Each question by condition and agent. Orange is wrong, blue is right, and white is not run."
    height = 1.8 + 0.2 * len(questions) if named else 14
    width = min(10, 4 + 0.55 * len(view.cells))
    return Figure("questions", caption, draw, (width, height)) if questions else None


def release_lines(view: View, views: Mapping[str, View]) -> dict[str, dict[str, CellView]]:
    """For each of the report's cells, its results by release, on the questions that they all have."""
    lines = {}
    for cell in (cell for cell in view.cells if cell.data in ("release", "documented")):
        found = {
            release: other
            for release, each in views.items()
            for other in each.cells
            if other.marked and other.summary.cell.name == cell.summary.cell.name
        }
        shared = cell.questions.intersection(*(each.questions for each in found.values()))
        if shared and len(found) > 1:
            name = cell.agent if cell.condition == "release" else f"{cell.agent}, {cell.condition}"
            lines[name] = {release: each.on(shared, view.study) for release, each in found.items()}
    return lines


def across_releases(view: View, views: Mapping[str, View]) -> Figure | None:
    """A figure for your own pages. The report shows the study's history in its place."""
    lines = release_lines(view, views)
    measures: dict[str, Measure] = {"% correct": lambda cell: 100 * (cell.accuracy or 0)}
    if any(_cost(cell) for cells in lines.values() for cell in cells.values()):
        measures["mean USD per answer"] = _cost

    def draw(canvas: "Canvas") -> None:
        panels = canvas.subplots(1, len(measures), squeeze=False)[0]
        for axes, (label, measure) in zip(panels, measures.items(), strict=True):
            for name, (colour, marker) in styles(lines).items():
                places = [list(views).index(release) for release in lines[name]]
                values = [
                    math.nan if (value := measure(cell)) is None else value for cell in lines[name].values()
                ]
                axes.plot(places, values, marker=marker, color=colour, label=name, clip_on=False)
            axes.set_xticks(range(len(views)), list(views))
            axes.set(ylabel=label, xlabel="release", xlim=(-0.3, len(views) - 0.7))
            axes.set_ylim(0, 100 if axes is panels[0] else None)
            axes.grid(axis="y")
        _legend(canvas, panels[0], list(lines))

    caption = (
        "Each agent on each release, on the questions that it has answered on "
        "all of them. `leadline compare` gives the intervals."
    )
    return Figure("releases", caption, draw, (10, 3.6)) if lines else None


def _legend(canvas: "Canvas", axes: "Axes", order: Sequence[str]) -> None:
    handles = {line.get_label(): line for line in axes.get_lines()}
    names = [name for name in dict.fromkeys(order) if name in handles]
    if names:
        columns = max(1, min(5, LEGEND_CHARACTERS // max(map(len, names))))
        canvas.legend([handles[name] for name in names], names, loc="outside upper center", ncols=columns)
