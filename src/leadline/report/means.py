"""Draws one score's mean and interval for each cell, a row to a cell."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from leadline.core.plans import AnyStudy
from leadline.report.cells import CellResults
from leadline.report.palette import styles
from leadline.stats.summary import score_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_means(axes: "Axes", study: AnyStudy, cells: Sequence[CellResults], score: str) -> None:
    looks = styles(cell.agent for cell in cells)
    for row, cell in enumerate(cells):
        if mean := score_mean(study, cell.results, score):
            colour, marker = looks[cell.agent]
            axes.plot(mean.value, row, marker=marker, color=colour)
            if mean.low is not None and mean.high is not None:
                axes.plot([mean.low, mean.high], [row, row], color=colour)
        else:
            axes.text(
                0.05, row, "no score", va="center", color="#6b7480", transform=axes.get_yaxis_transform()
            )
    axes.set_yticks(range(len(cells)), [cell.name for cell in cells])
    axes.set_ylim(len(cells) - 0.4, -0.6)
    axes.grid()
