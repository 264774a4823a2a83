"""What `confirm` found, as tables for people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from leadline.core.findings import Findings, Paragraph, Section, Table
from leadline.core.phrases import counted
from leadline.report.tables import dollars
from leadline.results.confirmations import STATES, Confirmation, Judged
from leadline.results.table import ResultsTable


def confirmation_tables(found: Sequence[Confirmation]) -> Iterator[Table]:
    for each in found:
        rows = []
        for state in STATES:
            rows += [[case, state, _evidence(each.cases[case])] for case in each.named(state)]
            if hidden := each.held_out(state):
                rows.append([counted(hidden, "held-out case"), state, ""])
        caption = f"Which cases really changed: {_sides(each.before, each.after)}"
        if not rows:
            has_marks = each.before.case_means() and each.after.case_means()
            finding = "None is suspected" if has_marks else "A side has no scores"
            yield Table(f"{caption}. {finding}", [], [])
            continue
        if each.stored_trials:
            caption += (
                f". From {counted(each.stored_trials, 'confirming trial')} that cost "
                f"{dollars(each.cost_usd)} and enter no mean"
            )
        yield Table(caption, ["case", "finding", "evidence"], rows)


def with_confirmations(lead: Findings | None, found: Sequence[Confirmation]) -> Findings:
    """What leads a report, followed by any findings."""
    lead = lead or Findings("", [])
    if not found:
        return lead
    meaning = Paragraph(
        "Cases that seemed to differ were run afresh on both sides. In each table, the chance that any case "
        "is wrongly called broke is at most 5%, and likewise mended. A cleared case was worth no more trials."
    )
    section = Section("Confirmed changes", [meaning, *confirmation_tables(found)])
    numbers: Any = {"confirmations": [each.to_json() for each in found]}
    return replace(lead, sections=[*lead.sections, section], data={**lead.data, **numbers})


def _sides(before: ResultsTable, after: ResultsTable) -> str:
    """Such as `sonnet release v1 → v2`: each name once, with an arrow where the sides differ."""
    old, new = (side.first.labels | side.header.factors for side in (before, after))
    names = (" → ".join(dict.fromkeys([old.get(name, "none"), new[name]])) for name in new)
    return ", ".join(name for name in names if name != "default")


def _evidence(judged: Judged) -> str:
    if not judged.before:
        return judged.why
    right = f"{sum(judged.before):.3g} → {sum(judged.after):.3g} right"
    return f"{right} in {counted(len(judged.before), 'fresh pair')}. {judged.why}".strip()
