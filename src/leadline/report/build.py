"""Makes a report's sections from what its study declares, and declares the default report."""

import json
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from leadline.core.evaluations import Evaluation
from leadline.core.findings import TRIALS, Block, Findings, Section, Table
from leadline.core.phrases import counted
from leadline.core.plans import AnyStudy
from leadline.core.records import Step
from leadline.core.results import CORRECT, Result
from leadline.report import scores
from leadline.report.contrasts import contrasts_figure, contrasts_table, ladder_json
from leadline.report.declaration import Declaration, agent_of, cell_columns, ladder
from leadline.report.fixes import fixes
from leadline.report.sentences import cost_text, result_sentences
from leadline.report.tables import brief, percent
from leadline.report.trials import score_text, trial_detail
from leadline.results.causes import Causes, causes_of, is_wrong
from leadline.results.table import ResultsTable


def additions_findings(table: ResultsTable) -> Findings:
    ended = table.where(status=("finished", "limit")).cells
    cells = [cell for cell in ended if cell.cell.versions]
    blocks: list[Block] = []
    skills, tools = (
        [(cell, row) for cell in cells for row in rows(cell)] for rows in (_skill_rows, _tool_rows)
    )
    if skills:
        shown = [
            row
            | cell_columns(cell)
            | {"version": cell.header.short_versions(cell.first.cell)[row["skill"]]}
            | {"share": percent(row["opened in"] / row["trials"])}
            for cell, row in skills
        ]
        blocks.append(
            Table.of("Skills: the trials in which a call named the skill or one of its files.", shown)
        )
    if tools:
        shown = [row | cell_columns(cell) | {"calls": row["calls"] or "never used"} for cell, row in tools]
        blocks.append(Table.of("Servers' tools. An error is the tool's own, and went to the agent.", shown))
    numbers: dict[str, Any] = {
        "skills": [row for _, row in skills],
        "server_tools": [row for _, row in tools],
    }
    return Findings("", [Section("Skills and servers", blocks)], numbers) if blocks else Findings("", [])


def _skill_rows(cell: ResultsTable) -> list[dict[str, Any]]:
    results = cell.results
    return [
        {
            **_names(cell),
            "skill": name,
            "version": results[0].cell.versions[name],
            "opened in": sum(any(_opens(step, name) for step in _calls(each)) for each in results),
            "trials": len(results),
        }
        for name in results[0].trial.condition.additions.skills
    ]


def _tool_rows(cell: ResultsTable) -> list[dict[str, Any]]:
    rows, results = [], cell.results
    for tool in (each.name for each in results[0].trial.condition.tools if "server" in each.identity()):
        calls = [step for result in results for step in _calls(result) if step.tool == tool]
        seconds = [each for step in calls if isinstance(each := step.details.get("seconds"), float)]
        rows.append(
            {
                **_names(cell),
                "tool": tool,
                "calls": len(calls),
                "errors": sum(step.failed for step in calls),
                "median seconds": round(statistics.median(seconds), 3) if seconds else None,
                "total seconds": round(sum(seconds), 3),
            }
        )
    return rows


def _names(cell: ResultsTable) -> dict[str, str]:
    return {"agent": agent_of(cell), "condition": cell.first.condition}


def _calls(result: Result) -> list[Step]:
    return [step for record in result.records for step in record.outcome.transcript if step.kind == "tool"]


def _opens(step: Step, skill: str) -> bool:
    if step.failed:
        return False
    if step.tool == "Skill":
        return step.arguments.get("skill") == skill
    return bool(re.search(rf"skills/(\*|{re.escape(skill)})(?![\w-])", json.dumps(step.arguments)))


STATUSES = {"finished": "finished", "limit": "at a limit", "error": "error", "missing": "not run"}
OPEN_SECTIONS = ("Scores", "Contrasts")
"""The others before the trials are detail, and wait behind a click."""


def build_findings(report: Declaration, causes: Causes | None = None) -> Findings:
    """The means, contrasts, repeats and cases, then the study's own sections, and last the trials."""
    table, titles, main = report.table, report.scores, report.main_score
    repeats = scores.repeat_numbers(table, list(titles))
    shared: dict[str, Sequence[Block | None]] = {
        "Scores": [
            *report.summary,
            scores.means_figure(report) if report.plotted else None,
            scores.means_table(table, titles),
            *(scores.breakdown_table(table, main, titles[main], by) for by in report.breakdowns),
        ],
        "Contrasts": [
            show(report.contrasts, titles, report.noun)
            for show in (contrasts_figure, contrasts_table)
            if report.contrasts
        ],
        "Repeats": [scores.repeats_table(repeats, titles) if repeats else None],
        f"Scores by {report.noun}": [scores.cases_figure(report)],
    }
    sections = [Section(title, list(filter(None, blocks))) for title, blocks in shared.items()]
    additions, trials = additions_findings(table), trial_list(report, causes)
    sections += [*report.sections, *additions.sections]
    sections = [replace(each, folded=each.title not in OPEN_SECTIONS) for each in sections]
    sections.append(Section(TRIALS, [trials] if trials else []))
    plotted = dict(list(titles.items())[: report.plotted or 1])
    numbers = {"repeats": [each for _, each in repeats], **report.numbers, **additions.data}
    return Findings(
        report.title,
        [section for section in sections if section.blocks],
        json.loads(json.dumps(numbers, default=asdict)),
        [*sample_limitations(table, report.noun), *report.limitations],
        report.result or f"{result_sentences(table, plotted, report.noun)} {cost_text(table.results)}",
        fixes(report, causes),
    )


def trial_list(report: Declaration, causes: Causes | None = None) -> Table | None:
    """Every trial that is not held out."""
    own_columns = report.trial_row or partial(answer_and_scores, scores=report.scores, noun=report.noun)
    rows = []
    examined = {cell.first.cell for cell in causes.table.cells} if causes and causes.causes else set()
    for cell in report.table.where(held_out=False).cells:
        names = cell_columns(cell)
        for result in cell.results:
            first, *rest = own_columns(result).items()
            row = dict([first, *names.items(), ("repeat", result.trial.repeat), *rest])
            if causes and examined:
                row["cause"] = _causes(result, causes, is_examined=cell.first.cell in examined)
            rows.append(row)
    if not rows:
        return None
    listed = Table.of(f"Every trial. Open a {report.noun} to see its prompt, calls, answer and scores.", rows)
    wanted = (listed.columns[0], "agent", "condition", *report.trial_filters, "cause")
    filters = [name for name in wanted if name in listed.columns]
    return replace(listed, searchable=True, filters=filters)


def _causes(result: Result, causes: Causes, *, is_examined: bool) -> tuple[str, ...]:
    if not is_wrong(result):
        return ()
    return tuple(each.sentence for each in causes.of(result)) or (
        "unexplained" if is_examined else "not examined",
    )


def answer_and_scores(result: Result, scores: Mapping[str, str], noun: str = "case") -> dict[str, Any]:
    """A trial's usual columns. The answer is as the scorer read it, or else as the agent wrote it."""
    answer = result.grade.answer
    if answer is None and result.complete:
        answer = result.records[-1].outcome.answer
    row = {
        noun: trial_detail(result, result.case.id),
        "status": STATUSES[result.status],
        "answer": brief(answer),
        "reference": brief(result.case.reference),
    }
    taken = (*row, "agent", "condition", "repeat")
    for name in scores:
        row[f"{name} (score)" if name in taken else name] = score_text(result.grade.scores.get(name))
    return row


def sample_limitations(table: ResultsTable, noun: str) -> Iterator[str]:
    """What a reader should know of the cases and repeats behind a report."""
    clusters = len(set(table.column("group")))
    yield f"These results cover {counted(len(table.groups), noun)} in {counted(clusters, 'cluster')}. " + (
        f"Intervals treat these as a sample of such {noun}s, and are not adjusted for the number of "
        "comparisons."
        if clusters > 1
        else f"An interval needs two clusters or more. A {noun}'s group is its cluster."
    )
    if held_out := len(table.where(held_out=True).groups):
        yield f"The totals include {counted(held_out, f'held-out {noun}')}, shown nowhere else."
    if set(table.column("repeat")) == {1}:
        yield "Each trial ran once, so the spread between repeats is unknown."


def default_findings(study: AnyStudy, results: Sequence[Result]) -> Findings:
    evaluation = Evaluation(study, results)
    return build_findings(default_declaration(evaluation), causes_of(evaluation))


def default_declaration(evaluation: Evaluation) -> Declaration:
    """Every score that was given, led by the first of the headline that has a value."""
    study, table = evaluation.study, ResultsTable.of(evaluation)
    given = [
        name for name in dict.fromkeys([*study.headline, *table.score_names]) if name in table.score_names
    ]
    names = sorted(given, key=lambda name: not table.case_means(name)) or [*study.headline]
    contrasts = ladder(table.cells, names[0]) if table.is_share(names[0]) else []
    return Declaration(
        title=study.config.title or study.config.name,
        table=table,
        scores={name: study.headline.get(name, name) for name in names},
        plotted=max(1, sum(bool(table.case_means(name)) for name in study.headline)),
        contrasts=contrasts,
        trial_filters=("status", CORRECT),
        numbers=ladder_json(contrasts),
    )
