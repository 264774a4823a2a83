"""What a run would do, why, and at what cost."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from leadline.core.cells import Cell, file_name
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, by_cell, graded
from leadline.core.records import Record
from leadline.core.results import Result, Stage
from leadline.core.running.budget import lifetime_spend
from leadline.core.running.runner import Job
from leadline.core.storage.project import Project
from leadline.operations.config.request import CELL_GROUPS, Request
from leadline.operations.config.selection import Selection, select_all
from leadline.operations.replaying import whole_replays
from leadline.operations.running import look_everywhere, survey_of
from leadline.results.inputs import Change, differences
from leadline.studies.leaks import refuse_leaks
from leadline.studies.servers import require_usable_tools

if TYPE_CHECKING:
    from leadline.stats.buying import Aim

CHANGES = {
    "input": "the prompt changed",
    "mounts": "the data changed",
    "tools": "the tools changed",
    "limits": "the limits changed",
    "network": "the network changed",
    "agent": "the agent changed",
}
LONGEST_VALUE = 200
_FIGURES = ("reused", "rescored", "run", "likely_usd", "limit_usd", "replay_whole", "replay_partly")


@dataclass(frozen=True)
class Purchase:
    """One way to an aim. Its trials and cost are for both sides of a comparison, with any that are stored."""

    name: str
    cases: int
    repeats: int
    trials: int
    likely_usd: float | None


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
    changes: Sequence[str] = ()
    """The inputs that differ from those of the stored trials, each with its old and new value."""
    replay_whole: int = 0
    """Of those to run, how many would buy nothing under `replay=`."""
    replay_partly: int = 0
    smallest_gain: float | None = None
    """The least even gain in a share that the verdict on these cases would find four times in five."""
    smallest_gain_new_cases: float | None = None
    ways: Sequence[Purchase] = ()
    """To the aim, if one was stated, the cheapest first."""

    @property
    def run(self) -> int:
        return self.reasons.total()

    def to_json(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        return {
            **self.cell.labels,
            **self.cell.factors,
            **figures,
            "why": dict(self.reasons),
            "changes": self.changes,
            "smallest_gain": self.smallest_gain,
            "smallest_gain_new_cases": self.smallest_gain_new_cases,
            "ways": [vars(way) for way in self.ways],
        }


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
    replay_whole: int = 0
    replay_partly: int = 0

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"cells": [cell.to_json() for cell in self.cells]}


def plan(*overrides: str, project: Path | str = ".", multirun: bool = False, aim: str | None = None) -> Plan:
    """Count the trials that `run` would reuse, score again and run, with the likely cost. It spends nothing.

    Args:
        multirun: Also take the sweep that Hydra's own settings list, as `-m` does.
        aim: What a comparison should find: a change of `points=10` on these cases, one of `new_points=10`
            on new cases, or `broken=3` cases. Each cell then lists its `ways` to that.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
    """
    wanted = None if aim is None else _parse_aim(aim)
    found, request = Project.find(project), Request.parse(overrides)
    if multirun:
        from leadline.operations.launching import Sweep

        request = Sweep.read(found, request, multirun=True).request
    selections = select_all(found, request, multirun=True, running=True)
    if any(each.options.shards > 1 for each in selections):  # Each would count its cells again.
        selections = select_all(found, request.unsharded(), multirun=True, running=True)
    cells, spent = plan_cells(selections, wanted), lifetime_spend(found.store.ledgers)
    figures = {name: [getattr(cell, name) for cell in cells] for name in _FIGURES}
    sums: dict[str, Any] = {name: None if None in each else sum(each) for name, each in figures.items()}
    return Plan(**sums, spent_usd=spent.usd, unsettled_calls=spent.unsettled_calls, cells=cells)


def _parse_aim(text: str) -> "tuple[Aim, float]":
    if found := re.fullmatch(r"(points|new_points|broken)=(\d+(?:\.\d+)?)", text):
        size = float(found[2])
        if size > 0 and (size.is_integer() if found[1] == "broken" else size <= 100):
            return cast("Aim", found[1]), size
    raise InputError(
        f"Cannot read the aim {text!r}. Give points=N or new_points=N, above 0 and up to 100, "
        "or broken=N for a whole number of cases."
    )


def plan_cells(selections: Sequence[Selection], aim: "tuple[Aim, float] | None" = None) -> list[CellPlan]:
    jobs: dict[str, Job] = {}
    whole: set[str] = set()
    cells: list[tuple[AnyStudy, list[Result]]] = []
    for selection in selections:
        results = look_everywhere(selection)
        missing, _ = survey_of(selection, results)
        refuse_leaks(selection.study, [job.trial for job in missing])
        require_usable_tools(job.trial for job in missing)
        jobs |= {job.trial.key: job for job in missing}
        whole |= whole_replays(selection.study, missing)
        cells += [(selection.study, own) for own in by_cell(results)]
    stages = (stage for _, results in cells for result in results for stage in result.stages)
    read = {stage.trial.key: stage.record for stage in stages if stage.complete}
    store = selections[0].study.project.store
    records = filter(None, (read.get(key) or store.result(key) for key in store.keys()))  # noqa: SIM118
    history = grouped(records, lambda record: tuple(map(record.labels.get, ("study", *CELL_GROUPS))))
    planner = _Planner(jobs, whole, aim)
    return [
        planner.cell(study, results, history.get(tuple(results[0].cell.labels.values()), []))
        for study, results in cells
    ]


@dataclass
class _Planner:
    jobs: Mapping[str, Job]
    whole: Collection[str]
    """The keys of the jobs that replay whole."""
    aim: "tuple[Aim, float] | None"
    planned: set[str] = field(default_factory=set)
    """The keys to be run so far, as cells share trials: `closed` is the same on every release."""

    def cell(self, study: AnyStudy, results: Sequence[Result], history: Sequence[Record]) -> CellPlan:
        # It loads NumPy, which `run` should not wait for.
        from leadline.stats.buying import ScoreProfile, smallest_gain, ways_to

        last_scored, gold = read_cached(_scored_path(study), dict[str, str]) or {}, _gold(study)
        cell, by_case = results[0].cell, grouped(history, lambda record: record.labels.get("case"))
        stages = [stage for result in results for stage in result.stages]
        due, rescored = [], 0
        for stage in stages:
            key, case = stage.trial.key, stage.trial.case.id
            if key not in self.planned and (key in self.jobs or not stage.complete):
                self.planned.add(key)
                due.append(stage)
            elif key not in self.planned:
                rescored += last_scored.get(case, gold[case]) != gold[case]
        reasons = [_reason(stage, by_case.get(stage.trial.case.id, [])) for stage in due]
        replays = [key for stage in due if (key := stage.trial.key) in self.jobs and self.jobs[key].replay]
        paid = [each.trial for each in due if each.trial.is_paid and each.trial.key not in self.whole]
        costs = [
            record.outcome.usage.usd for record in history if record.outcome.priced and record.outcome.turns
        ]
        is_share = next(iter(study.headline)) not in study.score_ranges
        changes = list(dict.fromkeys(change for _, found in reasons for change in found))
        clusters = len({result.case.group for result in results})
        cases, ways = len({result.case.id for result in results}), []
        # Scoring can be slow, so a plan with no aim does none.
        agent = ScoreProfile.of(_stored_shares(study, results)) if self.aim else ScoreProfile()
        if cell.contestant.role == "ceiling" or (cell.contestant.agent and cell.contestant.agent.cannot_vary):
            agent = replace(agent, noise=0.0, cannot_vary=True)
        if self.aim:
            # A case and repeat may take several trials.
            each_usd = statistics.fmean(costs) * len(stages) / len(results) if costs else None
            each_usd = each_usd if any(stage.trial.is_paid for stage in stages) else 0.0
            units = clusters if self.aim[0] == "new_points" else cases
            for way in ways_to(*self.aim, agent, units, cell.repeats):
                count, trials = (math.ceil(each * cases / units) for each in (way.cases, way.trials))
                usd = None if each_usd is None else each_usd * trials
                ways.append(Purchase(way.name, count, way.repeats, trials, usd))
        return CellPlan(
            cell,
            reused=len(stages) - len(due) - rescored,
            rescored=rescored,
            reasons=Counter(reason for reason, _ in reasons),
            likely_usd=statistics.fmean(costs) * len(paid) if costs else None if paid else 0.0,
            limit_usd=sum((trial.condition.limits.usd for trial in paid), 0.0),
            changes=changes,
            replay_whole=sum(key in self.whole for key in replays),
            replay_partly=sum(key not in self.whole for key in replays),
            smallest_gain=smallest_gain("points", agent, cases, cell.repeats) if is_share else None,
            smallest_gain_new_cases=smallest_gain("new_points", agent, clusters, cell.repeats)
            if is_share
            else None,
            ways=ways,
        )


def _stored_shares(study: AnyStudy, results: Sequence[Result]) -> list[list[float]]:
    """Each case's stored headline scores."""
    name = next(iter(study.headline))
    if name in study.score_ranges:
        raise InputError(
            f"An aim needs a score that runs from 0 to 1, and {name} does not. Plan without one."
        )
    by_case = grouped(graded(study, results, {}), lambda result: result.case.id)
    scores = ([result.grade.scores.get(name) for result in own] for own in by_case.values())
    return [[each.value for each in own if each and each.value is not None] for own in scores]


def _reason(stage: Stage, same_case: Sequence[Record]) -> tuple[str, list[str]]:
    """Why a trial has to be run, and each input that differs from its nearest stored one's."""
    if stage.record:
        return "it is to be redone" if stage.complete else "the last attempt ended in an error", []
    earlier = [
        _parts(record.keyed)
        for record in same_case
        if (record.keyed["repeat"], record.labels.get("stage", "")) == (stage.trial.repeat, stage.trial.stage)
    ]
    if not earlier:
        return "never run", []
    now = _parts(stage.trial.keyed)
    nearest = min(earlier, key=lambda parts: sum(parts[name] != now[name] for name in CHANGES))
    names = [name for name in CHANGES if nearest[name] != now[name]]
    changes = differences({name: nearest[name] for name in names}, {name: now[name] for name in names})
    return " and ".join(CHANGES[name] for name in names), list(map(_described, changes))


def _described(change: Change) -> str:
    """Its name, with both values where a person can read them."""
    name = change.name
    before, after = ("not set" if each is None else str(each) for each in (change.before, change.after))
    is_readable = all(len(each) <= LONGEST_VALUE and "\n" not in each for each in (before, after))
    is_hash = name.startswith("mounts.") or name.endswith(("source", "sha256"))
    return (
        f"{name}: {before} → {after}" if is_readable and not (is_hash or name.startswith("input")) else name
    )


def _parts(keyed: dict[str, Any]) -> dict[str, object]:
    return {**keyed, **keyed["condition"]}


def note_scored(study: AnyStudy) -> None:
    """Record each case's reference as it was scored, so that a later plan can tell which have changed."""
    write_cached(_scored_path(study), dict[str, str], _gold(study))


def _gold(study: AnyStudy) -> dict[str, str]:
    return {case.id: hash_json([case.reference, case.marking]) for case in study.checked_cases}


def _scored_path(study: AnyStudy) -> Path:
    return study.project.cache / "last-scored" / f"{file_name(study.config.name)}.json"
