"""Puts a change from one version to another into words."""

from collections.abc import Iterator, Sequence
from typing import cast

from leadline.core.agents import is_offline
from leadline.core.cases import HELD_OUT
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, listed, some
from leadline.core.results import CORRECT
from leadline.core.studies import ReferenceMove
from leadline.report.contrasts import change_shown, means_shown
from leadline.report.tables import decimals, dollars, with_doubts
from leadline.results.contrasts import Contrast
from leadline.results.history import RESTORED, History, Point
from leadline.results.versions import INPUTS

DECISIONS = {
    "defect": "The team ruled it a defect of this release",
    "corrected": "The team ruled it a correction of the earlier data",
    "grown": "The team ruled that the data has grown",
    "undecided": "Nobody has decided why: see `leadline references`",
    "": "They follow the release",
}


def change_text(found: Contrast, score: str, *, briefly: bool = False) -> str:
    """By how much, how surely and at what cost, as the rest of a sentence. `score` is the score's title.

    Briefly, it speaks of the cost only if that changed.
    """
    means = means_shown(found)
    if found.score == CORRECT:
        means = [
            f"{text} ({bounds.removeprefix('; ')})" if (bounds := with_doubts("", *doubts)) else text
            for text, doubts in zip(means, found.doubts, strict=True)
        ]
    cases = counted(len(found.cases), "case")
    moved = f"stayed at {means[0]}" if means[0] == means[1] else f"went from {means[0]} to {means[1]}"
    return f"{score} {moved} on {cases}: {_sureness(found)}{_cost(found, briefly)}"


def _sureness(found: Contrast) -> str:
    if found.headline == "undecided":
        return "undecided, as a reference has moved with no decision"
    if found.headline == "incomplete":
        return f"incomplete, as {found.gaps_text} could change it"
    if found.headline == "too few clusters":
        return "too few clusters for a verdict"
    if found.headline not in ("higher", "lower"):
        return found.headline_text
    size = abs(found.after - found.before)
    amount = counted(round(100 * size), "point") if found.in_points else decimals(size)
    if found.is_about_new_cases:
        return f"{found.headline} by {amount}, which should hold on new cases"
    noise = "with no noise to allow for" if found.cannot_vary else "beyond run-to-run noise"
    return f"{found.headline} by {amount}, {noise}"


def _cost(found: Contrast, briefly: bool) -> str:
    role = found.sides[1].first.role
    sides = (side.scored_on(found.score).where(case=set(found.cases)) for side in found.sides)
    old, new = (None if side.total("cost_usd") is None else dollars(side.mean_cost_usd) for side in sides)
    if role == "person" or (briefly and old == new):
        return ""
    if is_offline(role):
        return ", at no cost"
    if not new:
        return ", at an unknown cost"
    return f", at {new} a trial" + ("" if not old else " as before" if old == new else f" against {old}")


def new_cases_text(found: Contrast) -> str:
    """The change's interval, which is about new cases, with that verdict unless it has been given."""
    if found.difference.low is None or found.verdict_new_cases in ("undecided", "incomplete"):
        return ""
    _, _, ends = change_shown(found).partition(" ")
    interval = f"the 95% interval of the change is {ends.strip('()')}{' points' * found.in_points}"
    return f"On new cases, {interval}{'' if found.is_about_new_cases else f': {found.verdict_new_cases}'}."


def flipped(found: Contrast) -> dict[str, list[str]]:
    """The cases whose mean `fell`, and those whose mean `rose`, if any, the largest change first."""
    moved = {each.name: cast(float, each.after) - cast(float, each.before) for each in found.flips}
    cases = sorted(moved, key=lambda case: (moved[case] > 0, -round(abs(moved[case]), 9)))
    return grouped(cases, lambda case: "rose" if moved[case] > 0 else "fell")


def caveats(history: History, point: Point) -> Iterator[str]:
    """Why the step to this point may not be its version's doing."""
    if changed := history.also_changed(point):
        doubt = "" if point.series == INPUTS else f" too, so {point.title} may not be the reason"
        yield f"The {listed(changed)} changed{doubt}."
    if point.may_be_chance:
        yield "Among this history's many verdicts, it may be chance."


def moves_text(moves: Sequence[ReferenceMove], *, briefly: bool = False) -> Iterator[str]:
    """A few sentences for each cause and decision at one release. Briefly, they name no case or value."""
    for same in grouped(moves, lambda each: (each.decision, each.why, *each.causes)).values():
        first, cases = same[0], [each.case for each in same]
        what = f"the reference{'s' * (len(cases) > 1)} of {some(cases)}"
        if briefly or HELD_OUT in cases:
            what = counted(len(cases), "held-out reference" if set(cases) == {HELD_OUT} else "reference")
        changes = zip(first.causes, first.changes, strict=True)
        causes = [cause + (f" ({how})" if how and not briefly else "") for cause, how in changes]
        who = f"A change to {listed(causes)}" if causes else "The release"
        if first.decision == RESTORED:
            mended = f", which mends the defect “{first.why}”." if first.why else "."
            yield f"{who} brought {what} back to what was accepted{mended}"
            continue
        date = f" on {first.date}" if first.date and not briefly else ""
        yield f"{who} moved {what}. {DECISIONS[first.decision]}{date}" + (
            f": “{first.why}”." if first.why else "."
        )
