"""A holdout report's own numbers, from the table of results. Its JSON holds these rows."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from leadline.core.agents import is_offline
from leadline.core.grouping import grouped
from leadline.report.declaration import agent_of
from leadline.report.sentences import standing
from leadline.results.contrasts import Contrast, contrast
from leadline.results.table import ResultsTable
from leadline.stats.intervals import Estimate, mean_interval
from leadline.studies.holdout.freezing import HOLDOUT
from leadline.studies.holdout.report_tables import Row
from leadline.studies.holdout.scoring import BASELINE, GAP, IN_STUDY, ResearchRun, minus
from leadline.studies.holdout.simulator import bought
from leadline.studies.holdout.study import HoldoutStudy

STATES = ("valid", "failed", "invalid", "skipped")


@dataclass(frozen=True)
class Reasoner:
    """One reasoner's runs over the budgets."""

    name: str
    table: ResultsTable

    @cached_property
    def by_budget(self) -> dict[int, ResultsTable]:
        return dict(sorted(self.table.split("budget").items()))


@dataclass(frozen=True)
class Difference:
    """A reasoner's holdout score against the baseline's or another reasoner's."""

    reasoner: str
    against: str
    budget: int | None
    """None stands for all the budgets that the two share."""
    found: Contrast | None

    def row(self) -> Row:
        row: Row = {"reasoner": self.reasoner, "against": self.against, "budget": self.budget}
        if not self.found:
            return row | {"difference": None, "verdict": "too few clusters"}
        # As in every mean of this report, `n` counts runs.
        difference = replace(self.found.difference, n=len(self.found.sides[1]))
        return row | {"difference": difference, "verdict": self.found.verdict_new_cases}


def runs_of(table: ResultsTable) -> list[ResearchRun]:
    return list(map(ResearchRun, table.results))


def baseline_on(private_set: str) -> str:
    """The name of the baseline's score on a set. Unlike a run's own scores, a failed run has it too."""
    return f"{BASELINE} on {private_set}"


def last_of_each(table: ResultsTable, keys: Sequence[object]) -> ResultsTable:
    """One row for each key. `keys` has an entry for each row."""
    last = {key: place for place, key in enumerate(keys)}
    return table.keep([last[key] == place for place, key in enumerate(keys)])


def _with_baselines(study: HoldoutStudy, table: ResultsTable) -> ResultsTable:
    scores = list(map(study.baseline, runs_of(table)))
    for name in study.freeze.sets:
        table = table.with_score(baseline_on(name), [each[name] for each in scores])
    limits = dict.fromkeys(map(baseline_on, study.freeze.sets), study.task.score_limits)
    return replace(table, limits={**table.limits, **limits})


def _reasoners(table: ResultsTable) -> Iterator[Reasoner]:
    """Conditions that differ in more than their budget are never pooled."""
    groups = grouped(
        table.cells, lambda cell: (agent_of(cell), repr(cell.results[0].cell.setting | {"samples": None}))
    )
    names = [name for name, _ in groups]
    for (name, _), cells in groups.items():
        label = name if names.count(name) == 1 else f"{name}, as in {cells[0].first.condition}"
        own = table.where(cell={cell.first.cell for cell in cells})
        # Two conditions that differ only in name share their trials.
        yield Reasoner(label, last_of_each(own, [run.id for run in runs_of(own)]))


def _paired(runs: ResultsTable, rival: ResultsTable, rival_score: str) -> Contrast | None:
    """The runs' holdout score against the rival's with the same budget and slot, where both have one."""
    slots = [(run.budget, run.slot) for run in runs_of(rival)]
    theirs = dict(zip(slots, rival.values(rival_score), strict=True))
    runs = runs.with_score("rival", [theirs.get((run.budget, run.slot)) for run in runs_of(runs)])
    both = runs.keep(
        [None not in pair for pair in zip(runs.values(HOLDOUT), runs.values("rival"), strict=True)]
    )
    # With one replicate, each repeat is a cluster, and so must be a case of its own. Costs are left out,
    # as both sides are made of this reasoner's rows.
    both = replace(
        both, frame=both.frame.assign(case=both.frame["group"], cost_usd=math.nan, seconds=math.nan)
    )
    return contrast(both.with_score(HOLDOUT, both.values("rival")), both, HOLDOUT)


def _mean_of_difference(table: ResultsTable, score: str, other: str) -> Estimate | None:
    values = list(map(minus, table.values(score), table.values(other)))
    return table.with_score("difference", values).mean("difference")


def _gain_per_doubling(reasoner: Reasoner) -> Estimate | None:
    """The slope of holdout score on log₂ budget, fitted in each slot that has a score at every budget."""
    slots: dict[tuple[tuple[int, int], str], dict[int, float]] = {}
    for run in runs_of(reasoner.table):
        if (value := run.result.value(HOLDOUT)) is not None:
            slots.setdefault((run.slot, run.result.case.group), {})[run.budget] = value
    slopes = {
        slot: statistics.linear_regression([*map(math.log2, scores)], [*scores.values()]).slope
        for slot, scores in slots.items()
        if len(scores) == len(reasoner.by_budget) > 1
    }
    return mean_interval([*slopes.values()], [group for _, group in slopes], bounds=None) if slopes else None


class HoldoutNumbers:
    def __init__(self, study: HoldoutStudy, table: ResultsTable) -> None:
        self.study = study
        self.table = _with_baselines(study, table)
        self.reasoners = list(_reasoners(self.table))
        self._breaches = [breach for breach in study.breaches(table.results) if breach.check != "success"]

    @cached_property
    def leading_budget(self) -> int | None:
        """The largest of the budgets at which the most reasoners were scored."""
        budgets = [
            budget for each in self.reasoners for budget, runs in each.by_budget.items() if runs.mean(HOLDOUT)
        ]
        return max(budgets, key=lambda budget: (budgets.count(budget), budget), default=None)

    @cached_property
    def ranked(self) -> list[Reasoner]:
        """Real agents before baselines and ablations last, and then by their scores at the leading budget."""

        def rank(reasoner: Reasoner) -> tuple[bool, int, bool, float]:
            mean = reasoner.table.where(budget=self.leading_budget).mean(HOLDOUT)
            role = standing(reasoner.table.first.role)
            return not mean, role, self._is_ablation(reasoner), -mean.value if mean else 0

        return sorted(self.reasoners, key=rank)

    def _is_ablation(self, reasoner: Reasoner) -> bool:
        return any(reasoner.table.first.model in each for each in self.study.config.ablations.values())

    def counts(self) -> dict[str, int]:
        runs = [run for each in self.reasoners for run in runs_of(each.table)]
        states = Counter(map(self._state, runs))
        return {**{state: states[state] for state in STATES}, "recovered": sum(map(self._recovered, runs))}

    def means(self) -> Iterator[Row]:
        for names, table in self._groups():
            runs = runs_of(table)
            ended = [run for run in runs if run.result.complete]
            scores = [value for value in table.values(HOLDOUT) if value is not None]
            yield names | {
                "success_rate": statistics.fmean(not run.failure for run in ended) if ended else None,
                "failures": dict(Counter(run.failure for run in runs if run.failure)),
                **{name: table.mean(name) for name in (IN_STUDY, HOLDOUT, GAP)},
                "baseline": table.mean(baseline_on(HOLDOUT)),
                "sd": statistics.stdev(scores) if len(scores) > 1 else None,
                "each_run": table.values(HOLDOUT),
            }

    def trends(self) -> Iterator[Row]:
        for reasoner in self.reasoners:
            if gain := _gain_per_doubling(reasoner):
                yield {"reasoner": reasoner.name, "gain_per_doubling": gain}

    def differences(self) -> Iterator[Difference]:
        """Each reasoner against the baseline, its ablations and, unless it is one, those ranked below it."""
        for reasoner in self.reasoners:
            ablations = self.study.config.ablations.get(reasoner.table.first.model, ())
            names = [each.name for each in self.ranked]
            below = [] if self._is_ablation(reasoner) else names[names.index(reasoner.name) + 1 :]
            rivals = {BASELINE: (reasoner, baseline_on(HOLDOUT))} | {
                each.name: (each, HOLDOUT)
                for each in self.reasoners
                if each.table.first.model in ablations or each.name in below
            }
            for name, (rival, score) in rivals.items():
                parts: dict[int | None, ResultsTable]
                parts = {
                    budget: runs for budget, runs in reasoner.by_budget.items() if budget in rival.by_budget
                }
                if len(parts) > 1:
                    parts[None] = reasoner.table
                for budget, runs in parts.items():
                    yield Difference(reasoner.name, name, budget, _paired(runs, rival.table, score))

    def difficulty(self) -> Iterator[Row]:
        for name in [name for name in self.study.freeze.sets if name != HOLDOUT]:
            for names, table in self._groups():
                yield {
                    "set": name,
                    **names,
                    "score": table.mean(name),
                    "change": _mean_of_difference(table, name, HOLDOUT),
                    "baseline": table.mean(baseline_on(name)),
                    "margin": _mean_of_difference(table, name, baseline_on(name)),
                }

    def runs(self) -> Iterator[Row]:
        for names, table in self._groups():
            for run in runs_of(table):
                yield {
                    "id": run.id,
                    **names,
                    "replicate": run.result.case.id,
                    "repeat": run.result.trial.repeat,
                    "state": self._state(run),
                    "failure": run.failure,
                    "recovered": self._recovered(run),
                    **{name: run.result.value(name) for name in (IN_STUDY, *self.study.freeze.sets)},
                    "predictor": run.predictor,
                    **self._use(run),
                }

    def _use(self, run: ResearchRun) -> Row:
        if not run.research:
            return dict.fromkeys(("actions", "simulations", "tokens", "seconds", "directory"))
        outcome = run.research.outcome
        # An offline agent's report is the same on every machine, except where its use is what is studied.
        local = self.study.spec.protocol == "repeat" or not is_offline(run.result.cell.contestant.role)
        return {
            "actions": outcome.tool_calls,
            "simulations": len(bought(outcome, self.study.task).labels),
            "tokens": outcome.usage.tokens,
            "seconds": outcome.seconds if local else None,
            "directory": run.research.environment.get("folder") if local else None,
        }

    def _groups(self) -> Iterator[tuple[Row, ResultsTable]]:
        for reasoner in self.reasoners:
            for budget, table in reasoner.by_budget.items():
                yield {"reasoner": reasoner.name, "budget": budget}, table

    def _state(self, run: ResearchRun) -> str:
        if run.result.status == "missing":
            return "skipped"
        if any(breach.run in (None, run.id) for breach in self._breaches):
            return "invalid"
        return "failed" if run.failure else "valid"

    def _recovered(self, run: ResearchRun) -> bool:
        """It ended, after an attempt that failed or was killed."""
        folders = [self.study.project.store.folder(stage.trial.key) for stage in run.result.stages]
        return run.result.complete and any(len(list(each.glob("steps-*"))) > 1 for each in folders)
