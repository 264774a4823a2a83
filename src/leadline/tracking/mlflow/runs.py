"""What MLflow shows of a cell, as plain data. Nothing here imports MLflow."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from leadline.core.cases import HELD_OUT, Case, Input
from leadline.core.cells import Cell, file_name
from leadline.core.conditions import Condition
from leadline.core.evaluations import Evaluation
from leadline.core.git import git_text
from leadline.core.hashing import hash_json, hash_text
from leadline.core.plans import AnyStudy, first_trials
from leadline.core.records import Json, Outcome, Record, Usage
from leadline.core.results import Result, Stage
from leadline.core.trials import Trial
from leadline.results.causes import Causes, is_wrong
from leadline.results.listing import listed_rows
from leadline.results.table import COUNTS, ResultsTable

EXPORT_FORMAT = 3
LONGEST_PARAMETER = 250
LONGEST_TAG = 2000
NOT_DATASETS = frozenset({"code"})
COMPARABLE = (*COUNTS, "mean_cost_usd", "median_seconds")
"""The metrics that mean the same for a part of a cell as for the whole."""

PLACE = "leadline.place"
"""A run's identity: a hash of the cell's names and the study's factors. No two runs share a value."""
CONTENT = "leadline.content"
"""A hash of all that the run shows. A run is replaced when it differs."""
AGENT = "leadline.agent"
"""A hash of the agent, so that people's notes follow a run whose name gains or loses a `~` suffix."""
IDENTITY = "leadline.identity"
"""A hash of the agent alone. Only runs that have the same can share a trace."""
BASIS = "leadline.basis"
TRIALS = "leadline.trials"
"""With `BASIS`, a hash of the parameters, it keeps a clone that lacks trials from replacing a fuller run."""
PAGE = "leadline.artifacts"
"""A hash of the report's page. A new page is added to the same run."""
NAME = "leadline.name"
"""The name that the run was given, which tells whether a person has renamed it."""
CAUSES = "leadline.causes"
"""A hash of the causes that the run's traces were last tagged with."""
COMMIT = "mlflow.source.git.commit"


@dataclass(frozen=True)
class CellRun:
    name: str
    parameters: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    datasets: dict[str, str]
    """Name to sha256."""
    texts: dict[str, str]
    """Artifacts of this run alone, by file name."""
    traces: dict[str, Result]
    """By a hash of all that the trace shows."""
    times: tuple[int, int] | None = None
    """When its first trial began and its last one ended, in milliseconds."""

    def is_shown_by(self, tags: Mapping[str, str]) -> bool:
        """Whether a run with these tags makes this one needless: it is equal, or has more of its trials."""
        fuller = tags.get(BASIS) == self.tags[BASIS] and int(tags.get(TRIALS, 0)) > int(self.tags[TRIALS])
        return tags[PLACE] == self.tags[PLACE] and (fuller or tags.get(CONTENT) == self.tags[CONTENT])


@dataclass(frozen=True)
class CellStory:
    """What is told of a cell. It rests on other cells and versions too, so it changes in the same run."""

    cell: ResultsTable
    description: str
    metrics: dict[str, float]
    causes: dict[str, dict[str, str]]
    """The tags of each wrong trial, by `trace_hash`."""


def cause_tags(cell: ResultsTable, causes: Causes) -> dict[str, dict[str, str]]:
    tags = {}
    for result in cell.results:
        if is_wrong(result) and not is_held_out(result):
            own = causes.of(result)
            kinds = " + ".join(" ".join([each.cause, *each.columns]) for each in own) or "unexplained"
            sentences = "; ".join(each.sentence for each in own)
            tags[trace_hash(result)] = {"cause": kinds[:LONGEST_PARAMETER], "why": sentences[:LONGEST_TAG]}
    return tags


def cell_runs(evaluation: Evaluation) -> list[CellRun]:
    cells = ResultsTable.of(evaluation).cells
    return [_cell_run(evaluation, cell) for cell in cells if any(each.records for each in cell.results)]


def place_of(cell: Cell, study: AnyStudy) -> str:
    labels = {**cell.labels, "condition": cell.versioned_condition} if cell.versions else cell.labels
    return hash_json([labels, study.factors()])


def legal_name(name: str) -> str:
    """A name without the signs that MLflow refuses. One that loses a sign gains a hash, to stay unique."""
    legal = re.sub(r"[^\w -]", "_", name.replace("@", "_at_").replace("^", "_all_"))[:200]
    return legal if re.fullmatch(r"[\w @^-]{1,100}", name) else f"{legal}_{hash_text(name)[:4]}"


def _cell_run(evaluation: Evaluation, table: ResultsTable) -> CellRun:
    cell, factors = table.cell, evaluation.study.factors()
    parameters, texts = _shortened(_parameters(evaluation, cell))
    basis = hash_json([EXPORT_FORMAT, parameters])
    passed: Json = {name: bool(check.passed) for name, check in evaluation.checks.items()}
    parameters |= _flattened({"valid": evaluation.valid, "check": passed})
    is_whole = _is_whole(evaluation.study, table)
    # A part of a cell has its figures under other names, so that no chart shows them beside a whole cell's.
    metrics = {
        name if is_whole or name in COMPARABLE else f"partial.{name}": value
        for name, value in _metrics(table).items()
    }
    name = _name(evaluation.study, cell, is_whole)
    shown = table.keep([not is_held_out(each) for each in table.results])
    traced = [each for each in (*shown.results, *_held_out_total(table)) if each.records]
    traces = {trace_hash(result): result for result in traced}
    base_labels = {**cell.labels, "model": cell.base_model, "condition": cell.base_condition}
    records = sorted(
        (each for result in table.results for each in result.records), key=lambda each: each.started or 0
    )
    commit = records[-1].environment.get("commit") or git_text(
        evaluation.study.project.home, "rev-parse", "--verify", "HEAD"
    )
    tags = {
        **({COMMIT: str(commit)} if commit else {}),
        NAME: name,
        "partial": json.dumps(not is_whole),
        PLACE: place_of(cell, evaluation.study),
        AGENT: hash_json([base_labels, factors, cell.contestant.identity, cell.setting]),
        IDENTITY: hash_json(cell.contestant.identity),
        BASIS: basis,
        CONTENT: hash_json([basis, parameters, metrics, sorted(traces)]),
        TRIALS: str(len(table.ended)),
    }
    if failed := [f"{name}: {check.reason}" for name, check in evaluation.checks.items() if not check.passed]:
        texts["failed_checks.txt"] = "\n".join(failed)
    texts["results.json"] = json.dumps(listed_rows(shown), indent=2)
    datasets = {name: digest for name, digest in evaluation.hashes.items() if name not in NOT_DATASETS}
    return CellRun(name, parameters, metrics, tags, datasets, texts, traces, _times(records))


def is_held_out(result: Result) -> bool:
    return result.case.held_out or "held_out" in result.case.tags


def attempt_id(record: Record) -> str:
    return hash_json([record.key, record.started])[:12]


def _held_out_total(cell: ResultsTable) -> Iterator[Result]:
    """One result with nothing but what the held-out cases cost, since the dashboard adds up traces."""
    records = {attempt_id(each): each for one in filter(is_held_out, cell.results) for each in one.records}
    if usd := sum(record.outcome.spent_usd for record in records.values()):
        prompt = (
            f"All held-out cases under the condition {cell.cell.base_condition}. Only their cost is shown."
        )
        case = Case(id=HELD_OUT, input=Input(prompt=prompt), reference=None, group="")
        total = Record(
            key=hash_json(sorted(records)),
            keyed={},
            labels={},
            outcome=Outcome(status="finished", usage=Usage(usd=usd)),
            started=min(record.started or 0 for record in records.values()),
        )
        yield Result(cell.cell, (Stage(Trial(case, Condition(), cell.cell.contestant), total),))


def _is_whole(study: AnyStudy, table: ResultsTable) -> bool:
    done = set(table.ended.column("case"))
    if study.only is not None:
        return done >= set(study.case_ids())
    return done >= {
        trial.case.id for trial in first_trials(study, replace(table.cell, cases=None, repeats=1))
    }


def _name(study: AnyStudy, cell: Cell, is_whole: bool) -> str:
    """The version comes first, as MLflow's table cuts a long name short."""
    factors = study.factors()
    version = [*cell.versions.values(), *(factors[name] for name in reversed(study.version_factors))]
    others = [] if version else factors.values()
    effort = [] if cell.contestant.effort == "default" else [cell.contestant.effort]
    partial = [] if is_whole else ["(partial)"]
    words = [*version, *partial, cell.contestant.model, *effort, cell.base_condition, *others]
    return " ".join(words)[:LONGEST_PARAMETER]


def _times(records: Sequence[Record]) -> tuple[int, int] | None:
    spans = [(each.started, each.started + (each.outcome.seconds or 0)) for each in records if each.started]
    return (int(1000 * min(spans)[0]), int(1000 * max(end for _, end in spans))) if spans else None


def _parameters(evaluation: Evaluation, cell: Cell) -> dict[str, str]:
    nested: Json = {
        **evaluation.study.factors(),
        **cell.labels,
        "role": cell.contestant.role,
        "agent": cell.contestant.identity,
        "setting": cell.setting,
        "hash": {**evaluation.hashes, "spec": evaluation.study.spec_hash},
    }
    return dict(_flattened(nested))


def _metrics(cell: ResultsTable) -> dict[str, float]:
    numbers: dict[str, float | None] = {
        **cell.counts,
        "mean_cost_usd": cell.mean_cost_usd,
        "median_seconds": cell.median_seconds("clock_seconds"),
        **{name: cell.total(name) for name in ("cost_usd", "spent_usd")},
    }
    numbers |= zip(("accuracy_at_least", "accuracy_at_most"), cell.accuracy_bounds or (), strict=False)
    numbers |= {**cell.usage.model_dump(exclude={"usd"}), "tokens": cell.usage.tokens}
    for score, mean in cell.scores.items():
        name = legal_name(cell.header.headline.get(score, score))
        while name in numbers:
            name = f"score_{name}"
        if mean:
            numbers |= {name: mean.value, f"{name}.low": mean.low, f"{name}.high": mean.high}
    return {name: float(value) for name, value in numbers.items() if value is not None}


def _flattened(nested: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in nested.items():
        name = prefix + legal_name(key)
        if isinstance(value, dict) and len(name) < 40:
            yield from _flattened(value, f"{name}.")
        else:
            yield name, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _shortened(parameters: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """A long value, such as a prompt, becomes its hash and a file."""
    long = {name: value for name, value in parameters.items() if len(value) > LONGEST_PARAMETER}
    hashes = {name: f"sha256:{hash_text(value)}" for name, value in long.items()}
    return parameters | hashes, {f"parameters/{file_name(name)}.txt": value for name, value in long.items()}


def trace_hash(result: Result) -> str:
    """It holds no name of a cell, so that cells which share a trial and its marks share its trace."""
    records = [record.model_dump_json(include={"key", "outcome", "started"}) for record in result.records]
    case = [result.case.id, result.case.reference, result.case.tags]
    grade = result.grade.model_dump_json(include={"answer", "scores"})
    return hash_json([EXPORT_FORMAT, case, result.status, records, grade])
