"""How scores fall with distance from the exemplars: by band, in a mixed-effects model, and with deferral."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from statistics import fmean

from leadline.core.findings import Block, Paragraph, Table
from leadline.report.declaration import agent_of, cell_labels
from leadline.report.figures import Dot, lines_figure
from leadline.report.scores import breakdown_table
from leadline.report.tables import decimals, percent, with_interval
from leadline.results.table import ResultsTable
from leadline.stats.intervals import UNIT, within
from leadline.stats.mixed import MixedFit, Observation, fit_mixed
from leadline.studies.harmonization.config import Deferral
from leadline.studies.harmonization.report.arms import (
    EQUIVALENCE,
    AgentArms,
    ReportPart,
    arm_name,
    compared,
    contenders,
    detailed,
)
from leadline.studies.harmonization.scoring.grading import BANDS, Details

FEWEST_DATASETS = 3


def similarity_threshold(arm: ResultsTable | None, target: float) -> float | None:
    """The lowest similarity at and above which the datasets' mean success reaches the target."""
    if arm is None:
        return None
    success = arm.case_means()
    similarity = {result.case.id: details.similarity for result, details in detailed(compared(arm))}
    for threshold in sorted(set(similarity.values())):
        kept = [success[case] for case in similarity if similarity[case] >= threshold]
        if len(kept) >= FEWEST_DATASETS and fmean(kept) >= target:
            return threshold
    return None


def generalization(table: ResultsTable, agents: Sequence[AgentArms]) -> ReportPart:
    arms = [arm for agent in contenders(agents) for arm in agent.with_similarity]
    numbers = [
        {
            **cell_labels(arm),
            "similarity": list(ends),
            EQUIVALENCE: arm.where(similarity_band=band).mean(EQUIVALENCE),
        }
        for arm in arms
        for band, ends in BANDS.items()
    ]
    dots = [
        Dot("", band, arm_name(arm), mean, singles=list(part.case_means(EQUIVALENCE).values()))
        for band in BANDS
        for arm in arms
        if (mean := (part := arm.where(similarity_band=band)).mean(EQUIVALENCE))
    ]
    caption = (
        "Large marks are means with 95% intervals, and small ones are datasets. Similarity is the Jaccard "
        "index of the words in the raw headers, against the fold's nearest exemplar."
    )
    shown = table.where(cell={arm.first.cell for arm in arms})
    blocks: list[Block] = []
    if arms:
        blocks = [
            lines_figure(
                "generalization", caption, dots, ("similarity to the nearest exemplar", "output equivalence")
            ),
            breakdown_table(shown, EQUIVALENCE, "output equivalence", "similarity_band", list(BANDS)),
        ]
    return ReportPart("Generalization", blocks, {"generalization": numbers})


def deferral(agents: Sequence[AgentArms], marks: Deferral) -> ReportPart:
    rules: dict[str, Callable[[Details], bool]] = {
        "none": lambda details: False,
        "low similarity": lambda details: details.similarity < marks.similarity,
        "low confidence": lambda details: details.curator_unsure,
        "either": lambda details: details.similarity < marks.similarity or details.curator_unsure,
    }
    arms = [compared(arm) for agent in contenders(agents) if (arm := agent.arm("end-to-end"))]
    rows, numbers = [], []
    for arm in filter(None, arms):
        for rule, defers in rules.items():
            kept = arm.keep([not defers(details) for _, details in detailed(arm)])
            deferred, success = 1 - len(kept) / len(arm), kept.mean()
            missed = sum(not mark for mark in kept.values())
            rows.append([agent_of(arm), rule, percent(deferred), with_interval(success), str(missed)])
            found = {"deferred": deferred, "success": success, "failures_kept": missed}
            numbers.append({**cell_labels(arm), "rule": rule, **found})
    explanation = Paragraph(
        f"A draft goes to a person if its similarity is under {marks.similarity:g}, or if the curator "
        f"flags it or gives a confidence under {marks.confidence:g}."
    )
    columns = ["agent", "defer on", "deferred", "success of the rest", "failures that get through"]
    table = Table("End-to-end trials.", columns, rows)
    return ReportPart("Deferral", [explanation, table] if rows else [], {"deferral": numbers})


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
