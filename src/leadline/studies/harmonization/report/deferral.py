"""How scores fall with distance from the exemplars, and what is gained by sending some drafts to a person."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from leadline.core.findings import Block, Figure, Paragraph, Table
from leadline.core.results import Result
from leadline.report.palette import styles
from leadline.report.tables import decimals, percent, with_interval
from leadline.stats.summary import score_mean
from leadline.studies.harmonization.config import Deferral
from leadline.studies.harmonization.report.arms import EQUIVALENCE, AgentArms, Arm, contenders
from leadline.studies.harmonization.report.parts import Part, plain
from leadline.studies.harmonization.scoring.grading import Details

if TYPE_CHECKING:
    import matplotlib.figure

FEWEST_DATASETS = 3
BANDS = ((0.0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1.0))


def similarity_threshold(arm: Arm | None, target: float) -> float | None:
    """The lowest similarity at and above which the datasets' mean success reaches the target."""
    if arm is None:
        return None
    success = arm.case_means("correct")
    similarity = {result.case.id: details.similarity for result, details in arm.compared}
    for threshold in sorted(set(similarity.values())):
        kept = [success[case] for case in similarity if similarity[case] >= threshold]
        if len(kept) >= FEWEST_DATASETS and fmean(kept) >= target:
            return threshold
    return None


def _kept(arm: Arm, keep: Callable[[Details], bool]) -> list[Result]:
    return [result for result, details in arm.compared if keep(details)]


def _in_band(band: tuple[float, float], details: Details) -> bool:
    return band[0] <= details.similarity < band[1] or details.similarity == band[1] == 1


def generalization(agents: Sequence[AgentArms]) -> Part:
    arms = [arm for agent in contenders(agents) for arm in agent.with_similarity]
    means = [
        [score_mean(arm.study, _kept(arm, partial(_in_band, band)), EQUIVALENCE) for band in BANDS]
        for arm in arms
    ]
    blocks: list[Block] = [
        Figure(
            "generalization",
            "Each point is a dataset. Lines join the means of the four bands of similarity. Similarity is "
            "the Jaccard index of the words in the raw headers, against the fold's nearest exemplar.",
            partial(_draw, arms),
        ),
        Table(
            "Output equivalence by similarity to the nearest exemplar.",
            ["agent", *(f"{low:g} to {high:g}" for low, high in BANDS)],
            [[arm.name, *map(decimals, row)] for arm, row in zip(arms, means, strict=True)],
        ),
    ]
    figures = [
        {**arm.labels, "similarity": list(band), EQUIVALENCE: plain(mean)}
        for arm, row in zip(arms, means, strict=True)
        for band, mean in zip(BANDS, row, strict=True)
    ]
    return Part("Generalization", blocks if arms else [], {"generalization": figures})


def _draw(arms: Sequence[Arm], figure: "matplotlib.figure.Figure") -> None:
    axes = figure.subplots()
    for arm, (colour, marker) in zip(arms, styles(arm.name for arm in arms).values(), strict=False):
        scores = arm.case_means(EQUIVALENCE)
        datasets = {result.case.id: details for result, details in arm.compared}
        points = [(details.similarity, scores[case]) for case, details in datasets.items()]
        axes.scatter(*zip(*points, strict=True), color=colour, marker=marker, alpha=0.55, label=arm.name)
        bands = [
            [p for p, each in zip(points, datasets.values(), strict=True) if _in_band(b, each)] for b in BANDS
        ]
        centres = [tuple(map(fmean, zip(*band, strict=True))) for band in bands if band]
        axes.plot(*zip(*centres, strict=True), color=colour)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    axes.set(xlabel="similarity to the nearest exemplar", ylabel="output equivalence")
    axes.grid()
    figure.legend(loc="outside right upper")


def deferral(agents: Sequence[AgentArms], marks: Deferral) -> Part:
    rules: dict[str, Callable[[Details], bool]] = {
        "none": lambda details: False,
        "low similarity": lambda details: details.similarity < marks.similarity,
        "low confidence": lambda details: details.curator_unsure,
        "either": lambda details: details.similarity < marks.similarity or details.curator_unsure,
    }
    arms = [arm for agent in contenders(agents) if (arm := agent.arm("end-to-end")) and arm.compared]
    rows, figures = [], []
    for arm in arms:
        for rule, defers in rules.items():
            kept = [result for result, details in arm.compared if not defers(details)]
            deferred, success = 1 - len(kept) / len(arm.compared), score_mean(arm.study, kept)
            missed = sum(not result.value() for result in kept)
            rows.append([arm.agent, rule, percent(deferred), with_interval(success), str(missed)])
            numbers = {"deferred": deferred, "success": plain(success), "failures_kept": missed}
            figures.append({**arm.labels, "rule": rule, **numbers})
    explanation = Paragraph(
        f"A draft goes to a person if its similarity is under {marks.similarity:g}, or if the curator "
        f"flags it or gives a confidence under {marks.confidence:g}."
    )
    columns = ["agent", "defer on", "deferred", "success of the rest", "failures that get through"]
    table = Table("End-to-end trials.", columns, rows)
    return Part("Deferral", [explanation, table] if rows else [], {"deferral": figures})
