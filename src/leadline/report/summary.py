"""What `run` prints of a study's results, and the warnings that head its report."""

from leadline.core.cases import HELD_OUT
from leadline.core.evaluations import Evaluation
from leadline.core.findings import Table
from leadline.core.phrases import counted, listed, some, uneven_repeats
from leadline.core.results import CORRECT
from leadline.report.declaration import condition_of
from leadline.report.tables import cell_name, contestant_name, dollars, with_doubts, with_interval
from leadline.results.table import ResultsTable

NOTEWORTHY = {
    "ruled_by_model": "marked by a model's ruling",
    "refusals": "refused by the model, and scored as they stand",
    "out_of_tokens": "ran out of tokens in a reply (max_tokens)",
    "replayed": "replayed replies from another release",
    "cut_off": "cut off in mid-reply, so the cost is a lower bound",
    "redone": "redone; the earlier attempts are kept but not scored",
    "clashes": "clash with another clone's result; the one that started first is scored",
}


def summary_table(evaluation: Evaluation) -> Table:
    table = ResultsTable.of(evaluation)
    header = table.header
    factors = "".join(f", {name} {value}" for name, value in header.factors.items())
    shares = {name: table.is_share(name) for name in header.headline}
    return Table(
        f"{header.study}{factors}: means with 95% cluster intervals",
        ["agent", "condition", *header.headline.values(), "scored", "errors", "cost"],
        [
            [
                contestant_name(cell.cell.contestant, cell.effort_sent),
                condition_of(cell),
                *(_mean_text(cell, name, as_percent=share) for name, share in shares.items()),
                f"{cell.counts['scored']} of {len(cell)}",
                cell.counts["errors"],
                dollars(cell.total("cost_usd")),
            ]
            for cell in table.cells
        ],
    )


def _mean_text(cell: ResultsTable, score: str, *, as_percent: bool) -> str:
    text = with_interval(cell.scores[score], as_percent=as_percent)
    return with_doubts(text, cell.counts["doubtful"], cell.accuracy_bounds) if score == CORRECT else text


def warnings(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the numbers."""
    table = ResultsTable.of(evaluation)
    cells, header = table.cells, table.header
    lines = [f"INVALID: {name} failed. {reason}" for name, reason in header.failed_checks.items()]
    lines += [_incomplete(cell) for cell in cells if not cell.complete]
    for cell in cells:
        if counts := [
            f"{cell.counts[name]} {what}" for name, what in NOTEWORTHY.items() if cell.counts[name]
        ]:
            lines.append(f"{cell_name(cell.cell)}: {'; '.join(counts)}.")
    if doubtful := sum(cell.counts["doubtful"] for cell in cells):
        lines.append(
            f"Doubtful: {counted(doubtful, 'mark')} could go either way, counted as not right until "
            "ruled on. See `leadline review`."
        )
    if undecided := {each.case.id: each.case for each in table.results if each.case.undecided}:
        ids = some(HELD_OUT if case.held_out else case.id for case in undecided.values())
        lines.append(
            f"Undecided: this release gives another reference for {ids}. Answers are held to the accepted "
            "values until you decide. See `leadline references`."
        )
    lines += [
        f"{cell_name(each.cell)} {note}" for each in cells if (note := uneven_repeats(each.column("case")))
    ]
    if any(cell.counts["scored"] for cell in cells) and header.headline.keys().isdisjoint(table.score_names):
        names = listed(header.headline)
        lines.append(f"No grade has the score {names}. Name your main scores in the study's `headline`.")
    if unsandboxed := sum(cell.counts["unsandboxed"] for cell in cells):
        lines.append(f"Unsandboxed: {unsandboxed} trials ran with no sandbox.")
    return lines


def _incomplete(cell: ResultsTable) -> str:
    counts, outdated = cell.counts, sum(result.stages[0].outdated for result in cell.results)
    gaps = [
        (counts["errors"], "error" if counts["errors"] == 1 else "errors"),
        (counts["missing"] - outdated, "not run"),
        (outdated, "answered by another model under the same id, which redo=outdated buys again"),
        (counts["scorer_errors"], "scorer errors"),
        (counts["withheld"], "not scored until the replay is whole, as those that end first saw no change"),
    ]
    text = f"Incomplete: {cell_name(cell.cell)}: "
    if (accuracy := cell.scores.get(CORRECT)) and cell.accuracy_bounds:
        low, high = cell.accuracy_bounds
        text += (
            f"{round(sum(value or 0 for value in cell.values()))} of {accuracy.n} scored are right, "
            f"which is {100 * low:.0f}-{100 * high:.0f}% of the {len(cell)} planned; "
        )
    return text + ", ".join(f"{count} {what}" for count, what in gaps if count) + "."
