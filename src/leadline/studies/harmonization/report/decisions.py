"""The curator's decisions as a classification, and its scores field by field."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from leadline.core.findings import Table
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
