"""The report of a study that defines only its cases and how to grade them."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from leadline.core.findings import Figure, Findings, Section, Table
from leadline.core.plans import AnyStudy, by_cell
from leadline.core.results import CORRECT, Result
from leadline.report.cells import sample_limitations, split_cells
from leadline.report.ladder import ladder_findings
from leadline.report.means import draw_means
from leadline.report.tables import brief, contestant_name, with_interval
from leadline.report.trials import score_text, trial_detail
from leadline.stats.summary import is_share, score_mean

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

STATUSES = {"finished": "finished", "limit": "at a limit", "error": "error", "missing": "not run"}


def default_findings(study: AnyStudy, results: Sequence[Result]) -> Findings:
    """Each score of each cell, a figure of the headline score, and every trial that is not held out."""
    held = dict.fromkeys(name for result in results for name in result.grade.scores)
    names = [name for name in dict.fromkeys([*study.headline, *held]) if name in held] or [*study.headline]
    with_values = (name for name in names if any(result.value(name) is not None for result in results))
    figure = _figure(study, results, next(with_values, names[0]))
    sections = [Section("Scores", [_score_table(study, results, names), figure])]
    if shown := [result for result in results if not result.case.held_out]:
        sections.append(Section("Trials", [_trial_table(shown, names)]))
    found = Findings(study.config.title or study.config.name, sections, {}, list(sample_limitations(results)))
    if not is_share(study, results, names[0]):
        return found
    ladder = ladder_findings(split_cells(results), names[0], study.headline.get(names[0], names[0]))
    return found.with_part(ladder, 1)


def _score_table(study: AnyStudy, results: Sequence[Result], names: Sequence[str]) -> Table:
    rows: list[dict[str, Any]] = []
    for name in names:
        as_percent = is_share(study, results, name)
        for same in by_cell(results):
            cell, mean = same[0].cell, score_mean(study, same, name)
            scores = [result.grade.scores[name] for result in same if name in result.grade.scores]
            rows.append(
                {
                    "score": name,
                    "agent": contestant_name(cell.contestant),
                    "condition": cell.condition,
                    "mean": with_interval(mean, as_percent=as_percent),
                    "trials": f"{mean.n if mean else 0} of {len(same)}",
                    "clusters": mean.clusters if mean else 0,
                    "not applicable": sum(score.value is None and not score.error for score in scores),
                    "scorer errors": sum(score.error for score in scores),
                    "errors": sum(result.status == "error" for result in same),
                    "not run": sum(result.status == "missing" for result in same),
                }
            )
    caption = "Each mean is over the cases that have the score, with its 95% interval over clusters."
    return Table.of(caption, rows)


def _figure(study: AnyStudy, results: Sequence[Result], name: str) -> Figure:
    caption = f"The mean of {name} for each agent and condition, with its 95% interval if it has one."
    size = (7, 1.1 + 0.4 * len(by_cell(results)))
    return Figure("scores", caption, partial(_draw, study, results, name), size)


def _draw(study: AnyStudy, results: Sequence[Result], name: str, canvas: "Canvas") -> None:
    axes = canvas.subplots()
    draw_means(axes, study, split_cells(results), name)
    axes.set_xlabel(study.headline.get(name, name))
    if is_share(study, results, name):
        axes.set_xlim(-0.04, 1.04)
        axes.xaxis.set_major_formatter("{x:.0%}")


def _trial_table(results: Sequence[Result], names: Sequence[str]) -> Table:
    rows: list[list[Any]] = [
        [
            trial_detail(result, result.case.id),
            contestant_name(result.cell.contestant),
            result.cell.condition,
            result.trial.repeat,
            STATUSES[result.status],
            brief(_short_answer(result)),
            brief(result.case.reference),
            *(score_text(result.grade.scores.get(name)) for name in names),
        ]
        for result in results
    ]
    columns = ["case", "agent", "condition", "repeat", "status", "answer", "reference", *names]
    caption = "Every trial. Open a case to see its prompt, calls, answer and scores."
    marks = [name for name in names if name == CORRECT]
    return Table(
        caption, columns, rows, searchable=True, filters=["case", "agent", "condition", "status", *marks]
    )


def _short_answer(result: Result) -> object:
    """The answer as the scorer read it, or else as the agent wrote it."""
    if result.grade.answer is None and result.complete:
        return result.records[-1].outcome.answer
    return result.grade.answer
