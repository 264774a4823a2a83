"""A report's contrasts, as a table, a figure and JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from leadline.core.findings import Figure, Table
from leadline.core.results import CORRECT
from leadline.report.declaration import NamedContrast
from leadline.report.figures import Dot, Scale, points_figure
from leadline.report.tables import decimals, percent, points, ratio, with_doubts
from leadline.results.contrasts import Contrast
from leadline.stats.intervals import Estimate
from leadline.stats.paired import difference_spread, questions_needed

SMALLEST_CHANGE = 0.005
"""No count of cases is given for a change that reads as 0 points."""
AS_NAMED = ("verdict", "ruled_out", "verdict_new_cases", "cost_ratio", "time_ratio")
"""A contrast's figures that keep their names in `report.json`."""


def means_shown(found: Contrast) -> list[str]:
    """The score before, and after."""
    return [percent(mean) if found.in_points else decimals(mean) for mean in (found.before, found.after)]


def change_shown(found: Contrast, change: Estimate | None = None) -> str:
    """With its interval. `change` stands in for the contrast's `difference`."""
    return (points if found.in_points else decimals)(change or found.difference)


def contrasts_table(contrasts: Sequence[NamedContrast], titles: Mapping[str, str], noun: str) -> Table:
    rows = [
        {"agent": each.agent, "contrast": each.name} | _row(each.found, titles, noun) for each in contrasts
    ]
    caption = (
        f"A change in a percentage is in points. The verdict on these {noun}s is against run-to-run noise, "
        f"and the one on new {noun}s, like the intervals, against the choice of {noun}s. The "
        "bootstrap's interval is too narrow near a score's limits. "
        f"The {noun}s needed would detect a change of this size four times in five."
    )
    if any("cost" in row for row in rows):
        caption += " Cost and time are ratios, as geometric means."
    notes = dict.fromkeys(filter(None, (each.found.note for each in contrasts)))
    return Table.of(" ".join([caption, *notes]), rows)


def _row(found: Contrast, titles: Mapping[str, str], noun: str) -> dict[str, Any]:
    means = means_shown(found)
    if found.score == CORRECT:
        means = [with_doubts(text, *doubts) for text, doubts in zip(means, found.doubts, strict=True)]
    verdicts = {
        f"on these {noun}s": _with_p(found.verdict_text, found.p),
        f"on new {noun}s": _with_p(found.verdict_new_cases, found.p_new_cases),
    }
    row = {
        f"{noun}s": len(found.cases),
        "score": titles.get(found.score, found.score),
        "before → after": " → ".join(means),
        "change": change_shown(found),
        **(dict(reversed(verdicts.items())) if found.is_about_new_cases else verdicts),
        "bootstrap": change_shown(found, found.bootstrap),
        f"{noun}s needed": _cases_needed(found) if found.in_points else None,
    }
    if found.cost_ratio or found.time_ratio:
        row |= {"cost": ratio(found.cost_ratio), "time": ratio(found.time_ratio)}
    return row


def _with_p(verdict: str, p: float) -> str:
    has_test = 0 < p < 1 and verdict.startswith(("higher", "lower", "within noise"))
    return f"{verdict}, p = {p:.2g}" if has_test else verdict


def _cases_needed(found: Contrast) -> int | None:
    deviation = difference_spread(*found.pairs)
    if deviation is None or abs(found.difference.value) < SMALLEST_CHANGE:
        return None
    return questions_needed(found.difference.value, deviation)


def contrasts_figure(contrasts: Sequence[NamedContrast], titles: Mapping[str, str], noun: str) -> Figure:
    dots: list[Dot] = []
    scales: dict[str, Scale] = {}
    for each in contrasts:
        found, place = each.found, each.name.replace(" → ", "\n→ ")
        panel = f"change in {titles.get(found.score, found.score)}{', points' * found.in_points}"
        scales[panel] = "points" if found.in_points else "change"
        dots.append(
            Dot(panel, place, each.agent, found.difference, found.headline not in ("higher", "lower"))
        )
        for panel, estimate in {"cost ratio": found.cost_ratio, "time ratio": found.time_ratio}.items():
            if estimate:
                scales[panel] = "ratio"
                dots.append(Dot(panel, place, each.agent, estimate, not estimate.excludes(1)))
    caption = f"Changes paired by {noun}, with 95% intervals. A filled mark is a change beyond noise."
    return points_figure("contrasts", caption, dots, scales)


def ladder_json(contrasts: Sequence[NamedContrast]) -> dict[str, Any]:
    """The key `ladder` of `report.json`, if there is a step."""
    rungs = [
        {
            "agent": each.agent,
            "before": each.found.sides[0].first.condition,
            "after": each.found.sides[1].first.condition,
            "cases": len(each.found.cases),
            "score_before": each.found.before,
            "score_after": each.found.after,
            "gain": each.found.difference,
            **{name: getattr(each.found, name) for name in AS_NAMED},
        }
        for each in contrasts
    ]
    return {"ladder": rungs} if rungs else {}
