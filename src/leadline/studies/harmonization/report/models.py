"""The mixed-effects model, and what repeats show."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from leadline.core.findings import Block, Paragraph, Table
from leadline.report.cells import CellResults, spread
from leadline.report.tables import decimals, with_interval
from leadline.stats.intervals import UNIT
from leadline.stats.mixed import MixedFit, Observation, fit_mixed
from leadline.stats.summary import within
from leadline.studies.harmonization.report.arms import EQUIVALENCE, AgentArms, Arm, contenders
from leadline.studies.harmonization.report.parts import Part, plain

PASSES = {"pass_at_1": "pass@1", "pass_at_k": "pass@k", "pass_all_k": "all k pass"}


def mixed_models(agents: Sequence[AgentArms]) -> Part:
    blocks: list[Block] = []
    figures = []
    for agent in contenders(agents):
        if not (arms := agent.with_similarity):
            continue
        reference = next((arm for arm in arms if arm.setting.mode == "harmonizer"), arms[0])
        fit = _fit(reference, arms)
        blocks.append(Paragraph(" ".join([f"{agent.name}: {fit.status}.", *fit.notes])))
        if fit.effects:
            rows = [[term, decimals(effect)] for term, effect in fit.effects.items()]
            rows += [[f"variance of {name}", f"{variance:.4f}"] for name, variance in fit.variances.items()]
            blocks.append(Table(f"The intercept is that of {reference.name}.", ["term", "estimate"], rows))
        figures.append({**agent.labels, **asdict(fit)})
    formula = "output equivalence ~ mode + similarity + (1|dataset) + (1|cluster), on means over repeats."
    return Part(
        "Mixed-effects model", [Paragraph(formula), *blocks] if blocks else [], {"mixed_models": figures}
    )


def _fit(reference: Arm, arms: Sequence[Arm]) -> MixedFit:
    """A mode that only repeats the reference would leave no residual variance, and give false intervals."""
    standard = reference.case_means(EQUIVALENCE).items()
    copies = [arm for arm in arms if arm is not reference and arm.case_means(EQUIVALENCE).items() <= standard]
    observations = [
        Observation(
            each.value(EQUIVALENCE) or 0, arm.condition, details.similarity, each.case.id, each.case.group
        )
        for arm in arms
        if arm not in copies
        for each, details in arm.compared
    ]
    fit = fit_mixed(observations, reference.condition)
    notes = [
        f"{arm.condition} is left out: it equals {reference.condition} on every dataset." for arm in copies
    ]
    effects = dict(fit.effects)
    if (intercept := effects.get("intercept")) and 0 <= intercept.value <= 1:
        effects["intercept"] = within(intercept, UNIT) or intercept
    return replace(fit, effects=effects, notes=(*notes, *fit.notes))


def repeats(agents: Sequence[AgentArms]) -> Part:
    rows, figures = [], []
    for arm in (arm for agent in agents for arm in agent.arms):
        score = "curator_composite" if arm.setting.mode == "curator" else EQUIVALENCE
        scored = CellResults(arm.cell, [result for result in arm.results if result.value(score) is not None])
        if (k := len({result.trial.repeat for result in scored.results})) < 2:
            continue
        found = spread(scored.results, score)
        passes = dict(zip(PASSES, (scored.passes(1)[0], *scored.passes(k)), strict=True))
        varying = [found.low, found.high, found.within_case_variance] if found else [None] * 3
        rows.append([arm.name, str(k), *map(decimals, varying), *map(with_interval, passes.values())])
        chances = {name: plain(chance) for name, chance in passes.items()}
        figures.append({**arm.labels, "k": k, "spread": found and asdict(found), **chances})
    table = Table(
        "The spread is of output equivalence, or of the composite for a curator. Passes are of success.",
        ["agent", "k", "worst repeat", "best repeat", "variance within a dataset", *PASSES.values()],
        rows,
    )
    once = Paragraph("Each dataset was tried once. Variance and pass@k need repeats=2 or more.")
    return Part("Repeats", [table if rows else once], {"repeats": figures})
