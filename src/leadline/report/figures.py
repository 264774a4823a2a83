"""The three figures that reports are made of: points with intervals, lines, and a heat map."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Literal

import numpy as np

from leadline.core.findings import Figure
from leadline.core.grouping import grouped
from leadline.stats.intervals import Estimate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

Scale = Literal["share", "number", "amount", "points", "change", "ratio"]
"""What an axis shows. An `amount` starts at 0. `points` is a change in a share, and `change` in a number."""
Style = tuple[str, str]

COLOURS = ("#7b68b5", "#d55e00", "#0a66a3", "#009e73", "#c9a100", "#cc79a7", "#56b4e9", "#444444")
"""Readers with colour blindness can tell these apart. Each has a marker too, for print."""
MARKERS = ("s", "^", "o", "D", "v", "P", "X", "*")
GREY = "#8a939b"
LEGEND_CHARACTERS = 90
"""The text that fits on one line of a legend, beside its markers."""
MOST_NAMED_PLACES = 16
MOST_NAMED_ROWS = 200


@dataclass(frozen=True)
class Dot:
    """One estimate in a figure. Places and series are drawn in the order in which they first appear."""

    panel: str
    place: str
    """Its row among points, or its position along the lines."""
    series: str
    """Gives its colour, and its name in the legend."""
    estimate: Estimate
    hollow: bool = False
    singles: Sequence[float] = ()
    """The values behind the estimate. Lines show them as specks."""


def styles(names: Iterable[str]) -> dict[str, Style]:
    """A colour and a marker for each name, in order of first appearance."""
    return dict(zip(dict.fromkeys(names), cycle(zip(COLOURS, MARKERS, strict=True))))


def points_figure(
    name: str, caption: str, dots: Sequence[Dot], panels: Mapping[str, Scale], series: Sequence[str] = ()
) -> Figure:
    """Estimates with their intervals, a row for each place. `series` sets their order in the legend."""
    rows = list(dict.fromkeys(dot.place for dot in dots))
    looks = styles([*series, *(dot.series for dot in dots)])
    width = LEGEND_CHARACTERS // max(len(panels), 1)  # Of a panel's title.

    def draw(canvas: "Canvas") -> None:
        for axes, (title, scale) in zip(_side_by_side(canvas, len(panels)), panels.items(), strict=True):
            for dot in (dot for dot in dots if dot.panel == title):
                row, found = rows.index(dot.place) + _lane(dot, looks, 0.2), dot.estimate
                if found.low is not None and found.high is not None:
                    axes.plot([found.low, found.high], [row, row], color=looks[dot.series][0], alpha=0.6)
                _draw_marker(axes, found.value, row, looks[dot.series], hollow=dot.hollow)
            for row in range(0, len(rows), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", zorder=0)
            lines = (textwrap.fill(line, width, break_long_words=False) for line in title.splitlines())
            axes.set(title="\n".join(lines), ylim=(max(len(rows), 1) - 0.5, -0.5), yticks=[])
            _scale_across(axes, scale)
        canvas.axes[0].set_yticks(range(len(rows)), rows)
        canvas.axes[0].tick_params(left=False)
        draw_legend(canvas, looks)

    height = 1.3 + len(rows) * max(0.4, 0.17 * len(looks))
    return Figure(name, caption, draw, (min(10, 5 + 2 * len(panels)), height))


def lines_figure(
    name: str,
    caption: str,
    dots: Sequence[Dot],
    labels: tuple[str, str],
    *,
    joined: bool = True,
    scales: Mapping[str, Scale] | None = None,
    dividers: Mapping[str, str] | None = None,
) -> Figure:
    """Each series over the places, with its intervals. `labels` name the x and the y axis.

    `scales` is by panel. `dividers` puts a dotted line, with its label, before some places.
    """
    places, looks = list(dict.fromkeys(dot.place for dot in dots)), styles(dot.series for dot in dots)
    panels = grouped(dots, lambda dot: dot.panel) or {"": []}
    crowded = sum(map(len, places)) * len(panels) > 60
    # Too many places to name are named at intervals, from the last, and a divider's label is not repeated.
    stride = -(-len(places) // MOST_NAMED_PLACES) or 1

    def draw(canvas: "Canvas") -> None:
        for axes, (title, shown) in zip(_side_by_side(canvas, len(panels)), panels.items(), strict=True):
            for series, line in grouped(shown, lambda dot: dot.series).items():
                at = {places.index(dot.place) + _lane(dot, looks, 0.05): dot for dot in line}
                _draw_line(axes, dict(sorted(at.items())), looks[series], joined=joined)
            last = ""
            for place, label in (dividers or {}).items():
                _draw_divider(axes, places.index(place) - 0.5, "" if stride > 1 and label == last else label)
                last = label
            ticks, names = range(len(places))[::-stride], places[::-stride]
            axes.set_xticks(ticks, names, rotation=30 * crowded, ha="right" if crowded else "center")
            axes.set(title=title, xlabel=labels[0], ylabel=labels[1], xlim=(-0.5, max(len(places), 1) - 0.5))
            _scale_up(axes, (scales or {}).get(title, "number"))
        draw_legend(canvas, looks)

    return Figure(name, caption, draw, (max(8, 4.6 * len(panels)), 4.4))


def heat_map(name: str, caption: str, panels: Mapping[str, "pd.DataFrame"], label: str) -> Figure:
    """Shares as colours, and NaN as white. The panels have the same rows, and `label` names the colours."""
    rows = [str(row) for row in next(iter(panels.values())).index]
    widths = [len(grid.columns) for grid in panels.values()]
    stride = -(-len(rows) // MOST_NAMED_ROWS)  # Too many rows to name are named at intervals.

    def draw(canvas: "Canvas") -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("shares", ["#d55e00", "#f0d58c", "#0a66a3"])
        each_axes = canvas.subplots(1, len(panels), squeeze=False, width_ratios=widths)[0]
        for axes, (title, grid) in zip(each_axes, panels.items(), strict=True):
            edges = "white" if stride == 1 else "none"
            mesh = axes.pcolormesh(grid.to_numpy(float), cmap=shades, vmin=0, vmax=1, ec=edges, lw=0.8)
            middles = np.arange(len(grid.columns)) + 0.5
            axes.set_xticks(middles, grid.columns, rotation=40, ha="right", fontsize=8.5)
            axes.set(title=title, ylim=(len(rows), 0), yticks=[])
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        each_axes[0].set_yticks(np.arange(0, len(rows), stride) + 0.5, rows[::stride], fontsize=8.5)
        canvas.colorbar(mesh, ax=each_axes, shrink=0.4, label=label, ticks=[0, 0.5, 1], format="{x:.0%}")

    return Figure(name, caption, draw, (min(10, 4 + 0.55 * sum(widths)), 2.2 + 0.2 * len(rows) / stride))


def draw_legend(canvas: "Canvas", looks: Mapping[str, Style]) -> None:
    from matplotlib.lines import Line2D

    if any(looks):
        keys = [Line2D([], [], color=colour, marker=marker) for colour, marker in looks.values()]
        columns = max(1, min(5, LEGEND_CHARACTERS // (8 + max(map(len, looks)))))
        canvas.legend(keys, looks, loc="outside lower center", ncols=columns)


def _side_by_side(canvas: "Canvas", count: int) -> Sequence["Axes"]:
    # The panels share no axis, as each would then make every tick, and ticks are the slowest part.
    return list(canvas.subplots(1, count, squeeze=False)[0])


def _lane(dot: Dot, looks: Mapping[str, Style], gap: float) -> float:
    """How far its series stands from the middle of a place, so that intervals do not overlap."""
    return (list(looks).index(dot.series) - (len(looks) - 1) / 2) * min(gap, 0.8 / len(looks))


def _draw_marker(axes: "Axes", x: float, y: float, look: Style, *, hollow: bool) -> None:
    colour, marker = look
    axes.plot(x, y, marker=marker, color=colour, markerfacecolor="white" if hollow else colour)


def _draw_line(axes: "Axes", dots: Mapping[float, Dot], look: Style, *, joined: bool) -> None:
    if joined:
        axes.plot(list(dots), [dot.estimate.value for dot in dots.values()], color=look[0], linewidth=1.2)
    for x, dot in dots.items():
        if dot.singles:
            axes.plot([x] * len(dot.singles), dot.singles, ".", color=look[0], alpha=0.45, markersize=5)
        if dot.estimate.low is not None and dot.estimate.high is not None:
            axes.plot([x, x], [dot.estimate.low, dot.estimate.high], color=look[0], linewidth=1.2)
        _draw_marker(axes, x, dot.estimate.value, look, hollow=dot.hollow)


def _draw_divider(axes: "Axes", x: float, label: str) -> None:
    axes.axvline(x, color=GREY, linestyle=":")
    axes.text(x, 0.02, f" {label}", rotation=90, ha="right", fontsize=8, transform=axes.get_xaxis_transform())


def _scale_up(axes: "Axes", scale: Scale) -> None:
    if scale == "share":
        axes.set_ylim(-0.04, 1.04)
        axes.yaxis.set_major_formatter("{x:.0%}")
    elif scale == "amount":
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.grid(axis="y")


def _scale_across(axes: "Axes", scale: Scale) -> None:
    if scale == "share":
        axes.set(xlim=(-0.08, 1.08), xticks=[0, 0.5, 1])
        axes.xaxis.set_major_formatter("{x:.0%}")
    elif scale == "points":
        axes.axvline(0, color=GREY)
        axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:+z.0f}" if value else "0")
    elif scale == "change":
        axes.axvline(0, color=GREY)
    elif scale == "ratio":
        axes.axvline(1, color=GREY)
        axes.set_xscale("log", base=2)
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, 0.45), max(high, 2.2))
        axes.xaxis.set_major_formatter("{x:.3g}×")
        axes.locator_params(axis="x", numticks=4)
    axes.tick_params(axis="x", labelsize=8.5)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
