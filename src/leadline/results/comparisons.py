"""Two score sheets side by side: what differed in the inputs, and what that changed."""

import statistics
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import JsonValue

from leadline.core.cases import HELD_OUT, same_value
from leadline.core.phrases import counted, some
from leadline.core.records import Json
from leadline.core.results import CORRECT, DOUBTFUL
from leadline.report.tables import uneven_repeats
from leadline.results.scoresheets import ScoreRow, ScoreSheet
from leadline.stats import paired
from leadline.stats.efforts import effort_label
from leadline.stats.intervals import UNIT, Estimate
from leadline.stats.summary import accuracy_bounds

COMPARISON_FORMAT = 1
LABELS = ("model", "effort", "condition")

Rows = Sequence[ScoreRow]


class Doubts(NamedTuple):
    doubtful: int
    accuracy_bounds: tuple[float, float] | None
    """Accuracy if every doubtful mark were wrong, or right."""


def doubts(rows: Rows) -> Doubts:
    marked = [row for row in rows if row.scored and row.value() is not None]
    marks = [(row.case, None if row.value(DOUBTFUL) else row.value()) for row in marked]
    return Doubts(sum(mark is None for _, mark in marks), accuracy_bounds(marks))


@dataclass(frozen=True)
class Change:
    name: str
    before: JsonValue
    after: JsonValue


@dataclass(frozen=True)
class Difference:
    """One score's means on the cases that both sides scored, and after minus before."""

    before: float
    after: float
    difference: Estimate
    bootstrap: Estimate
    p: float
    verdict: paired.ChangeVerdict = "undecided"


@dataclass(frozen=True)
class CellPair:
    before: Rows
    after: Rows
    scores: dict[str, Difference]
    cost_ratio: Estimate | None
    time_ratio: Estimate | None
    flips: list[Change]
    """Cases whose first headline score moved, as a mean over repeats."""
    efforts: tuple[str, str]
    """Each side's, with the level that `default` stands for."""
    undecided: Sequence[str] = ()
    """Cases whose reference moved between the sides with no decision."""

    @property
    def doubts(self) -> list[Doubts]:
        """Each side's, on the cases that both scored."""
        shared = _case_means(self.before, CORRECT).keys() & _case_means(self.after, CORRECT).keys()
        return [doubts([row for row in rows if row.case in shared]) for rows in (self.before, self.after)]

    def label(self, name: str) -> str:
        return " → ".join(dict.fromkeys(getattr(rows[0], name) for rows in (self.before, self.after)))


@dataclass(frozen=True)
class Comparison:
    before: ScoreSheet
    after: ScoreSheet
    varied: Collection[str] = ()
    """Labels that the two sides were chosen to differ in. Cells are paired on the others."""

    @property
    def headline(self) -> dict[str, str]:
        return self.after.headline or self.before.headline or {CORRECT: "accuracy"}

    @cached_property
    def pairs(self) -> list[CellPair]:
        first, second = self.before.by_cell().values(), self.after.by_cell().values()
        # Two models need not share an effort, and two lone cells need share nothing.
        loosest = LABELS if len(first) == len(second) == 1 else ["effort"] if "model" in self.varied else []
        for ignored in (self.varied, {*self.varied, *loosest}):
            kept = [name for name in LABELS if name not in ignored]
            if matched := [
                self._pair(one, other)
                for one in first
                for other in second
                if all(getattr(one[0], name) == getattr(other[0], name) for name in kept)
            ]:
                return matched
        return []

    @cached_property
    def inputs(self) -> list[Change]:
        before, after = self.before, self.after
        found = [
            *_changes({"study": before.study, **before.factors}, {"study": after.study, **after.factors}),
            *_changes(before.hashes, after.hashes, "hash of "),
            *(_changes(before.inputs, after.inputs) if before.inputs and after.inputs else ()),
        ]
        for pair in self.pairs:
            found += _changes(_repeats(pair.before), _repeats(pair.after))
        for one, other in ((pair.before[0], pair.after[0]) for pair in self.pairs):
            found += _changes(one.model_dump(include=set(LABELS)), other.model_dump(include=set(LABELS)))
            if "default" in (one.effort, other.effort):
                used = "effort used"
                found += _changes({used: before.effort_used(one)}, {used: after.effort_used(other)})
            if one.model == other.model:
                found += _changes(_agent(before, one), _agent(after, other), f"{one.model}: ")
                if swapped := before.swapped_model(one.cell, after, other.cell):
                    found.append(Change(f"{one.model}: answered by", *swapped))
            if one.condition.partition("@")[0] == other.condition.partition("@")[0]:
                settings = before.settings.get(one.cell, {}), after.settings.get(other.cell, {})
                found += _changes(*settings, f"{other.condition.partition('@')[0]}: ")
        return list({repr(change): change for change in found}.values())

    @cached_property
    def drift(self) -> list[Change]:
        return [change for change in self._all_drift if change.name not in self._held_out]

    @cached_property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings()))

    @property
    def sound(self) -> bool:
        """Both sides are complete and valid."""
        return all(
            not sheet.failed_checks and all(row.scored for row in sheet.rows)
            for sheet in (self.before, self.after)
        )

    def to_json(self) -> dict[str, Any]:
        def by_case(changes: Sequence[Change]) -> list[dict[str, JsonValue]]:
            return [{"case": each.name, "before": each.before, "after": each.after} for each in changes]

        return {
            "format": COMPARISON_FORMAT,
            "study": self.after.study,
            "hashes": {"before": self.before.hashes, "after": self.after.hashes},
            "inputs": [asdict(change) for change in self.inputs],
            "warnings": self.warnings,
            "drift": by_case(self.drift),
            "cells": [
                {
                    "before": _counts(pair.before) | pair.doubts[0]._asdict(),
                    "after": _counts(pair.after) | pair.doubts[1]._asdict(),
                    "scores": {name: asdict(each) for name, each in pair.scores.items()},
                    "cost_ratio": asdict(pair.cost_ratio) if pair.cost_ratio else None,
                    "time_ratio": asdict(pair.time_ratio) if pair.time_ratio else None,
                    "flips": by_case(pair.flips),
                    "cases_to_decide": list(map(self._named, pair.undecided)),
                }
                for pair in self.pairs
            ],
        }

    @cached_property
    def _held_out(self) -> set[str]:
        return {*self.before.held_out, *self.after.held_out}

    @cached_property
    def _all_drift(self) -> list[Change]:
        before, after = _observed(self.before), _observed(self.after)
        shared = (case for case in after if case in before)
        return [
            Change(case, before[case], after[case])
            for case in shared
            if not same_value(before[case], after[case])
        ]

    def _pair(self, before: Rows, after: Rows) -> CellPair:
        names = dict.fromkeys([*self.headline, *(name for row in (*after, *before) for name in row.scores)])
        undecided = self._undecided(before, after)
        scores = {
            name: found for name in names if (found := self._difference(before, after, name, undecided))
        }
        first = next((name for name in names if name in scores), CORRECT)
        means = [_case_means(rows, first) for rows in (before, after)]
        flips = [
            Change(case, mean, means[1][case])
            for case, mean in means[0].items()
            if case in means[1] and case not in self._held_out and not same_value(mean, means[1][case])
        ]
        cost = paired.paired_ratio(*_paired(before, after, lambda row: row.cost_usd))
        time = paired.paired_ratio(*_paired(before, after, lambda row: row.seconds))
        old, new = (
            effort_label(rows[0].effort, sheet.effort_used(rows[0]))
            for sheet, rows in ((self.before, before), (self.after, after))
        )
        return CellPair(before, after, scores, cost, time, flips, (old, new), undecided)

    def _undecided(self, before: Rows, after: Rows) -> list[str]:
        """The cases on which a change in score may be the gold's doing, and not the agent's."""
        first, second = ({row.case: row for row in rows if row.scored} for rows in (before, after))
        found = []
        for case in (case for case in second if case in first):
            old, new = self.before.facts(case), self.after.facts(case)
            may_move = self._crosses_releases and (old.follows_release or new.follows_release)
            if (
                (self._crosses_releases and (old.undecided or new.undecided))
                or not (may_move or same_value(first[case].reference, second[case].reference))
                or (old.marking and new.marking and old.marking != new.marking)
            ):
                found.append(case)
        return found

    @property
    def _crosses_releases(self) -> bool:
        return self.before.hashes.get("release") != self.after.hashes.get("release")

    def _named(self, case: str) -> str:
        return HELD_OUT if case in self._held_out else case

    def _difference(
        self, before: Rows, after: Rows, name: str, undecided: Collection[str]
    ) -> Difference | None:
        pairs = _paired(before, after, lambda row: row.value(name))
        if not pairs.groups:
            return None
        is_open = any(case in undecided for case in _case_means(after, name))
        return Difference(
            statistics.fmean(pairs.before),
            statistics.fmean(pairs.after),
            paired.paired_difference(*pairs, self.after.score_ranges.get(name, UNIT)),
            paired.paired_bootstrap(*pairs),
            paired.sign_flip_test(*pairs).p,
            paired.verdict(
                *pairs, undecided=is_open or (name == CORRECT and _rests_on_doubts(before, after))
            ),
        )

    def _warnings(self) -> Iterator[str]:
        sides = {"before": self.before, "after": self.after}
        cases = {side: set(_observed(sheet)) for side, sheet in sides.items()}
        for side, sheet in sides.items():
            yield from (f"The {side} side is INVALID: {name} failed." for name in sheet.failed_checks)
            if not sheet.rows:
                yield f"The {side} side has no stored trials, so only the inputs and drift are compared."
            if unscored := sum(not row.scored for row in sheet.rows):
                yield f"The {side} side is incomplete: {unscored} of {len(sheet.rows)} trials have no score."
            if extra := sorted(cases[side] - (cases["before"] & cases["after"])):
                named = ", ".join(map(self._named, extra))
                yield f"The two sides have different questions. Only {side} has {named}, which are left out."
        if self.before.hashes.get("gold") != self.after.hashes.get("gold"):
            yield "The two sides have different gold, so a change in score may come from the gold."
        yield from self._notes_on_pairs()
        if hidden := len(self._all_drift) - len(self.drift):
            yield f"{hidden} held-out questions drift too."
        partners = [rows for pair in self.pairs for rows in (pair.before, pair.after)]
        for side, sheet in sides.items():
            alone = [cell for cell, rows in sheet.by_cell().items() if rows not in partners]
            if alone and self.before.rows and self.after.rows:
                yield f"Only the {side} side has {', '.join(alone)}, so these are not compared."

    def _notes_on_pairs(self) -> Iterator[str]:
        facts = [*self.before.cases.items(), *self.after.cases.items()]
        if undecided := [self._named(case) for pair in self.pairs for case in pair.undecided]:
            cure = (
                "`leadline references` shows why, and `leadline references decide` settles it."
                if any(each.undecided for _, each in facts)
                else "Compare both on one gold: name them as selections, which are scored afresh."
            )
            yield f"The verdict is undecided, as the reference of {some(undecided)} has moved. {cure}"
        elif open_cases := [self._named(case) for case, each in facts if each.undecided]:
            yield f"The release gives another reference for {some(open_cases)}, so scores may yet change."
        old = self.before.cases
        if reworded := [
            case
            for case, new in self.after.cases.items()
            if new.input and old.get(case, new).input not in ("", new.input)
        ]:
            yield f"The two sides ask {some(map(self._named, reworded))} in different words."
        for pair in self.pairs:
            for side, rows in (("before", pair.before), ("after", pair.after)):
                if note := uneven_repeats(row.case for row in rows):
                    yield f"On the {side} side, {rows[0].cell} {note}"
            if _rests_on_doubts(pair.before, pair.after):
                yield (
                    f"The verdict on {pair.after[0].cell} is undecided, as doubtful marks could change it. "
                    "`leadline review` lists them."
                )
            first, second = ({row.case for row in rows} for rows in (pair.before, pair.after))
            if first != second:
                yield f"{pair.after[0].cell} is compared on {counted(len(first & second), 'shared case')}."
            headline = (each for name, each in pair.scores.items() if name in self.headline)
            yield from filter(None, (paired.discord(each.verdict, each.difference) for each in headline))


def _agent(sheet: ScoreSheet, row: ScoreRow) -> Mapping[str, JsonValue]:
    """An import is keyed by the hash of its answers, which is no input."""
    identity = sheet.agents.get(row.cell, {})
    return {"imported": True} if "imported" in identity else identity


def _repeats(rows: Rows) -> Json:
    return {"repeats": max(row.repeat for row in rows)}


def _observed(sheet: ScoreSheet) -> Mapping[str, JsonValue]:
    return sheet.observed or {row.case: row.reference for row in sheet.rows}


def _changes(
    before: Mapping[str, JsonValue], after: Mapping[str, JsonValue], prefix: str = ""
) -> Iterator[Change]:
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{name}.")
        elif old != new:
            yield Change(prefix + name, old, new)


def _paired(before: Rows, after: Rows, measure: Callable[[ScoreRow], float | None]) -> paired.Pairs:
    first, second = (
        [(row.case, value) for row in rows if row.scored and (value := measure(row)) is not None]
        for rows in (before, after)
    )
    return paired.pair_up(first, second, {row.case: row.group for row in after})


def _rests_on_doubts(before: Rows, after: Rows) -> bool:
    at_best = _paired(before, after, lambda row: row.value(DOUBTFUL) or row.value())
    return paired.rests_on_doubts(_paired(before, after, ScoreRow.value), at_best)


def _case_means(rows: Rows, score: str) -> dict[str, float]:
    return paired.case_means(
        (row.case, value) for row in rows if row.scored and (value := row.value(score)) is not None
    )


def _counts(rows: Rows) -> dict[str, JsonValue]:
    return {
        **rows[0].model_dump(include={*LABELS, "role"}),
        "planned": len(rows),
        "scored": sum(row.scored for row in rows),
        "errors": sum(row.status == "error" for row in rows),
    }
