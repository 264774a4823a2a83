"""The stored trials as a table."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leadline.core.evaluations import Evaluation
from leadline.core.held_out import WITHHELD, is_hidden, revealing
from leadline.core.records import Json
from leadline.core.results import ROW_COLUMNS, Result
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select_all

if TYPE_CHECKING:
    import pandas

TYPES = {
    **dict.fromkeys(("doubtful", "held_out", "valid", "replayed"), "bool"),
    "correct": "boolean",
    "cost_usd": "float",
    "seconds": "float",
}


def load_results(*overrides: str, project: Path | str = ".", held_out: bool = False) -> "pandas.DataFrame":
    """A row for each stored trial that fits the study's current cases and data, and the overrides.

    Args:
        held_out: Also give the answers and references of held-out cases, which are otherwise empty.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    import pandas

    with revealing(held_out):
        columns, rows = result_rows(Project.find(project), Request.parse(overrides))
    return pandas.DataFrame(rows, columns=columns).astype(TYPES)


def result_rows(project: Project, request: Request) -> tuple[list[str], list[Json]]:
    """The columns, and rows that each have them all."""
    selections = select_all(project, request, multirun=True)
    evaluations = [each.stored() for each in selections]
    found = [(each, result) for each in evaluations for result in each.results if result.records]
    rows = [_row(evaluation, result) for evaluation, result in found]
    taken = {*ROW_COLUMNS, *(name for row in rows for name in row)}
    for row, (evaluation, result) in zip(rows, found, strict=True):
        study = evaluation.study
        # With several selections, as in a sweep over a skill's versions, each row must say which is its own.
        factors = study.factors() if len(selections) > 1 else {}
        row |= _named_apart(factors, taken, "factor.", already="release")
        row |= _named_apart(study.breakdowns(result), {*taken, *factors}, "by.", already="tier")
    names = dict.fromkeys([*ROW_COLUMNS, *(name for row in rows for name in row)])
    columns = [*(name for name in names if name != "trial"), "trial"]
    return columns, [{name: row.get(name) for name in columns} for row in rows]


def _row(evaluation: Evaluation, result: Result) -> Json:
    """A held-out trial keeps its row, so that the table's totals are the report's."""
    row = result.row() | {"release": evaluation.study.factors().get("release"), "valid": evaluation.valid}
    if is_hidden(result.case):
        failed = (name for name, score in result.grade.scores.items() if score.error)
        row |= {"answer": None, "reference": None, "scorer_errors": dict.fromkeys(failed, WITHHELD)}
        row["error"] = WITHHELD if row["error"] else None
    return row


def _named_apart(values: Mapping[str, Any], taken: Collection[str], prefix: str, *, already: str) -> Json:
    """A name that is taken gets the prefix. The one that `already` has its own column is left out."""
    return {
        prefix + name if name in taken else name: each for name, each in values.items() if name != already
    }
