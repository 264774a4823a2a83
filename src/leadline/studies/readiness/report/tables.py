"""The readiness report's own tables: its questions and its marks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any

from leadline.core.agents import is_offline
from leadline.core.findings import Table
from leadline.core.results import DOUBTFUL, Result
from leadline.report.declaration import agent_of, cell_columns, condition_of
from leadline.report.tables import brief, dollars, exact, with_interval
from leadline.report.trials import trial_detail
from leadline.results.table import ResultsTable
from leadline.stats.intervals import bootstrap_interval
from leadline.studies.readiness.report.view import View, data_of, marked
from leadline.studies.readiness.scoring import UNREADABLE


def questions(view: View, raw_sql: Mapping[str, str]) -> Table:
    """`raw_sql` has what the second SQL gave, for the questions that have one."""
    columns = {
        condition: _tallies(cell for cell in view.subjects if condition_of(cell) == condition)
        for condition in view.shown_conditions
    }
    caption = "Each question, and its right answers by condition, over the agents that the summary covers."
    if raw := [cell for cell in view.subjects if data_of(cell) == "raw"]:
        caption += " Raw trials never see the release, so each that reproduced a reference confirms it."
    if len(raw) > 1:
        best = max(raw, key=lambda cell: fmean(cell.case_means().values()))
        columns[f"best raw agent: {agent_of(best)}"] = _tallies([best])
    if checks := view.study.second_checks:
        columns["checked by"] = {case: ", ".join(map(str, own)) for case, own in checks.items()}
    if view.study.origins:
        columns["origin"] = view.study.origins
    if raw_sql:
        columns["second SQL, on the raw files"] = dict(raw_sql)
    rows = [
        [
            *(question.id, question.tier, question.text, exact(reference)),
            str(question.tol) if question.kind == "number" else "",
            *(each.get(question.id) for each in columns.values()),
        ]
        for question, reference in view.shown
    ]
    return Table(caption, ["id", "tier", "question", "reference", "within", *columns], rows)


def _tallies(cells: Iterable[ResultsTable]) -> dict[str, str]:
    """By question: how many of these cells' marks are right, as in `2/3`."""
    marks = [pair for cell in cells for pair in zip(cell.column("case"), cell.values(), strict=True)]
    trials, right = Counter(case for case, _ in marks), Counter(case for case, mark in marks if mark == 1)
    return {case: f"{right[case]}/{count}" for case, count in trials.items()}


def marks(view: View) -> Table:
    rows = []
    for cell in marked(view.table).cells:
        means = cell.case_means()
        bootstrap = bootstrap_interval([*means.values()], [cell.groups[case] for case in means])
        row = cell_columns(cell) | {"right": f"{cell.values().count(1)} of {len(cell)}"}
        row |= {name: cell.values(name).count(1) for name in (DOUBTFUL, "declined", UNREADABLE)}
        rows.append(row | {"bootstrap": with_interval(bootstrap)})
    return Table.of("The marks. The cluster bootstrap's interval is too narrow near 0% and 100%.", rows)


def trial_row(result: Result) -> dict[str, Any]:
    is_timed = result.seconds is not None and not is_offline(result.cell.contestant.role)
    return {
        "question": trial_detail(result, result.case.id),
        "answer": brief(result.grade.answer),
        "reference": brief(result.case.reference),
        "mark": (_mark(result), *_remarks(result)),
        "cost": dollars(result.cost_usd if result.records else None),
        "seconds": round(result.seconds or 0, 1) if is_timed else None,
    }


def _mark(result: Result) -> str:
    if result.value() is None:
        return {"missing": "not run", "error": "error"}.get(result.status, "not marked")
    if result.value():
        return "right"
    if result.value(DOUBTFUL):
        return DOUBTFUL
    return "wrong"


def _remarks(result: Result) -> Iterator[str]:
    """They stand apart from the mark, so that a filter for `wrong` finds every wrong trial."""
    if result.value(UNREADABLE):
        yield UNREADABLE
    if result.replayed:
        yield f"replayed from {result.bought_on}"
