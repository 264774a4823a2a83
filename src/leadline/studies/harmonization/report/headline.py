"""The table of main results, and the figure that goes with it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from leadline.core.findings import Block, Figure, Paragraph, Table
from leadline.core.results import CORRECT
from leadline.report.means import draw_means
from leadline.report.tables import decimals
from leadline.stats.intervals import Estimate
from leadline.stats.paired import Pairs, discord, paired_bootstrap, paired_difference, sign_flip_test, verdict
from leadline.studies.harmonization.config import Deferral
from leadline.studies.harmonization.report.arms import EQUIVALENCE, AgentArms, Arm
from leadline.studies.harmonization.report.decisions import macro_f1
from leadline.studies.harmonization.report.deferral import similarity_threshold
from leadline.studies.harmonization.report.parts import Part, plain

if TYPE_CHECKING:
    import matplotlib.figure

TITLES = {
    "end_to_end": "End-to-end output equivalence",
    "gold_bundle": "Equivalence on the gold bundle",
    "gap": "Error-propagation gap (gold bundle minus end to end)",
    "gap_bootstrap": "The gap, with a cluster-bootstrap interval",
    "gap_p": "The gap's p, by flipping clusters' signs",
    "task_success": "End-to-end task success",
    "decision_f1": "Curator decision F1 (mean over decisions)",
    "over_single_call": "End to end minus single call",
    "over_no_exemplars": "End to end minus no exemplars",
    "over_baseline": "End to end minus the offline baseline",
    "similarity_threshold": "Similarity threshold",
}
CONTRASTS = ("gap", "over_single_call", "over_no_exemplars", "over_baseline")
PANELS = {EQUIVALENCE: "output equivalence", CORRECT: "success", "curator_composite": "curator composite"}


def main_results(
    agent: AgentArms, baseline: AgentArms | None, marks: Deferral
) -> dict[str, Estimate | float | None]:
    whole, alone = agent.arm("end-to-end"), agent.arm("harmonizer")
    contrasts = _contrasts(agent, baseline)
    gap = contrasts.get("gap")
    return {
        "end_to_end": whole.mean(EQUIVALENCE) if whole else None,
        "gold_bundle": alone.mean(EQUIVALENCE) if alone else None,
        "gap_bootstrap": paired_bootstrap(*gap) if gap else None,
        "gap_p": sign_flip_test(*gap).p if gap else None,
        "task_success": whole.mean(CORRECT) if whole else None,
        "decision_f1": macro_f1(agent.arm("curator")),
        **{name: paired_difference(*contrasts[name]) if name in contrasts else None for name in CONTRASTS},
        "similarity_threshold": similarity_threshold(whole, marks.target_success),
    }


def _contrasts(agent: AgentArms, baseline: AgentArms | None) -> dict[str, Pairs]:
    """The paired results behind each difference that can be taken."""
    whole = agent.arm("end-to-end")
    sides = [
        (whole, agent.arm("harmonizer")),
        (agent.arm("single-call", exemplars=None), whole),
        (agent.arm("end-to-end", exemplars=False), whole),
        (baseline.arm("end-to-end") if baseline and baseline is not agent else None, whole),
    ]
    return {
        name: pairs
        for name, (before, after) in zip(CONTRASTS, sides, strict=True)
        if before and after and (pairs := before.paired_with(after)).groups
    }


def headline(agents: Sequence[AgentArms], marks: Deferral) -> Part:
    baseline = next((agent for agent in agents if agent.role == "baseline"), None)
    columns = [main_results(agent, baseline, marks) for agent in agents]
    contrasts = [_contrasts(agent, baseline) for agent in agents]
    verdicts = [{name: verdict(*pairs) for name, pairs in each.items()} for each in contrasts]
    notes = [
        discord(verdict(*pairs), paired_difference(*pairs)) for each in contrasts for pairs in each.values()
    ]
    shown = [
        {name: ", ".join(filter(None, [decimals(value), said.get(name)])) for name, value in column.items()}
        for column, said in zip(columns, verdicts, strict=True)
    ]
    caption = "Means with 95% cluster intervals. Differences are paired by dataset. n/a: not run."
    blocks: list[Block] = [
        Table(
            " ".join([caption, *dict.fromkeys(filter(None, notes))]),
            ["result", *(agent.name for agent in agents)],
            [[title, *(column[name] for column in shown)] for name, title in TITLES.items()],
        ),
        Paragraph(
            "The similarity threshold is the lowest similarity at and above which three or more datasets "
            f"succeed in {marks.target_success:.0%} of end-to-end trials, and n/a if there is none. It is "
            "read off these same trials, so it is optimistic. The bootstrap's interval is too narrow near a "
            "score's ceiling."
        ),
    ]
    arms = [arm for agent in agents for arm in agent.arms]
    caption = "Means with 95% cluster intervals. For a curator alone, success is a right decision."
    blocks.append(Figure("modes", caption, partial(_draw, arms), (10, 1.2 + 0.32 * len(arms))))
    figures: list[dict[str, Any]] = [
        agent.labels
        | {name: plain(value) if isinstance(value, Estimate) else value for name, value in column.items()}
        | {"verdicts": said}
        for agent, column, said in zip(agents, columns, verdicts, strict=True)
    ]
    return Part("Results", blocks, {"results": figures})


def _draw(arms: Sequence[Arm], figure: "matplotlib.figure.Figure") -> None:
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (score, title) in zip(panels, PANELS.items(), strict=True) if arms else ():
        draw_means(axes, arms[0].study, arms, score)
        axes.set(title=title, xlim=(-0.04, 1.04), xticks=[0, 0.25, 0.5, 0.75, 1])
