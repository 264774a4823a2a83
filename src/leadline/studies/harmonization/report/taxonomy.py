"""Why each end-to-end failure happened, in one of four classes."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

from leadline.core.findings import Bullets, Table
from leadline.report.declaration import cell_labels
from leadline.results.table import ResultsTable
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
