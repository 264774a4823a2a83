"""What a run says of itself in MLflow, as Markdown: its verdict, the cases that changed, and the causes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from leadline.core.phrases import counted, shortened, some
from leadline.report.changes import caveats, change_text, flipped, moves_text, new_cases_text
from leadline.report.markdown import escaped
from leadline.report.scores import mean_shown
from leadline.report.tables import with_interval
from leadline.results.causes import Cause, Causes, is_wrong
from leadline.results.contrasts import Contrast, contrast
from leadline.results.history import History, Series, Transition
from leadline.results.table import ResultsTable

MOST_CASES = 20
MOST_CAUSES = 5
MOST_MOVES = 3
MOST_STEPS = 60
LONGEST_SENTENCE = 400


def cell_key(cell: ResultsTable) -> tuple[object, ...]:
    """The same for a cell of an evaluation and for its version in a history."""
    row, header = cell.first, cell.header
    labels = sorted({**header.factors, **header.versions(row.cell)}.items())
    return header.data_hash, tuple(labels), row.model, row.effort, row.base_condition


def run_description(
    cell: ResultsTable, history: History, conditions: Sequence[str], causes: Causes | None
) -> str:
    """`conditions` are the study's, in its order. `causes` are of any cells among which this one is."""
    latest = {cell_key(each.table): each for each in history.versions}
    steps = (step for series in history.series for step in series.steps)
    own = [each for each in steps if each.version is latest.get(cell_key(cell))]
    verdicts = [" ".join(map(_text, _step_sentences(history, step))) for step in own]
    rivals = _earlier_conditions(cell, [each.table for each in latest.values()], conditions)
    if found := next(filter(None, (contrast(each, cell, history.score) for each in rivals)), None):
        opening = f"Against the condition {found.sides[0].first.condition}"
        verdicts.append(" ".join(map(_text, _change(opening, found, history))))
    elif not verdicts and cell.case_means(history.score):
        score = mean_shown(cell, history.score, as_percent=cell.is_share(history.score))
        cases = counted(len(cell.case_means(history.score)), "case")
        verdicts.append(_text(f"On {cases}, {history.title} is {score}."))
    alerts = [_text(f"INVALID: the check {name} failed.") for name in cell.header.failed_checks]
    wrong = "\n".join(f"- {_text(each)}" for each in _wrong_answers(cell, causes))
    # MLflow folds a description after a few lines, so the causes come before any second verdict.
    why = ["Why answers were wrong:", wrong] if wrong else []
    return "\n\n".join([*alerts, *verdicts[:1], *why, *verdicts[1:]])


def line_description(history: History, series: Series, steps: Sequence[int]) -> str:
    """Names each step of a line, since MLflow's axis holds only numbers."""
    rows = [f"| step | version | {_text(history.title)} | verdict |", "| --- | --- | --- | --- |"]
    for step, point in list(zip(steps, series.points, strict=True))[-MOST_STEPS:]:
        verdict = point.against_previous.headline if point.against_previous else ""
        score = with_interval(point.mean, as_percent=history.is_share)
        rows.append(f"| {step} | {_text(point.title)} | {score} | {verdict} |")
    return "Means with 95% intervals. A verdict is against the row above.\n\n" + "\n".join(rows)


def _step_sentences(history: History, step: Transition) -> Iterator[str]:
    yield from _change(f"From {step.old.title} to {step.new.version}", step.found, history)
    yield from list(moves_text(history.moves_at(step.new), briefly=True))[:MOST_MOVES]
    yield from caveats(history, step.new)


def _change(opening: str, found: Contrast, history: History) -> Iterator[str]:
    yield f"{opening}, {change_text(found, history.title)}. {new_cases_text(found)}"
    yield from (f"The score {verb} on {some(cases, MOST_CASES)}." for verb, cases in flipped(found).items())


def _earlier_conditions(
    cell: ResultsTable, others: Sequence[ResultsTable], conditions: Sequence[str]
) -> Iterator[ResultsTable]:
    """The agent's cells at the same release whose conditions the study lists earlier, the nearest first."""

    def agent(table: ResultsTable) -> tuple[object, ...]:
        return table.header.data_hash, table.header.factors, table.first.model, table.first.effort

    own = {each.first.condition: each for each in others if agent(each) == agent(cell)}
    name = cell.first.base_condition
    earlier = conditions[: conditions.index(name)] if name in conditions else conditions
    return (own[each] for each in reversed(earlier) if each in own)


def _wrong_answers(cell: ResultsTable, causes: Causes | None) -> Iterator[str]:
    if not causes:
        return
    own = [part for each in causes.causes if (part := _part_in(cell, each))]
    own.sort(key=lambda each: (-each.points, -each.trials))
    yield from (f"{each.summary} ({some(each.cases)})." for each in own[:MOST_CAUSES])
    if rest := len(own[MOST_CAUSES:]):
        yield f"{counted(rest, 'smaller cause')}: see `leadline why`."
    if unexplained := sum(is_wrong(each) and not causes.of(each) for each in cell.results):
        yield f"Unexplained: {counted(unexplained, 'trial')}."


def _part_in(cell: ResultsTable, cause: Cause) -> Cause | None:
    row = cell.first
    for gain in cause.gains:
        if (gain.model, gain.effort, gain.condition) == (row.model, row.effort, row.condition):
            results = [each for each in cause.results if each.cell.name == row.cell]
            return replace(cause, results=results, points=gain.points)
    return None


def _text(words: str) -> str:
    """Code stays code. Other signs become entities, since MLflow's Markdown has no escape for `<` or `&`."""
    parts = re.split(r"(`[^`|]+`)", shortened(" ".join(words.split()), LONGEST_SENTENCE))
    for place in range(0, len(parts), 2):
        # The marks keep the spaces at either end.
        plain = escaped(f".{parts[place]}.")[1:-1]
        parts[place] = re.sub(r"\\(.)", lambda sign: f"&#{ord(sign[1])};", plain.replace("\\$", "$"))
    return "".join(parts)
