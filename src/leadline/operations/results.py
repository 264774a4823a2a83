"""The stored trials as a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.held_out import is_hidden, revealing
from leadline.core.records import Json
from leadline.core.results import Result
from leadline.core.storage.project import Project
from leadline.operations.config.selection import select_all

if TYPE_CHECKING:
    import pandas

COLUMNS = (
    *("study", "case", "model", "effort", "condition", "repeat", "status"),
    *("answer", "reference", "correct", "cost_usd", "seconds", "doubtful"),
)


def load_results(*overrides: str, project: Path | str = ".", held_out: bool = False) -> "pandas.DataFrame":
    """A row for each stored trial that fits the study's current cases and data, and the overrides.

    Args:
        held_out: Also give the answers and references of held-out cases, which are otherwise empty.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    import pandas

    with revealing(held_out):
        columns, rows = result_rows(Project.find(project), overrides)
    types: dict[str, Any] = {"correct": "boolean", "doubtful": bool, "cost_usd": float, "seconds": float}
    return pandas.DataFrame(rows, columns=columns).astype(types)


def result_rows(project: Project, overrides: Sequence[str]) -> tuple[list[str], list[Json]]:
    """The columns, and rows that each have them all."""
    selections = select_all(project, overrides, multirun=True)
    several = len(selections) > 1  # As in release=v1,v2, whose rows must say which is theirs.
    rows = [
        {**(each.study.factors() if several else {}), **_row(result)}
        for each in selections
        for result in each.stored().results
        if result.records
    ]
    scores = dict.fromkeys(name for row in rows for name in row if name not in (*COLUMNS, "trial"))
    columns = [*COLUMNS, *scores, "trial"]
    return columns, [{name: row.get(name) for name in columns} for row in rows]


def _row(result: Result) -> Json:
    """A held-out trial keeps its row, so that the table's totals are the report's."""
    return result.row() | ({"answer": None, "reference": None} if is_hidden(result.case) else {})
