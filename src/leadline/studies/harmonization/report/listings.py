"""Every score's mean, and every trial with its reasons."""

from collections.abc import Sequence

from leadline.core.findings import Block, Bullets, Detail, Paragraph, Table
from leadline.core.results import CORRECT, Result
from leadline.report.tables import decimals
from leadline.report.trials import trial_detail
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
                    _opened(result, details),
                    arm.agent,
                    arm.condition,
                    result.trial.repeat,
                    (details.harmonizer_trial or result.trial.key)[:KEY_SHOWN],
                    decimals(details.similarity),
                    decimals(result.value(EQUIVALENCE)),
                    _outcome(result, blamed.get((result.case.id, result.trial.repeat))),
                ]
                for result, details in arm.detailed
            ]
    columns = ["dataset", "agent", "condition", "repeat", "trial", "similarity", "equivalence", "outcome"]
    caption = "Open a dataset to see what went wrong, and its trials."
    return Part(
        "Datasets", [Table(caption, columns, rows, searchable=True, filters=[*columns[:3], "outcome"])]
    )


def _opened(result: Result, details: Details) -> Detail:
    reason = result.grade.scores[CORRECT].reason
    return trial_detail(result, result.case.id, "\n".join(filter(None, [reason, *details.diagnoses])))


def _outcome(result: Result, cause: str | None) -> str:
    score = result.grade.scores[CORRECT]
    label = score.reason if score.value is None else "success" if score.value else "failure"
    return f"{label} ({cause})" if cause else label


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
