"""What a run would do, why, and at what cost."""

import json
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.cells import Cell, file_name
from leadline.core.disk.files import write_json
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, look_up
from leadline.core.records import Record
from leadline.core.results import Stage
from leadline.operations.config.selection import Selection
from leadline.operations.running import survey

CHANGES = {
    "input": "the prompt changed",
    "mounts": "the data changed",
    "tools": "the tools changed",
    "limits": "the limits changed",
    "network": "the network changed",
    "agent": "the agent changed",
}


@dataclass(frozen=True)
class CellPlan:
    cell: Cell
    reused: int
    rescored: int
    """Stored, but the reference or tolerance has changed since the last run."""
    reasons: Counter[str]
    """Why trials have to be run."""
    likely_usd: float | None
    """From stored trials of this model, effort and condition; None if there are none."""
    limit_usd: float
    """The sum of the trials' own cost limits."""

    @property
    def run(self) -> int:
        return self.reasons.total()


def plan_cells(selections: Sequence[Selection]) -> list[CellPlan]:
    for selection in selections:
        survey(selection)  # Brings in what DVC holds.
    store = selections[0].study.project.store
    history: dict[tuple[str | None, ...], list[Record]] = {}
    for record in filter(None, map(store.result, store.keys())):
        names = tuple(record.labels.get(name) for name in ("study", "model", "effort", "condition"))
        history.setdefault(names, []).append(record)
    planned: set[str] = set()
    return [
        _plan_cell(selection.study, cell, history.get(tuple(cell.labels.values()), []), planned)
        for selection in selections
        for cell in selection.cells
    ]


def _plan_cell(study: AnyStudy, cell: Cell, history: Sequence[Record], planned: set[str]) -> CellPlan:
    """`planned` gathers the keys to be run, as cells share trials: `closed` is the same on every release."""
    last_scored, gold = _last_scored(study), _gold(study)
    reused = rescored = 0
    reasons: Counter[str] = Counter()
    limit_usd = 0.0
    for result in look_up(study, cell):
        case = result.case.id
        for stage in result.stages:
            if stage.trial.key in planned:
                reused += 1
            elif not stage.complete:
                planned.add(stage.trial.key)
                reasons[_reason(stage, [each for each in history if each.labels.get("case") == case])] += 1
                agent = stage.trial.contestant.agent
                limit_usd += stage.trial.condition.limits.usd if agent and agent.costs_money() else 0
            elif last_scored.get(case, gold[case]) != gold[case]:
                rescored += 1
            else:
                reused += 1
    likely_usd: float | None = 0.0
    if limit_usd:
        costs = [record.outcome.usage.usd for record in history if record.outcome.priced]
        likely_usd = statistics.fmean(costs) * reasons.total() if costs else None
    return CellPlan(cell, reused, rescored, reasons, likely_usd, limit_usd)


def _reason(stage: Stage, same_case: Sequence[Record]) -> str:
    if stage.record:
        return "the last attempt ended in an error"
    earlier = [
        record
        for record in same_case
        if (record.keyed["repeat"], record.labels.get("stage", "")) == (stage.trial.repeat, stage.trial.stage)
    ]
    if not earlier:
        return "never run"
    now = _parts(stage.trial.keyed)
    differences = [
        [CHANGES[name] for name in CHANGES if _parts(each.keyed)[name] != now[name]] for each in earlier
    ]
    fewest: list[str] = min(differences, key=len)
    return " and ".join(fewest)


def _parts(keyed: dict[str, Any]) -> dict[str, object]:
    return {**keyed, **keyed["condition"]}


def note_scored(study: AnyStudy) -> None:
    write_json(_scored_path(study), _gold(study))


def _last_scored(study: AnyStudy) -> dict[str, str]:
    try:
        return dict(json.loads(_scored_path(study).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _gold(study: AnyStudy) -> dict[str, str]:
    return {case.id: hash_json([case.reference, case.marking]) for case in study.cases()}


def _scored_path(study: AnyStudy) -> Path:
    return study.project.cache / "last-scored" / f"{file_name(study.config.name)}.json"
