"""Two tables of results side by side: what differed in the inputs, and what that changed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from pydantic import JsonValue

from leadline.core.cases import HELD_OUT, same_value
from leadline.core.phrases import counted, some, uneven_repeats
from leadline.core.results import CORRECT
from leadline.results.cause_changes import CauseChange
from leadline.results.confirmations import Confirmation
from leadline.results.contrasts import Contrast, contrast, ratio, undecided_cases
from leadline.results.inputs import LABELS, Change, input_changes
from leadline.results.table import Doubts, ResultsTable
from leadline.stats.intervals import Estimate

COMPARISON_FORMAT = 1


@dataclass(frozen=True)
class CellPair:
    """A cell from each side."""

    before: ResultsTable
    after: ResultsTable
    headline: Collection[str]

    @cached_property
    def scores(self) -> dict[str, Contrast]:
        """Those that some case has on both sides, the headline ones first."""
        names = dict.fromkeys([*self.headline, *self.after.score_names])
        return {name: found for name in names if (found := contrast(self.before, self.after, name))}

    @cached_property
    def cost_ratio(self) -> Estimate | None:
        return ratio(self.before, self.after, "cost_usd")

    @cached_property
    def time_ratio(self) -> Estimate | None:
        return ratio(self.before, self.after, "seconds")

    @property
    def flips(self) -> list[Change]:
        """Those of the first score."""
        return next((each.flips for each in self.scores.values()), [])

    @cached_property
    def undecided(self) -> list[str]:
        return undecided_cases(self.before.scored, self.after.scored)

    @property
    def doubts(self) -> list[Doubts]:
        """Each side's, on the cases that both scored."""
        return self.scores[CORRECT].doubts if CORRECT in self.scores else [Doubts(0, None)] * 2

    def on(self, cases: Collection[str]) -> "CellPair":
        return CellPair(self.before.where(case=set(cases)), self.after.where(case=set(cases)), self.headline)

    def label(self, name: str) -> str:
        return " → ".join(dict.fromkeys(getattr(side.first, name) for side in (self.before, self.after)))


@dataclass(frozen=True)
class Comparison:
    before: ResultsTable
    after: ResultsTable
    varied: Collection[str] = ()
    """Labels that the two sides were chosen to differ in. Cells are paired on the others."""
    touched: Sequence[str] | None = None
    """Between two releases, the cases whose reference reads something that changed. None if unknown."""
    confirmations: Sequence[Confirmation] = ()
    """What `confirm` found, for the pairs of cells on which it has run."""
    causes: Sequence[CauseChange] | None = None
    """Those of either side's wrong answers. None unless both sides are selections, which have trials."""

    @property
    def headline(self) -> dict[str, str]:
        return self.after.header.headline or self.before.header.headline or {CORRECT: "accuracy"}

    @cached_property
    def pairs(self) -> list[CellPair]:
        first, second = self.before.cells, self.after.cells
        # Two models need not share an effort, and two lone cells need share nothing.
        loosest = LABELS if len(first) == len(second) == 1 else ["effort"] if "model" in self.varied else []
        for ignored in (self.varied, {*self.varied, *loosest}):
            kept = [name for name in LABELS if name not in ignored]
            if matched := [
                CellPair(one, other, self.headline)
                for one in first
                for other in second
                if all(getattr(one.first, name) == getattr(other.first, name) for name in kept)
            ]:
                return matched
        return []

    @cached_property
    def touched_pairs(self) -> list[CellPair]:
        """Each of `pairs`, on the `touched` cases alone."""
        return [pair.on(self.touched or ()) for pair in self.pairs]

    def mere_flips(self, pair: CellPair) -> list[Change]:
        """The pair's flips, without those that `confirm` has shown to be real."""
        cells = pair.before.first.cell, pair.after.first.cell
        own = (
            each for each in self.confirmations if (each.before.first.cell, each.after.first.cell) == cells
        )
        real = {case for each in own for case in (*each.named("broke"), *each.named("mended"))}
        return [flip for flip in pair.flips if flip.name not in real]

    @cached_property
    def inputs(self) -> list[Change]:
        return input_changes(self.before, self.after, [(pair.before, pair.after) for pair in self.pairs])

    @cached_property
    def drift(self) -> list[Change]:
        return [change for change in self._all_drift if change.name not in self._held_out]

    @cached_property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings()))

    @property
    def sound(self) -> bool:
        """Both sides are complete and valid."""
        return all(side.complete and not side.header.failed_checks for side in (self.before, self.after))

    def to_json(self) -> dict[str, Any]:
        def by_case(changes: Sequence[Change]) -> list[dict[str, JsonValue]]:
            return [{"case": each.name, "before": each.before, "after": each.after} for each in changes]

        return {
            "format": COMPARISON_FORMAT,
            "study": self.after.header.study,
            "hashes": {"before": self.before.header.hashes, "after": self.after.header.hashes},
            "inputs": [asdict(change) for change in self.inputs],
            "warnings": self.warnings,
            "drift": by_case(self.drift),
            "confirmations": [each.to_json() for each in self.confirmations],
            "causes": None if self.causes is None else [each.to_json() for each in self.causes],
            "touched": None if self.touched is None else sorted(map(self._named, self.touched)),
            "cells": [
                {
                    "before": _counts(pair.before) | pair.doubts[0]._asdict(),
                    "after": _counts(pair.after) | pair.doubts[1]._asdict(),
                    "scores": {name: _contrast_json(each) for name, each in pair.scores.items()},
                    "touched_scores": {
                        name: {"cases": len(each.cases), **_contrast_json(each)}
                        for name, each in touched.scores.items()
                    },
                    "cost_ratio": asdict(pair.cost_ratio) if pair.cost_ratio else None,
                    "time_ratio": asdict(pair.time_ratio) if pair.time_ratio else None,
                    "flips": by_case(pair.flips),
                    "cases_to_decide": list(map(self._named, pair.undecided)),
                }
                for pair, touched in zip(self.pairs, self.touched_pairs, strict=True)
            ],
        }

    @cached_property
    def _held_out(self) -> set[str]:
        return {*self.before.header.held_out, *self.after.header.held_out}

    @cached_property
    def _all_drift(self) -> list[Change]:
        before, after = self.before.header.observed, self.after.header.observed
        shared = (case for case in after if case in before)
        return [
            Change(case, before[case], after[case])
            for case in shared
            if not same_value(before[case], after[case])
        ]

    def _named(self, case: str) -> str:
        return HELD_OUT if case in self._held_out else case

    def _warnings(self) -> Iterator[str]:
        sides = {"before": self.before, "after": self.after}
        shared = self.before.header.observed.keys() & self.after.header.observed.keys()
        for side, table in sides.items():
            yield from (f"The {side} side is INVALID: {name} failed." for name in table.header.failed_checks)
            if not table:
                yield f"The {side} side has no stored trials, so no agent, condition or score is compared."
            if unscored := len(table) - len(table.scored):
                yield f"The {side} side is incomplete: {unscored} of {len(table)} trials have no score."
            if extra := sorted(table.header.observed.keys() - shared):
                named = ", ".join(map(self._named, extra))
                yield f"The two sides have different questions. Only {side} has {named}, which are left out."
        if self.before.header.hashes.get("gold") != self.after.header.hashes.get("gold"):
            yield "The two sides have different gold, so a change in score may come from the gold."
        yield from self._notes_on_cases()
        for pair in self.pairs:
            yield from _notes_on_pair(pair)
        if hidden := len(self._all_drift) - len(self.drift):
            yield f"{hidden} held-out questions drift too."
        partners = [cell for pair in self.pairs for cell in (pair.before, pair.after)]
        for side, table in sides.items():
            alone = [cell.first.cell for cell in table.cells if cell not in partners]
            if alone and self.before and self.after:
                yield f"Only the {side} side has {', '.join(alone)}, so these are not compared."

    def _notes_on_cases(self) -> Iterator[str]:
        old, new = self.before.header, self.after.header
        open_cases = [case for case, each in (*old.cases.items(), *new.cases.items()) if each.undecided]
        if undecided := [self._named(case) for pair in self.pairs for case in pair.undecided]:
            cure = (
                "`leadline references` shows why, and `leadline references decide` settles it."
                if open_cases
                else "Compare both on one gold: name them as selections, which are scored afresh."
            )
            yield f"The verdict is undecided, as the reference of {some(undecided)} has moved. {cure}"
        elif open_cases:
            named = some(map(self._named, open_cases))
            yield f"The release gives another reference for {named}, so scores may yet change."
        if reworded := [case for case, facts in new.cases.items() if facts.differs(old.facts(case), "input")]:
            yield f"The two sides ask {some(map(self._named, reworded))} in different words."


def _notes_on_pair(pair: CellPair) -> Iterator[str]:
    for side, cell in (("before", pair.before), ("after", pair.after)):
        if note := uneven_repeats(cell.column("case")):
            yield f"On the {side} side, {cell.first.cell} {note}"
        if bought_on := [each for each in cell.column("bought_on") if each]:
            releases = some(dict.fromkeys(name for each in bought_on for name in each.split(", ")))
            yield (
                f"On the {side} side, {cell.first.cell} has {counted(len(bought_on), 'trial')} replayed from "
                f"{releases}. A replay and its source count as one draw."
            )
    name = pair.after.first.cell
    for found in pair.scores.values():
        if found.score in pair.headline and "incomplete" in (found.verdict, found.verdict_new_cases):
            cures = ["`leadline run` buys what is missing or failed."] if found.unscored else []
            if found.score == CORRECT and any(each.doubtful for each in found.doubts):
                cures.append("`leadline review` lists the doubtful marks.")
            cure = " ".join(cures)
            yield f"A verdict on {name} is incomplete, as {found.gaps_text} could change it. {cure}"
    first, second = pair.before.groups.keys(), pair.after.groups.keys()
    if first != second:
        yield f"{name} is compared on {counted(len(first & second), 'shared case')}."
    yield from filter(None, (each.note for score, each in pair.scores.items() if score in pair.headline))


def _contrast_json(found: Contrast) -> dict[str, Any]:
    return {
        "before": found.before,
        "after": found.after,
        "difference": asdict(found.difference),
        "bootstrap": asdict(found.bootstrap),
        "p": found.p,
        "verdict": found.verdict,
        "ruled_out": found.ruled_out,
        "p_new_cases": found.p_new_cases,
        "verdict_new_cases": found.verdict_new_cases,
        "sentence": found.sentence,
    }


def _counts(cell: ResultsTable) -> dict[str, JsonValue]:
    return {
        **cell.first.model_dump(include={*LABELS, "role"}),
        "planned": len(cell),
        "scored": len(cell.scored),
        "errors": cell.column("status").count("error"),
        "replayed": sum(cell.column("replayed")),
    }
