"""A study's headline score over its versions: data releases, or versions of a skill."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

from leadline.core.agents import Role
from leadline.core.cases import same_value
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, some
from leadline.results.comparisons import Comparison, doubts
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.stats.intervals import UNIT
from leadline.stats.paired import ChangeVerdict
from leadline.stats.summary import mean_over_cases

FORMAT = 1


@dataclass(frozen=True)
class Version:
    """One cell's scores at one version."""

    name: str
    commit: str | None
    """The last commit that holds them; None if only the store does."""
    sheet: ScoreSheet

    @property
    def cell(self) -> str:
        return self.sheet.rows[0].cell


def split_versions(sheets: Sequence[Version]) -> list[Version]:
    """One for each cell of each sheet. A cell with skills or servers takes their labels for its name."""
    cells = [
        (each, rows, _labels(each.sheet, rows[0].cell))
        for each in sheets
        for rows in each.sheet.by_cell().values()
    ]
    seen = grouped((item for *_, labels in cells for item in labels.items()), lambda item: item[0])
    varying = [name for name, same in seen.items() if len(set(same)) > 1]
    found = []
    for whole, rows, labels in cells:
        sheet, name = whole.sheet, whole.name
        if labels or "@" in rows[0].condition:
            own = [labels[each] for each in varying if each in labels] or list(labels.values())[:1]
            is_alone = len({each.name for each in sheets}) == 1 or "release" not in sheet.factors
            name = " / ".join([*([] if is_alone else [name]), *(own or ["none"])])
            sheet = _without_versions(sheet, rows)
        else:
            sheet = sheet.model_copy(update={"rows": tuple(rows)})
        found.append(Version(name, whole.commit, sheet))
    return found


def _without_versions(sheet: ScoreSheet, rows: Sequence[ScoreRow]) -> ScoreSheet:
    """A sheet of one cell's rows, named and set up alike at every version of its skills and servers."""
    cell, condition = rows[0].cell, rows[0].condition.partition("@")[0]
    renamed = tuple(row.model_copy(update={"condition": condition}) for row in rows)
    setting = {key: value for key, value in sheet.settings[cell].items() if key not in ("versions", "skills")}
    agents, settings = {renamed[0].cell: sheet.agents.get(cell, {})}, {renamed[0].cell: setting}
    return sheet.model_copy(update={"agents": agents, "settings": settings, "rows": renamed})


def _labels(sheet: ScoreSheet, cell: str) -> dict[str, str]:
    return cast(dict[str, str], sheet.settings.get(cell, {}).get("versions", {}))


@dataclass(frozen=True)
class Point:
    version: str
    commit: str | None
    model: str
    effort: str
    effort_used: str
    condition: str
    role: Role
    value: float
    low: float | None
    high: float | None
    cases: int
    cost_usd: float | None
    """Of the trials behind `value`."""
    verdict: ChangeVerdict | None
    """Against the cell's point before this one."""
    changed: Sequence[str]
    """What else differs from that point: `questions`, `model`, `condition` or `gold`."""
    doubtful: int = 0
    accuracy_bounds: tuple[float, float] | None = None
    """Accuracy if every doubtful mark were wrong, or right."""


@dataclass(frozen=True)
class History:
    study: str
    versions: Sequence[Version]
    """Oldest first."""
    notes: Sequence[str] = ()
    """On what could not be read."""

    @cached_property
    def score(self) -> str:
        """The first headline score that any trial has."""
        names = [name for each in reversed(self.versions) for name in each.sheet.headline]
        rows = [row for each in self.versions for row in each.sheet.rows]
        return next((name for name in names if any(row.value(name) is not None for row in rows)), "")

    @property
    def title(self) -> str:
        return self.versions[-1].sheet.headline.get(self.score, self.score) if self.versions else ""

    @property
    def is_share(self) -> bool:
        ranged = any(self.score in each.sheet.score_ranges for each in self.versions)
        return not ranged and all(0 <= point.value <= 1 for point in self.points)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(point.version for point in self.points))

    @cached_property
    def points(self) -> list[Point]:
        order = list(dict.fromkeys(each.name for each in self.versions))
        points = [point for series in self._series for point in self._points(series)]
        return sorted(points, key=lambda point: order.index(point.version))

    @cached_property
    def warnings(self) -> list[str]:
        found = (warning for series in self._series for warning in self._warnings(series))
        return list(dict.fromkeys([*self.notes, *found]))

    def to_json(self) -> dict[str, Any]:
        points = list(map(asdict, self.points))
        return {
            "format": FORMAT,
            "study": self.study,
            "score": self.score,
            "points": points,
            "warnings": self.warnings,
        }

    @cached_property
    def _series(self) -> list[list[Version]]:
        scored = (each for each in self.versions if self._scored(each))
        return list(grouped(scored, lambda each: each.cell).values())

    def _scored(self, version: Version) -> dict[str, ScoreRow]:
        return {
            row.case: row for row in version.sheet.rows if row.scored and row.value(self.score) is not None
        }

    def _shared(self, series: Sequence[Version]) -> set[str]:
        """The cases that every version scored. Those that were reworded count only if no others are left."""
        shared = set.intersection(*(set(self._scored(each)) for each in series))
        wordings = {
            case: {each.sheet.cases[case].input for each in series if case in each.sheet.cases}
            for case in shared
        }
        return {case for case in shared if len(wordings[case] - {""}) < 2} or shared

    def _points(self, series: Sequence[Version]) -> Iterator[Point]:
        shared = self._shared(series)
        sheets = [each.sheet.only(lambda row: row.case in shared or not shared) for each in series]
        for place, (version, sheet) in enumerate(zip(series, sheets, strict=True)):
            rows = [row for row in sheet.rows if row.scored]
            values = [
                (row.case, row.group, value) for row in rows if (value := row.value(self.score)) is not None
            ]
            mean = mean_over_cases(values, sheet.score_ranges.get(self.score, UNIT))
            assert mean, "a series holds only versions that have the score"
            costs = [row.cost_usd for row in rows if row.cost_usd is not None]
            pairs = Comparison(sheets[place - 1], sheet).pairs if place else []
            change = pairs[0].scores.get(self.score) if pairs else None
            yield Point(
                version.name,
                version.commit,
                **rows[0].model_dump(include={"model", "effort", "condition", "role"}),
                effort_used=sheet.effort_used(rows[0]),
                value=mean.value,
                low=mean.low,
                high=mean.high,
                cases=len({case for case, *_ in values}),
                cost_usd=sum(costs) if len(costs) == len(rows) else None,
                verdict=change.verdict if change else None,
                changed=self._changed(series[place - 1], version) if place else [],
                **doubts(rows)._asdict(),
            )

    def _changed(self, before: Version, after: Version) -> list[str]:
        old, new = before.sheet, after.sheet
        rows = self._scored(before)
        pairs = [(rows[case], row) for case, row in self._scored(after).items() if case in rows]
        facts = [(old.facts(was.case), new.facts(now.case)) for was, now in pairs]
        differs = {
            "questions": old.observed.keys() != new.observed.keys()
            or any(was.input and now.input and was.input != now.input for was, now in facts),
            "model": old.agents.get(before.cell) != new.agents.get(after.cell)
            or bool(old.swapped_model(before.cell, new, after.cell)),
            "condition": old.settings.get(before.cell) != new.settings.get(after.cell)
            or bool(
                old.inputs and new.inputs and old.inputs | {"scorers": {}} != new.inputs | {"scorers": {}}
            ),
            "gold": not all(same_value(was.reference, now.reference) for was, now in pairs)
            or any(was.marking and now.marking and was.marking != now.marking for was, now in facts),
        }
        return [name for name, found in differs.items() if found]

    def _warnings(self, series: Sequence[Version]) -> Iterator[str]:
        cell, shared = series[0].cell, self._shared(series)
        every = {case for each in series for case in self._scored(each)}
        if not shared:
            yield f"The points of {cell} do not rest on the same cases: none was scored at every version."
        elif shared != every:
            yield f"{cell} is shown on the cases that all its versions share: {len(shared)} of {len(every)}."
        if len({max(row.repeat for row in each.sheet.rows) for each in series}) > 1:
            yield f"The versions of {cell} differ in their repeats, and so in their cost."
        for before, after in pairwise(series):
            for pair in Comparison(before.sheet, after.sheet).pairs:
                if pair.undecided:
                    yield (
                        f"{before.name} and {after.name} do not rest on the same accepted references: those "
                        f"of {counted(len(pair.undecided), 'case')} moved with no decision."
                    )
        if invalid := [each.name for each in series if each.sheet.failed_checks]:
            yield f"INVALID: an integrity check failed at {some(invalid)}."
        if partial := [each.name for each in series if not all(row.scored for row in each.sheet.rows)]:
            yield f"Some trials of {cell} have no score at {some(partial)}."
