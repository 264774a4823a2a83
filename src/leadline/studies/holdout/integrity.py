"""Whether a holdout result can be trusted: its integrity checks, and how often it was scored."""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.errors import Impossible
from leadline.core.findings import Check
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, look_up
from leadline.core.records import Record
from leadline.core.storage.store import Store, remembered
from leadline.studies.holdout.freezing import Freeze
from leadline.studies.holdout.leaks import PointDetector
from leadline.studies.holdout.row_leaks import RowDetector
from leadline.studies.holdout.scoring import ResearchRun, changed_files
from leadline.studies.holdout.simulator import bought
from leadline.studies.holdout.table_task import TableTask
from leadline.studies.holdout.tasks import Samples, Task

BREACHES_SHOWN = 3
CLOCK_SLACK_SECONDS = 5
"""The two trials of a run may have been timed on different machines."""
PASSED = {
    "leakage": "No private point, file or seed shows in any reasoner's prompt, transcript or files.",
    "holdout_frozen": "Every private set has the hash in the freeze record.",
    "predictors_frozen": "Every predictor has the hash that it was frozen with, and ran with it.",
    "order": "Every predictor was frozen before it met the holdout.",
    "isolation": "No two trials shared a directory, and only shipped baselines ran with sandbox=none.",
    "budget": "No reasoner bought more labels than its budget.",
    "success": "At least one run succeeded.",
}


@dataclass(frozen=True)
class Breach:
    check: str
    reason: str
    run: str | None = None
    """None if it touches every run."""


def find_breaches(
    runs: Sequence[ResearchRun], task: Task, freeze: Freeze, store: Store, pool: Samples | None = None
) -> list[Breach]:
    detector = (
        RowDetector(task, freeze, store, pool)
        if isinstance(task, TableTask) and pool
        else PointDetector(task, freeze, store)
    )
    records = {record.key: record for run in runs for record in run.result.records}
    directories = Counter(str(record.environment.get("folder")) for record in records.values())
    breaches = [Breach("holdout_frozen", problem) for problem in freeze.problems]
    for run in runs:
        if not run.research:
            continue
        found: dict[str, Iterable[str]] = {
            "leakage": dict.fromkeys(detector.leaks(run.research)),
            "predictors_frozen": _changes(run, run.research, store),
            "order": _disorder(run.research, run.inference),
            "isolation": _sharing(run, directories),
            "budget": _overspending(run, run.research, task),
        }
        breaches += [
            Breach(check, f"Run {run.id}: {reason}.", run.id) for check in found for reason in found[check]
        ]
    if not any(run.result.value() for run in runs):
        failures = Counter(run.failure or "not run" for run in runs)
        counts = ", ".join(f"{count} × {category}" for category, count in failures.items())
        breaches.append(Breach("success", f"No run succeeded ({counts or 'none is stored'})."))
    return breaches


def as_checks(breaches: Sequence[Breach]) -> dict[str, Check]:
    checks = {}
    for name, passed in PASSED.items():
        reasons = [breach.reason for breach in breaches if breach.check == name]
        more = [f"And {len(reasons) - BREACHES_SHOWN} more."] if len(reasons) > BREACHES_SHOWN else []
        checks[name] = Check(not reasons, " ".join([*reasons[:BREACHES_SHOWN], *more]) or passed)
    return checks


def _changes(run: ResearchRun, research: Record, store: Store) -> Iterator[str]:
    for name in changed_files(research, store):
        yield f"{name} has changed in the store, or is missing"
    if run.inferred and run.inferred.predictor != run.predictor:
        yield "the files that ran on the holdout are not those that were frozen"


def _disorder(research: Record, inference: Record | None) -> Iterator[str]:
    if research.started and inference and inference.started:
        frozen = research.started + (research.outcome.seconds or 0)
        if inference.started < frozen - CLOCK_SLACK_SECONDS:
            yield "inference began before its research had ended"


def _sharing(run: ResearchRun, directories: Counter[str]) -> Iterator[str]:
    for stage in run.result.stages:
        environment = stage.record.environment if stage.record else {}
        if (folder := environment.get("folder")) and directories[str(folder)] > 1:
            yield f"its {stage.trial.stage} trial shared a directory with another trial"
        if environment.get("sandbox") == "none" and not is_offline(stage.trial.contestant.role):
            yield f"its {stage.trial.stage} trial ran with no sandbox, so it could read the holdout"


def _overspending(run: ResearchRun, research: Record, task: Task) -> Iterator[str]:
    if (spent := len(bought(research.outcome, task).labels)) > run.budget:
        yield f"{spent} simulations on a budget of {run.budget}"


MOST_VERSIONS = 2
MOST_REASONERS = 10


@dataclass(frozen=True)
class Exposure:
    scorings: int
    """Predictors that have run on it. Scoring one again shows nothing new, and is not counted."""
    late: int
    """Those whose research began after the holdout was first scored, when someone could know its scores."""
    versions: dict[str, int]
    """For each reasoner's name and effort, how many configurations of it made those predictors."""

    @property
    def reasoners(self) -> int:
        return sum(self.versions.values())

    @property
    def warning(self) -> str | None:
        signs = [
            f"{count} versions of {name}" for name, count in self.versions.items() if count > MOST_VERSIONS
        ]
        if self.reasoners > MOST_REASONERS:
            signs.append(f"{self.reasoners} reasoners in all")
        if not signs:
            return None
        return (
            f"This holdout is being tuned against: it has been scored {self.scorings} times, by "
            f"{' and '.join(signs)}. The best score is likely too high. Confirm it on a new version of the "
            "specification, with a new seed."
        )


def measure_exposure(study: AnyStudy) -> Exposure:
    """Over the whole store, whichever cells a command asked for."""
    widest: dict[str, Cell] = {}
    for cell in remembered(study.project.store, study.config.name):
        if cell.repeats >= widest.get(cell.fingerprint, cell).repeats:
            widest[cell.fingerprint] = dataclasses.replace(cell, cases=None)
    scorings: dict[str, ResearchRun] = {}
    names: dict[str, str] = {}
    for cell in widest.values():
        try:
            scored = {run.id: run for run in map(ResearchRun, look_up(study, cell)) if run.inference}
        except Impossible:
            continue
        if scored:
            scorings |= scored
            model, effort = cell.contestant.model, cell.contestant.effort
            names[hash_json(cell.contestant.identity)] = (
                model if effort == "default" else f"{model} / {effort}"
            )
    return Exposure(len(scorings), _late(scorings.values()), dict(sorted(Counter(names.values()).items())))


def _late(runs: Collection[ResearchRun]) -> int:
    """An offline agent's trial that came from a pack has no time, and is not counted."""
    looks = [run.inference.started for run in runs if run.inference and run.inference.started]
    first = min(looks, default=math.inf)
    return sum((run.research.started or 0) > first for run in runs if run.research)
