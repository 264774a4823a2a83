"""Does output equivalence agree with people who rate the same outputs, and do they agree with each other?"""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean

from leadline.core.findings import Block, Paragraph, Table
from leadline.core.results import Result
from leadline.report.tables import decimals, with_interval
from leadline.stats.reliability import agreement, krippendorff_alpha, spearman
from leadline.studies.harmonization.config import KEY_SHOWN, Ratings
from leadline.studies.harmonization.report.arms import (
    EQUIVALENCE,
    AgentArms,
    ReportPart,
    compared,
    detailed,
)

TITLE = "Agreement with the rubric"


def rubric_agreement(agents: Sequence[AgentArms], ratings: Ratings, pass_mark: float) -> ReportPart:
    scored: dict[str, Result] = {
        details.harmonizer_trial[:KEY_SHOWN]: result
        for agent in agents
        for arm in agent.arms
        for result, details in detailed(compared(arm))
        if details.harmonizer_trial
    }
    rated = [key for key in ratings if key in scored]
    blocks: list[Block] = []
    if others := len(ratings) - len(rated):
        blocks.append(Paragraph(f"{others} rated trials are not among these results, and are left out."))
    if not rated:
        return ReportPart(TITLE, blocks, {"rubric": None})
    means = [fmean(ratings[key].values()) for key in rated]
    found = agreement(
        [scored[key].value() or 0 for key in rated],
        means,
        [scored[key].case.group for key in rated],
        automatic_pass=1,
        rubric_pass=pass_mark,
    )
    rank = spearman([scored[key].value(EQUIVALENCE) or 0 for key in rated], means)
    alpha = krippendorff_alpha([list(ratings[key].values()) for key in rated])
    rows: list[list[str | None]] = [
        ["Same verdict as task success", with_interval(found.same_verdict)],
        ["Cohen's kappa of the verdicts", decimals(found.kappa)],
        ["Passed by the score alone", str(found.only_automatic_passes)],
        ["Passed by the raters alone", str(found.only_rubric_passes)],
        ["Spearman's correlation with output equivalence", decimals(rank)],
        ["Krippendorff's alpha among the raters", decimals(alpha)],
    ]
    caption = f"{len(rated)} rated trials. A mean rating of {pass_mark:g} or more passes."
    numbers = {**asdict(found), "spearman": rank, "alpha": alpha, "rated": len(rated), "left_out": others}
    return ReportPart(TITLE, [Table(caption, ["measure", "value"], rows), *blocks], {"rubric": numbers})
