"""Which data the stored trials were run on. It tells what a release was before it had a snapshot."""

from collections import Counter
from typing import Any

from leadline.core.storage.project import Project

NO_TRIALS, FREE_TRIALS, PAID_TRIALS = range(3)
Trials = Counter[tuple[str | None, str]]
"""Which kind of trial was run on each mount's digest: under each release's name, and under any (None)."""


def stored_trials(project: Project, study: str) -> Trials:
    found = Trials()
    for record in filter(None, map(project.store.latest, project.store.keys())):
        kind = PAID_TRIALS if record.outcome.usage.usd else FREE_TRIALS
        release = record.labels.get("release") if record.labels.get("study") == study else None
        condition: Any = record.keyed.get("condition") or {}
        for mount, digest in condition.get("mounts", {}).items():
            for name in (None, release) if mount in ("release", "docs") else ():
                found[name, digest] = max(kind, found[name, digest])
    return found
