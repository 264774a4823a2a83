"""A comparison, as tables for people."""

import json
from collections.abc import Iterator, Sequence

from leadline.core.agents import is_offline
from leadline.core.findings import Table
from leadline.core.results import CORRECT
from leadline.report.confirmations import confirmation_tables
from leadline.report.tables import brief, percent, points, ratio, with_doubts, with_interval
from leadline.report.why import changes_table
from leadline.results.comparisons import CellPair, Comparison
from leadline.results.inputs import Change
from leadline.stats.efforts import effort_label

VERDICTS = ("p", "on these cases", "on new cases")


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    pairs = comparison.pairs
    # Agents and conditions are compared only where their trials are paired.
    yield _changes("Inputs that differ" if pairs else "Study inputs that differ", "input", comparison.inputs)
    shared = [name for name in comparison.headline if any(name in pair.scores for pair in pairs)]
    for name in shared or dict.fromkeys(name for pair in pairs for name in pair.scores):
        is_share = all(pair.scores[name].in_points for pair in pairs if name in pair.scores)
        rows = [[*_names(pair), *_cells(pair, name, is_share)] for pair in pairs if name in pair.scores]
        caption = f"{comparison.headline.get(name, name)}, paired by case, with 95% intervals"
        columns = ["cases", "before", "after", "change in points" if is_share else "change", *VERDICTS]
        yield Table(caption, ["agent", "condition", *columns], rows)
        # For several pairs, the table is easier to read. A warning tells of undecided references.
        if len(pairs) == 1 and not pairs[0].scores[name].undecided:
            yield Table(pairs[0].scores[name].sentence, [], [])
        yield from _on_touched(comparison, name, is_share, ["agent", "condition", *columns])
    if priced := [pair for pair in pairs if pair.cost_ratio or pair.time_ratio]:
        rows = [[*_names(pair), ratio(pair.cost_ratio), ratio(pair.time_ratio)] for pair in priced]
        yield Table("After ÷ before, as geometric means", ["agent", "condition", "cost", "time"], rows)
    if comparison.causes:
        yield changes_table(comparison.causes)
    yield from confirmation_tables(comparison.confirmations)
    if flips := [[*_names(pair), *_flip(flip)] for pair in pairs for flip in comparison.mere_flips(pair)]:
        cases = "Other cases" if comparison.confirmations else "Cases"
        caption = f"{cases} that flipped, as means over repeats"
        may_be_noise = any(not each.cannot_vary for pair in pairs for each in pair.scores.values())
        if may_be_noise and not comparison.confirmations:
            caption += ". `leadline confirm` tells which are real"
        yield Table(caption, ["agent", "condition", "case", "before", "after"], flips)
    yield _changes("Drift: references whose code gives another value", "case", comparison.drift)


def _on_touched(comparison: Comparison, score: str, is_share: bool, columns: list[str]) -> Iterator[Table]:
    if comparison.touched is None or not comparison.pairs:
        return
    if all(pair.after.groups.keys() <= set(comparison.touched) for pair in comparison.pairs):
        yield Table("Every question's reference reads something that changed", [], [])
        return
    caption = "The same, on the questions whose reference reads something that changed"
    pairs = [pair for pair in comparison.touched_pairs if score in pair.scores]
    rows = [[*_names(pair), *_cells(pair, score, is_share)] for pair in pairs]
    yield Table(caption, columns, rows) if rows else Table(f"{caption}: none", [], [])


def _names(pair: CellPair) -> list[str]:
    agent, role, sides = pair.label("model"), pair.label("role"), (pair.before, pair.after)
    effort = " → ".join(dict.fromkeys(effort_label(side.first.effort, side.effort_used) for side in sides))
    offline = any(is_offline(side.first.role) for side in sides)
    suffix = f" ({role})" if offline else "" if effort == "default" else f" / {effort}"
    return [agent + suffix, pair.label("condition")]


def _cells(pair: CellPair, score: str, is_share: bool) -> list[str]:
    found = pair.scores[score]
    change = found.difference
    if is_share:
        shown = [percent(found.before), percent(found.after), points(change)]
    else:
        shown = [f"{found.before:.3g}", f"{found.after:.3g}", with_interval(change, as_percent=False)]
    if score == CORRECT:
        shown[:2] = [with_doubts(text, *doubts) for text, doubts in zip(shown[:2], pair.doubts, strict=True)]
    # A test's p means nothing where there is no verdict, or no noise.
    has_p = not (found.cannot_vary or found.verdict in ("undecided", "incomplete"))
    p = f"{found.p:.2g}" if has_p else ""
    return [str(change.n), *shown, p, found.verdict_text, found.verdict_new_cases]


def _changes(caption: str, heading: str, changes: Sequence[Change]) -> Table:
    if not changes:
        return Table(f"{caption}: none", [], [])
    return Table(caption, [heading, "before", "after"], [_change(change) for change in changes])


def _flip(flip: Change) -> list[str]:
    return [flip.name, f"{flip.before:.3g}", f"{flip.after:.3g}"]


def _change(change: Change) -> list[str]:
    # Numbers keep every digit, as drift may lie in the ninth.
    values = (change.before, change.after)
    return [change.name, *(json.dumps(each) if isinstance(each, float) else brief(each) for each in values)]
