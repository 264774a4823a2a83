"""Each question's accepted value and decisions, as `gold/STUDY/references.yml` keeps them.

A value is a query's first cell as DuckDB spells it, or None where the query gives none. In a decision it
is `NOT AVAILABLE` where the person decided that the data cannot answer the question.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.hashing import hash_json
from leadline.core.privacy import held_out_part
from leadline.core.records import Frozen
from leadline.core.storage.project import Project
from leadline.data.yaml_files import load_stored, yaml_text

Reason = Literal["corrected", "grown", "defect"]
REASONS: tuple[Reason, ...] = get_args(Reason)
Value = str | None


class Decision(Frozen):
    """A person's word on why a release gives another value than the one in force before it."""

    model_config = ConfigDict(populate_by_name=True)

    release: str
    reason: Reason = Field(alias="as")
    before: Value = None
    after: Value = None
    why: str
    date: str = ""


class Accepted(Frozen):
    """A question's entry in the file of accepted references."""

    accepted: str
    release: str = Field(description="The release that gave the value")
    sql: str = Field(description="A hash of the SQL that gave it")
    decisions: tuple[Decision, ...] = ()

    @property
    def values(self) -> list[Value]:
        """All that a release may be held to."""
        return [self.accepted, *(value for each in self.decisions for value in (each.before, each.after))]


@dataclass(frozen=True)
class Move:
    """A release that gives another value than the one in force before it."""

    release: str
    since: str
    """The release to hold it against: the last one that gave `before`, or else the one before it."""
    before: Value
    after: Value
    decision: Decision | None


@dataclass(frozen=True)
class Timeline:
    entry: Accepted
    order: Sequence[str]
    """The releases, oldest first."""
    same: Callable[[Value, Value], bool]
    standing: str | None = None
    """The release that the questions file names."""

    def mark(self, release: str, observed: Value) -> Value:
        """The value that answers on this release are held to. `observed` is what the release gives."""
        own = self._decisions.get(release)
        if own and own.reason == "grown" and self.same(observed, own.before):
            return own.before  # The release as it was before it grew in place.
        value = self._first_value
        for decision in self._decisions.values():
            if decision.reason == "grown" and self._is_after(decision.release, release):
                break
            if decision.reason != "defect":
                value = decision.after
        return value

    def is_undecided(self, release: str, observed: Value) -> bool:
        return not self.same(observed, self.mark(release, observed)) and not self._cover(release, observed)

    @property
    def has_grown(self) -> bool:
        return any(decision.reason == "grown" for decision in self._decisions.values())

    def moves(self, observed: Mapping[str, Value]) -> Iterator[Move]:
        """Each move among these releases, which are given oldest first."""
        earlier: list[str] = []
        in_force = self._value_before(observed)
        for release, value in observed.items():
            own = self._own(release, value)
            if own or not self.same(value, in_force):
                before = own.before if own and not earlier else in_force
                giving = [each for each in earlier if self.same(observed[each], before)]
                since = [release, *earlier, *giving][-1]
                if not self.same(before, value):
                    yield Move(release, since, before, value, self._cover(release, value))
            elif self.is_undecided(release, value) and release == self.entry.release:
                yield Move(release, release, self.mark(release, value), value, None)  # Edited in place.
            if (decision := self._decisions.get(release)) and decision.reason != "defect":
                in_force = decision.after
            elif release == self.entry.release and not self._is_overruled:
                in_force = self.entry.accepted
            earlier.append(release)

    def _value_before(self, observed: Mapping[str, Value]) -> Value:
        """The value in force on the first of these releases, were it not for later decisions."""
        first = next(iter(observed), self.entry.release)
        past = [each for each in self._decisions.values() if self._is_after(first, each.release)]
        if moved := [each.after for each in past if each.reason != "defect"]:
            return moved[-1]
        if past or self._is_overruled or not self._is_after(self.entry.release, first):
            return self._first_value
        return observed[first]

    @cached_property
    def _decisions(self) -> dict[str, Decision]:
        """By release, oldest first. The standing release counts as corrected, unless it has a decision."""
        decisions = {each.release: each for each in self.entry.decisions}
        if self.standing:
            decisions.setdefault(
                self.standing, self._standing(self.standing, "corrected", self.entry.accepted)
            )
        return {release: decisions[release] for release in self.order if release in decisions}

    @cached_property
    def _earliest(self) -> Decision | None:
        return min(self.entry.decisions, key=lambda each: self.order.index(each.release), default=None)

    @property
    def _is_overruled(self) -> bool:
        """The accepted value may be a broken release's own, so a decision up to that release overrules it."""
        return bool(self._earliest and not self._is_after(self._earliest.release, self.entry.release))

    @property
    def _first_value(self) -> Value:
        return self._earliest.before if self._earliest and self._is_overruled else self.entry.accepted

    def _own(self, release: str, observed: Value) -> Decision | None:
        """A person's decision on this release, if the release still gives the value that they saw."""
        fitting = (each for each in self.entry.decisions if each.release == release)
        return next((each for each in fitting if self.same(observed, each.after)), None)

    def _cover(self, release: str, observed: Value) -> Decision | None:
        """The decision that accounts for what this release gives."""
        for decision in self._decisions.values():
            if decision.release == release:
                was_replaced = decision.reason == "corrected" and self.same(observed, decision.before)
                if self.same(observed, decision.after) or (was_replaced and observed is not None):
                    return decision
            elif self._is_after(decision.release, release) and decision.reason != "defect":
                if decision.reason == "corrected":
                    return decision
                break
        if self.standing and self._is_after(release, self.standing):
            return self._standing(release, "defect", observed)
        return None

    def _standing(self, release: str, reason: Reason, after: Value) -> Decision:
        why = f"The questions file takes its references from {self.standing}."
        return Decision.model_validate({"release": release, "as": reason, "after": after, "why": why})

    def _is_after(self, one: str, other: str) -> bool:
        return self.order.index(one) > self.order.index(other)


FORMAT = 1
HEADING = "# Accepted references. `leadline release add` and `leadline references decide` write this file.\n"


class AcceptedFile(Frozen):
    format: int = FORMAT
    release: str = Field(description="New or edited SQL is run on this release")
    releases: tuple[str, ...] = Field(description="Oldest first, with any that the study no longer lists")
    questions: dict[str, Accepted] = {}

    @classmethod
    def read(cls, path: Path) -> "AcceptedFile | None":
        """With its held-out part."""
        public, private = load_stored(path, cls), load_stored(held_out_part(path), cls)
        if not (public and private):
            return public or private
        releases, questions = private.order(public.releases), public.questions | private.questions
        return cls(release=public.release, releases=tuple(releases), questions=questions)

    def write(self, path: Path) -> None:
        content = {"format": FORMAT, **self.model_dump(mode="json", by_alias=True, exclude_defaults=True)}
        write_atomically(path, HEADING + yaml_text(content))

    def covers(self, case: str) -> bool:
        return case in self.questions

    def only(self, keep: Callable[[str], bool]) -> "AcceptedFile":
        kept = {case: entry for case, entry in self.questions.items() if keep(case)}
        return self.model_copy(update={"questions": kept})

    @property
    def digest(self) -> str:
        """Of all that a mark depends on."""
        unmarked = {"decisions": {"__all__": {"why", "date"}}}
        return hash_json({case: each.model_dump(exclude=unmarked) for case, each in self.questions.items()})

    def order(self, listed: Sequence[str]) -> list[str]:
        """The study's releases in its own order, and each dropped one after the release that it followed."""
        order = list(listed)
        for place, name in enumerate(self.releases):
            if name not in order:
                order.insert(order.index(self.releases[place - 1]) + 1 if place else 0, name)
        return order

    @model_validator(mode="after")
    def _releases_are_known(self) -> Self:
        named = {entry.release for entry in self.questions.values()}
        named |= {each.release for entry in self.questions.values() for each in entry.decisions}
        if unknown := {self.release, *named} - set(self.releases):
            raise ValueError(f"{', '.join(sorted(unknown))} is missing under `releases`")
        return self


def accepted_path(project: Project, study: str) -> Path:
    return project.path(Path("gold", file_name(study), "references.yml"))
