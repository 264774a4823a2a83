"""A study's headline score over its versions: data releases, or versions of a skill."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from leadline.core.agents import Role
from leadline.core.cases import NO_ANSWER, same_value
from leadline.core.cells import DATA
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, some
from leadline.core.studies import ReferenceMove
from leadline.results.confirmations import Confirmation
from leadline.results.contrasts import Contrast, contrast, undecided_cases
from leadline.results.inputs import agent_changes, setting_changes, study_changes
from leadline.results.versions import Line, Version, lines, title
from leadline.stats.intervals import Estimate
from leadline.stats.paired import ChangeVerdict
from leadline.stats.shuffling import standing

FORMAT = 1
VERSION_SETTINGS = ("versions", "skills")
"""The keys of a condition that make a version, so that a change in them is not news."""
RESTORED = "restored"
"""In place of a decision, where a release gives the accepted value again after one that did not."""
Places = tuple[int, int]
"""Of an earlier and a later version in their series."""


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
    """Of what `series` names, as the user named it."""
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
    """What else differs from that point: `questions`, `model`, `condition`, `gold`, or a skill's name."""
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
    series: str = DATA
    """What changes from point to point: `release`, `inputs`, or the name of a skill or server."""
    held: str = ""
    """The versions of the other things, such as the release in a skill's series."""

    @property
    def title(self) -> str:
        return title(self.series, self.version)

    @property
    def mean(self) -> Estimate:
        """For showing: a point does not keep its count of clusters."""
        return Estimate(self.value, self.low, self.high, self.cases, 0)

    @property
    def may_be_chance(self) -> bool:
        """Its verdict against the point before does not stand, given how many the history holds."""
        return self.against_previous is not None and self.against_previous.stands is False


@dataclass(frozen=True, eq=False)
class Transition:
    """A point against the one before it."""

    old: Point
    new: Point
    version: Version
    """Of `new`."""
    found: Contrast


@dataclass(frozen=True, eq=False)
class Series:
    """One cell's scores over the versions of one thing, on the cases that they all share."""

    subject: str
    versions: Sequence[Version]
    points: Sequence[Point]
    """One for each of `versions`."""
    steps: Sequence[Transition]


@dataclass(frozen=True)
class History:
    study: str
    versions: Sequence[Version]
    """Oldest first."""
    notes: Sequence[str] = ()
    """On what could not be read."""
    confirmations: Sequence[Confirmation] = ()
    """What `confirm` found between any two of the stored cells."""
    moves: Sequence[ReferenceMove] = ()
    """The references that each release moved, with the team's decisions."""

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
        return list(dict.fromkeys(point.title for point in self.points))

    @cached_property
    def series(self) -> list[Series]:
        return list(map(self._series, self._lines))

    @cached_property
    def points(self) -> list[Point]:
        """The releases' first, and then each skill's. Within those, the oldest version comes first."""
        places = {version: place for place, version in enumerate(self.versions)}
        pairs = [pair for each in self.series for pair in zip(each.versions, each.points, strict=True)]
        pairs.sort(key=lambda pair: (pair[1].series != DATA, pair[1].series, places[pair[0]]))
        by_title = grouped((point for _, point in pairs), lambda point: point.title)
        return [point for same in by_title.values() for point in same]

    @cached_property
    def coverage_moves(self) -> bool:
        return any(len({point.coverage for point in each.points}) > 1 for each in self.series)

    @cached_property
    def warnings(self) -> list[str]:
        found = (warning for line in self._lines for warning in self._warnings(line))
        return list(dict.fromkeys([*self.notes, *found]))

    def moves_at(self, point: Point) -> list[ReferenceMove]:
        return [each for each in self.moves if point.series == DATA and each.release == point.version]

    def also_changed(self, point: Point) -> list[str]:
        """`point.changed`, without gold that the release's own moves account for."""
        return [each for each in point.changed if each != "gold" or not self.moves_at(point)]

    def to_json(self) -> dict[str, Any]:
        points = list(map(asdict, self.points))
        return {
            "format": FORMAT,
            "study": self.study,
            "score": self.score,
            "points": points,
            "confirmations": [each.to_json() for each in self.confirmations],
            "references": list(map(asdict, self.moves)),
            "warnings": self.warnings,
        }

    @cached_property
    def _lines(self) -> list[Line]:
        return lines([each for each in self.versions if self._scored(each)])

    def _scored(self, version: Version) -> set[str]:
        return set(version.table.case_means(self.score))

    def _shared(self, series: Sequence[Version]) -> set[str]:
        """The cases that every version scored. Those that were reworded count only if no others are left."""
        shared = set.intersection(*map(self._scored, series))
        wordings = {case: {each.table.header.facts(case).input for each in series} for case in shared}
        return {case for case in shared if len(wordings[case] - {""}) < 2} or shared

    def _series(self, line: Line) -> Series:
        shared = self._shared(line.versions)
        found = self._contrasts(line.versions, shared)
        points = list(self._points(line, shared, _verdicts(found)))
        steps = [
            Transition(points[old], points[new], line.versions[new], change)
            for (old, new), change in found.items()
            if old == new - 1
        ]
        return Series(line.subject, line.versions, points, steps)

    def _points(self, line: Line, shared: set[str], steps: Mapping[Places, VersionStep]) -> Iterator[Point]:
        series = line.versions
        tables = [each.table.scored_on(self.score) for each in series]
        if shared:
            tables = [table.where(case=shared) for table in tables]
        for place, (version, table) in enumerate(zip(series, tables, strict=True)):
            mean = table.mean(self.score)
            assert mean, "a series holds only versions that have the score"
            change = steps.get((place - 1, place))
            cases, references = table.case_means(self.score), table.references
            answerable = sum(references[case] != NO_ANSWER for case in cases)
            has_versions = table.header.data_version is not None
            yield Point(
                line.name(place),
                version.commit,
                **table.first.model_dump(include={"model", "effort", "role"}),
                effort_used=table.effort_used,
                condition=table.first.base_condition,
                value=mean.value,
                low=mean.low,
                high=mean.high,
                cases=len(cases),
                cost_usd=table.total("cost_usd"),
                verdict=change.verdict if change else None,
                changed=[*line.also_changed(place), *self._changed(series[place - 1], version)]
                if place
                else [],
                replayed=sum(table.column("replayed")),
                spent_usd=table.total("spent_usd"),
                **table.doubts()._asdict(),
                against_previous=change,
                against_first=steps.get((0, place)),
                answerable=answerable if has_versions else None,
                coverage=answerable / len(cases) if has_versions else None,
                series=line.subject,
                held=line.held(place),
            )

    def _contrasts(self, series: Sequence[Version], shared: set[str]) -> dict[Places, Contrast]:
        """Each version against the one before it and against the first, by their places."""
        scored = list(map(self._scored, series))
        # A case whose every trial failed is in no mean, but it can still make a verdict incomplete.
        lost = [each.table.groups.keys() - own for each, own in zip(series, scored, strict=True)]
        found: dict[Places, Contrast] = {}
        for new in range(1, len(series)):
            for old in {0, new - 1}:
                cases = (shared or scored[new]) | lost[old] | lost[new]
                before, after = (series[place].table.where(case=cases) for place in (old, new))
                if change := contrast(before, after, self.score):
                    found[old, new] = change
        return found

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

    def _warnings(self, line: Line) -> Iterator[str]:
        series = line.versions
        names = {each: title(line.subject, line.name(place)) for place, each in enumerate(series)}
        cell, shared = series[0].cell, self._shared(series)
        every = {case for each in series for case in self._scored(each)}
        if not shared:
            yield f"The points of {cell} do not rest on the same cases: none was scored at every version."
        elif shared != every:
            yield f"{cell} is shown on the cases that all its versions share: {len(shared)} of {len(every)}."
        if len({each.table.repeats for each in series}) > 1:
            yield f"The versions of {cell} differ in their repeats, and so in their cost."
        for before, after in pairwise(series):
            if len({each.table.header.hashes.get("holdout") for each in (before, after)}) > 1:
                yield f"{names[before]} and {names[after]} have different holdouts, and so get no verdict."
            elif moved := undecided_cases(before.table.scored, after.table.scored):
                yield (
                    f"{names[before]} and {names[after]} do not rest on the same accepted references: those "
                    f"of {counted(len(moved), 'case')} moved with no decision."
                )
        if invalid := [names[each] for each in series if each.table.header.failed_checks]:
            yield f"INVALID: an integrity check failed at {some(invalid)}."
        if replayed := [names[each] for each in series if any(each.table.column("replayed"))]:
            yield f"At {some(replayed)}, {cell} has replayed trials, which are not fresh samples."
        if partial := [names[each] for each in series if not each.table.complete]:
            yield f"Some trials of {cell} have no score at {some(partial)}."


def _verdicts(found: Mapping[Places, Contrast]) -> dict[Places, VersionStep]:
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


def _headline_p(change: Contrast) -> float:
    if change.headline not in ("higher", "lower"):
        return 1.0
    return change.p_new_cases if change.is_about_new_cases else change.p
