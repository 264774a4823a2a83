"""A part of the report."""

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
