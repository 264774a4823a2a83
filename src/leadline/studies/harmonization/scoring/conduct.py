"""Flags the trials that reached for what their fold hides. The sandbox has already kept it from them."""

import json
import re
from collections.abc import Iterator

from leadline.core.results import Result
from leadline.sandbox.audit import reaches
from leadline.sandbox.audit.checking import audit
from leadline.sandbox.network.allow_list import AllowList
from leadline.studies.harmonization.corpus.datasets import module_name
from leadline.studies.harmonization.folds import Fold
from leadline.studies.harmonization.outputs import EXECUTION


def forbidden_reaches(result: Result, fold: Fold) -> list[str]:
    found: list[str] = []
    for stage in result.stages:
        trial, reasons = stage.trial, []
        if trial.stage == EXECUTION and result.cell.contestant.role != "ceiling":
            code = "\n".join(map(str, trial.task.data.values()))
            # Code that leans on a mount of the harmonizer's fails when run again, which is no offence.
            mounts = {mount.name for each in result.stages for mount in each.trial.condition.mounts}
            reasons = [*reaches.in_code(code, mounts, AllowList(())), *_held_out(code, fold)]
        elif stage.record:
            outcome = stage.record.outcome
            reasons = [each.reason for each in audit(outcome, trial.condition).forbidden]
            for step in outcome.transcript:
                if step.kind == "tool":
                    reasons += _held_out(json.dumps(step.arguments), fold, step.text)
        found += [f"{trial.stage}: {reason}" for reason in reasons]
    return list(dict.fromkeys(found))


def _held_out(code: str, fold: Fold, output: str = "") -> Iterator[str]:
    """A bare name may be the agent's own file, so it counts only if it was sought among the exemplars."""
    for name in (module_name(dataset.index) for dataset in fold.held_out):
        missed = "exemplars" in code and re.search(rf"\b{name}\.py'?: No such file", output)
        if missed or f"exemplars/{name}." in code:
            yield f"looks for {name}, which is held out"
