"""The mixed-effects model of output equivalence."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from leadline.core.findings import Block, Paragraph, Table
from leadline.report.tables import decimals
from leadline.results.table import ResultsTable
from leadline.stats.intervals import UNIT
from leadline.stats.mixed import MixedFit, Observation, fit_mixed
from leadline.stats.summary import within
from leadline.studies.harmonization.report.arms import (
    EQUIVALENCE,
    AgentArms,
    ReportPart,
    arm_name,
    contenders,
    detailed,
)


def mixed_models(agents: Sequence[AgentArms]) -> ReportPart:
    blocks: list[Block] = []
    numbers = []
    for agent in contenders(agents):
        if not (arms := agent.with_similarity):
            continue
        reference = next((arm for arm in arms if arm.where(mode="harmonizer")), arms[0])
        fit = _fit(reference, arms)
        blocks.append(Paragraph(" ".join([f"{agent.name}: {fit.status}.", *fit.notes])))
        if fit.effects:
            rows = [[term, decimals(effect)] for term, effect in fit.effects.items()]
            rows += [[f"variance of {name}", f"{variance:.4f}"] for name, variance in fit.variances.items()]
            blocks.append(
                Table(f"The intercept is that of {arm_name(reference)}.", ["term", "estimate"], rows)
            )
        numbers.append({**agent.labels, **asdict(fit)})
    formula = "output equivalence ~ mode + similarity + (1|dataset) + (1|cluster), on means over repeats."
    return ReportPart(
        "Mixed-effects model", [Paragraph(formula), *blocks] if blocks else [], {"mixed_models": numbers}
    )


def _fit(reference: ResultsTable, arms: Sequence[ResultsTable]) -> MixedFit:
    """A mode that only repeats the reference would leave no residual variance, and give false intervals."""
    standard = reference.case_means(EQUIVALENCE).items()
    copies = [arm for arm in arms if arm is not reference and arm.case_means(EQUIVALENCE).items() <= standard]
    observations = [
        Observation(
            each.value(EQUIVALENCE) or 0,
            arm.first.condition,
            details.similarity,
            each.case.id,
            each.case.group,
        )
        for arm in arms
        if arm not in copies
        for each, details in detailed(arm)
    ]
    fit = fit_mixed(observations, reference.first.condition)
    notes = [
        f"{arm.first.condition} is left out: it equals {reference.first.condition} on every dataset."
        for arm in copies
    ]
    effects = dict(fit.effects)
    if (intercept := effects.get("intercept")) and 0 <= intercept.value <= 1:
        effects["intercept"] = within(intercept, UNIT) or intercept
    return replace(fit, effects=effects, notes=(*notes, *fit.notes))
