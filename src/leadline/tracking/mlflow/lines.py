"""A history's series as metrics with steps, which MLflow draws as lines. Nothing here imports MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.phrases import counted
from leadline.results.history import History, Series
from leadline.tracking.mlflow.runs import CONTENT, LONGEST_PARAMETER, NAME, legal_name

LINE = "leadline.line"
"""The identity of a run that holds a line: a hash of its cell, of what changes and of what does not."""
MOST_NAMED_STEPS = 8
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's. MLflow would choose at random, and often gives two lines the same."""


@dataclass(frozen=True)
class LineRun:
    series: Series
    metric: str
    key: str
    """The version at each step of its chart, such as `1 = v1, 2 = v2`."""
    colour: str
    steps: list[int]
    """For each point, the place of its version among those of all these lines, from 1."""

    @property
    def name(self) -> str:
        last = self.series.points[-1]
        effort = "" if last.effort == "default" else last.effort
        agent = " ".join(filter(None, [last.model, effort, last.condition, last.held]))
        return f"{agent}, by {self.series.subject} ({counted(last.cases, 'case')})"[:LONGEST_PARAMETER]

    @property
    def points(self) -> list[tuple[str, float, int]]:
        """Each as a metric's name, value and step."""
        pairs = zip(self.series.points, self.steps, strict=True)
        return [(self.metric, point.value, step) for point, step in pairs]

    @property
    def tags(self) -> dict[str, str]:
        tags = {LINE: self.identity, NAME: self.name, "line": self.metric, "mlflow.runColor": self.colour}
        return tags | {CONTENT: hash_json([tags, self.points])}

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
        metric, most = legal_name(f"{history.title}_by_{subject}"), max(each.points[0].cases for each in same)
        # A part of a cell with no other version has nothing to stand beside.
        drawn = [each for each in same if each.points[1:] or each.points[0].cases == most]
        for series, colour in zip(drawn, cycle(COLOURS)):
            steps = [names.index(point.version) + 1 for point in series.points]
            yield LineRun(series, metric, ", ".join(key), colour, steps)
