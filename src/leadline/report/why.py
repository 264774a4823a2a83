"""The causes of wrong answers, as text and tables for people."""

from collections.abc import Iterator, Sequence

from leadline.core.findings import Table
from leadline.core.phrases import counted, shortened, some
from leadline.report.tables import points
from leadline.results.cause_changes import CauseChange
from leadline.results.causes import Cause, Causes
from leadline.results.table import ResultsTable

SHOWN_CHARACTERS = 400
SHOWN_CAUSES = 10
SHOWN_CHANGES = 30


def cause_lines(found: Causes) -> Iterator[str]:
    """Each cause with its example and its advice, and then what is left."""
    yield f"Examined: {some(map(_cell_name, found.table.cells), most=12)}."
    for place, cause in enumerate(found.causes[:SHOWN_CAUSES], start=1):
        yield f"\n{place}. {cause.summary}"
        for label, text in _details(cause, len(found.table.cells) > 1).items():
            if text:
                yield f"   {label + ':':<9} {text}"
    if more := found.causes[SHOWN_CAUSES:]:
        yield f"\n--json lists {counted(len(more), 'smaller cause')} too."
    yield f"\n{found.points_note}" if found.causes else "\nNo cause was found."
    held_out = f", of which {found.held_out:,} held out and not examined" if found.held_out else ""
    yield f"Unexplained: {counted(found.unexplained, 'wrong trial')}{held_out}."
    if found.unsettled:
        yield (
            f"Not counted as wrong: {counted(found.unsettled, 'trial')} with a doubtful mark or an undecided "
            "reference. See `leadline review` and `leadline references`."
        )


def _details(cause: Cause, has_several_cells: bool) -> dict[str, str]:
    case, trial, *texts = cause.example
    answer, reference, evidence = (shortened(" ".join(each.split()), SHOWN_CHARACTERS) for each in texts)
    gains = (f"{each.points:.3g} for {_name(*each[:3])}" for each in cause.gains)
    return {
        "Cases": some(cause.cases, most=12),
        "Points": some(gains, most=5) if has_several_cells else "",
        "Example": f"{case} got {answer or 'no answer'} for {reference} (leadline show {trial[:10]})",
        "Evidence": evidence,
        "Advice": cause.advice,
    }


def changes_table(changes: Sequence[CauseChange], caption: str = "Causes that came and went") -> Table:
    rows = []
    if len(changes) > SHOWN_CHANGES:
        caption += f": the {SHOWN_CHANGES} that moved most, of {len(changes):,}"
    for change in sorted(changes, key=lambda each: -abs(each.trials[0] - each.trials[1]))[:SHOWN_CHANGES]:
        other = change.elsewhere
        rows.append(
            [
                " → ".join(dict.fromkeys(map(_cell_name, change.cells))),
                change.cause.sentence,
                change.state,
                "{} → {}".format(*change.trials),
                *(
                    [str(len(other.cases)), points(other.difference), other.verdict_text]
                    if other
                    else [""] * 3
                ),
            ]
        )
    columns = ["agent", "cause", "state", "trials", "other cases", "change in points", "on those cases"]
    return Table(caption, columns, rows)


def _cell_name(cell: ResultsTable) -> str:
    return _name(cell.first.model, cell.first.effort, cell.first.condition)


def _name(model: str, effort: str, condition: str) -> str:
    return f"{model}{'' if effort == 'default' else f' / {effort}'} under {condition}"
