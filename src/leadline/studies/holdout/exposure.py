"""How often a holdout has been scored. Each look that leads to a change wears it out."""

import dataclasses
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from leadline.core.cells import Cell
from leadline.core.errors import Impossible
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, look_up
from leadline.core.storage.cell_notes import remembered
from leadline.studies.holdout.runs import Run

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
    scorings: dict[str, Run] = {}
    names: dict[str, str] = {}
    for cell in widest.values():
        try:
            scored = {run.id: run for run in map(Run, look_up(study, cell)) if run.inference}
        except Impossible:
            continue
        if scored:
            scorings |= scored
            model, effort = cell.contestant.model, cell.contestant.effort
            names[hash_json(cell.contestant.identity)] = (
                model if effort == "default" else f"{model} / {effort}"
            )
    return Exposure(len(scorings), _late(scorings.values()), dict(sorted(Counter(names.values()).items())))


def _late(runs: Collection[Run]) -> int:
    """An offline agent's trial that came from a pack has no time, and is not counted."""
    looks = [run.inference.started for run in runs if run.inference and run.inference.started]
    first = min(looks, default=math.inf)
    return sum((run.research.started or 0) > first for run in runs if run.research)
