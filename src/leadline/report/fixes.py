"""The few things whose fix would win back the most, each with a link to its trials."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from leadline.core.findings import Block, Bullets, Paragraph, Text, TrialLink
from leadline.core.grouping import grouped
from leadline.core.phrases import counted, shortened, some
from leadline.core.results import CORRECT, Result
from leadline.report.declaration import Declaration, cell_columns, condition_of
from leadline.report.sentences import current_cells, standing
from leadline.results.causes import Cause, Causes, is_wrong
from leadline.results.table import ResultsTable

MOST_FIXES = 3
REASON_CHARACTERS = 160

Filters = Mapping[str, Sequence[str]]


def fixes(report: Declaration, found: Causes | None) -> list[Block]:
    """The largest causes. Where too few are shown, the cases with the most other wrong trials follow."""
    table = found.table if found else _subjects(report.table)
    causes = found.causes if found else []
    names = [cell_columns(cell) for cell in table.cells]
    cells = {column: sorted({each[column] for each in names}) for column in ("agent", "condition")}
    items = [_cause(each, report.noun, table, cells) for each in causes[:MOST_FIXES]]
    items += islice(
        _worst_cases(table, {case for each in causes for case in each.cases}, cells), MOST_FIXES - len(items)
    )
    if not items:
        return []
    rest = f" `leadline why` lists all {len(causes)} causes." if len(causes) > MOST_FIXES else ""
    note = [Paragraph(found.points_note + rest)] if found and causes else []
    return [Paragraph("What to fix first:"), Bullets(items), *note]


def _subjects(table: ResultsTable) -> ResultsTable:
    """The current cells of real agents, or else those of baselines."""
    cells = current_cells(table.cells)
    best = min((standing(cell.first.role) for cell in cells), default=0)
    return table.where(cell={cell.first.cell for cell in cells if standing(cell.first.role) == best})


def _cause(cause: Cause, noun: str, table: ResultsTable, cells: Filters) -> Text:
    link = TrialLink(counted(cause.trials, "trial"), {"cause": cause.sentence, **cells})
    cases = counted(len(cause.cases), noun)
    # A skill may have cured it already in its own condition.
    own = {
        condition_of(cell) for cell in table.where(condition={each.condition for each in cause.gains}).cells
    }
    where = f" It occurs only under {some(sorted(own))}." if len(own) < len(cells["condition"]) else ""
    return [
        f"{cause.sentence.replace('`', '')}: {cases}, ",
        link,
        f", {counted(round(cause.points), 'point')}.{where}",
    ]


def _worst_cases(table: ResultsTable, told: set[str], cells: Filters) -> Iterator[Text]:
    """`told` has the cases that a cause covers."""
    if not (shown := table.where(held_out=False)).is_share(CORRECT):
        return
    wrong = [each for each in shown.results if is_wrong(each) and each.case.id not in told]
    for same in sorted(grouped(wrong, lambda each: each.case.id).values(), key=len, reverse=True):
        case = same[0].case.id
        trials = sum(mark is not None for mark in shown.where(case=case).values())
        link = TrialLink(f"{len(same)} of {counted(trials, 'trial')}", {"case": case, **cells})
        yield [f"{case} went wrong in ", link, _reason(same[0])]


def _reason(result: Result) -> str:
    reason = shortened(" ".join(result.grade.scores[CORRECT].reason.split()), REASON_CHARACTERS)
    return f". The scorer says of one: “{reason.rstrip('.')}”." if reason else "."
