"""Shows references that differ between releases."""

from collections.abc import Sequence

from pydantic import JsonValue

from leadline.core.findings import Table
from leadline.core.studies import ReferenceMove
from leadline.report.tables import brief


def moves_table(moves: Sequence[ReferenceMove]) -> Table:
    rows = [
        [
            each.case,
            each.release,
            exact(each.before),
            exact(each.after),
            ", ".join(each.causes),
            each.decision,
            each.why,
        ]
        for each in moves
    ]
    caption = "References that differ between releases" + ("" if rows else ": none")
    return Table(caption, ["case", "release", "before", "after", "causes", "decision", "why"], rows)


def exact(value: JsonValue) -> str:
    """A reference with enough digits to show any drift."""
    if value is None:
        return "no value"
    return f"{value:.11g}" if isinstance(value, float) else brief(value)
