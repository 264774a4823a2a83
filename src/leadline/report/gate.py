"""A gate's verdict in words: Markdown for a pull request, and a commit message."""

from collections.abc import Iterator, Sequence

from leadline.core.findings import Block, Bullets, Paragraph, Table
from leadline.core.phrases import counted
from leadline.report.markdown import escaped, markdown_block
from leadline.report.reference_moves import moves_table
from leadline.results.gating import Confirming, ScoreChange, Verdict
from leadline.results.regressions import NoiseTest

MOST_ROWS = 200
"""A comment on GitHub holds 65,536 characters."""
MOST_COMMIT_LINES = 30


def verdict_markdown(verdict: Verdict) -> str:
    title = f"## Gate for {escaped(verdict.study)}: {'passed' if verdict.passed else 'FAILED'}"
    return "\n\n".join([title, *map(markdown_block, _blocks(verdict))])


def _blocks(verdict: Verdict) -> Iterator[Block]:
    yield Paragraph(_summary(verdict))
    if verdict.problems:
        yield Bullets(verdict.problems)
    if any(each.change == "case missing" for each in verdict.changes):
        yield Paragraph("This run lacks cases that the baseline has. That fails until it is accepted.")
    if verdict.references:
        yield moves_table(verdict.references[:MOST_ROWS])
    if verdict.tests:
        yield Table(
            f"On these cases, a score has regressed at p ≤ {verdict.tests[0].threshold:.3g}.",
            ["cell", "score", "cases", "baseline", "now", "lost in every trial", "p", "result"],
            list(map(_test_row, verdict.tests)),
        )
    if verdict.confirming:
        yield Paragraph(_confirming(verdict.confirming))
    for cell, reason in verdict.unconfirmed.items():
        yield Paragraph(f"No fresh pairs of trials can check {cell}, as {reason}.")
    if verdict.inputs:
        rows = [[each.name, _short(each.before), _short(each.after)] for each in verdict.inputs]
        yield Table("Inputs that changed:", ["input", "baseline", "now"], rows)
    elif verdict.changes:
        yield Paragraph("No input has changed.")
    if verdict.changed_agents:
        yield Paragraph(f"The agent or its settings changed in: {', '.join(verdict.changed_agents)}.")
    if verdict.changes:
        yield _changes_table(verdict)
    yield from _next_step(verdict)


def _next_step(verdict: Verdict) -> Iterator[Block]:
    if any(each.is_undecided for each in verdict.references):
        yield Paragraph(
            "Say why each undecided reference moved, with the command leadline references decide."
        )
    elif verdict.confirming and verdict.confirming.unsettled and not verdict.confirming.broke:
        yield Paragraph("Run the gate again to go on. It keeps the trials that it has bought.")
    elif not (verdict.passed or verdict.problems):
        yield Paragraph("If this is intended, run the gate again with --accept, and commit the new baseline.")


def _confirming(found: Confirming) -> str:
    broke = (
        f"These cases broke: {', '.join(found.broke)}." if found.broke else "No case is confirmed as broken."
    )
    left = [f"That leaves {counted(found.unsettled, 'case')} unsettled."] if found.unsettled else []
    ran = f"To confirm falls since {found.release}, the gate ran {counted(found.trials, 'fresh trial')}."
    return " ".join([ran, broke, *left, *found.warnings])


def _test_row(test: NoiseTest) -> list[str | float | None]:
    cases = "held out" if test.held_out else test.cases
    return [test.cell, test.score, cases, test.before, test.after, test.lost, f"{test.p:.3g}", _result(test)]


def _result(test: NoiseTest) -> str:
    if test.regressed:
        return "REGRESSED"
    return "no regression beyond noise" if test.can_fail else "too few cases to tell"


def _summary(verdict: Verdict) -> str:
    commit, plus, dirty = verdict.baseline_revision.partition("+")
    moved = len({(each.cell, each.case) for each in verdict.changes})
    text = f"{verdict.compared} scores were held to the baseline of revision {commit[:12]}{plus}{dirty}. "
    text += {0: "No case differs.", 1: "1 case differs."}.get(moved, f"{moved} cases differ.")
    if verdict.left_out:
        text += f" The overrides leave {verdict.left_out} of the baseline's cases unchecked."
    if verdict.trials_run == 0:
        text += " This gate ran no trial: every score comes from stored trials."
    return text


def _changes_table(verdict: Verdict) -> Table:
    hidden = len(verdict.changes) - MOST_ROWS
    rest = f", less {hidden} that only --json lists" if hidden > 0 else ""
    rows = [
        [_case(each, verdict.cells), each.score or "all", *_values(each), each.change]
        for each in verdict.changes[:MOST_ROWS]
    ]
    return Table(f"Scores that changed{rest}:", ["case", "score", "baseline", "now", "change"], rows)


def _case(change: ScoreChange, cells: Sequence[str]) -> str:
    return f"{change.cell}/{change.case}" if len(cells) > 1 else change.case


def _values(change: ScoreChange) -> list[str]:
    """With as many digits as it takes to tell the two apart."""
    if change.before is None or change.after is None:
        return ["n/a" if value is None else f"{value:.4g}" for value in (change.before, change.after)]
    digits = next(n for n in range(4, 18) if f"{change.before:.{n}g}" != f"{change.after:.{n}g}")
    return [f"{change.before:.{digits}g}", f"{change.after:.{digits}g}"]


def _short(value: object) -> str:
    text = "none" if value is None else str(value)
    return text[:12] if len(text) == 64 and text.isalnum() else text


def commit_message(study: str, verdict: Verdict | None) -> str:
    if verdict is None:
        return f"Accept the first baseline of {study}"
    lines = [
        f"- {_case(each, verdict.cells)}: "
        + (f"{each.score} {' -> '.join(_values(each))}" if each.score else each.change)
        for each in verdict.changes
    ]
    if len(lines) > MOST_COMMIT_LINES:
        lines[MOST_COMMIT_LINES:] = [f"- and {len(lines) - MOST_COMMIT_LINES} more"]
    inputs = ", ".join([*(each.name for each in verdict.inputs), *verdict.changed_agents]) or "none"
    changed = "\n".join(lines) or "No score changed."
    causes = f"Changed inputs and agents: {inputs}\nWhy: (say why)"
    return f"Accept a new baseline of {study}\n\n{changed}\n\n{causes}"
