"""Tables of results that a test writes out in full."""

from collections.abc import Mapping
from typing import Any

from leadline.core.results import Score
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.results.table import ResultsTable


def cell_rows(marks: Mapping[str, Any], **shared: Any) -> list[dict[str, Any]]:
    """One cell's rows, from each case's `correct`, or from a list of them with one for each repeat."""
    return [
        {"case": case, "repeat": repeat, "scores": {"correct": mark}, **shared}
        for case, own in marks.items()
        for repeat, mark in enumerate(own if isinstance(own, list) else [own], start=1)
    ]


def literal_table(rows: list[dict[str, Any]], **header: Any) -> ResultsTable:
    """Each row has `case`, and any fields of `ScoreRow`. Its breakdowns go under `by`.

    A score is a number, a `Score`, or None for not applicable. By default each case is its own cluster.
    """
    header = {"study": "literal", "headline": {"correct": "accuracy"}, **header}
    sheet = ScoreSheet(**header, rows=tuple(map(_row, rows)))
    return ResultsTable.from_sheet(sheet, [row.get("by", {}) for row in rows])


def _row(row: dict[str, Any]) -> ScoreRow:
    scores = {
        name: each if isinstance(each, Score) else Score(value=each)
        for name, each in row.get("scores", {}).items()
    }
    usual = {"model": "agent", "condition": "plain", "group": row["case"], "status": "finished"}
    return ScoreRow(**usual | {name: each for name, each in row.items() if name != "by"} | {"scores": scores})
