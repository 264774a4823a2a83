"""Why each end-to-end failure happened, in one of four classes."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, get_args

from leadline.core.findings import Bullets, Table
from leadline.studies.harmonization.report.arms import AgentArms, Arm
from leadline.studies.harmonization.report.parts import Part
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


def causes(agent: AgentArms, arm: Arm) -> dict[tuple[str, int], Cause]:
    """By case and repeat."""
    alone = agent.arm("harmonizer", exemplars=arm.setting.exemplars)
    success = alone.case_means("correct") if alone else {}
    return {
        (result.case.id, result.trial.repeat): cause_of(details, success.get(result.case.id))
        for result, details in arm.detailed
        if arm.setting.mode == "end-to-end" and result.value() == 0
    }


def taxonomy(agents: Sequence[AgentArms]) -> Part:
    counted = [
        (arm, len(arm.values("correct")), Counter(causes(agent, arm).values()))
        for agent in agents
        for arm in agent.arms
        if arm.setting.mode == "end-to-end" and arm.values("correct")
    ]
    table = Table(
        "End-to-end failures by cause.",
        ["agent", "trials", "failures", *CAUSES],
        [
            [arm.name, trials, count.total(), *(count[cause] for cause in CAUSES)]
            for arm, trials, count in counted
        ],
    )
    figures = [{**arm.labels, **{cause: count[cause] for cause in CAUSES}} for arm, _, count in counted]
    return Part("Whose error it was", [table, Bullets(RULES)] if counted else [], {"errors": figures})
