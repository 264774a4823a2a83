"""The report of a seeded-defect study."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from leadline.core.findings import Bullets, Detail, Figure, Findings, Paragraph, Section, Table
from leadline.core.phrases import counted
from leadline.core.results import Result
from leadline.report.cells import CellResults, split_cells
from leadline.report.tables import percent, with_interval
from leadline.report.trials import trial_detail
from leadline.stats.summary import score_mean
from leadline.studies.defects.report.patterns import STOPPING_ERRORS, patterns, stopping_errors
from leadline.studies.defects.scoring import NAMES

if TYPE_CHECKING:
    import matplotlib.figure

    from leadline.studies.defects.standards import StandardsStudy

Cells = Mapping[str, Sequence[Result]]
"""Each agent's scored results, under the name that the report gives it."""


def findings(study: "StandardsStudy", results: Sequence[Result]) -> Findings:
    scored = [result for result in results if "stopping" in result.grade.details]
    cells = {each.name: each.results for each in split_cells(scored)}
    found = {name: patterns(each, study.registry.standards) for name, each in cells.items()}
    cases = list(dict.fromkeys(result.case.id for result in results))
    bases = len({result.case.group for result in results})
    grid = Figure(
        "scores",
        "Each case's scores, as means over repeats. A dash is a score that does not apply, or was not taken.",
        partial(_draw_grid, cells, cases),
        size=(4 + 4.5 * max(1, len(cells)), 1.5 + 0.24 * len(cases)),
    )
    nothing = Paragraph("Every expected record is recommended, and no wrong one.")
    return Findings(
        study.config.title or f"Seeded defects: {study.config.name}",
        [
            Section("Scores", [_score_table(study, cells), _stopping_table(cells), grid]),
            *(
                Section(name, [Bullets(lines) if lines else nothing, _run_table(cells[name])])
                for name, lines in found.items()
            ),
        ],
        figures={
            "stopping": {each[0].cell.name: stopping_errors(each) for each in cells.values()},
            "findings": {cells[name][0].cell.name: list(lines) for name, lines in found.items()},
        },
        limitations=[
            *filter(None, [study.config.labels]),
            "Seeded defects are faults that were put in on purpose. They do not show how real deposits fare.",
            f"The cases come from {counted(bases, 'base profile')}. Each base is one cluster, so "
            "intervals are wide, and one base alone gives none.",
        ],
    )


def _score_table(study: "StandardsStudy", cells: Cells) -> Table:
    return Table(
        "Five separate scores, each a mean over the runs that it applies to, with its 95% cluster interval.",
        ["agent", *(name.replace("_", " ") for name in NAMES)],
        [
            [agent, *(with_interval(score_mean(study, each, name)) for name in NAMES)]
            for agent, each in cells.items()
        ],
    )


def _stopping_table(cells: Cells) -> Table:
    rows = []
    for agent, each in cells.items():
        counts = stopping_errors(each)
        errors = (f"{counts[name]} ({percent(counts[f'{name}_share'])})" for name in STOPPING_ERRORS)
        rows.append([agent, counts["runs"], *errors, counts["failed"]])
    return Table(
        "The two ways to stop wrongly. A failed run is neither, and is left out of both shares.",
        ["agent", "runs", "stopped needlessly", "answered needlessly", "failed"],
        rows,
    )


def _run_table(results: Sequence[Result]) -> Table:
    return Table(
        "Every run. Open an outcome to see its trial, with the advisor's reasons and the scorers'.",
        ["case", "repeat", "outcome", *(name.replace("_", " ") for name in NAMES)],
        [[each.case.id, each.trial.repeat, _explained(each), *map(each.value, NAMES)] for each in results],
        searchable=True,
        filters=["case", "outcome", "outcome matches"],
    )


def _explained(result: Result) -> Detail:
    grade = result.grade
    notes = f"defect: {result.case.tags['defect']}\n{grade.details['reasons']}"
    return trial_detail(result, str(grade.answer), notes.strip())


def _draw_grid(cells: Cells, cases: Sequence[str], figure: "matplotlib.figure.Figure") -> None:
    panels = figure.subplots(1, max(1, len(cells)), sharey=True, squeeze=False)[0]
    for axes, (agent, results) in zip(panels, cells.items(), strict=False):
        means = [CellResults(results[0].cell, results).case_means(name) for name in NAMES]
        grid = [[each.get(case) for each in means] for case in cases]
        shortfall = [[math.nan if value in (None, 1) else 1 - (value or 0) for value in row] for row in grid]
        axes.pcolormesh(shortfall, cmap="Oranges", vmin=-0.4, vmax=1.7, edgecolors="#e6e9ec", linewidth=0.5)
        for y, row in enumerate(grid):
            for x, value in enumerate(row):
                text = "–" if value is None else f"{value:.2g}"
                axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=8)
        axes.set_xticks(
            [x + 0.5 for x in range(len(NAMES))], [_two_lines(name) for name in NAMES], fontsize=8
        )
        axes.set_yticks([y + 0.5 for y in range(len(cases))], cases, fontsize=8)
        axes.set(title=agent, ylim=(len(cases), 0))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)


def _two_lines(name: str) -> str:
    return "\n".join(name.rsplit("_", 1)).replace("_", " ")
