"""Says why answers were wrong, and what the last edit of a skill or a traps file did about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from leadline.core.evaluations import Evaluation
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.plans import graded, latest_model
from leadline.core.records import Json, Record
from leadline.core.results import Result, Stage
from leadline.core.storage.project import Project
from leadline.core.trials import Trial
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.results.cause_changes import CauseChange, cause_changes
from leadline.results.causes import Causes, causes_of
from leadline.results.table import ResultsTable

GUIDES = ("docs", "skills", "metadata")
"""The mounts that advise an agent. The others hold its data, on which the references rest."""


@dataclass(frozen=True)
class WhyWrong:
    evaluation: Evaluation = field(repr=False)
    found: Causes
    changes: Sequence[CauseChange]
    """Since the version of each condition that ran before the current one."""

    def to_json(self) -> dict[str, Any]:
        return {
            "study": self.evaluation.study.config.name,
            "valid": self.evaluation.valid,
            **self.found.to_json(),
            "changes": [each.to_json() for each in self.changes],
        }


def why(*overrides: str, project: Path | str = ".") -> WhyWrong:
    """The causes of the stored wrong answers, the largest first. It calls no model and buys nothing.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    evaluation = select(Project.find(project), Request.parse(overrides)).stored()
    found = causes_of(evaluation)
    earlier = _version_before(evaluation, found.table)
    pairs = [(cell, cell) for cell in ResultsTable.of(earlier).cells]
    return WhyWrong(evaluation, found, cause_changes(earlier, evaluation, pairs))


@dataclass(frozen=True)
class _EarlierTrial(Trial):
    """A trial whose skill or traps file has since been edited, so that only its record has its key."""

    stored: Json = field(default_factory=dict)

    @property
    def keyed(self) -> Json:
        return self.stored


def _version_before(evaluation: Evaluation, table: ResultsTable) -> Evaluation:
    """The same cells as they last ran with other guides, marked against today's references."""
    study, store = evaluation.study, evaluation.study.project.store
    guided = [cell.results for cell in table.cells if _guidance(cell.results[0].trial.keyed)[0]]
    current = {stage.trial.key for result in table.results for stage in result.stages}
    others = sorted({*store.keys()} - current) if guided else []
    records = filter(None, map(store.latest, others))
    by_task = grouped(records, lambda record: _task(record.keyed, record.labels.get("condition")))
    results = [result for cell in guided for result in _cell_before(cell, by_task)]
    # A later stage's key cannot be made again without the earlier guides.
    if any(study.follow_up(each.cell, each.trial, each.records[0]) for each in results if each.complete):
        results = []
    return Evaluation(study, graded(study, results, {}))


def _cell_before(results: Sequence[Result], by_task: dict[str, list[Record]]) -> Iterator[Result]:
    began = min((each.started or 0 for result in results for each in result.records), default=0)
    models = "", latest_model(results)
    older = [
        (result, record)
        for result in results
        for record in by_task.get(_task(result.trial.keyed, result.cell.base_condition), [])
        if (record.started or began) < began and record.outcome.answered_by in models
    ]
    versions = grouped(older, lambda both: hash_json(_guidance(both[1].keyed))).values()
    last = max(versions, key=lambda own: max(each.started or 0 for _, each in own), default=[])
    for result, record in last:
        now = result.trial
        trial = _EarlierTrial(now.case, now.condition, now.contestant, now.repeat, stored=record.keyed)
        yield Result(result.cell, (Stage(trial, record),))


def _guidance(keyed: Json) -> tuple[Json, Json]:
    """A trial's guides, and all of its condition that is not a mount, such as its limits."""
    rest = dict(cast(Json, keyed["condition"]))
    mounts = cast(Json, rest.pop("mounts"))
    return {name: digest for name, digest in mounts.items() if name in GUIDES}, rest


def _task(keyed: Json, condition: str | None) -> str:
    """Equal for trials that put one case to one agent on the same data, under a condition of one name."""
    mounts = cast(dict[str, Json], keyed["condition"])["mounts"]
    data = {name: digest for name, digest in mounts.items() if name not in GUIDES}
    return hash_json({**keyed, "condition": [condition, data]})
