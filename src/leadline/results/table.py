"""The table of results, from which every comparison and report is computed."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean, median
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import JsonValue

from leadline.core.cells import Cell
from leadline.core.evaluations import Evaluation
from leadline.core.grouping import grouped
from leadline.core.records import Json, Usage
from leadline.core.results import CORRECT, DOUBTFUL, RULED_BY_MODEL, Result, Score
from leadline.core.trials import AgentSpec
from leadline.results.incidents import incidents
from leadline.results.scoresheets import Header, ScoreRow, ScoreSheet
from leadline.stats.efforts import effort_used
from leadline.stats.intervals import UNIT, Bounds, Estimate, mean_interval, within
from leadline.stats.paired import case_means

if TYPE_CHECKING:
    import pandas as pd

# Names that a study or a user chose get a prefix, so that none can clash with another column.
SCORE = "score."
"""Before a score's name: its value, or NaN where it has none."""
STATE = "state."
"""Before a score's name: `scored`, `not applicable` or `scorer error`; None if the trial lacks the score."""
BREAKDOWN = "by."
"""Before the name of a tag, or of anything else in `Study.breakdowns`."""

COLUMNS = (
    *("cell", "model", "effort", "condition", "base_condition", "version", "role"),
    *("case", "group", "held_out", "repeat", "status", "scored", "cost_usd", "seconds"),
    *("replayed", "bought_on", "spent_usd", "draw"),
)
"""`condition` is the name that is shown, such as `skilled@1.2`. `base_condition` is then `skilled`, and
`version` holds the labels of the cell's skills and servers. Offline agents have no `seconds`, as no clone
would repeat them. The table of an `Evaluation` adds `clock_seconds`, which every agent has."""
TYPES = {"held_out": bool, "scored": bool, "repeat": int, "cost_usd": float, "seconds": float}
TYPES |= {"replayed": bool, "spent_usd": float, "clock_seconds": float}
COUNTS = (
    *("planned", "scored", "errors", "missing", "limits", "scorer_errors", "unsandboxed"),
    *("refusals", "out_of_tokens", "replayed", "withheld", "redone", "clashes", "cut_off"),
    *(DOUBTFUL, RULED_BY_MODEL),
)

_tables: "WeakKeyDictionary[Evaluation, ResultsTable]" = WeakKeyDictionary()


class Doubts(NamedTuple):
    doubtful: int
    accuracy_bounds: tuple[float, float] | None
    """Accuracy if every doubtful mark were wrong, or right."""


@dataclass(frozen=True, eq=False)
class ResultsTable:
    """A header, and a DataFrame with a row for each cell, case and repeat, at one version of a study.

    The frame holds no answer or reference, so that printing it gives no held-out value away. Its index
    points into the rows and results that it was made from, which do hold them.
    """

    header: Header
    frame: "pd.DataFrame" = field(repr=False)
    _rows: Sequence[ScoreRow] = field(repr=False)
    _results: Sequence[Result] = field(default=(), repr=False)
    limits: Mapping[str, Bounds] = field(default_factory=dict)
    """As `Study.score_limits`."""

    @classmethod
    def of(cls, evaluation: Evaluation) -> "ResultsTable":
        if evaluation not in _tables:
            study, results = evaluation.study, evaluation.results
            sheet = ScoreSheet.from_evaluation(evaluation)
            table = cls.from_sheet(sheet, list(map(study.breakdowns, results)))
            frame = table.frame.assign(
                clock_seconds=_column("clock_seconds", [each.seconds for each in results]),
                # A sheet gives this as a difference, which is not exact.
                spent_usd=_column("spent_usd", [each.spent_usd for each in results]),
            )
            _tables[evaluation] = replace(table, frame=frame, _results=results, limits=study.score_limits)
        return _tables[evaluation]

    @classmethod
    def from_sheet(cls, sheet: ScoreSheet, breakdowns: Sequence[Json] = ()) -> "ResultsTable":
        """`breakdowns` has an entry for each row. A sheet holds none of its own."""
        import pandas as pd  # It is slow to load, and many commands that reach this file make no table.

        rows = sheet.rows
        cells = {row.cell: row for row in rows}
        versions = {cell: "_".join(sheet.versions(cell).values()) for cell in cells}
        columns = {name: [getattr(row, name) for row in rows] for name in COLUMNS if name != "version"}
        columns["version"] = [versions[cell] for cell in columns["cell"]]
        for name in dict.fromkeys(name for row in rows for name in row.scores):
            columns[SCORE + name] = [row.value(name) for row in rows]
            columns[STATE + name] = [_state(row.scores.get(name)) for row in rows]
        for name in dict.fromkeys(name for each in breakdowns for name in each):
            columns[BREAKDOWN + name] = [each.get(name) for each in breakdowns]
        frame = pd.DataFrame({name: _column(name, values) for name, values in columns.items()})
        return cls(sheet.header, frame, rows)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def rows(self) -> list[ScoreRow]:
        """Each row as a score sheet holds it, with its answer, its reference and its scores' reasons."""
        return [self._rows[place] for place in self.frame.index.tolist()]

    @property
    def results(self) -> list[Result]:
        """Each row's trials, with their transcripts. Only a table of an `Evaluation` has them."""
        return [self._results[place] for place in self.frame.index.tolist()]

    @cached_property
    def first(self) -> ScoreRow:
        """The first row. In a table of one cell, it has that cell's names and role."""
        return self._rows[int(self.frame.index[0])]

    @property
    def cell(self) -> Cell:
        """In a table of one cell of an `Evaluation`: its agent, condition and factors."""
        return self._results[int(self.frame.index[0])].cell

    @property
    def effort_used(self) -> str:
        """In a table of one cell: the level that `default` stands for, where that is known."""
        row = self.first
        identity = self.header.agents.get(row.cell, {})
        return effort_used(AgentSpec(model=row.model, effort=row.effort, role=row.role, identity=identity))

    @property
    def effort_sent(self) -> str:
        """The same, but by the trials' own records where they say."""
        return effort_used(self.cell.contestant, (each for one in self.results for each in one.records))

    @property
    def repeats(self) -> int:
        return int(max(self.column("repeat"), default=1))

    @cached_property
    def scored(self) -> "ResultsTable":
        """The trials that ended through the agent's own doing, and on which no scorer failed."""
        return self.keep(self.column("scored"))

    @cached_property
    def ended(self) -> "ResultsTable":
        """The trials that were given to the scorers, whether or not one failed."""
        return self.keep([row.status in ("finished", "limit") and not row.withheld for row in self.rows])

    def scored_on(self, score: str) -> "ResultsTable":
        """As `scored`, with the trials that have this score though another scorer failed on them."""
        rows = zip(self.column("scored"), self.values(score), strict=True)
        return self.keep([is_scored or value is not None for is_scored, value in rows])

    @property
    def complete(self) -> bool:
        return len(self.scored) == len(self)

    @cached_property
    def score_names(self) -> list[str]:
        """The scores that any row has, with a value or without."""
        return list(dict.fromkeys(name for row in self.rows for name in row.scores))

    def column(self, name: str) -> list[Any]:
        """A column or a breakdown, by its plain name. One that no row has is all None."""
        for label in (name, BREAKDOWN + name):
            if label in self.frame.columns:
                return list(self.frame[label].tolist())
        return [None] * len(self)

    def records(self) -> list[Json]:
        """The frame's rows, with None in place of NaN."""
        columns = {name: self.numbers(name) for name in self.frame.columns}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def breakdowns(self) -> list[Json]:
        """Each row's, by their plain names."""
        names = [name for name in self.frame.columns if name.startswith(BREAKDOWN)]
        return [{name.removeprefix(BREAKDOWN): row[name] for name in names} for row in self.records()]

    def keep(self, wanted: Sequence[bool]) -> "ResultsTable":
        """The rows for which `wanted` is true."""
        return self if all(wanted) else replace(self, frame=self.frame[np.asarray(wanted, dtype=bool)])

    def where(self, **wanted: object) -> "ResultsTable":
        """The rows with this value, or one of these, in each column: `where(tier="easy", case={"R1"})`."""
        table = self
        for name, value in wanted.items():
            values = value if isinstance(value, Collection) and not isinstance(value, str) else [value]
            table = table.keep([each in values for each in table.column(name)])
        return table

    def split(self, name: str) -> dict[Any, "ResultsTable"]:
        """A table for each value of a column, in order of first appearance. None is a value too."""
        places = grouped(range(len(self)), self.column(name).__getitem__)
        return {value: replace(self, frame=self.frame.take(own)) for value, own in places.items()}

    @cached_property
    def cells(self) -> list["ResultsTable"]:
        return list(self.split("cell").values())

    def with_score(self, name: str, values: Sequence[float | None]) -> "ResultsTable":
        """With a derived number for each row, which `mean` and `contrast` then take like any score."""
        frame = self.frame.assign(**{SCORE + name: np.array(values, dtype=float)})
        header = self.header.model_copy(update={"score_ranges": {**self.header.score_ranges, name: None}})
        return replace(self, header=header, frame=frame)

    def values(self, score: str = CORRECT) -> list[float | None]:
        """Each row's value of a score, or None."""
        return self.numbers(SCORE + score)

    def numbers(self, column: str) -> list[float | None]:
        """A column of numbers, such as `cost_usd`, with None in place of NaN."""
        return [None if value != value else value for value in self.column(column)]

    def by_case(self, values: Sequence[float | None]) -> dict[str, list[float]]:
        """From a value for each row to each case's single trials. Cases with no value are left out."""
        trials: dict[str, list[float]] = {}
        for case, value in zip(self._cases, values, strict=True):
            if value is not None:
                trials.setdefault(case, []).append(value)
        return trials

    def case_means(self, score: str = CORRECT) -> dict[str, float]:
        return {case: fmean(values) for case, values in self.by_case(self.values(score)).items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        """Each case's cluster."""
        return dict(zip(self._cases, self.column("group"), strict=True))

    @property
    def references(self) -> dict[str, JsonValue]:
        """Each case's, as it was scored."""
        return {row.case: row.reference for row in self.rows}

    def bounds(self, score: str) -> Bounds | None:
        return self.header.score_ranges.get(score, UNIT)

    def is_share(self, score: str) -> bool:
        """Whether a score reads as a percentage: it has no declared range, and no value outside 0 to 1."""
        is_ranged = score in self.header.score_ranges
        return not is_ranged and all(0 <= (value or 0) <= 1 for value in self.values(score))

    def mean(self, score: str = CORRECT) -> Estimate | None:
        """The mean over the cases that have the score, with its 95% interval over clusters."""
        rows = zip(self._cases, self.column("group"), self.values(score), strict=True)
        scored = [((case, group), value) for case, group, value in rows if value is not None]
        if not (means := case_means(scored)):
            return None
        mean = mean_interval([*means.values()], [group for _, group in means], self.bounds(score))
        return within(replace(mean, n=len(scored)), self.limits.get(score))

    @cached_property
    def scores(self) -> dict[str, Estimate | None]:
        """Each score's `mean`, the headline's first. None if it applies to no case."""
        return {name: self.mean(name) for name in dict.fromkeys([*self.header.headline, *self.score_names])}

    def means(self, score: str, by: str) -> dict[Any, Estimate | None]:
        return {value: part.mean(score) for value, part in self.split(by).items()}

    def doubts(self) -> Doubts:
        rows = zip(self._cases, self.values(), self.values(DOUBTFUL), strict=True)
        marks = [(case, None if doubtful else mark) for case, mark, doubtful in rows if mark is not None]
        if not marks:
            return Doubts(0, None)
        low, high = (
            case_means((case, guess if mark is None else mark) for case, mark in marks)
            for guess in (0.0, 1.0)
        )
        return Doubts(sum(mark is None for _, mark in marks), (fmean(low.values()), fmean(high.values())))

    @cached_property
    def accuracy_bounds(self) -> tuple[float, float] | None:
        """Accuracy over all planned trials, if every unscored or doubtful one were wrong, or right."""
        table = self
        for score, unmarked in ((CORRECT, 0), (DOUBTFUL, 1)):
            rows = zip(self.values(score), self._marked, strict=True)
            table = table.with_score(score, [value if is_marked else unmarked for value, is_marked in rows])
        return table.doubts().accuracy_bounds

    @cached_property
    def counts(self) -> dict[str, int]:
        """Each of `COUNTS`, in the table of an `Evaluation`. Here only a failure of `correct` is unscored."""
        statuses, rows = self.column("status"), self.rows
        counts = Counter(
            planned=len(self),
            scored=sum(self._marked),
            errors=statuses.count("error"),
            missing=statuses.count("missing"),
            limits=statuses.count("limit"),
            scorer_errors=len(self.ended) - len(self.scored),
            replayed=sum(self.where(status=("finished", "limit")).column("replayed")),
            withheld=sum(row.withheld for row in rows),
            **{name: self.values(name).count(1) for name in (DOUBTFUL, RULED_BY_MODEL)},
        )
        for result in self.results:
            counts.update(incidents(result))
        return {name: int(counts[name]) for name in COUNTS}

    def total(self, column: str) -> float | None:
        """Of `cost_usd` or `spent_usd`, with trials that ended in an error. None if any is unknown."""
        known = self.known(column)
        return sum(known) if len(known) == len(self) else None

    def known(self, column: str) -> list[float]:
        return [value for value in self.numbers(column) if value is not None]

    @property
    def mean_cost_usd(self) -> float | None:
        return fmean(costs) if (costs := self.ended.known("cost_usd")) else None

    def median_seconds(self, column: str = "seconds") -> float | None:
        return median(times) if (times := self.ended.known(column)) else None

    @cached_property
    def usage(self) -> Usage:
        """The total, in the table of an `Evaluation`, with trials that ended in an error."""
        return sum((result.usage for result in self.results), Usage())

    @cached_property
    def _marked(self) -> list[bool]:
        """Whether each row has ended, with no failure of the scorer that gives `correct`."""
        states = zip(self.frame.index.isin(self.ended.frame.index), self.column(STATE + CORRECT), strict=True)
        return [bool(has_ended) and state != "scorer error" for has_ended, state in states]

    @cached_property
    def _cases(self) -> list[str]:
        return self.column("case")


def _column(name: str, values: Sequence[object]) -> "pd.Series":
    """Text stays as Python objects, so that None stays None in every version of pandas."""
    import pandas as pd

    return pd.Series(values, dtype=float if name.startswith(SCORE) else TYPES.get(name, object))


def _state(score: Score | None) -> str | None:
    if score is None:
        return None
    if score.error:
        return "scorer error"
    return "not applicable" if score.value is None else "scored"
