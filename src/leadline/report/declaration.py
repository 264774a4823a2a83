"""What a study declares about its report. `leadline.report.build` makes the report from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from leadline.core.findings import Block, Section
from leadline.core.grouping import grouped
from leadline.core.labels import UNVERSIONED, versioned
from leadline.core.results import CORRECT, Result
from leadline.report.tables import agent_name
from leadline.results.contrasts import Contrast, contrast
from leadline.results.table import ResultsTable
from leadline.stats.efforts import effort_label


@dataclass(frozen=True)
class NamedContrast:
    agent: str
    name: str
    """Such as `raw → release`."""
    found: Contrast


@dataclass(frozen=True, kw_only=True)
class Declaration:
    title: str
    table: ResultsTable
    """Its cells are shown in the order in which they come."""
    scores: Mapping[str, str]
    """The title of each score to show. The first is the main one."""
    noun: str = "case"
    """What the study calls a case."""
    breakdowns: Sequence[str] = ()
    """Columns of the table, such as `tier`. The main score is also shown for each of their values."""
    contrasts: Sequence[NamedContrast] = ()
    plotted: int = 1
    """How many of the first scores are drawn as points with intervals."""
    mapped: Sequence[str] = ()
    """The scores that a heat map shows case by case. Each must be a share."""
    conditions: Sequence[str] = ()
    """Their order in figures, where it is not that of the table."""
    trial_row: Callable[[Result], Mapping[str, Any]] | None = None
    """A trial's columns in the trial list, by default its answer and scores. The first opens the trial."""
    trial_filters: Sequence[str] = ()
    """The columns of the trial list to filter by, besides the case, agent and condition."""
    summary: Sequence[Block] = ()
    """The study's own blocks, before the means."""
    sections: Sequence[Section] = ()
    """The study's own sections, after the shared ones and before the trial list."""
    numbers: Mapping[str, Any] = field(default_factory=dict)
    """The study's own keys of `report.json`. A dataclass among them becomes an object."""
    limitations: Sequence[str] = ()
    result: str = ""
    """The outcome in a few sentences. By default it is made from the scores that are plotted."""

    @property
    def main_score(self) -> str:
        return next(iter(self.scores))

    def in_figure_order(self) -> list[str]:
        """The table's conditions, as `condition_of` names them."""
        listed = [
            cell for name in self.conditions for cell in self.table.cells if cell.first.condition == name
        ]
        return list(dict.fromkeys(map(condition_of, [*listed, *self.table.cells])))


def agent_of(cell: ResultsTable) -> str:
    """What reports call the agent of a table of one cell."""
    row = cell.first
    return agent_name(row.model, effort_label(row.effort, cell.effort_used), row.role)


def condition_of(cell: ResultsTable) -> str:
    """What reports call the condition of a table of one cell: with its skills' versions, as `skilled@2.0`."""
    row, labels = cell.first, cell.header.short_versions(cell.first.cell)
    is_named = row.condition == row.base_condition and set(labels.values()) - {UNVERSIONED}
    return versioned(row.condition, labels) if is_named else row.condition


def cell_columns(cell: ResultsTable) -> dict[str, Any]:
    """How a cell's row starts, in a report's tables."""
    return {"agent": agent_of(cell), "condition": condition_of(cell)}


def cell_labels(cell: ResultsTable) -> dict[str, Any]:
    """How a cell's entry starts, in `report.json`."""
    return {"study": cell.header.study, **cell.first.labels}


def steps(sides: Iterable[tuple[ResultsTable, ResultsTable]], score: str = CORRECT) -> list[NamedContrast]:
    """The contrast between each two cells of an agent, named by their conditions, if they share a case."""
    return [
        NamedContrast(agent_of(after), f"{condition_of(before)} → {condition_of(after)}", found)
        for before, after in sides
        if (found := contrast(before, after, score))
    ]


def ladder(cells: Sequence[ResultsTable], score: str = CORRECT) -> list[NamedContrast]:
    """What each of an agent's conditions adds to the one before it."""
    return steps((pair for same in grouped(cells, agent_of).values() for pair in pairwise(same)), score)
