"""Draws one score's mean and interval for each cell, a row to a cell."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from leadline.core.plans import AnyStudy
from leadline.report.cells import CellResults
from leadline.report.palette import styles
from leadline.stats.intervals import Estimate
from leadline.stats.summary import score_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_means(axes: "Axes", study: AnyStudy, cells: Sequence[CellResults], score: str) -> None:
    looks = styles(cell.agent for cell in cells)
    for row, cell in enumerate(cells):
        if mean := score_mean(study, cell.results, score):
            draw_estimate(axes, mean, row, looks[cell.agent])
        else:
            axes.text(
                0.05, row, "no score", va="center", color="#6b7480", transform=axes.get_yaxis_transform()
            )
    axes.set_yticks(range(len(cells)), [cell.name for cell in cells])
    axes.set_ylim(len(cells) - 0.4, -0.6)
    axes.grid()


def draw_estimate(
    axes: "Axes", found: Estimate, row: float, look: tuple[str, str], *, filled: bool = True
) -> None:
    """A mark at the value, on a level line that spans the interval."""
    colour, marker = look
    if found.low is not None and found.high is not None:
        axes.plot([found.low, found.high], [row, row], color=colour)
    axes.plot(found.value, row, marker=marker, color=colour, markerfacecolor=colour if filled else "white")
