"""What a holdout report says."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from leadline.core.findings import Block, Findings, Paragraph, Section, Table
from leadline.core.phrases import counted
from leadline.core.results import Result
from leadline.report.result import SURENESS, cost_text, standing
from leadline.report.tables import decimals, percent
from leadline.report.trials import trial_detail
from leadline.stats.intervals import Estimate
from leadline.studies.holdout.holdouts import HOLDOUT, SHIFT
from leadline.studies.holdout.nearest import BASELINE
from leadline.studies.holdout.prompts import PROMPT_VERSION
from leadline.studies.holdout.report.curves import difficulty_profile, learning_curves
from leadline.studies.holdout.report.numbers import Numbers, Row
from leadline.studies.holdout.runs import Run

if TYPE_CHECKING:
    from leadline.studies.holdout.study import HoldoutStudy

HEADINGS = {"in_study": "in-study", "baseline": BASELINE, "change": "change from holdout"}
SHARES = ("success_rate", "labels_flipped")
HASH_CHARACTERS = 12
LATE = (
    "Of those predictors, {late} began after the holdout was first scored. No reasoner is shown a score, "
    "but whoever chose or changed those reasoners may have seen one."
)


def holdout_findings(study: "HoldoutStudy", results: Sequence[Result]) -> Findings:
    numbers, exposure = Numbers(study, results), study.exposure()
    figures: dict[str, Any] = {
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
        "differences": list(numbers.differences()),
        "sets": list(numbers.sets()),
        "difficulty": list(numbers.difficulty()),
        "runs": list(numbers.runs()),
    }
    sections = [
        _protocol(study, figures),
        _generalization(numbers, figures),
        _differences(figures),
        *([_difficulty(numbers, figures)] if figures["difficulty"] else []),
        _runs(figures, results),
    ]
    return Findings(
        f"{study.config.title or study.config.name}: {study.spec.protocol}",
        sections,
        json.loads(json.dumps(figures, default=asdict)),
        list(_limitations(study, results)),
        f"{' '.join(_result(numbers, figures))} {cost_text(results)}",
    )


def _result(numbers: Numbers, figures: Mapping[str, Any]) -> Iterator[str]:
    """Of the first reasoner listed, at its largest budget."""
    ranked = sorted(numbers.series, key=lambda each: standing(each.runs[0].result.cell.contestant.role))
    scored = [
        row
        for each in ranked
        for row in reversed(figures["means"])
        if row["reasoner"] == each.name and row[HOLDOUT]
    ]
    if not scored:
        yield "No predictor has been scored on the holdout."
        return
    name, budget, mean = (scored[0][key] for key in ("reasoner", "budget", HOLDOUT))
    yield (
        f"With a budget of {budget} labels, the predictors of {name} scored {decimals(mean)} in "
        f"{figures['metric']} on private data, over {counted(mean.n, 'run')}."
    )
    for row in figures["differences"]:
        if (row["reasoner"], row["budget"]) == (name, budget) and row["difference"]:
            rival = "a nearest-neighbour baseline" if row["against"] == BASELINE else row["against"]
            change = f"{decimals(row['difference'])}, {_of_replicates(SURENESS[row['verdict']])}"
            yield f"Against {rival}, the difference is {change}."
    yield "Ranges are 95% intervals."


def _of_replicates(verdict: str) -> str:
    """A verdict in this study's words: its clusters are its replicates."""
    return verdict.replace("clusters", "replicates")


def _limitations(study: "HoldoutStudy", results: Sequence[Result]) -> Iterator[str]:
    if study.vault.is_public:
        yield "This study's seed is public, so anyone can rebuild its holdout. Give your own a private one."
    if any(record.environment.get("in_process") for result in results for record in result.records):
        yield "A function agent runs inside Leadline, so only its own code keeps it from the holdout."
    if not study.spec.seed_per_repeat and any(result.trial.repeat > 1 for result in results):
        yield (
            "The repeats of a replicate are told the same random seed, so a reasoner that uses it varies "
            "less than it would. `seed_per_repeat: true` in the specification gives each its own."
        )
    yield "Intervals are Student's t over replicates, and leave out the sampling error of the holdout itself."
    yield "A run whose predictor gave no predictions has no score. Read each mean with its success rate."
    yield "The leakage check finds private points that were copied as numbers, not ones that were encoded."


def _protocol(study: "HoldoutStudy", figures: Mapping[str, Any]) -> Section:
    spec, exposure = study.spec, figures["exposure"]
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
        Paragraph(
            f"Specification version {spec.version} (hash {study.spec_hash[:HASH_CHARACTERS]}), "
            f"prompts version {PROMPT_VERSION}, Leadline {figures['versions']['leadline']}. "
            f"Predictors scored on this holdout so far: {exposure['scorings']}. "
            f"Reasoner configurations behind them: {exposure['reasoners']}."
        ),
        *([Paragraph(LATE.format_map(exposure))] if exposure["late"] else []),
        *([Paragraph(exposure["warning"], quote=True)] if exposure["warning"] else []),
        _table(
            "Runs. An invalid one broke an integrity check, a skipped one has not run to its end, and a "
            "recovered one ended after an attempt that failed or was killed.",
            [figures["counts"]],
        ),
    ]
    return Section("Protocol", blocks)


def _generalization(numbers: Numbers, figures: Mapping[str, Any]) -> Section:
    sets = [name for name in numbers.study.freeze.sets if not name.startswith(SHIFT)]
    blocks: list[Block] = [
        learning_curves(numbers.series, sets, numbers.baseline, figures["metric"], numbers.limits),
        _table(
            "Means with 95% intervals. In-study is the score on the reasoner's own samples, and the gap is "
            "in-study minus holdout.",
            figures["means"],
            without=("failures", "sd", "each_run"),
        ),
        _table(
            "Stability: the holdout score of each run, their standard deviation, and why any failed.",
            figures["means"],
            without=("success_rate", "in_study", "holdout", "gap", "baseline"),
        ),
    ]
    if figures["trends"]:
        blocks.append(_table("Trend: the holdout score gained by doubling the budget.", figures["trends"]))
    return Section("Scores on the holdout", blocks)


def _differences(figures: Mapping[str, Any]) -> Section:
    rows: dict[tuple[str, str], Row] = {}
    for each in figures["differences"]:
        names = {"reasoner": each["reasoner"], "minus": each["against"]}
        column = f"budget {each['budget']}" if each["budget"] else "all budgets"
        row = rows.setdefault((each["reasoner"], each["against"]), names)
        verdict = _of_replicates(each["verdict"])
        row[column] = f"{decimals(each['difference'])}, {verdict}" if each["difference"] else None
    caption = (
        f"Holdout score minus that of {BASELINE} or of an ablation, with the same budget and replicate. "
        f"{BASELINE} takes the nine nearest of as many random samples. The verdict is the sign-flip test's, "
        "which needs six replicates; the interval assumes a normal spread, and so can say more on fewer."
    )
    return Section("Paired differences", [_table(caption, list(rows.values()))])


def _difficulty(numbers: Numbers, figures: Mapping[str, Any]) -> Section:
    sets = list(numbers.study.freeze.sets)
    blocks: list[Block] = [
        sets_table(figures["sets"]),
        difficulty_profile(numbers.series, sets, numbers.baseline, figures["metric"], numbers.limits),
        _table(
            f"The same predictors on the harder sets. The margin is over {BASELINE}.", figures["difficulty"]
        ),
    ]
    return Section("Boundary and shifts", blocks)


def sets_table(rows: Sequence[Row]) -> Table:
    short = [row | {"sha256": row["sha256"][:HASH_CHARACTERS]} for row in rows]
    return _table("The private sets. A shift labels the holdout anew, or takes another table.", short)


def _runs(figures: Mapping[str, Any], results: Sequence[Result]) -> Section:
    # Predictions on the private points stay off the page, which is passed around.
    research = (Run(replace(each, stages=each.stages[:1])) for each in results)
    opened = {run.id: {"id": trial_detail(run.result, run.id)} for run in research}
    rows = [
        row | opened[row["id"]] | _short_names(row["predictor"], row["directory"]) for row in figures["runs"]
    ]
    shifts = [name for name in figures["freeze"]["sets"] if name.startswith(SHIFT)]
    empty = [
        name for name in next(iter(rows), ()) if all(row[name] is None or row[name] is False for row in rows)
    ]
    caption = "Open a run by its id."
    return Section("Every run", [_table(caption, rows, without=[*shifts, *empty])])


def _short_names(predictor: str | None, directory: str | None) -> Row:
    return {
        "predictor": predictor and predictor[:HASH_CHARACTERS],
        "directory": directory and f"…{directory[-HASH_CHARACTERS:]}",
    }


def _table(caption: str, rows: Sequence[Row], without: Iterable[str] = ()) -> Table:
    names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in without]
    return Table(
        caption,
        [HEADINGS.get(name, name.replace("_", " ")) for name in names],
        [
            [
                percent(row[name]) if name in SHARES and row[name] is not None else _shown(row.get(name))
                for name in names
            ]
            for row in rows
        ],
    )


def _shown(value: Any) -> str | int | None:
    match value:
        case Estimate() | float():
            return decimals(value)
        case bool():
            return "yes" if value else "no"
        case list():
            return ", ".join(str(_shown(each) or "n/a") for each in value)
        case dict():
            return ", ".join(f"{name}: {each}" for name, each in value.items()) or "none"
    shown: str | int | None = value
    return shown
