"""What a run would do, why, and at what cost."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.cells import Cell, file_name
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, look_up
from leadline.core.records import Record
from leadline.core.results import Stage
from leadline.core.running.budget import lifetime_spend
from leadline.core.storage.project import Project
from leadline.operations.config.overrides import take_budget, without
from leadline.operations.config.selection import Selection, select_all
from leadline.operations.launching import Sweep
from leadline.operations.running import survey

CHANGES = {
    "input": "the prompt changed",
    "mounts": "the data changed",
    "tools": "the tools changed",
    "limits": "the limits changed",
    "network": "the network changed",
    "agent": "the agent changed",
}
_FIGURES = ("reused", "rescored", "run", "likely_usd", "limit_usd")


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

    def to_json(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        return {**self.cell.labels, **self.cell.factors, **figures, "why": dict(self.reasons)}


@dataclass(frozen=True)
class Plan:
    """The sums over all cells, and each cell's own plan."""

    reused: int
    rescored: int
    run: int
    likely_usd: float | None
    limit_usd: float
    spent_usd: float
    """By every earlier command in this project."""
    unsettled_calls: int
    cells: Sequence[CellPlan]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"cells": [cell.to_json() for cell in self.cells]}


def plan(*overrides: str, project: Path | str = ".", multirun: bool = False) -> Plan:
    """Count the trials that `run` would reuse, score again and run, with the likely cost. It spends nothing.

    Args:
        multirun: Also take the sweep that Hydra's own settings list, as `-m` does.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    found, words = Project.find(project), take_budget(overrides)[1]
    if multirun:
        words = Sweep.read(found, words, multirun=True).words
    selections = select_all(found, words, multirun=True, running=True)
    if any(each.options.shards > 1 for each in selections):  # Each would count its cells again.
        selections = select_all(found, without(words, "shard", "shards"), multirun=True, running=True)
    cells, spent = plan_cells(selections), lifetime_spend(found.store.ledgers)
    figures = {name: [getattr(cell, name) for cell in cells] for name in _FIGURES}
    sums: dict[str, Any] = {name: None if None in each else sum(each) for name, each in figures.items()}
    return Plan(**sums, spent_usd=spent.usd, unsettled_calls=spent.unsettled_calls, cells=cells)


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
    last_scored, gold = read_cached(_scored_path(study), dict[str, str]) or {}, _gold(study)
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
    """Record each case's reference as it was scored, so that a later plan can tell which have changed."""
    write_cached(_scored_path(study), dict[str, str], _gold(study))


def _gold(study: AnyStudy) -> dict[str, str]:
    return {case.id: hash_json([case.reference, case.marking]) for case in study.checked_cases}


def _scored_path(study: AnyStudy) -> Path:
    return study.project.cache / "last-scored" / f"{file_name(study.config.name)}.json"
