"""A part of the report, and how its numbers are written."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from leadline.core.findings import Block, Section
from leadline.stats.intervals import Estimate


@dataclass(frozen=True)
class Part:
    """A section of the report, with its numbers for the JSON."""

    title: str
    blocks: Sequence[Block]
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def section(self) -> Section:
        return Section(self.title, self.blocks)


def plain(estimate: Estimate | None) -> dict[str, Any] | None:
    return asdict(estimate) if estimate else None


def figure_text(estimate: Estimate | float | None) -> str | None:
    if estimate is None:
        return None
    if not isinstance(estimate, Estimate):
        return f"{round(estimate, 3) + 0:.3f}"
    value, low, high = map(figure_text, (estimate.value, estimate.low, estimate.high))
    return value if low is None else f"{value} ({low} to {high})"
