"""Reads the suspects and fresh pairs that `confirm` has stored, and judges them under today's marks."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, combinations, takewhile
from statistics import fmean
from typing import NamedTuple

from leadline.core.cases import Case, same_value
from leadline.core.cells import DATA, Cell
from leadline.core.errors import InputError
from leadline.core.evaluations import Evaluation
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, Scorer, first_trials, graded, stages_of
from leadline.core.results import DOUBTFUL, Result
from leadline.core.storage import suspects
from leadline.core.storage.suspects import Round, StoredSuspect
from leadline.core.trials import Trial
from leadline.core.user_modules import modules_of
from leadline.operations.config.building import build_scorers
from leadline.results.comparisons import Comparison
from leadline.results.confirmations import Confirmation, Judged
from leadline.results.contrasts import contrast, undecided_cases
from leadline.results.scoresheets import Header
from leadline.results.table import ResultsTable
from leadline.stats.confirming import ERROR_RATE, Finding, StoredScores, Suspect, choose_suspects, judge

DOUBT = "It rests on doubtful marks, which `leadline review` lists."
FAULT = "A trial or its scorer failed."
FIXED = "The agent cannot vary."


class Mark(NamedTuple):
    """A trial's score if a doubt were ruled against it, and for it."""

    low: float
    high: float

    @classmethod
    def of(cls, result: Result) -> "Mark | None":
        if (value := result.value()) is None or not 0 <= value <= 1:
            return None
        return cls(0, 1) if result.value(DOUBTFUL) else cls(value, value)


@dataclass(frozen=True, eq=False)
class Side:
    """One cell at one version of a study."""

    study: AnyStudy
    cell: Cell
    table: ResultsTable

    @classmethod
    def all_of(cls, evaluation: Evaluation) -> list["Side"]:
        cells = ResultsTable.of(evaluation).cells
        return [cls(evaluation.study, table.results[0].cell, table) for table in cells]

    @cached_property
    def id(self) -> str:
        """The same in every clone, whatever the cases, the gold and the release's name."""
        return _side_id(self.table.header, self.cell.name)

    @cached_property
    def firsts(self) -> dict[str, Trial]:
        """The first repeat of each selected case that the cell takes."""
        only = self.study.only
        trials = first_trials(
            self.study, replace(self.cell, repeats=1, cases=None if only is None else tuple(only))
        )
        return {trial.case.id: trial for trial in trials}

    @cached_property
    def marks(self) -> dict[str, list[Mark]]:
        """By case, those of ordinary runs."""
        found: dict[str, list[Mark]] = {}
        for result in self.table.results:
            if mark := Mark.of(result):
                found.setdefault(result.case.id, []).append(mark)
        return found

    def result(self, case: str, repeat: int) -> Result:
        """As far as it is stored, and not graded."""
        trial = self.study.trial(self.cell, self._cases[case], repeat)
        assert trial, "a cell that takes a case takes every repeat of it"
        return Result(self.cell, tuple(stages_of(self.study, self.cell, trial)))

    def graded(self, results: Iterable[Result]) -> list[Result]:
        return graded(self.study, results, self._scorers)

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        with modules_of(self.study.project):
            return build_scorers(self.study)

    @cached_property
    def _cases(self) -> dict[str, Case]:
        return {case.id: case for case in self.study.checked_cases}


def _side_id(header: Header, cell: str) -> str:
    version = header.factors | {DATA: header.data_hash}
    return hash_json([header.study, header.agents[cell], header.settings[cell], version])


def was_confirmed(header: Header, rounds: Iterable[Round]) -> bool:
    """Whether `confirm` has looked at any of a sheet's cells."""
    own = {_side_id(header, cell) for cell in header.agents}
    return any(own.intersection(each.sides) for each in rounds)


Fresh = Sequence[tuple[Result, Result]]
"""A case's confirming pairs, in order, up to the last that has an attempt."""


@dataclass(frozen=True, eq=False)
class PairedEvidence:
    """What the store holds on two sides. It is read once, so make another after buying."""

    before: Side
    after: Side
    error_rate: float = ERROR_RATE
    """A smaller one shrinks every share alike."""
    falls_only: bool = False
    """Leave out the suspects that seem mended."""

    @cached_property
    def repeats(self) -> range:
        return suspects.repeats_of(self.sides)

    @cached_property
    def cases(self) -> list[str]:
        """Those that both sides take, and on which they can differ."""
        old, new = self.before.firsts, self.after.firsts
        return [case for case in old if case in new and old[case].key != new[case].key]

    @cached_property
    def needs_trials(self) -> bool:
        change = contrast(self.before.table, self.after.table)
        return bool(self.cases and change and not change.cannot_vary)

    def add_suspects(self, error_rate: float) -> None:
        """Store any new suspects, whose shares keep the two sides' total within this rate."""
        store = self.before.study.project.store
        with suspects.choosing(store):
            earlier = self._suspects()
            held_back = [Suspect("", way, ERROR_RATE - error_rate) for way in ("broke", "mended")]
            if new := choose_suspects(self._stored, [*earlier, *held_back]):
                listed = tuple(
                    StoredSuspect(
                        case=each.case,
                        keys=self._keys(each.case),
                        lower=1 if (each.direction == "broke") != self._is_mirrored else 0,
                        share=each.share,
                    )
                    for each in new
                )
                suspects.keep_round(store, Round(sides=self.sides, chosen=time.time(), suspects=listed))

    @cached_property
    def fresh(self) -> dict[str, Fresh]:
        return {each.case: self._fresh(each.case) for each in self._current}

    @cached_property
    def findings(self) -> list[Finding]:
        """A doubtful mark can neither confirm a case nor clear it, and its pair is not drawn again."""
        judged = [each for each in self._current if each.case in self._stored and self._is_sought(each)]
        at_worst, at_best = (
            judge(judged, self._stored, {each.case: self._pairs(each, favoured) for each in judged})
            for favoured in (False, True)
        )
        return list(map(_whatever_the_rulings, at_worst, at_best))

    def confirmation(self) -> Confirmation:
        cases = dict(self._judged() if self.needs_trials else self._read_off())
        cases |= dict.fromkeys(self._undecided, Judged("undecided", why="Its reference is undecided."))
        results = [one for pairs in self.fresh.values() for pair in pairs for one in pair if one.records]
        cost = math.fsum(each.usage.usd for each in results)
        return Confirmation(self.before.table, self.after.table, cases, len(results), cost)

    def _judged(self) -> Iterator[tuple[str, Judged]]:
        for each in self.findings:
            case = each.suspect.case
            marks, why = self._marks(case), ""
            if each.state == "open" and not each.wanted:
                why = DOUBT
            elif each.state == "open" and any(map(_has_failed, chain(*self.fresh[case]))):
                why = FAULT
            old, new = ([pair[side].low for pair in marks] for side in (0, 1))
            yield case, Judged(each.state, old, new, why)
        # Trials that were stored since the last `confirm` can make new suspects.
        known = [Suspect(each.case, each.direction, 0) for each in self._current]
        for new_one in filter(self._is_sought, choose_suspects(self._stored, known)):
            yield new_one.case, Judged("open")

    def _is_sought(self, suspect: Suspect) -> bool:
        return suspect.direction == "broke" or not self.falls_only

    def _read_off(self) -> Iterator[tuple[str, Judged]]:
        for case, own in self._stored.items():
            if any(low != high for side in (self.before, self.after) for low, high in side.marks[case]):
                yield case, Judged("open", why=DOUBT)
            elif not same_value(old := fmean(own.before), new := fmean(own.after)):
                yield case, Judged("broke" if new < old else "mended", why=FIXED)

    @cached_property
    def _undecided(self) -> list[str]:
        tables = self.before.table, self.after.table
        moved = set(undecided_cases(*tables))
        return [
            case
            for case in self.cases
            if case in moved or any(table.header.facts(case).undecided for table in tables)
        ]

    @cached_property
    def _stored(self) -> dict[str, StoredScores]:
        """The cases that can be judged."""
        old, new = self.before, self.after
        return {
            case: StoredScores(
                [mark.low for mark in old.marks[case]],
                [mark.low for mark in new.marks[case]],
                moved=case in _touched(old, new),
            )
            for case in self.cases
            if case in old.marks and case in new.marks and case not in self._undecided
        }

    @cached_property
    def _current(self) -> list[Suspect]:
        return [each for each in self._suspects() if each.case]

    def _suspects(self) -> list[Suspect]:
        """All that were ever chosen. One that is not among `cases` as it was asked keeps only its share."""
        first: dict[tuple[str, tuple[str, str]], StoredSuspect] = {}
        for chosen in suspects.stored_rounds(self.before.study.project.store):
            for each in chosen.suspects if chosen.sides == self.sides else ():
                first.setdefault((each.case, each.keys), each)
        # Two clones can each have handed out the whole rate.
        totals = [math.fsum(each.share for each in first.values() if each.lower == side) for side in (0, 1)]
        cases = set(self.cases)
        return [
            Suspect(
                each.case if each.case in cases and each.keys == self._keys(each.case) else "",
                "broke" if bool(each.lower) != self._is_mirrored else "mended",
                each.share * min(self.error_rate, ERROR_RATE) / max(totals[each.lower], ERROR_RATE),
            )
            for each in first.values()
        ]

    def _fresh(self, case: str) -> Fresh:
        old, new = [], []
        for repeat in self.repeats:
            pair = self.before.result(case, repeat), self.after.result(case, repeat)
            if not any(each.records for each in pair):
                break
            old.append(pair[0])
            new.append(pair[1])
        return list(zip(self.before.graded(old), self.after.graded(new), strict=True))

    def _marks(self, case: str) -> list[tuple[Mark, Mark]]:
        """Up to the first pair that lacks one, since skipping it would let errors pick the evidence."""
        found = []
        for pair in self.fresh[case]:
            old, new = map(Mark.of, pair)
            if not (old and new):
                break
            found.append((old, new))
        return found

    def _pairs(self, suspect: Suspect, favoured: bool) -> list[tuple[float, float]]:
        """With each doubt ruled for the suspicion, or against it."""
        falls = favoured == (suspect.direction == "broke")
        return [
            (old.high, new.low) if falls else (old.low, new.high) for old, new in self._marks(suspect.case)
        ]

    @property
    def _is_mirrored(self) -> bool:
        """The stored order of the sides is the same for `confirm A B` and `confirm B A`."""
        return self.before.id > self.after.id

    @property
    def sides(self) -> tuple[str, str]:
        return self._in_stored_order(self.before.id, self.after.id)

    def _keys(self, case: str) -> tuple[str, str]:
        return self._in_stored_order(self.before.firsts[case].key, self.after.firsts[case].key)

    def _in_stored_order(self, old: str, new: str) -> tuple[str, str]:
        return (new, old) if self._is_mirrored else (old, new)


def confirmations_among(evaluations: Sequence[Evaluation]) -> list[Confirmation]:
    """The findings on each two of these cells that were confirmed. The one listed first is `before`."""
    if not (evaluations and (rounds := suspects.stored_rounds(evaluations[0].study.project.store))):
        return []
    confirmed = {each.sides for each in rounds}
    sides = [side for each in evaluations for side in Side.all_of(each)]
    pairs = (PairedEvidence(*pair) for pair in combinations(sides, 2))
    found = (each.confirmation() for each in pairs if each.sides in confirmed)
    return [each for each in found if each.stored_trials]  # Suspects with no trials reach no clone.


def confirmations_of(comparison: Comparison, before: Evaluation, after: Evaluation) -> list[Confirmation]:
    """The findings on those of the comparison's pairs of cells that `confirm` has looked at."""
    if not (confirmed := {each.sides for each in suspects.stored_rounds(after.study.project.store)}):
        return []
    pairs = paired(comparison, before, after)
    if not any(each.sides in confirmed for each in pairs):
        return []
    return [each.confirmation() for each in pairs if each.sides in confirmed or not each.needs_trials]


def paired(comparison: Comparison, before: Evaluation, after: Evaluation) -> list[PairedEvidence]:
    old, new = ({side.cell.name: side for side in Side.all_of(each)} for each in (before, after))
    return [
        PairedEvidence(old[pair.before.first.cell], new[pair.after.first.cell]) for pair in comparison.pairs
    ]


def confirming_results(evaluation: Evaluation) -> Iterator[Result]:
    """These cells' confirming trials, graded, so that a person can rule on their answers."""
    rounds = suspects.stored_rounds(evaluation.study.project.store)
    for side in Side.all_of(evaluation) if rounds else ():
        own = (chosen for chosen in rounds if side.id in chosen.sides)
        for sides, case in dict.fromkeys(
            (chosen.sides, each.case) for chosen in own for each in chosen.suspects
        ):
            if case in side.table.groups:
                results = (side.result(case, repeat) for repeat in suspects.repeats_of(sides))
                yield from side.graded(takewhile(lambda each: each.records, results))


@lru_cache(maxsize=16)
def _touched(before: Side, after: Side) -> set[str]:
    """The cases whose reference reads something that changed, where the data is at hand to tell."""
    if before.table.header.data_hash != after.table.header.data_hash:
        with suppress(InputError):
            return set(after.study.touched_since(before.study) or ())
    return set()


def _whatever_the_rulings(at_worst: Finding, at_best: Finding) -> Finding:
    if at_worst.state in ("broke", "mended") or at_worst.state == at_best.state:
        return at_worst
    return replace(at_worst, state="open", wanted=max(at_worst.wanted, at_best.wanted))


def _has_failed(result: Result) -> bool:
    return result.status == "error" or (result.complete and not Mark.of(result))
