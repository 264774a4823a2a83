"""A study's headline score over its versions: data releases, or versions of a skill."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from leadline.core.agents import Role
from leadline.core.cases import NO_ANSWER, same_value
from leadline.core.cells import cell_file_name
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, some
from leadline.results.confirmations import Confirmation
from leadline.results.contrasts import Contrast, contrast, undecided_cases
from leadline.results.inputs import agent_changes, setting_changes, study_changes
from leadline.results.scoresheets import Header, ScoreRow
from leadline.results.table import ResultsTable
from leadline.stats.paired import ChangeVerdict
from leadline.stats.shuffling import standing

FORMAT = 1
VERSION_SETTINGS = ("versions", "skills")
"""The keys of a condition that make a version, so that a change in them is not news."""


@dataclass(frozen=True)
class Version:
    """One cell's scores at one version."""

    name: str
    commit: str | None
    """The last commit that holds them; None if only the store does."""
    table: ResultsTable

    @property
    def cell(self) -> str:
        """The same at every version of its skills and servers."""
        return series_name(self.table.first)


def series_name(row: ScoreRow) -> str:
    return cell_file_name(row.model, row.effort, row.base_condition)


def split_versions(studies: Sequence[Version]) -> list[Version]:
    """One for each cell of each table."""
    cells = [(each, cell) for each in studies for cell in each.table.cells]
    is_alone = len({each.name for each in studies}) == 1
    names = cell_versions([(each.name, cell.header, cell.first) for each, cell in cells], is_alone)
    return [Version(name, each.commit, cell) for name, (each, cell) in zip(names, cells, strict=True)]


def cell_versions(cells: Sequence[tuple[str, Header, ScoreRow]], is_alone: bool) -> list[str]:
    """The name of each cell's version, from the study's version, its header and any row of the cell.

    A cell with skills or servers takes their labels. `is_alone` says that the study has only one version.
    """
    labelled = (item for _, header, row in cells for item in header.versions(row.cell).items())
    varying = [name for name, same in grouped(labelled, lambda item: item[0]).items() if len(set(same)) > 1]
    names = []
    for name, header, row in cells:
        if (labels := header.versions(row.cell)) or row.condition != row.base_condition:
            own = [labels[each] for each in varying if each in labels] or list(labels.values())[:1]
            data = [] if is_alone or header.data_version is None else [name]
            name = " / ".join([*data, *(own or ["none"])])
        names.append(name)
    return names


@dataclass(frozen=True)
class VersionStep:
    """A version against an earlier one."""

    change: float
    verdict: ChangeVerdict
    verdict_new_cases: ChangeVerdict
    ruled_out: float | None
    headline: str
    """The verdict that answers the study's question, in words."""
    stands: bool | None
    """Whether a headline of higher or lower stands, given how many verdicts the cell's history holds."""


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
    """On these cases, against the cell's point before this one."""
    changed: Sequence[str]
    """What else differs from that point: `questions`, `model`, `condition` or `gold`."""
    doubtful: int = 0
    accuracy_bounds: tuple[float, float] | None = None
    """Accuracy if every doubtful mark were wrong, or right."""
    replayed: int = 0
    """How many of the trials behind `value` reuse replies from another release."""
    spent_usd: float | None = None
    """`cost_usd` without those replies."""
    against_previous: VersionStep | None = None
    against_first: VersionStep | None = None
    answerable: int | None = None
    """How many of `cases` the release can answer. None if the study has no releases."""
    coverage: float | None = None
    """Their share of `cases`."""


@dataclass(frozen=True)
class History:
    study: str
    versions: Sequence[Version]
    """Oldest first."""
    notes: Sequence[str] = ()
    """On what could not be read."""
    confirmations: Sequence[Confirmation] = ()
    """What `confirm` found between any two of the stored cells."""

    @cached_property
    def score(self) -> str:
        """The first headline score that any trial has."""
        names = (name for each in reversed(self.versions) for name in each.table.header.headline)
        return next(
            (name for name in names if any(each.table.case_means(name) for each in self.versions)), ""
        )

    @property
    def title(self) -> str:
        return self.versions[-1].table.header.headline.get(self.score, self.score) if self.versions else ""

    @property
    def is_share(self) -> bool:
        ranged = any(self.score in each.table.header.score_ranges for each in self.versions)
        return not ranged and all(0 <= point.value <= 1 for point in self.points)

    @property
    def is_about_new_cases(self) -> bool:
        return any(each.table.header.is_about_new_cases for each in self.versions)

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
            "confirmations": [each.to_json() for each in self.confirmations],
            "warnings": self.warnings,
        }

    @cached_property
    def _series(self) -> list[list[Version]]:
        scored = (each for each in self.versions if self._scored(each))
        return list(grouped(scored, lambda each: each.cell).values())

    def _scored(self, version: Version) -> set[str]:
        return set(version.table.scored.case_means(self.score))

    def _shared(self, series: Sequence[Version]) -> set[str]:
        """The cases that every version scored. Those that were reworded count only if no others are left."""
        shared = set.intersection(*map(self._scored, series))
        wordings = {case: {each.table.header.facts(case).input for each in series} for case in shared}
        return {case for case in shared if len(wordings[case] - {""}) < 2} or shared

    def _points(self, series: Sequence[Version]) -> Iterator[Point]:
        tables = [each.table.scored for each in series]
        if shared := self._shared(series):
            tables = [table.where(case=shared) for table in tables]
        steps = self._steps(series, shared)
        for place, (version, table) in enumerate(zip(series, tables, strict=True)):
            mean = table.mean(self.score)
            assert mean, "a series holds only versions that have the score"
            costs = [usd for usd in table.numbers("cost_usd") if usd is not None]
            change = steps.get((place - 1, place))
            cases, references = table.case_means(self.score), table.references
            answerable = sum(references[case] != NO_ANSWER for case in cases)
            has_versions = table.header.data_version is not None
            yield Point(
                version.name,
                version.commit,
                **table.first.model_dump(include={"model", "effort", "role"}),
                effort_used=table.effort_used,
                condition=table.first.base_condition,
                value=mean.value,
                low=mean.low,
                high=mean.high,
                cases=len(cases),
                cost_usd=sum(costs) if len(costs) == len(table) else None,
                verdict=change.verdict if change else None,
                changed=self._changed(series[place - 1], version) if place else [],
                replayed=sum(table.column("replayed")),
                spent_usd=sum(table.column("spent_usd")) if len(costs) == len(table) else None,
                **table.doubts()._asdict(),
                against_previous=change,
                against_first=steps.get((0, place)),
                answerable=answerable if has_versions else None,
                coverage=answerable / len(cases) if has_versions else None,
            )

    def _steps(self, series: Sequence[Version], shared: set[str]) -> dict[tuple[int, int], VersionStep]:
        """Each version against the one before it and against the first, by their places."""
        scored = list(map(self._scored, series))
        # A case whose every trial failed is in no mean, but it can still make a verdict incomplete.
        lost = [each.table.groups.keys() - own for each, own in zip(series, scored, strict=True)]
        found: dict[tuple[int, int], Contrast] = {}
        for new in range(1, len(series)):
            for old in {0, new - 1}:
                cases = (shared or scored[new]) | lost[old] | lost[new]
                before, after = (series[place].table.where(case=cases) for place in (old, new))
                if change := contrast(before, after, self.score):
                    found[old, new] = change
        stands = standing(list(map(_headline_p, found.values())))
        return {
            places: VersionStep(
                change.after - change.before,
                change.verdict,
                change.verdict_new_cases,
                change.ruled_out,
                change.headline_text,
                does_stand if change.headline in ("higher", "lower") else None,
            )
            for (places, change), does_stand in zip(found.items(), stands, strict=True)
        }

    def _changed(self, before: Version, after: Version) -> list[str]:
        tables, shared = (before.table, after.table), self._scored(before) & self._scored(after)
        old, new = before.table.header, after.table.header
        was, now = before.table.references, after.table.references
        settings = [each.name.split(".")[0] for each in (*setting_changes(*tables), *study_changes(*tables))]
        differs = {
            "questions": old.observed.keys() != new.observed.keys()
            or any(old.facts(case).differs(new.facts(case), "input") for case in shared),
            "model": agent_changes(*tables),
            "condition": set(settings) - {*VERSION_SETTINGS, "scorers"},
            "gold": any(
                not same_value(was[case], now[case]) or old.facts(case).differs(new.facts(case), "marking")
                for case in shared
            ),
        }
        return [name for name, found in differs.items() if found]

    def _warnings(self, series: Sequence[Version]) -> Iterator[str]:
        cell, shared = series[0].cell, self._shared(series)
        every = {case for each in series for case in self._scored(each)}
        if not shared:
            yield f"The points of {cell} do not rest on the same cases: none was scored at every version."
        elif shared != every:
            yield f"{cell} is shown on the cases that all its versions share: {len(shared)} of {len(every)}."
        if len({each.table.repeats for each in series}) > 1:
            yield f"The versions of {cell} differ in their repeats, and so in their cost."
        for before, after in pairwise(series):
            if moved := undecided_cases(before.table.scored, after.table.scored):
                yield (
                    f"{before.name} and {after.name} do not rest on the same accepted references: those "
                    f"of {counted(len(moved), 'case')} moved with no decision."
                )
        if invalid := [each.name for each in series if each.table.header.failed_checks]:
            yield f"INVALID: an integrity check failed at {some(invalid)}."
        if replayed := [each.name for each in series if any(each.table.column("replayed"))]:
            yield f"At {some(replayed)}, {cell} has replayed trials, which are not fresh samples."
        if partial := [each.name for each in series if not each.table.complete]:
            yield f"Some trials of {cell} have no score at {some(partial)}."


def _headline_p(change: Contrast) -> float:
    if change.headline not in ("higher", "lower"):
        return 1.0
    return change.p_new_cases if change.is_about_new_cases else change.p
