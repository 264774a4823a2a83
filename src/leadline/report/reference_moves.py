"""Shows references that differ between releases."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

from leadline.core.findings import Table
from leadline.core.grouping import grouped
from leadline.core.phrases import some
from leadline.core.studies import ReferenceMove
from leadline.report.tables import brief


def moves_table(moves: Sequence[ReferenceMove]) -> Table:
    rows = [
        [
            each.case,
            each.release,
            *where_they_differ(each.before, each.after),
            ", ".join(each.causes),
            each.decision,
            each.why,
        ]
        for each in moves
    ]
    caption = "References that differ between releases" + ("" if rows else ": none")
    return Table(caption, ["case", "release", "before", "after", "causes", "decision", "why"], rows)


def undecided_by_cause(moves: Sequence[ReferenceMove]) -> list[list[ReferenceMove]]:
    """The groups that one decision each can settle. Those with several causes come last, as a decision on
    those causes takes whatever is left of each one alone.
    """
    undecided = (each for each in moves if each.is_undecided)
    groups = grouped(undecided, lambda each: (each.release, tuple(each.causes)))
    return sorted(groups.values(), key=lambda group: (len(group[0].causes), -len(group)))


def proposal(group: Sequence[ReferenceMove]) -> str:
    return group[0].proposed if len({each.proposed for each in group}) == 1 else ""


def causes_table(groups: Sequence[Sequence[ReferenceMove]]) -> Table:
    rows = [
        {
            "release": group[0].release,
            "cause": ", ".join(group[0].causes) or "not shown",
            "change": "; ".join(group[0].changes),
            "cases": len(group),
            "such as": some(each.case for each in group),
            "proposed": proposal(group),
        }
        for group in groups
    ]
    return Table.of("Left to decide, by cause", rows)


def where_they_differ(before: JsonValue, after: JsonValue) -> tuple[str, str]:
    """Of two lists or two sets of parts, only what the other lacks: cut short, they could look alike."""
    with suppress(ValueError):
        old, new = (json.loads(str(each)) for each in (before, after))
        if isinstance(old, list | dict) and type(old) is type(new):
            shown = _lacking(old, new), _lacking(new, old)
            if shown[0] != shown[1]:
                return shown
    return _exact(before), _exact(after)


def _lacking(own: Any, other: Any) -> str:
    if isinstance(own, dict):
        items = [f"{name}: {_exact(value)}" for name, value in own.items() if other.get(name) != value]
    else:
        items = [_exact(value) for value in own if value not in other]
    return brief("; ".join(items + ["…"] * (len(items) < len(own))))


def _exact(value: JsonValue) -> str:
    """A reference with enough digits to show any drift."""
    if value is None:
        return "no value"
    return f"{value:.11g}" if isinstance(value, float) else brief(value)
