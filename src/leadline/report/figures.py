"""The three figures that reports are made of: points with intervals, lines, and a heat map."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from math import ceil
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
Panel = tuple[str, "pd.DataFrame"]

COLOURS = ("#7b68b5", "#d55e00", "#0a66a3", "#009e73", "#c9a100", "#cc79a7", "#56b4e9", "#444444")
"""Readers with colour blindness can tell these apart. Each has a marker too, for print."""
MARKERS = ("s", "^", "o", "D", "v", "P", "X", "*")
GREY = "#8a939b"
WIDE, NARROW = 9, 3.8
"""Inches: the most that stays readable on A4, and a phone's screen. Each figure is drawn for both."""
CHARACTER = 0.085
"""About the width of one, in inches."""
LINE = 0.17
PANELS_ACROSS = 2
"""Of lines."""
NAMED_PLACES_AN_INCH = 3
MOST_NAMED_ROWS = 200
HEAT_COLUMN, KEY_HEIGHT = 0.18, 0.65
"""Inches: the narrowest column of a heat map, and its key of colours."""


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
    count = max(len(panels), 1)

    def names(width: float) -> list[str]:
        return [_wrapped(row, 0.4 * width) for row in rows]

    def draw(canvas: "Canvas") -> None:
        width = canvas.get_figwidth()
        across = 1 if width == NARROW else count
        room = (width - _inches(names(width))) / across
        for number, (axes, title) in enumerate(zip(_grid(canvas, count, across), panels, strict=False)):
            for dot in (dot for dot in dots if dot.panel == title):
                row, found = rows.index(dot.place) + _lane(dot, looks, 0.2), dot.estimate
                if found.low is not None and found.high is not None:
                    axes.plot([found.low, found.high], [row, row], color=looks[dot.series][0], alpha=0.6)
                _draw_marker(axes, found.value, row, looks[dot.series], hollow=dot.hollow)
            for row in range(0, len(rows), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", zorder=0)
            axes.set(title=_wrapped(title, room), ylim=(max(len(rows), 1) - 0.5, -0.5), yticks=[])
            _scale_across(axes, panels[title])
            if number % across == 0:
                axes.set_yticks(range(len(rows)), names(width))
                axes.tick_params(left=False)
        draw_legend(canvas, looks)

    def size(width: float, down: int) -> tuple[float, float]:
        row = max(0.4, LINE * len(looks), LINE * _most_lines(names(width)) + 0.1)
        return width, down * (0.9 + len(rows) * row) + _legend_height(looks, width)

    return Figure(name, caption, draw, size(min(WIDE, 5 + 2 * count), 1), size(NARROW, count))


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

    def across(width: float) -> int:
        return 1 if width == NARROW else min(len(panels), PANELS_ACROSS)

    def draw(canvas: "Canvas") -> None:
        width = canvas.get_figwidth()
        room = width / across(width) - 0.7
        # Too many places are named at intervals, from the last, and a divider's label is not repeated.
        stride = ceil(len(places) / min(16, NAMED_PLACES_AN_INCH * room)) or 1
        names = [_wrapped(place, 2) for place in places[::-stride]]
        crowded = _inches(names) * len(names) > room
        for axes, (title, shown) in zip(
            _grid(canvas, len(panels), across(width)), panels.items(), strict=True
        ):
            for series, line in grouped(shown, lambda dot: dot.series).items():
                at = {places.index(dot.place) + _lane(dot, looks, 0.05): dot for dot in line}
                _draw_line(axes, dict(sorted(at.items())), looks[series], joined=joined)
            last = ""
            for place, label in (dividers or {}).items():
                _draw_divider(axes, places.index(place) - 0.5, "" if stride > 1 and label == last else label)
                last = label
            ticks, side = range(len(places))[::-stride], "right" if crowded else "center"
            axes.set_xticks(ticks, names, fontsize=9, rotation=50 * crowded, ha=side, rotation_mode="anchor")
            axes.set(title=_wrapped(title, room), xlabel=labels[0], ylabel=labels[1])
            axes.set_xlim(-0.5, max(len(places), 1) - 0.5)
            _scale_up(axes, (scales or {}).get(title, "number"))
        draw_legend(canvas, looks)

    def size(width: float) -> tuple[float, float]:
        panel = (2.6 if width == NARROW else 3.2) + 0.6 * min(_inches(places), 2)
        return width, ceil(len(panels) / across(width)) * panel + _legend_height(looks, width)

    return Figure(name, caption, draw, size(8 if len(panels) == 1 else WIDE), size(NARROW))


def heat_map(name: str, caption: str, panels: Mapping[str, "pd.DataFrame"], label: str) -> Figure:
    """Shares as colours, and NaN as white. The panels have the same rows, and `label` names the colours."""
    rows = [str(row) for row in next(iter(panels.values())).index]
    stride = ceil(len(rows) / MOST_NAMED_ROWS)  # Too many rows to name are named at intervals.
    is_tall = len(rows) > 40  # Its columns are named at both ends.

    def names(width: float) -> list[str]:
        return [_wrapped(row, 2.3 if width == NARROW else 4.5) for row in rows[::stride]]

    def shelves(width: float) -> list[list[Panel]]:
        return _shelved(panels, width - 0.8 * _inches(names(width)) - 0.2)

    def draw(canvas: "Canvas") -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("shares", ["#d55e00", "#f0d58c", "#0a66a3"])
        width = canvas.get_figwidth()
        shelved = shelves(width)
        heights = [*[shelf_height(width)] * len(shelved), KEY_HEIGHT]
        *parts, key = canvas.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        for part, shelf in zip(parts, shelved, strict=True):
            each_axes = part.subplots(1, len(shelf), squeeze=False, width_ratios=[*map(_width_of, shelf)])[0]
            for axes, (title, grid) in zip(each_axes, shelf, strict=True):
                edges = "white" if stride == 1 else "none"
                mesh = axes.pcolormesh(grid.to_numpy(float), cmap=shades, vmin=0, vmax=1, ec=edges, lw=0.8)
                axes.set_xticks(np.arange(len(grid.columns)) + 0.5, grid.columns, rotation=90, fontsize=8.5)
                axes.set_title(title, fontsize=9)
                axes.set(ylim=(len(rows), 0), yticks=[])
                axes.tick_params(length=0, labeltop=is_tall)
                axes.spines[:].set_visible(False)
            each_axes[0].set_yticks(np.arange(0, len(rows), stride) + 0.5, names(width), fontsize=8.5)
        bar = key.add_axes((0.3, 0.75, 0.4, 0.15))
        key.colorbar(mesh, bar, orientation="horizontal", label=label, ticks=[0, 0.5, 1], format="{x:.0%}")

    def shelf_height(width: float) -> float:
        below = 0.8 * _inches(str(column) for grid in panels.values() for column in grid.columns)
        return 0.7 + below * (1 + is_tall) + (0.04 + 0.14 * _most_lines(names(width))) * len(rows) / stride

    def size(width: float) -> tuple[float, float]:
        return width, len(shelves(width)) * shelf_height(width) + KEY_HEIGHT

    columns = sum(len(grid.columns) for grid in panels.values())
    widest = min(WIDE, max(4, 0.8 * _inches(names(WIDE)) + 2) + 0.55 * columns)
    return Figure(name, caption, draw, size(widest), size(NARROW))


def _shelved(panels: Mapping[str, "pd.DataFrame"], room: float) -> list[list[Panel]]:
    """A heat map's panels, in as many rows as they need. One that is too wide by itself is cut."""
    most = max(1, int(room / HEAT_COLUMN) - 1)
    shelves: list[list[Panel]] = []
    for title, grid in panels.items():
        for start in range(0, len(grid.columns), most):
            panel = _wrapped(title, min(room, 1.6)), grid.iloc[:, start : start + most]
            if not shelves or sum(map(_width_of, [*shelves[-1], panel])) > room:
                shelves.append([])
            shelves[-1].append(panel)
    return shelves


def _width_of(panel: Panel) -> float:
    title, grid = panel
    return max(HEAT_COLUMN * len(grid.columns), 0.85 * _inches([title])) + 0.1


def draw_legend(canvas: "Canvas", looks: Mapping[str, Style]) -> None:
    from matplotlib.lines import Line2D

    if any(looks):
        keys = [Line2D([], [], color=colour, marker=marker) for colour, marker in looks.values()]
        names, columns = _legend(looks, canvas.get_figwidth())
        canvas.legend(keys, names, loc="outside lower center", ncols=columns, fontsize=9)


def _legend(looks: Mapping[str, Style], width: float) -> tuple[list[str], int]:
    """Its names, and how many fit side by side."""
    names = [_wrapped(name, width - 0.6) for name in looks]
    return names, max(1, min(5, int(width / (0.9 * _inches(names) + 0.65))))


def _legend_height(looks: Mapping[str, Style], width: float) -> float:
    names, columns = _legend(looks, width)
    return 0.2 + ceil(len(names) / columns) * (0.05 + LINE * _most_lines(names))


def _wrapped(text: str, inches: float) -> str:
    """A word that is a little too long stays whole."""
    longest = max(map(len, re.split(r"[\s-]", text)))
    most = max(int(inches / CHARACTER), min(longest + 1, 24))
    return "\n".join(textwrap.fill(line, most) for line in text.splitlines())


def _inches(texts: Iterable[str]) -> float:
    """The width of their longest line."""
    return CHARACTER * max((len(line) for text in texts for line in text.splitlines()), default=0)


def _most_lines(texts: Iterable[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=1)


def _grid(canvas: "Canvas", count: int, across: int) -> list["Axes"]:
    # The panels share no axis, as each would then make every tick, and ticks are the slowest part.
    places = canvas.add_gridspec(ceil(count / across), across)
    return [canvas.add_subplot(places[number]) for number in range(count)]


def _lane(dot: Dot, looks: Mapping[str, Style], gap: float) -> float:
    """How far its series stands from the middle of a place, so that intervals do not overlap."""
    return (list(looks).index(dot.series) - (len(looks) - 1) / 2) * min(gap, 0.8 / len(looks))


def _draw_marker(axes: "Axes", x: float, y: float, look: Style, *, hollow: bool) -> None:
    colour, marker = look
    axes.plot(x, y, marker=marker, color=colour, markerfacecolor="white" if hollow else colour)


def _draw_line(axes: "Axes", dots: Mapping[float, Dot], look: Style, *, joined: bool) -> None:
    for before, after in pairwise(dots) if joined else ():
        values = [dots[x].estimate.value for x in (before, after)]
        # Nothing was measured at a place that the series skips.
        axes.plot([before, after], values, "-" if round(after - before) == 1 else ":", color=look[0], lw=1.2)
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
