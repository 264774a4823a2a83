"""Finds the trials of another release whose replies a run may reuse."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from leadline.agents.models.loop import LoopAgent, replays_whole
from leadline.core.cells import DATA
from leadline.core.disk.files import remove_folder, scratch_prefix
from leadline.core.hashing import hash_json
from leadline.core.plans import AnyStudy, first_trials
from leadline.core.running.budget import Ledger
from leadline.core.running.runner import Job
from leadline.core.running.workspace import ReusableSteps, Workspace
from leadline.core.trials import Trial
from leadline.operations.config.selection import Selection
from leadline.tracking.revisions import recover


def with_replays(selection: Selection, jobs: list[Job]) -> list[Job]:
    """Give each job of Leadline's own loop the stored trial that differs from it in the mounts alone."""
    if not (release := selection.options.replay):
        return jobs
    study, store = selection.study, selection.study.project.store
    earlier = study.at_version(release)
    keys = {
        _apart_from_mounts(trial): trial.key
        for cell in selection.cells
        for trial in first_trials(earlier, cell)
    }
    sources = {
        job.trial.key: key
        for job in jobs
        if isinstance(job.trial.contestant.agent, LoopAgent) and not job.redo
        if (key := keys.get(_apart_from_mounts(job.trial))) and key != job.trial.key
    }
    if absent := [key for key in sources.values() if not store.result(key)]:
        recover(study.project, study.config.name, absent)
    found = []
    for job in jobs:
        record = store.result(sources[job.trial.key]) if job.trial.key in sources else None
        # Releases with the same data share their trials, so this one may have been bought on another.
        past = record and ReusableSteps(
            record.outcome.transcript, record.labels.get(DATA, release), record.outcome.reason
        )
        found.append(replace(job, replay=past or None))
    return found


def whole_replays(study: AnyStudy, jobs: Sequence[Job]) -> set[str]:
    """The keys of the jobs that would buy nothing. It runs their tool calls, and stores nothing."""
    return {job.trial.key for job in jobs if job.replay and _replays_whole(study, job.trial, job.replay)}


def _replays_whole(study: AnyStudy, trial: Trial, past: ReusableSteps) -> bool:
    folder = Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=study.project.state))
    try:
        ledger = Ledger(folder / "unused", 0)
        workspace = Workspace(
            key=trial.key, folder=folder, condition=trial.condition, sandbox=study.sandbox, ledger=ledger
        )
        with workspace.cleanup:
            return replays_whole(past, workspace)
    finally:
        remove_folder(folder)


def _apart_from_mounts(trial: Trial) -> str:
    condition = trial.condition.identity() | {"mounts": [mount.name for mount in trial.condition.mounts]}
    return hash_json(trial.keyed | {"condition": condition})
