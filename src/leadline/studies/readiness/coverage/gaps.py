"""Counts the planted defects that a study's questions notice, and lists what they leave untested."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.privacy import is_hidden
from leadline.data.releases.databases import described_tables
from leadline.studies.readiness.coverage.noticing import BreakableRelease, Probe, breakable
from leadline.studies.readiness.coverage.planting import Planted
from leadline.studies.readiness.on_release import StudyOnRelease


@dataclass(frozen=True)
class Count:
    planted: int
    noticed: int

    def __str__(self) -> str:
        return f"{self.noticed:,} of {self.planted:,}"


@dataclass(frozen=True)
class Gap:
    """A column in which some defect went unnoticed, or with no `column` a table's rows."""

    table: str
    column: str | None
    size: int
    """Its values that are not zero, or its rows, times the share of its defects that were missed."""
    questions: int
    """How many read it."""
    whole: Count
    sliced: Count
    missed: dict[str, list[str | None]]
    """The slices in which each kind of defect was missed. None is all rows."""


@dataclass(frozen=True)
class Coverage:
    release: str
    seed: int
    slices: int
    """The most slices that were sampled for one kind of defect in one column."""
    questions: int
    not_run: int
    """Questions with no SQL, or whose SQL gives no value on this release."""
    held_out: int
    """Those left out for being held out: a gap that one fills would show which column and years it reads."""
    whole: Count
    sliced: Count
    kinds: dict[str, dict[str, Count]]
    """`whole` and `sliced` for each kind of defect."""
    gaps: list[Gap]
    """The largest first."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def measure(study: StudyOnRelease, seed: int, slices: int) -> Coverage:
    name = study.config.release
    path = study.sources.database(name)
    readings = described_tables(path, study.sources.release(name).readings)
    selected = study.key.asked_on(study.questions, name)
    asked = [each for each in selected if not is_hidden(each)]
    with breakable(path, study.config.query_seconds) as release:
        probes = release.probes((each, each.sql_on(name, study.key.order)) for each in asked)
        if asked and not probes:  # Their coverage is unknown, which is not the same as none.
            raise InputError(
                f"No question has SQL that gives a value on release {name}, so coverage cannot be measured. "
                "It runs only `sql`, and no `python` or `answer`."
            )
        planted = release.defects(release.tables(readings), f"coverage {seed}", slices)
        seen = _noticed(release, probes, planted)
    kinds = {kind: _counts(own, seen) for kind, own in grouped(planted, lambda each: each.kind).items()}
    return Coverage(
        name,
        seed,
        slices,
        questions=len(probes),
        not_run=len(asked) - len(probes),
        held_out=len(selected) - len(asked),
        **_counts(planted, seen),
        kinds=kinds,
        gaps=sorted(_gaps(planted, seen, probes), key=lambda gap: -gap.size),
    )


def _noticed(release: BreakableRelease, probes: Sequence[Probe], planted: Sequence[Planted]) -> set[Planted]:
    def is_noticed(defect: Planted) -> bool:
        readers = [probe for probe in probes if probe.may_notice(defect)]
        readers.sort(key=lambda probe: not probe.is_about(defect.slice))  # One is enough.
        return any(release.notices(probe, defect) for probe in readers)

    return set(filter(is_noticed, planted))


def _counts(planted: Sequence[Planted], seen: Collection[Planted]) -> dict[str, Count]:
    scopes = grouped(planted, lambda each: "whole" if each.slice is None else "sliced")
    found = {scope: [each in seen for each in scopes.get(scope, ())] for scope in ("whole", "sliced")}
    return {scope: Count(len(marks), sum(marks)) for scope, marks in found.items()}


def _gaps(planted: Sequence[Planted], seen: Collection[Planted], probes: Sequence[Probe]) -> Iterator[Gap]:
    for target, own in grouped(planted, lambda each: each.target).items():
        if missed := [each for each in own if each not in seen]:
            by_kind = grouped(missed, lambda each: each.kind)
            yield Gap(
                target.table.name,
                target.column,
                size=round(target.values * len(missed) / len(own)),
                questions=sum(probe.may_notice(own[0]) for probe in probes),
                **_counts(own, seen),
                missed={kind: [each.slice for each in same] for kind, same in by_kind.items()},
            )
