"""Holds a run's scores to an accepted baseline: what differs, whether that is noise, and the verdict.

Signs are flipped case by case, not cluster by cluster. The gate asks about these very cases, whose trials are
independent, and not about others like them.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

from leadline.core.cases import FLOAT_NOISE, HELD_OUT
from leadline.core.errors import InputError
from leadline.core.results import DOUBTFUL
from leadline.core.studies import ReferenceMove
from leadline.results.baselines import CellCase, GateBaseline, Scores
from leadline.results.contrasts import contrast
from leadline.results.inputs import Change, differences
from leadline.results.table import STATE, ResultsTable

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
    for place in {**run.scores, **accepted.scores}:
        if place not in run.scores:
            yield ScoreChange(*place, "case missing")
        elif place not in accepted.scores:
            yield ScoreChange(*place, "new case")
        else:
            yield from _in_case(place, accepted.scores[place], run.scores[place], tolerance)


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


Better = Literal["higher", "lower"]
Sides = list[ResultsTable]


@dataclass(frozen=True)
class NoiseTest:
    cell: str
    score: str
    cases: int
    before: float | None
    after: float | None
    p: float
    threshold: float
    regressed: bool

    @property
    def can_fail(self) -> bool:
        return 0.5**self.cases <= self.threshold


def noise_tests(
    accepted: GateBaseline, run: GateBaseline, scores: Mapping[str, Better], alpha: float
) -> list[NoiseTest]:
    """One test for each cell and score. They share `alpha`, which so bounds the chance of any false alarm."""
    if accepted.repeats != run.repeats:
        raise InputError(
            f"The baseline has {accepted.repeats} repeats and this run {run.repeats}, so their noise "
            f"differs and the sign-flip test does not hold. Run with repeats={accepted.repeats}, "
            "or accept a new baseline."
        )
    cells = {cell: [accepted.table(cell), run.table(cell)] for cell in run.agents}
    paired = {
        (cell, name): [side.where(case=cases) for side in sides]
        for cell, sides in cells.items()
        for name in scores
        if (cases := _tested_cases(sides, name))
    }
    if not paired:
        raise InputError(
            f"No case of both the baseline and this run has {', '.join(scores) or 'a headline score'}. "
            "Name the scores to test with --higher or --lower, or accept a new baseline."
        )
    tests = [_test(*place, sides, scores[place[1]], alpha / len(paired)) for place, sides in paired.items()]
    if not any(test.can_fail for test in tests):
        raise InputError(
            f"With {max(test.cases for test in tests)} cases and {len(tests)} tests, no regression could "
            f"reach alpha={alpha:g}, so this gate could never fail. "
            "Add cases, or test fewer scores with --higher or --lower."
        )
    return tests


def _test(cell: str, name: str, sides: Sides, better: Better, threshold: float) -> NoiseTest:
    """Where a score applies on one side only, the other counts as worst, so that a crash shows as a drop."""
    known = [list(side.case_means(name).values()) for side in sides]
    low, high = min(known[0] + known[1]), max(known[0] + known[1])
    spread = high - low or 1
    worst = low - spread if better == "higher" else high + spread
    before, after = (
        side.with_score(name, [worst if value is None else value for value in side.values(name)])
        for side in sides
    )
    found = contrast(before, after, name, unit="case")
    assert found, "both sides have the same cases, and each now has a value"
    p = found.one_sided_p("less" if better == "higher" else "greater")
    old, new = (fmean(side) if side else None for side in known)
    return NoiseTest(cell, name, len(found.cases), old, new, p, threshold, p <= threshold)


def _tested_cases(sides: Sides, name: str) -> set[str]:
    """Those that have this score on both sides, and a value for it on at least one."""
    old, new = (dict(zip(side.column("case"), side.column(STATE + name), strict=True)) for side in sides)
    return {case for case in old if old[case] and new.get(case) and "scored" in (old[case], new[case])}


ALPHA = 0.05


@dataclass(frozen=True)
class Rules:
    tolerance: float = FLOAT_NOISE
    stochastic: bool = False
    alpha: float = ALPHA
    better: Mapping[str, Better] = field(default_factory=dict)
    """The scores that a stochastic gate tests. By default the headline ones, if all run from 0 to 1."""
    no_worse: bool = False
    """Fail only if a score falls or a reference is undecided."""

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
    """Under `no_worse`: those that are undecided, or that the release under test moves."""
    trials_run: int | None = None
    """By this gate; the others came from the store. None for an Inspect log."""


def judge(
    accepted: GateBaseline,
    table: ResultsTable,
    rules: Rules,
    scope: Scope,
    references: Sequence[ReferenceMove] = (),
) -> Verdict:
    run, found = GateBaseline.of(table).only(None, scope.cases), list(problems(table))
    held = accepted.renamed_to_match(run).only(run.agents if scope.named_cells else None, scope.cases)
    if scope.named_cells:  # An agent that was left out takes its own files with it.
        held = replace(held, inputs={name: each for name, each in held.inputs.items() if name in run.inputs})
    if not held.scores:
        found.append("The baseline holds none of the cells and cases that the overrides name.")
    changes, inputs = list(score_changes(held, run, rules.tolerance)), changed_inputs(held, run)
    tests = []
    if rules.stochastic and not found:
        tests = noise_tests(held, run, _tested(table, rules), rules.alpha)
    if rules.no_worse:
        drops = _drops(changes, table, _tested(table, rules), rules.stochastic)
        undecided = [each.is_undecided for each in references]
        undecided += [each.undecided for each in table.header.cases.values()]
        failed = any(undecided) or any(drops) or any(test.regressed for test in tests)
    elif rules.stochastic:
        lost = any(each.change in ("case missing", "score missing") for each in changes)
        failed = lost or any(test.regressed for test in tests)
    else:
        failed = bool(changes or inputs)
    return Verdict(
        study=table.header.study,
        passed=not (failed or found),
        stochastic=rules.stochastic,
        baseline_revision=accepted.revision,
        cells=list({**run.agents, **{place.cell: "" for place in held.scores}}),
        compared=sum(map(len, held.scores.values())),
        left_out=len(accepted.scores) - len(held.scores),
        problems=found,
        changes=changes,
        inputs=inputs,
        changed_agents=changed_agents(held, run),
        tests=tests,
        no_worse=rules.no_worse,
        references=references,
    )


def _drops(
    changes: Sequence[ScoreChange], table: ResultsTable, tested: Mapping[str, Better], stochastic: bool
) -> Iterator[bool]:
    """Whether each change is for the worse. A question that is no longer asked at all is not."""
    asked = {HELD_OUT if row.held_out else row.case for row in table.rows}
    cells = set(table.column("cell"))
    for each in changes:
        if each.score is None:
            yield each.change == "case missing" and (each.case in asked or each.cell not in cells)
        elif each.score in tested:
            worse = "lower" if tested[each.score] == "higher" else "higher"
            fell = each.change in ("no longer applies", worse)
            yield each.change == "score missing" or (fell and not stochastic)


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
    if not rules.better and (
        unsure := [name for name in table.header.headline if name in table.header.score_ranges]
    ):
        raise InputError(
            f"The gate cannot tell which way is better for {', '.join(unsure)}. "
            f"Name the scores to test with --higher or --lower, as in --higher {unsure[0]}."
        )
    return rules.better or dict.fromkeys(table.header.headline, "higher")
