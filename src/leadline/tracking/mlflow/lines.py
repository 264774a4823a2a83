"""A history's series as metrics with steps, which MLflow draws as lines. Nothing here imports MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass

from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.phrases import counted
from leadline.results.history import History, Series
from leadline.tracking.mlflow.runs import LONGEST_PARAMETER, legal_name

LINE = "leadline.line"
"""The identity of a run that holds a line: a hash of its cell, of what changes and of what does not."""
MOST_NAMED_STEPS = 8


@dataclass(frozen=True)
class LineRun:
    series: Series
    metric: str
    title: str
    """Of the chart that it shares with the other lines of its metric."""
    steps: list[int]
    """For each point, the place of its version among those of all these lines, from 1."""

    @property
    def name(self) -> str:
        last = self.series.points[-1]
        effort = "" if last.effort == "default" else last.effort
        agent = " ".join(filter(None, [last.model, effort, last.condition, last.held]))
        return f"{agent}, by {self.series.subject} ({counted(last.cases, 'case')})"[:LONGEST_PARAMETER]

    @property
    def identity(self) -> str:
        subject, last = self.series.subject, self.series.versions[-1]
        return hash_json([last.cell, subject, {**last.parts, subject: ""}])


def line_runs(history: History) -> Iterator[LineRun]:
    """None for a thing that has only one version."""
    for subject, same in grouped(history.series, lambda each: each.subject).items():
        names = list(dict.fromkeys(point.version for point in history.points if point.series == subject))
        if len(names) < 2:
            continue
        key = [f"{step} = {name}" for step, name in enumerate(names, start=1)]
        key = key if len(key) <= MOST_NAMED_STEPS else [key[0], "…", *key[-3:]]
        title = f"{history.title} by {subject}: {', '.join(key)}"
        most = max(each.points[0].cases for each in same)
        for series in same:
            # A part of a cell with no other version has nothing to stand beside.
            if series.points[1:] or series.points[0].cases == most:
                steps = [names.index(point.version) + 1 for point in series.points]
                yield LineRun(series, legal_name(f"{history.title}_by_{subject}"), title, steps)
