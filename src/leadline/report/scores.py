"""A report's means: by cell, by breakdown, by case and by repeat."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from leadline.core.findings import Figure, Table
from leadline.core.phrases import counted
from leadline.core.results import CORRECT
from leadline.report.declaration import Declaration, agent_of, cell_columns, cell_labels, condition_of
from leadline.report.figures import Dot, Scale, heat_map, points_figure
from leadline.report.tables import decimals, dollars, with_doubts, with_interval
from leadline.results.table import STATE, ResultsTable
from leadline.stats.reliability import pass_all_k, pass_at_k, repeat_spread

MOST_SCORE_COLUMNS = 6
MOST_PANELS = 7
PASSES = {"pass_at_k": "pass@k", "pass_all_k": "pass^k"}


def mean_shown(part: ResultsTable, score: str, *, as_percent: bool) -> str:
    """A mean with its interval. Beside an accuracy stand its doubtful marks."""
    text = with_interval(part.mean(score), as_percent=as_percent)
    return with_doubts(text, *part.doubts()) if score == CORRECT else text


def means_table(table: ResultsTable, scores: Mapping[str, str]) -> Table:
    """A row for each cell, and a column for each score. With many scores it is turned on its side."""
    shares = {name: table.is_share(name) for name in scores}
    is_uneven = any(len(cell.groups) < len(table.groups) for cell in table.cells)
    rows = []
    for cell in table.cells:
        row = cell_columns(cell)
        for name, title in scores.items():
            # A user's score may be called `agent`, and must not take that column.
            column = f"{title} (score)" if title in (*row, "cost", "seconds") else title
            row[column] = mean_shown(cell, name, as_percent=shares[name]) + _coverage(cell, name)
        if is_uneven:
            row["cases asked"] = f"{len(cell.groups)} of {len(table.groups)}"
        rows.append(row | _spending(cell))
    caption = "Each mean is over the cases that have the score, with its 95% interval over clusters."
    if any("cost" in row for row in rows):
        caption += " Cost is the mean for a trial, and seconds the median."
    upright = Table.of(caption, rows)
    if len(scores) <= MOST_SCORE_COLUMNS:
        return upright
    names = [f"{row['agent']}, {row['condition']}" for row in rows]
    return Table(caption, ["score", *names], list(zip(upright.columns, *upright.rows, strict=True))[2:])


def _coverage(cell: ResultsTable, score: str) -> str:
    """Says so where a mean rests on only some of a cell's trials."""
    scored = sum(value is not None for value in cell.values(score))
    failures = cell.column(STATE + score).count("scorer error")
    text = f"; {scored} of {len(cell)} trials" if 0 < scored < len(cell) else ""
    return text + (f"; {counted(failures, 'scorer error')}" if failures else "")


def _spending(cell: ResultsTable) -> dict[str, str]:
    cost = {"cost": dollars(usd)} if (usd := cell.mean_cost_usd) else {}
    return cost | ({} if (seconds := cell.median_seconds()) is None else {"seconds": f"{seconds:.1f}"})


def breakdown_table(
    table: ResultsTable, score: str, title: str, by: str, values: Sequence[Any] = ()
) -> Table:
    """One score of each cell, for each value of a column, and for the held-out cases.

    `values` are the ones to show, in order. By default they are all, as they first appear.
    """
    values, as_percent = values or _values_of(table, by), table.is_share(score)
    rows = []
    for cell in table.cells:
        parts = [cell.where(**{by: [value]}) for value in values]
        parts += [cell.where(held_out=True)] if any(table.column("held_out")) else []
        means = (mean_shown(part, score, as_percent=as_percent) for part in parts)
        rows.append([*cell_columns(cell).values(), *means])
    columns = ["agent", "condition", *map(str, values), "held out"][: len(rows[0])]
    return Table(f"{title.capitalize()} by {by.replace('_', ' ')}, with 95% intervals.", columns, rows)


def _values_of(table: ResultsTable, column: str) -> list[Any]:
    return [value for value in dict.fromkeys(table.column(column)) if value is not None]


def means_figure(report: Declaration) -> Figure:
    """A panel for each plotted score, and for each value of the first breakdown if they fit."""
    table = report.table
    parts = {title: (table, name) for name, title in list(report.scores.items())[: report.plotted]}
    caption = f"The mean of {', '.join(parts)} for each agent and condition"
    for by in report.breakdowns[:1]:
        if 1 < len(values := _values_of(table, by)) <= MOST_PANELS - len(parts):
            parts |= {f"{by}:\n{each}": (table.where(**{by: [each]}), report.main_score) for each in values}
            caption += f", and by {by}"
    dots = [
        Dot(title, agent_of(cell), condition_of(cell), mean)
        for title, (part, score) in parts.items()
        for cell in part.cells
        if (mean := cell.mean(score))
    ]
    scales: dict[str, Scale] = {
        title: "share" if table.is_share(score) else "number" for title, (_, score) in parts.items()
    }
    return points_figure("scores", f"{caption}, with 95% intervals.", dots, scales, report.in_figure_order())


def cases_figure(report: Declaration) -> Figure | None:
    """The mapped scores of each case that is not held out."""
    shown = report.table.where(held_out=False)
    if not (report.mapped and len(shown)):
        return None
    panels: dict[str, dict[str, dict[str, float]]] = {}
    if len(report.mapped) == 1:
        for condition in report.in_figure_order():
            if cells := [cell for cell in shown.cells if condition_of(cell) == condition]:
                panels[condition] = {agent_of(cell): cell.case_means(report.mapped[0]) for cell in cells}
    else:
        for cell in shown.cells:
            title = "\n".join(cell_columns(cell).values())
            panels[title] = {report.scores.get(name, name): cell.case_means(name) for name in report.mapped}
    labels = _case_labels(shown, report.breakdowns)
    grids = {
        title: pd.DataFrame(means, index=list(labels), dtype=float).rename(index=labels)
        for title, means in panels.items()
    }
    caption = f"Each {report.noun}'s mean over repeats. Orange is 0%, blue is 100%, and white has no score."
    return heat_map("cases", caption, grids, "mean over repeats")


def _case_labels(table: ResultsTable, breakdowns: Sequence[str]) -> dict[str, str]:
    """The cases in order of the first breakdown, whose values are named where they start."""
    labels: dict[str, str] = {}
    for value, part in (table.split(breakdowns[0]) if breakdowns else {None: table}).items():
        for place, case in enumerate(part.groups):
            labels.setdefault(case, case if place or value is None else f"{value}   {case}")
    return labels


def repeat_numbers(table: ResultsTable, scores: Sequence[str]) -> list[tuple[ResultsTable, dict[str, Any]]]:
    """Each cell that was repeated, with the spread of the first of these scores that it has, and pass@k."""
    found = []
    for cell in table.cells:
        score = next((name for name in scores if cell.case_means(name)), CORRECT)
        scored = cell.keep([value is not None for value in cell.values(score)])
        if (k := len(set(scored.column("repeat")))) < 2:
            continue
        values = [value or 0.0 for value in scored.values(score)]
        spread = repeat_spread(values, scored.column("case"), scored.column("repeat"))
        marks = scored.by_case(scored.values(CORRECT))
        tries = [[mark >= 1 for mark in each] for each in marks.values()]
        groups = [scored.groups[case] for case in marks]
        chances = pass_at_k(tries, groups, 1), pass_at_k(tries, groups, k), pass_all_k(tries, groups, k)
        numbers = dict(zip(("spread", "pass_at_1", *PASSES), (spread, *chances), strict=True))
        found.append((cell, cell_labels(cell) | {"score": score, "k": k} | numbers))
    return found


def repeats_table(found: Sequence[tuple[ResultsTable, dict[str, Any]]], titles: Mapping[str, str]) -> Table:
    spreads = {"low": "lowest repeat", "high": "highest repeat", "within_case_variance": "variance in a case"}
    rows = []
    for cell, numbers in found:
        row = cell_columns(cell) | {"score": titles.get(numbers["score"]), "k": numbers["k"]}
        row |= {title: decimals(getattr(numbers["spread"], name, None)) for name, title in spreads.items()}
        row |= {title: with_interval(numbers[name]) for name, title in PASSES.items() if numbers[name]}
        rows.append(row)
    caption = (
        "How a score varies between repeats, and how often any (pass@k) or all (pass^k) of a case's k "
        "repeats succeed. These cover the cases that have every repeat."
    )
    return Table.of(caption, rows)
