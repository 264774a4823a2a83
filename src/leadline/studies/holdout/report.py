"""What a holdout study declares about its report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from leadline.core.evaluations import Evaluation
from leadline.core.findings import Block, Figure, Findings, Paragraph, Section
from leadline.core.phrases import counted, listed
from leadline.core.results import CORRECT, Result
from leadline.report.audits import audit_counts, audit_table
from leadline.report.build import build_findings
from leadline.report.declaration import Declaration, NamedContrast, cell_labels
from leadline.report.figures import Dot, lines_figure
from leadline.report.sentences import MOST_RIVALS, SURENESS, cost_text
from leadline.report.tables import decimals
from leadline.report.trials import trial_detail
from leadline.results.table import ResultsTable
from leadline.studies.holdout.freezing import HOLDOUT, SHIFT
from leadline.studies.holdout.prompts import PROMPT_VERSION
from leadline.studies.holdout.report_numbers import (
    Difference,
    HoldoutNumbers,
    baseline_on,
    last_of_each,
    runs_of,
)
from leadline.studies.holdout.report_tables import (
    HASH_CHARACTERS,
    Row,
    rows_table,
    set_rows,
    sets_table,
    shown_row,
)
from leadline.studies.holdout.scoring import BASELINE, GAP, IN_STUDY, ResearchRun
from leadline.studies.holdout.study import HoldoutStudy
from leadline.studies.holdout.table_task import TableTask

SCORES = {
    HOLDOUT: HOLDOUT,
    IN_STUDY: "in-study",
    GAP: GAP,
    baseline_on(HOLDOUT): BASELINE,
    CORRECT: "success",
}
MEANINGS = (
    "In-study is the score on the reasoner's own samples, and the gap is in-study minus holdout. "
    f"{BASELINE} takes the nine nearest of as many random samples. Contrasts pair the runs that have the "
    "same budget and replicate. Each replicate is one cluster, and a verdict needs six."
)
MARKS = "Large marks are means with 95% intervals, and small ones are single runs."
LATE = (
    "Of those predictors, {late} began after the holdout was first scored. No reasoner is shown a score, "
    "but whoever chose or changed those reasoners may have seen one."
)


def holdout_findings(study: HoldoutStudy, results: Sequence[Result]) -> Findings:
    numbers = HoldoutNumbers(study, ResultsTable.of(Evaluation(study, results)))
    differences, exposure = list(numbers.differences()), study.exposure()
    cells = numbers.table.cells
    private = ["/".join(path.parts[-2:]) for path in study.gold_paths()]
    audits = [audit_counts(cell.results, private) for cell in cells]
    data: dict[str, Any] = {
        "protocol": study.spec.protocol,
        "metric": study.task.metric,
        "versions": {
            "leadline": version("leadline"),
            "specification": study.spec.version,
            "prompts": PROMPT_VERSION,
        },
        "freeze": study.freeze.record.model_dump(),
        "counts": numbers.counts(),
        "exposure": {
            "scorings": exposure.scorings,
            "late": exposure.late,
            "reasoners": exposure.reasoners,
            "warning": exposure.warning,
        },
        "means": list(numbers.means()),
        "trends": list(numbers.trends()),
        "differences": [each.row() for each in differences],
        "sets": list(set_rows(study)),
        "difficulty": list(numbers.difficulty()),
        "runs": list(numbers.runs()),
        "audit": [cell_labels(cell) | counts for cell, counts in zip(cells, audits, strict=True)],
    }
    found = build_findings(
        Declaration(
            title=f"{study.config.title or study.config.name}: {study.spec.protocol}",
            table=numbers.table,
            noun="replicate",
            scores=SCORES,
            plotted=0,
            contrasts=[
                NamedContrast(each.reasoner, _contrast_name(each), each.found)
                for each in differences
                if each.found
            ],
            trial_row=_trial_row(data),
            trial_filters=["state"],
            summary=[_learning_curves(numbers), Paragraph(MEANINGS)],
            sections=[
                _stability(data),
                *([_difficulty(numbers, data)] if data["difficulty"] else []),
                Section("Audit", [audit_table(cells, audits)]),
            ],
            numbers=data,
            limitations=list(_limitations(study, results)),
            result=f"{' '.join(_result(numbers, data))} {cost_text(results)}",
        )
    )
    # The protocol comes first, as it says how far the holdout can still be trusted.
    sections = [_protocol(study, data), *found.sections]
    return replace(found, sections=sections, keeps_top=len(numbers.reasoners) > 1)


def _contrast_name(difference: Difference) -> str:
    budget = f"budget {difference.budget}" if difference.budget else "all budgets"
    return f"against {difference.against}, {budget}"


def _result(numbers: HoldoutNumbers, data: Mapping[str, Any]) -> Iterator[str]:
    """The comparison of the reasoners if there are several, and then the first against the baseline."""
    budget, metric = numbers.leading_budget, data["metric"]
    runs = {each.name: each.table.where(budget=budget) for each in numbers.ranked}
    means = {name: mean for name, table in runs.items() if (mean := table.mean(HOLDOUT))}
    if not means:
        yield "No predictor has been scored on the holdout."
        return
    first, *rivals = list(means)[: 1 + MOST_RIVALS]
    changes = {
        row["against"]: f"{decimals(row['difference'])}, {SURENESS[row['verdict']]}".replace(
            "clusters", "replicates"
        )
        for row in data["differences"]
        if (row["reasoner"], row["budget"]) == (first, budget) and row["difference"]
    }
    opening = f"With a budget of {budget} labels, "
    for rival in (each for each in rivals if each in changes):
        yield f"{opening}{first} minus {rival} in {metric} on private data is {changes[rival]}."
        opening = ""
    scores = listed(
        f"{name} scored {decimals(means[name])} over {counted(means[name].n, 'run')}"
        + (f" of {len(runs[name])}" if len(runs[name]) > means[name].n else "")
        for name in (first, *rivals)
    )
    yield f"{opening or 'With that budget, '}the predictors of {scores}, in {metric} on private data."
    if BASELINE in changes:
        yield f"For {first} against a nearest-neighbour baseline, the difference is {changes[BASELINE]}."
    if any(mean.low is not None for mean in means.values()):
        yield "Ranges are 95% intervals."
    if forbidden := sum(row["forbidden"] or 0 for row in data["audit"]):
        yield f"The audit counts {counted(forbidden, 'forbidden call')}, such as for private data."


def _limitations(study: HoldoutStudy, results: Sequence[Result]) -> Iterator[str]:
    if study.vault.is_public:
        yield "This study's seed is public, so anyone can rebuild its holdout. Give your own a private one."
    if any(record.environment.get("in_process") for result in results for record in result.records):
        yield "A function agent runs inside Leadline, so only its own code keeps it from the holdout."
    if not study.spec.seed_per_repeat and any(result.trial.repeat > 1 for result in results):
        yield (
            "The repeats of a replicate are told the same random seed, so a reasoner that uses it varies "
            "less than it would, and they count once in an interval. For a seed each, remove "
            "`seed_per_repeat: false` from the specification."
        )
    if isinstance(study.task, TableTask) and study.task.ids:
        yield f"Among the inputs, {listed(study.task.ids)} looks like an id, and may give the label away."
    yield "Intervals are Student's t over replicates, and leave out the sampling error of the holdout itself."
    yield "A run whose predictor gave no predictions has no score. Read each mean with its success rate."
    yield "The leakage check finds private points that were copied as numbers, not ones that were encoded."


def _protocol(study: HoldoutStudy, data: Mapping[str, Any]) -> Section:
    spec, exposure = study.spec, data["exposure"]
    goal = "" if spec.goal is None else f" and scores at least {spec.goal:g}"
    bought, points = (
        ("labels", "rows, whole groups chosen by") if study.pool else ("simulations", "Halton points from")
    )
    blocks: list[Block] = [
        Paragraph(
            f"Each run spends a budget of {bought} and leaves a predictor, which is frozen and then scored "
            f"by {study.task.metric} on {study.freeze.record.sets[HOLDOUT].points} {points} a "
            f"{study.freeze.record.seed} seed. A run succeeds if its predictor works{goal}."
        ),
        *([Paragraph(study.split)] if study.split else []),
        Paragraph(
            f"Specification version {spec.version} (hash {study.spec_hash[:HASH_CHARACTERS]}), "
            f"prompts version {PROMPT_VERSION}, Leadline {data['versions']['leadline']}. "
            f"Predictors scored on this holdout so far: {exposure['scorings']}. "
            f"Reasoner configurations behind them: {exposure['reasoners']}."
        ),
        *([Paragraph(LATE.format_map(exposure))] if exposure["late"] else []),
        *([Paragraph(exposure["warning"], quote=True)] if exposure["warning"] else []),
        rows_table(
            "Runs. An invalid one broke an integrity check, a skipped one has not run to its end, and a "
            "recovered one ended after an attempt that failed or was killed.",
            [data["counts"]],
        ),
    ]
    return Section("Protocol", blocks)


def _dots(numbers: HoldoutNumbers, private_set: str, budget: int, panel: str, place: str) -> Iterator[Dot]:
    """Each reasoner's score on one set with one budget, and the baseline's."""
    everyone = numbers.table.where(budget=budget)
    slots = last_of_each(everyone, [run.slot for run in runs_of(everyone)])
    lines = {each.name: (each.table.where(budget=budget), private_set) for each in numbers.reasoners}
    for name, (runs, score) in (lines | {BASELINE: (slots, baseline_on(private_set))}).items():
        if mean := runs.mean(score):
            yield Dot(
                panel, place, name, mean, singles=[each for each in runs.values(score) if each is not None]
            )


def _learning_curves(numbers: HoldoutNumbers) -> Figure:
    dots = [
        dot
        for name in numbers.study.freeze.sets
        if not name.startswith(SHIFT)
        for budget in sorted(numbers.table.split("budget"))
        for dot in _dots(numbers, name, budget, f"{name} set", str(budget))
    ]
    labels = ("budget of labels", numbers.study.task.metric)
    return lines_figure("learning_curves", f"Score by budget. {MARKS}", dots, labels)


def _stability(data: Mapping[str, Any]) -> Section:
    shown = ("reasoner", "budget", "each_run", "sd", "failures")
    blocks = [
        rows_table(
            "The holdout score of each run, their standard deviation, and why any failed.",
            [{name: row[name] for name in shown} for row in data["means"]],
        )
    ]
    if data["trends"]:
        blocks.append(rows_table("The holdout score gained by doubling the budget.", data["trends"]))
    return Section("Stability and trend", blocks)


def _difficulty(numbers: HoldoutNumbers, data: Mapping[str, Any]) -> Section:
    budget = max(numbers.table.column("budget"))
    dots = [
        dot
        for name in numbers.study.freeze.sets
        for dot in _dots(numbers, name, budget, "", name.replace("_", "\n"))
    ]
    caption = f"Score on each private set, with {budget} labels. {MARKS}"
    blocks: list[Block] = [
        sets_table(data["sets"]),
        lines_figure("difficulty", caption, dots, ("", data["metric"]), joined=False),
        rows_table(
            f"The same predictors on the harder sets. The margin is over {BASELINE}.", data["difficulty"]
        ),
    ]
    return Section("Boundary and shifts", blocks)


def _trial_row(data: Mapping[str, Any]) -> Callable[[Result], Row]:
    """Shows a run's row of the JSON, less the shifts and the columns that no run fills."""
    rows = {row["id"]: row for row in data["runs"]}
    filled = {
        name
        for row in rows.values()
        for name, value in row.items()
        if value is not None and value is not False
    }
    columns = {name for name in filled - {"reasoner", "replicate", "repeat"} if not name.startswith(SHIFT)}

    def trial_row(result: Result) -> Row:
        row = rows[ResearchRun(result).id]
        row = row | {
            "predictor": row["predictor"] and row["predictor"][:HASH_CHARACTERS],
            "directory": row["directory"] and f"…{row['directory'][-HASH_CHARACTERS:]}",
        }
        # Predictions on the private points stay off the page, which is passed around.
        opened = trial_detail(replace(result, stages=result.stages[:1]), result.case.id)
        return {"replicate": opened} | shown_row(
            {name: value for name, value in row.items() if name in columns}
        )

    return trial_row
