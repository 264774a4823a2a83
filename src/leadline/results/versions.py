"""Arranges a cell's versions into series, in each of which one thing changes: the release, or one skill."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from leadline.core.cells import DATA, cell_file_name
from leadline.core.grouping import grouped
from leadline.core.labels import NONE, Labels, shortest
from leadline.results.scoresheets import ScoreRow
from leadline.results.table import ResultsTable

INPUTS = "inputs"
"""What changes in a study that has no releases or skills. Its versions are commits."""


@dataclass(frozen=True, eq=False)
class Version:
    """One cell's scores at one version of its study, and of its own skills and servers."""

    name: str
    """Of the study's version, such as the release's. Empty where only the cell's own labels count."""
    commit: str | None
    """The last commit that holds them; None if only the store does."""
    table: ResultsTable
    factors: Labels = field(default_factory=dict)
    """Stands for `name` in a study whose versions are those of its own skills."""

    @property
    def cell(self) -> str:
        """The same at every version of its skills and servers."""
        return series_name(self.table.first)

    @cached_property
    def parts(self) -> Labels:
        """The version of each thing that can change."""
        header = self.table.header
        named = {DATA if header.data_version else INPUTS: self.name} if self.name else {}
        return {**(self.factors or named), **header.versions(self.table.first.cell)}


Chain = tuple[str, list[Version]]
"""What changes, and its versions."""


@dataclass(frozen=True, eq=False)
class Line:
    """One cell's versions of one thing, oldest first."""

    subject: str
    """`release`, `inputs`, or the name of a skill or server."""
    versions: Sequence[Version]
    parts: Sequence[Labels]
    """Each version's, as they are shown."""

    def name(self, place: int) -> str:
        return self.parts[place].get(self.subject, NONE)

    def held(self, place: int) -> str:
        """What else that version had, such as `v2` in a skill's series."""
        return ", ".join(title(*item) for item in self.parts[place].items() if item[0] != self.subject)

    def also_changed(self, place: int) -> list[str]:
        """What came with the subject's change, where no version had one without the other."""
        return [each for each in _differing(*self.parts[place - 1 : place + 1]) if each != self.subject]


def title(subject: str, name: str) -> str:
    """A release goes by its name alone, and a skill's version as in `lake-sql 2.0`."""
    if subject in (DATA, INPUTS):
        return name
    return f"no {subject}" if name == NONE else f"{subject} {name}"


def series_name(row: ScoreRow) -> str:
    return cell_file_name(row.model, row.effort, row.base_condition)


def lines(versions: Sequence[Version]) -> list[Line]:
    """The versions are given oldest first. One may end a series of releases and start one of a skill."""
    # A release's name is all the user's own, even if it ends like a hash.
    labels = [{name: label for name, label in each.parts.items() if name != DATA} for each in versions]
    distinct = list({str(each): each for each in labels}.values())
    shown = {
        each: {**each.parts, **shortest(own, distinct)} for each, own in zip(versions, labels, strict=True)
    }
    return [
        Line(subject, chain, [shown[each] for each in chain])
        for same in grouped(versions, lambda each: each.cell).values()
        for subject, chain in _without_repetition(list(_chains(same)))
    ]


def _chains(versions: Sequence[Version]) -> Iterator[Chain]:
    """Of one cell. Versions that differ in only one thing make a chain."""
    subjects = list(dict.fromkeys(name for each in versions for name in each.parts)) or [INPUTS]
    chains = {subject: _alike_but_for(subject, versions) for subject in subjects}
    for before, after in pairwise(versions):
        if not any(after in chain[1:] for own in chains.values() for chain in own):
            # It differs from every earlier version in several things, so it follows the last of them.
            own = chains[_differing(before.parts, after.parts)[0]]
            following = own.pop(next(place for place, chain in enumerate(own) if chain[0] is after))
            if ended := next((chain for chain in own if chain[-1] is before), None):
                ended += following
            else:
                own.append([before, *following])
    if len(versions) == 1:
        yield subjects[-1], list(versions)
    yield from ((subject, chain) for subject, own in chains.items() for chain in own if len(chain) > 1)


def _without_repetition(chains: Sequence[Chain]) -> list[Chain]:
    """Releases with the same data share their trials, so two chains may show the very same ones."""

    def content(version: Version) -> str:
        return str({**version.parts, DATA: version.table.header.data_hash or version.name})

    in_skills = {each for subject, chain in chains if subject != DATA for each in chain}
    latest = {
        (subject, *map(content, chain)): (subject, chain)
        for subject, chain in chains
        if not (subject == DATA and chain[-1] in in_skills and len(set(map(content, chain))) == 1)
    }
    return list(latest.values())


def _alike_but_for(subject: str, versions: Sequence[Version]) -> list[list[Version]]:
    def rest(version: Version) -> frozenset[tuple[str, str]]:
        return frozenset(item for item in version.parts.items() if item[0] != subject)

    return list(grouped(versions, rest).values())


def _differing(before: Labels, after: Labels) -> list[str]:
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]
