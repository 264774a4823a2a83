"""Every score's mean, and every trial with its reasons."""

from collections.abc import Sequence

from leadline.core.findings import Block, Bullets, Detail, Paragraph, Table
from leadline.core.results import CORRECT, Result
from leadline.report.tables import decimals
from leadline.studies.harmonization.ratings import KEY_SHOWN
from leadline.studies.harmonization.report.arms import EQUIVALENCE, AgentArms, contenders
from leadline.studies.harmonization.report.parts import Part
from leadline.studies.harmonization.report.taxonomy import causes
from leadline.studies.harmonization.scoring.grading import Details


def all_scores(agents: Sequence[AgentArms]) -> Part:
    blocks: list[Block] = [
        Paragraph("A composite is the weighted mean of those of its parts that apply. n/a: no trial has it.")
    ]
    for agent in contenders(agents):
        names = dict.fromkeys(
            name for arm in agent.arms for each in arm.results for name in each.grade.scores
        )
        rows = [[name, *(decimals(arm.mean(name)) for arm in agent.arms)] for name in names]
        blocks.append(Table(agent.name, ["score", *(arm.condition for arm in agent.arms)], rows))
    return Part("Every score", blocks)


def datasets(agents: Sequence[AgentArms]) -> Part:
    rows: list[list[str | int | Detail | None]] = []
    for agent in contenders(agents):
        for arm in agent.arms:
            blamed = causes(agent, arm)
            rows += [
                [
                    arm.name,
                    result.case.id,
                    result.trial.repeat,
                    (details.harmonizer_trial or result.trial.key)[:KEY_SHOWN],
                    decimals(details.similarity),
                    decimals(result.value(EQUIVALENCE)),
                    _outcome(result, details, blamed.get((result.case.id, result.trial.repeat))),
                ]
                for result, details in arm.detailed
            ]
    columns = ["agent", "dataset", "repeat", "trial", "similarity", "equivalence", "outcome"]
    table = Table("Open an outcome for its reasons.", columns, rows, searchable=True)
    return Part("Datasets", [table])


def _outcome(result: Result, details: Details, cause: str | None) -> Detail | str:
    label = {1.0: "success", 0.0: "failure", None: "no reference yet"}[result.value(CORRECT)]
    shortfalls = [
        f"{name}: {score.reason}"
        for name, score in result.grade.scores.items()
        if score.reason and score.value not in (None, 1) and not name.endswith(("composite", "equivalence"))
    ]
    reasons = "\n".join([*details.diagnoses, *shortfalls])
    label += f" ({cause})" if cause else ""
    return Detail(label, reasons) if reasons else label


def conduct(agents: Sequence[AgentArms]) -> Part:
    flagged = [
        (arm, result, details.forbidden)
        for agent in agents
        for arm in agent.arms
        for result, details in arm.detailed
        if details.forbidden
    ]
    lines = [
        f"{arm.name}, {each.case.id}, repeat {each.trial.repeat}: {'; '.join(why)}"
        for arm, each, why in flagged
    ]
    note = Paragraph(
        "These trials reached for what their fold hides. A sandbox holds none of it, so the scores of those "
        "that ran in one stand."
    )
    figures = [
        {**arm.labels, "case": each.case.id, "repeat": each.trial.repeat, "reasons": list(why)}
        for arm, each, why in flagged
    ]
    return Part("Flagged trials", [note, Bullets(lines)] if lines else [], {"flagged": figures})
