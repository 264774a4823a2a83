"""Holds a run's scores to an accepted baseline: what differs, and the verdict."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from leadline.core.cases import FLOAT_NOISE, HELD_OUT
from leadline.core.errors import InputError
from leadline.core.phrases import counted
from leadline.core.results import CORRECT, DOUBTFUL
from leadline.core.studies import ReferenceMove
from leadline.results.baselines import CellCase, GateBaseline, Scores, masked
from leadline.results.inputs import Change, differences
from leadline.results.regressions import Better, NoiseTest, noise_tests
from leadline.results.table import ResultsTable
from leadline.stats.paired import ALPHA

Movement = Literal[
    "lower",
    "higher",
    "no longer applies",
    "now applies",
    "score missing",
    "new score",
    "case missing",
    "new case",
]


@dataclass(frozen=True)
class ScoreChange:
    cell: str
    case: str
    change: Movement
    score: str | None = None
    before: float | None = None
    after: float | None = None


def score_changes(
    accepted: GateBaseline, run: GateBaseline, tolerance: float = FLOAT_NOISE
) -> Iterator[ScoreChange]:
    """Held-out cases show as one, with the total of those that both sides have."""
    before, after = accepted.only(run.trials.__contains__), run.only(accepted.trials.__contains__)
    for place, scores in before.scores.items():
        yield from _in_case(place, scores, after.scores[place], tolerance)
    for place in dict.fromkeys(each.shown for each in accepted.trials if each not in run.trials):
        yield ScoreChange(*place, "case missing")
    for place in dict.fromkeys(each.shown for each in run.trials if each not in accepted.trials):
        yield ScoreChange(*place, "new case")


def _in_case(place: CellCase, before: Scores, after: Scores, tolerance: float) -> Iterator[ScoreChange]:
    for name in {**after, **before}:
        old, new = before.get(name), after.get(name)
        change: Movement
        if name == DOUBTFUL and name not in before and not new:
            continue  # A baseline that counts no doubts had none.
        if name not in after or name not in before:
            change = "new score" if name in after else "score missing"
        elif old is None or new is None:
            if old is new:
                continue
            change = "now applies" if old is None else "no longer applies"
        elif math.isclose(old, new, rel_tol=tolerance):
            continue
        else:
            change = "lower" if new < old else "higher"
        yield ScoreChange(*place, change, name, old, new)


def changed_inputs(accepted: GateBaseline, run: GateBaseline) -> list[Change]:
    before, after = (
        {**each.inputs, "configuration": each.configuration, "repeats": each.repeats}
        for each in (accepted, run)
    )
    return sorted(differences(before, after), key=lambda change: change.name)


def changed_agents(accepted: GateBaseline, run: GateBaseline) -> list[str]:
    return [cell for cell, digest in run.agents.items() if (accepted.agents.get(cell) or digest) != digest]


@dataclass(frozen=True)
class Rules:
    tolerance: float = FLOAT_NOISE
    stochastic: bool = False
    alpha: float = ALPHA
    better: Mapping[str, Better] = field(default_factory=dict)
    """The scores that a stochastic gate tests. By default the headline ones, if all run from 0 to 1."""
    no_worse: bool = False
    """Fail only if a score falls, a case is missing or a reference is undecided."""

    def __post_init__(self) -> None:
        if not (0 <= self.tolerance < 1 and 0 < self.alpha < 1):
            raise InputError("The gate's tolerance and alpha must each lie between 0 and 1.")
        if ((self.better and not self.no_worse) or self.alpha != ALPHA) and not self.stochastic:
            raise InputError("--higher, --lower and --alpha are for the stochastic gate. Add --stochastic.")


@dataclass(frozen=True)
class Scope:
    """The part of the baseline that a command asked about."""

    named_cells: bool = False
    cases: Collection[str] | None = None
    known: Collection[str] | None = None
    """The study's cases, if labels chose among them. One that it has lost might have had those labels."""

    def narrow(self, accepted: GateBaseline, run: GateBaseline) -> tuple[GateBaseline, GateBaseline]:
        if self.named_cells:  # An agent that was left out takes its own files with it.
            inputs = {name: each for name, each in accepted.inputs.items() if name in run.inputs}
            accepted = replace(accepted.only(lambda place: place.cell in run.agents), inputs=inputs)
        if self.cases is None:
            return accepted, run
        names = {place.case for place in accepted.trials}
        cases = {*self.cases, *map(masked, self.cases)}
        if self.known is not None:
            cases |= names - {HELD_OUT, *self.known, *map(masked, self.known)}
        # Held-out cases are checked all together or not at all, as the total of a few shows their scores.
        whole = all(place.case in cases for place in accepted.trials if place.held_out)

        def asked(place: CellCase) -> bool:
            return place.case in cases and (whole or not place.held_out)

        return accepted.only(asked), run.only(asked)


@dataclass(frozen=True)
class Confirming:
    """What fresh pairs of trials, on the baseline's release and on this one, say of the cases that fell."""

    release: str
    broke: Sequence[str]
    """Held-out cases are among them as one."""
    unsettled: int
    """Cases that are neither confirmed nor cleared."""
    trials: int
    warnings: Sequence[str]


@dataclass(frozen=True)
class Verdict:
    study: str
    passed: bool
    stochastic: bool
    baseline_revision: str
    cells: Sequence[str]
    compared: int
    """Scores of the baseline."""
    left_out: int
    """Cases of the baseline that the overrides left out, counted in each cell."""
    problems: Sequence[str]
    changes: Sequence[ScoreChange]
    inputs: Sequence[Change]
    changed_agents: Sequence[str]
    """They explain a change, and are not one: an agent may be rewritten if its scores stay."""
    tests: Sequence[NoiseTest]
    no_worse: bool = False
    references: Sequence[ReferenceMove] = ()
    """Under `no_worse` or `stochastic`: those that are undecided, or that the release under test moves."""
    trials_run: int | None = None
    """By this gate; the others came from the store. None for an Inspect log."""
    confirming: Confirming | None = None
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    """The cells that a stochastic gate with a budget cannot confirm, each with the reason."""


def judge(
    accepted: GateBaseline,
    table: ResultsTable,
    rules: Rules,
    scope: Scope,
    references: Sequence[ReferenceMove] = (),
) -> Verdict:
    run, found = GateBaseline.of(table), list(problems(table))
    held, run = scope.narrow(accepted.renamed_to_match(run), run.pooled() if accepted.averaged else run)
    if not held.trials:
        found.append("The baseline holds none of the cells and cases that the overrides name.")
    changes, inputs = list(score_changes(held, run, rules.tolerance)), changed_inputs(held, run)
    tests: list[NoiseTest] = []
    if rules.stochastic or rules.no_worse:
        tested = _tested(table, rules)
        failed = any(_is_missing(each, tested if rules.no_worse else None) for each in changes)
        if not found and held.trials.keys() & run.trials.keys():
            fell, tests = _fall(held, run, tested, rules)
            found += _doubts(held, run, tested, rules, fell)
            failed = failed or fell
        failed = failed or any(each.is_undecided for each in references)
        failed = failed or any(each.undecided for each in table.header.cases.values())
    else:
        failed = bool(changes or inputs)
    return Verdict(
        study=table.header.study,
        passed=not (failed or found),
        stochastic=rules.stochastic,
        baseline_revision=accepted.revision,
        cells=list({**run.agents, **{place.cell: "" for place in held.scores}}),
        compared=sum(map(len, held.scores.values())),
        left_out=len(accepted.trials) - len(held.trials),
        problems=found,
        changes=changes,
        inputs=inputs,
        changed_agents=changed_agents(held, run),
        tests=tests,
        no_worse=rules.no_worse,
        references=references,
    )


def _is_missing(change: ScoreChange, scores: Collection[str] | None) -> bool:
    """Whether the run lacks a case, or one of these scores. None stands for every score."""
    if change.change == "score missing":
        return scores is None or change.score in scores
    return change.change == "case missing"


def _fall(
    accepted: GateBaseline, run: GateBaseline, tested: Mapping[str, Better], rules: Rules
) -> tuple[bool, list[NoiseTest]]:
    """Whether a tested score fell, and the tests that say so if noise is allowed for."""
    if rules.stochastic:
        tests = noise_tests(accepted, run, tested, rules.alpha)
        return any(test.regressed for test in tests), tests
    worse = {name: "lower" if better == "higher" else "higher" for name, better in tested.items()}
    changes = score_changes(accepted, run, rules.tolerance)
    return any(
        each.change in ("no longer applies", worse[each.score]) for each in changes if each.score in worse
    ), []


def _doubts(
    accepted: GateBaseline, run: GateBaseline, tested: Mapping[str, Better], rules: Rules, fell: bool
) -> Iterator[str]:
    """Says so if a ruling on doubtful marks, which count as wrong until then, could turn the verdict."""
    if CORRECT not in tested:
        return
    same = _same_trials(accepted, run)
    side = run if fell else accepted
    best = side.at_best(but=same)
    if not (doubted := sum(best.trials[place] != each for place, each in side.trials.items())):
        return
    cases = counted(doubted, "case")
    if fell and not _fall(accepted, best, tested, rules)[0]:
        yield f"The fall may be only that of doubtful marks in {cases}. Rule on them with leadline review."
    elif not fell and _fall(best, run, tested, rules)[0]:
        yield (
            f"The baseline has doubtful marks in {cases}, which could hide a fall. Rule on them with "
            "leadline review, then run the gate with --accept on the release and agent of the baseline."
        )


def _same_trials(accepted: GateBaseline, run: GateBaseline) -> set[CellCase]:
    """The cases whose doubtful trials are on both sides, so that a ruling would move both alike."""
    if not (accepted.digests or changed_inputs(accepted, run) or changed_agents(accepted, run)):
        # Format 1 names no trials, but the same inputs and agent give the same keys.
        return {place for place, each in accepted.scores.items() if run.scores.get(place) == each}
    return {place for place, digest in accepted.digests.items() if run.digests.get(place) == digest}


def problems(table: ResultsTable) -> Iterator[str]:
    """What keeps a run from passing, or from becoming a baseline, whatever its scores."""
    for name, reason in table.header.failed_checks.items():
        yield f"The integrity check {name} failed. {reason}"
    causes = {"error": "ended in an error", "missing": "were not run"}
    unscored = Counter(
        (row.cell, causes.get(row.status, "had a scorer fail")) for row in table.rows if not row.scored
    )
    for (cell, cause), count in unscored.items():
        yield f"{count} trials of {cell} {cause}."
    if not table.score_names:
        yield "The run has no scores."


def _tested(table: ResultsTable, rules: Rules) -> Mapping[str, Better]:
    known = [name for name in table.score_names if name not in table.header.aliases]
    if unknown := [name for name in rules.better if name not in known]:
        raise InputError(f"There is no score named {', '.join(unknown)}. Choose from {', '.join(known)}.")
    if not rules.better and (unsure := [name for name in table.header.headline if not table.is_share(name)]):
        raise InputError(
            f"The gate cannot tell which way is better for {', '.join(unsure)}. "
            f"Name the scores to test with --higher or --lower, as in --higher {unsure[0]}."
        )
    return rules.better or dict.fromkeys(table.header.headline, "higher")
