"""A holdout report's numbers. Its JSON holds these rows, and its tables show them."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from leadline.core.agents import is_offline
from leadline.core.results import Result
from leadline.studies.holdout.holdouts import HOLDOUT, SHIFT, changed_share
from leadline.studies.holdout.nearest import BASELINE
from leadline.studies.holdout.report.comparisons import (
    Measure,
    Series,
    difference,
    gain_per_doubling,
    mean_of,
    partner_score,
    score,
    split_series,
    verdict_on,
)
from leadline.studies.holdout.runs import Run
from leadline.studies.holdout.scoring import GAP, IN_STUDY
from leadline.studies.holdout.simulator import bought

if TYPE_CHECKING:
    from leadline.studies.holdout.study import HoldoutStudy

Row = dict[str, Any]
STATES = ("valid", "failed", "invalid", "skipped")


class Numbers:
    def __init__(self, study: "HoldoutStudy", results: Sequence[Result]) -> None:
        self.study = study
        self.limits = study.task.score_limits
        self.series = split_series([Run(result) for result in results])
        self._breaches = [breach for breach in study.breaches(results) if breach.check != "success"]

    def baseline(self, name: str) -> Measure:
        return lambda run: self.study.baseline(run)[name]

    def counts(self) -> dict[str, int]:
        runs = [run for each in self.series for run in each.runs]
        states = Counter(map(self._state, runs))
        return {**{state: states[state] for state in STATES}, "recovered": sum(map(self._recovered, runs))}

    def means(self) -> Iterator[Row]:
        for series, budget, runs in self._groups():
            ended = [run for run in runs if run.result.complete]
            scores = [value for run in runs if (value := run.result.value(HOLDOUT)) is not None]
            yield {
                "reasoner": series.name,
                "budget": budget,
                "success_rate": statistics.fmean(not run.failure for run in ended) if ended else None,
                "failures": dict(Counter(run.failure for run in runs if run.failure)),
                **{
                    name: mean_of(runs, score(name), self.study.score_limits.get(name))
                    for name in (IN_STUDY, HOLDOUT, GAP)
                },
                "baseline": mean_of(runs, self.baseline(HOLDOUT), self.limits),
                "sd": statistics.stdev(scores) if len(scores) > 1 else None,
                "each_run": [run.result.value(HOLDOUT) for run in runs],
            }

    def trends(self) -> Iterator[Row]:
        for series in self.series:
            if gain := gain_per_doubling(series):
                yield {"reasoner": series.name, "gain_per_doubling": gain}

    def differences(self) -> Iterator[Row]:
        """Paired by budget and slot. A budget of None stands for all that the two share."""
        for series in self.series:
            ablations = self.study.config.ablations.get(series.model, ())
            others = {BASELINE: (series.by_budget(), self.baseline(HOLDOUT))}
            others |= {
                each.name: (each.by_budget(), partner_score(each))
                for each in self.series
                if each.model in ablations
            }
            for other, (budgets, measure) in others.items():
                groups: list[tuple[int | None, Sequence[Run]]]
                groups = [(budget, runs) for budget, runs in series.by_budget().items() if budget in budgets]
                groups += [(None, series.runs)] if len(groups) > 1 else []
                for budget, runs in groups:
                    gain = difference(score(HOLDOUT), measure)
                    names = {"reasoner": series.name, "against": other, "budget": budget}
                    yield names | {"difference": mean_of(runs, gain), "verdict": verdict_on(runs, gain)}

    def sets(self) -> Iterator[Row]:
        freeze = self.study.freeze
        for name, samples in freeze.sets.items():
            physics = self.study.spec.shifts[name.removeprefix(SHIFT)] if name.startswith(SHIFT) else None
            yield {
                "set": name,
                **freeze.record.sets[name].model_dump(),
                "mean_label": float(samples.labels.mean()),
                "physics": physics,
                "labels_flipped": None if physics is None else changed_share(freeze.sets[HOLDOUT], samples),
            }

    def difficulty(self) -> Iterator[Row]:
        for name in [name for name in self.study.freeze.sets if name != HOLDOUT]:
            for series, budget, runs in self._groups():
                yield {
                    "set": name,
                    "reasoner": series.name,
                    "budget": budget,
                    "score": mean_of(runs, score(name), self.limits),
                    "change": mean_of(runs, difference(score(name), score(HOLDOUT))),
                    "baseline": mean_of(runs, self.baseline(name), self.limits),
                    "margin": mean_of(runs, difference(score(name), self.baseline(name))),
                }

    def runs(self) -> Iterator[Row]:
        for series, budget, runs in self._groups():
            for run in runs:
                yield {
                    "id": run.id,
                    "reasoner": series.name,
                    "budget": budget,
                    "replicate": run.result.case.id,
                    "repeat": run.result.trial.repeat,
                    "state": self._state(run),
                    "failure": run.failure,
                    "recovered": self._recovered(run),
                    **{name: run.result.value(name) for name in (IN_STUDY, *self.study.freeze.sets)},
                    "predictor": run.predictor,
                    **self._use(run),
                }

    def _use(self, run: Run) -> Row:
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

    def _groups(self) -> Iterator[tuple[Series, int, list[Run]]]:
        return ((each, budget, runs) for each in self.series for budget, runs in each.by_budget().items())

    def _state(self, run: Run) -> str:
        if run.result.status == "missing":
            return "skipped"
        if any(breach.run in (None, run.id) for breach in self._breaches):
            return "invalid"
        return "failed" if run.failure else "valid"

    def _recovered(self, run: Run) -> bool:
        """It ended, after an attempt that failed or was killed."""
        folders = [self.study.project.store.folder(stage.trial.key) for stage in run.result.stages]
        return run.result.complete and any(len(list(each.glob("steps-*"))) > 1 for each in folders)
