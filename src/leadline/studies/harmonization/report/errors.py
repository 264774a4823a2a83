"""Whose error each failure was, and the curator's decisions as a classification."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Literal, get_args

from leadline.core.findings import Bullets, Table
from leadline.report.declaration import cell_labels
from leadline.report.tables import decimals
from leadline.results.table import ResultsTable
from leadline.studies.harmonization.bundles import DECISIONS
from leadline.studies.harmonization.report.arms import (
    AgentArms,
    ReportPart,
    arm_name,
    detailed,
)
from leadline.studies.harmonization.scoring.grading import Details

Cause = Literal["curator", "harmonizer", "interface", "ambiguous"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
RULES = (
    "Ambiguous: the gold's author flagged the dataset, or gave it a low confidence.",
    "Otherwise, if the bundle stopped the run: interface if no decision could be read, else curator.",
    "Otherwise, harmonizer if it also fails most repeats when given the gold bundle.",
    "Otherwise, curator if a wrong answer in the bundle bears on the rows, columns or locations that failed; "
    "interface if a departure from its form does; and harmonizer if neither.",
    "A wrong unit, sign or clock, or a renamed key, is always the harmonizer's.",
)


def cause_of(failure: Details, success_on_gold_bundle: float | None) -> Cause:
    if failure.gold_unsure:
        return "ambiguous"
    if failure.harmonizer_trial is None:
        return "interface" if failure.decision is None else "curator"
    if success_on_gold_bundle is not None and success_on_gold_bundle < 0.5:
        return "harmonizer"
    if failure.curator_mistakes:
        return "curator"
    return "interface" if failure.bundle_faults else "harmonizer"


def causes(agent: AgentArms, arm: ResultsTable) -> dict[tuple[str, int], Cause]:
    """By case and repeat."""
    alone = agent.arm("harmonizer", exemplars=arm.column("exemplars")[0])
    success = alone.case_means() if alone else {}
    return {
        (result.case.id, result.trial.repeat): cause_of(details, success.get(result.case.id))
        for result, details in detailed(arm.where(mode="end-to-end"))
        if result.value() == 0
    }


def taxonomy(agents: Sequence[AgentArms]) -> ReportPart:
    counted = [
        (arm, trials, Counter(causes(agent, arm).values()))
        for agent in agents
        for arm in agent.arms
        if (trials := sum(mark is not None for mark in arm.where(mode="end-to-end").values()))
    ]
    table = Table(
        "End-to-end failures by cause.",
        ["agent", "trials", "failures", *CAUSES],
        [
            [arm_name(arm), trials, count.total(), *(count[cause] for cause in CAUSES)]
            for arm, trials, count in counted
        ],
    )
    numbers = [{**cell_labels(arm), **{cause: count[cause] for cause in CAUSES}} for arm, _, count in counted]
    return ReportPart("Whose error it was", [table, Bullets(RULES)] if counted else [], {"errors": numbers})


@dataclass(frozen=True)
class ClassScores:
    gold: int
    given: int
    precision: float | None
    recall: float | None
    f1: float


def class_scores(pairs: Sequence[tuple[str | None, str]]) -> dict[str, ClassScores]:
    """From (given, gold) for each trial. A decision that neither side uses is left out."""
    scores: dict[str, ClassScores] = {}
    for decision in DECISIONS:
        given, gold = (sum(pair[side] == decision for pair in pairs) for side in (0, 1))
        right = pairs.count((decision, decision))
        if given or gold:
            precision, recall = right / given if given else None, right / gold if gold else None
            scores[decision] = ClassScores(gold, given, precision, recall, 2 * right / (given + gold))
    return scores


def decision_scores(arm: ResultsTable) -> dict[str, ClassScores]:
    return class_scores(
        [(each.decision, each.gold_decision) for _, each in detailed(arm) if each.gold_decision]
    )


def macro_f1(arm: ResultsTable | None) -> float | None:
    scores = decision_scores(arm) if arm else {}
    return fmean(each.f1 for each in scores.values()) if scores else None


def decisions(agents: Sequence[AgentArms]) -> ReportPart:
    arms = [arm for agent in agents for arm in agent.arms if arm.where(mode="curator")]
    scored = [(arm, decision, each) for arm in arms for decision, each in decision_scores(arm).items()]
    rows: list[list[str | int]] = [
        [
            arm_name(arm),
            decision,
            each.gold,
            each.given,
            *map(decimals, (each.precision, each.recall, each.f1)),
        ]
        for arm, decision, each in scored
    ]
    columns = ["agent", "decision", "in the gold", "given", "precision", "recall", "F1"]
    table = Table("Each decision against the gold's, over trials.", columns, rows)
    numbers = [{**cell_labels(arm), "decision": decision, **asdict(each)} for arm, decision, each in scored]
    return ReportPart("The curator's decisions", [table] if scored else [], {"decisions": numbers})
