"""Runs what a selection is missing: looks everywhere first, refuses early, then buys."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from types import FrameType

from leadline.agents.mcp.tools import ServerTool
from leadline.core.agents import Agent, is_offline
from leadline.core.cells import Cell
from leadline.core.errors import InputError, LeadlineError, RunStopped
from leadline.core.git import git_text
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_json
from leadline.core.phrases import counted
from leadline.core.plans import AnyStudy, look_up, outdated_keys, stages_of
from leadline.core.results import Result, Stage
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Ledger, require_shared_locks, rounded_up
from leadline.core.running.repricing import repriced
from leadline.core.running.runner import Job, Progress, Runner
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store, remember
from leadline.core.trials import Trial
from leadline.operations.config.building import Options
from leadline.operations.config.request import Request
from leadline.operations.config.selection import Selection
from leadline.operations.replaying import with_replays
from leadline.sandbox.proxy import AllowList
from leadline.studies.conditions import skills_of
from leadline.studies.leaks import refuse_leaks
from leadline.studies.servers import require_usable_tools
from leadline.studies.skills import keep_copy
from leadline.tracking.revisions import recover

Survey = tuple[list[Job], set[str]]
Outdated = Container[tuple[str, int]]
"""The key and `redo` of each stored result that is to be replaced."""
Display = Callable[[str, Ledger], AbstractContextManager[Callable[[Progress], None]]]
"""Shows a study's progress while its trials run, as the command's bar does."""

log = logging.getLogger(__name__)


def no_display(study: str, ledger: Ledger) -> AbstractContextManager[Callable[[Progress], None]]:
    return nullcontext(lambda progress: None)


@contextmanager
def spending(project: Project, request: Request) -> Iterator[Ledger]:
    """The ledger of one command, capped by its budget."""
    ledger = Ledger.open(project.store, request.budget)
    try:
        yield ledger
    finally:
        warn_of_spend(ledger)


def warn_of_spend(ledger: Ledger) -> None:
    spend = ledger.spend()
    if spend.unsettled_calls:
        log.warning(
            "%d calls were cut off and are unsettled: the provider may bill more than $%.4f.",
            spend.unsettled_calls,
            spend.usd,
        )


def cap_reached(max_usd: float, needed_usd: float) -> str:
    needed = max(rounded_up(needed_usd), 0.01)
    return f"max_usd={max_usd:g} is spent as far as it goes; more needs max_usd={needed:g}."


def run_missing(
    selections: Sequence[Selection],
    ledger: Ledger,
    display: Display = no_display,
    outdated: Outdated = (),
    *,
    keep_sandbox: bool = False,
) -> None:
    """With `keep_sandbox`, the caller closes each study's sandbox, so that its next trials can use it too."""
    surveys = require_ready(selections, ledger, outdated)
    with interruptible():
        # A sweep over releases is one run, so that its trials start in pairs.
        together = grouped(zip(selections, surveys, strict=True), lambda pair: _how(pair[0]))
        for same in together.values():
            own, surveyed = zip(*same, strict=True)
            with nullcontext() if keep_sandbox else closing(own[0].study.sandbox):
                _run(own, surveyed, ledger, display, outdated)


def run_errand(selection: Selection, ledger: Ledger, display: Display, noun: str) -> None:
    """Run trials that `leadline plan` does not list, such as a judge's. Each is called a `noun`."""
    if not ledger.max_usd and (paid := sum(job.is_paid for job in survey(selection)[0])):
        raise InputError(f"{counted(paid, noun)} would cost money. Allow that with max_usd=1.")
    run_missing([selection], ledger, display)


def _how(selection: Selection) -> tuple[object, ...]:
    return selection.study.config.name, selection.options.sandbox, selection.options.concurrency


def require_ready(selections: Sequence[Selection], ledger: Ledger, outdated: Outdated = ()) -> list[Survey]:
    """Refuse the whole sweep before any part of it spends."""
    for selection in selections:
        selection.study.require_current()
    surveys = [survey(selection, outdated) for selection in selections]
    if not ledger.max_usd:
        _require_free([job for missing, _ in surveys for job in missing if not job.replay])
    for selection, (missing, _) in zip(selections, surveys, strict=True):
        _require_ready(selection, missing)
        if missing and selection.options.shards > 1 and "SLURM_JOB_ID" in os.environ:
            require_shared_locks(selection.study.project.store.root)
        refuse_leaks(selection.study, [job.trial for job in missing])
        require_usable_tools(job.trial for job in missing)
    return surveys


def survey(selection: Selection, outdated: Outdated = ()) -> Survey:
    """The trials that can be run now, and the keys of those that are done, here or in DVC's data."""
    results = look_everywhere(selection)
    if _reprice(selection.study.project.store, results):
        results = look_everywhere(selection)
    return survey_of(selection, results, outdated)


def _reprice(store: Store, results: Iterable[Result]) -> int:
    """Store a copy of each result whose model's price has changed, so that every command shows that price."""
    count = 0
    for stage in (stage for result in results for stage in result.stages):
        if repriced(stage.trial, stage.record):
            with store.claim(stage.trial.key, wait=True):
                if copy := repriced(stage.trial, store.result(stage.trial.key)):
                    store.add(copy)
                    count += 1
    if count:
        log.info("The price has changed, so the cost of %s was worked out again.", counted(count, "trial"))
    return count


def look_everywhere(selection: Selection) -> list[Result]:
    """This shard's results, after any paid trial that only DVC's data holds is brought into the store."""
    study = selection.study
    while True:
        planned = (result for cell in selection.cells for result in look_up(study, cell))
        results = [result for result in planned if _is_in_shard(result, selection.options)]
        paid = {
            stage.trial.key
            for result in results
            for stage in result.stages
            if not (stage.complete or is_offline(stage.trial.contestant.role))
        }
        if not paid or not recover(study.project, study.config.name, paid):
            return results


def survey_of(selection: Selection, results: Iterable[Result], outdated: Outdated = ()) -> Survey:
    missing: dict[str, Job] = {}
    done: set[str] = set()
    if selection.options.redo == "outdated":
        outdated = _answered_by_another(selection)
    for result in results:
        for job, is_due in _jobs(result.cell, result.stages, selection.options.redo, outdated):
            if is_due:
                missing.setdefault(job.trial.key, job)
            else:
                done.add(job.trial.key)
    return with_replays(selection, list(missing.values())), done


def _answered_by_another(selection: Selection) -> Outdated:
    """A cell's latest model may have answered only in another shard, so all of them are read."""
    results = [result for cell in selection.cells for result in look_up(selection.study, cell)]
    keys = outdated_keys(results)
    return {(each.key, each.redo) for result in results for each in result.records if each.key in keys}


def _is_in_shard(result: Result, options: Options) -> bool:
    shards, place = options.shards, [result.case.id, result.trial.repeat]
    return shards == 1 or int(hash_json(place), 16) % shards == options.shard


def _jobs(
    cell: Cell, stages: Iterable[Stage], redo: str | None, outdated: Outdated = ()
) -> Iterator[tuple[Job, bool]]:
    """Each stage's job, and whether it has to be run."""
    for place, stage in enumerate(stages):
        labels = cell.factors | cell.labels | {"case": stage.trial.case.id, "stage": stage.trial.stage}
        record = repriced(stage.trial, stage.record) or stage.record  # A plan stores no new price.
        if record and (
            record.is_reopened
            or record.outcome.status == redo
            or (redo == "crashed" and record.outcome.crashed)
            or (record.key, record.redo) in outdated
            or (redo == "replayed" and record.outcome.replayed_from)
        ):
            yield Job(stage.trial, labels, place > 0, record.redo + 1), True
            return  # What followed from the old attempt is not needed.
        # A fresh attempt in place of an unfinished replay goes on from its own replies.
        yield Job(stage.trial, labels, place > 0, record.redo if record else 0), not stage.complete


def _agents(jobs: Sequence[Job]) -> dict[int, Agent]:
    return {id(agent): agent for job in jobs if (agent := job.trial.contestant.agent)}


def _require_free(missing: Sequence[Job]) -> None:
    if count := len({job.trial.key for job in missing if job.is_paid}):
        raise InputError(
            f"{counted(count, 'trial')} would cost money, and max_usd is 0, so nothing was run. "
            "`leadline plan` shows the likely cost. Allow it with max_usd=5, or with LEADLINE_MAX_USD=5 "
            "under `dvc repro`."
        )


def _require_ready(selection: Selection, missing: Sequence[Job]) -> None:
    for agent in _agents(missing).values():
        agent.check_ready()
    tools = {tool for job in missing for tool in job.trial.condition.tools if isinstance(tool, ServerTool)}
    for spec in {tool.spec.name + tool.spec.label: tool.spec for tool in tools}.values():
        spec.require_ready()
    for network in {job.trial.condition.network for job in missing}:
        AllowList(network.allow if network else ())  # Refuses a bad entry before anything is spent.
    untrusted = any(
        (job.trial.condition.tools or job.trial.writes_code) and not is_offline(job.trial.contestant.role)
        for job in missing
    )
    if untrusted and (refusal := selection.study.sandbox.refusal):
        raise InputError(refusal)


def _run(
    selections: Sequence[Selection],
    surveys: Sequence[Survey],
    ledger: Ledger,
    display: Display,
    outdated: Outdated,
) -> None:
    study = selections[0].study
    study.project.clear_abandoned_scratch()
    for selection in selections:
        selection.study.keep_version()
        for cell in (cell for cell in selection.cells if cell.versions):
            for skill in skills_of(selection.study, selection.study.setting(cell)):
                keep_copy(skill, selection.study.project.store)
        for cell in selection.cells:
            remember(study.project.store, cell)
    context = RunContext(study.project.store, study.sandbox, ledger)
    missing, done = _merged(surveys)
    if missing and (commit := git_text(study.project.home, "rev-parse", "--verify", "HEAD")):
        context.environment["commit"] = commit
    seen: set[str] = set()
    with display(study.config.name, ledger) as show:
        runner = Runner(context, selections[0].options.concurrency, show)
        if any(job.is_paid for job in missing):
            _prepare_to_pay(runner, selections, seen)
        # Each wave's outputs may call for further trials. One that fails waits for the next run.
        while (wave := _next_wave(missing, seen)) or done - seen:
            reused = len(done - seen)
            seen.update(done, (job.trial.key for job in wave))
            runner.run(wave, reused=reused)
            if context.stopped_by:
                raise _explained(context.stopped_by)
            if wave:
                missing, done = _merged([survey(selection, outdated) for selection in selections])


def _merged(surveys: Sequence[Survey]) -> Survey:
    """Releases share some trials, such as those with no data."""
    missing = {job.trial.key: job for jobs, _ in reversed(surveys) for job in jobs}
    ordered = dict.fromkeys(job.trial.key for jobs, _ in surveys for job in jobs)
    return [missing[key] for key in ordered], {key for _, done in surveys for key in done}


def _prepare_to_pay(runner: Runner, selections: Sequence[Selection], seen: set[str]) -> None:
    """Tell the runner what stored trials have cost, and how to finish a result before it starts others."""
    origins: dict[str, list[tuple[AnyStudy, Cell, Trial]]] = {}
    for selection in selections:
        for cell in selection.cells:
            for result in look_up(selection.study, cell):
                for stage in result.stages:
                    origins.setdefault(stage.trial.key, []).append((selection.study, cell, result.trial))
                    if stage.record:
                        runner.costs.add(stage.trial, stage.record)

    def followers(job: Job) -> list[Job]:
        found = []
        for study, cell, first in origins.get(job.trial.key, ()):
            for follower, is_due in _jobs(cell, stages_of(study, cell, first), None):
                if is_due and follower.follows and follower.trial.key not in seen:
                    seen.add(follower.trial.key)
                    origins.setdefault(follower.trial.key, []).append((study, cell, first))
                    found.append(follower)
        return found

    if selections[0].study.follows_at_once:
        runner.followers = followers


def _next_wave(missing: Sequence[Job], seen: set[str]) -> list[Job]:
    """Follow-up trials wait for every first trial, also in a run that was resumed."""
    waiting = [job for job in missing if job.trial.key not in seen]
    return [job for job in waiting if not job.follows] or waiting


def _explained(cause: BaseException) -> BaseException:
    if isinstance(cause, RunStopped):
        return InputError(f"The run stopped, and its finished trials are kept. {cause}")
    if isinstance(cause, OSError):
        return LeadlineError(
            f"The run stopped, as a trial could not be saved: {cause}. Earlier trials are kept."
        )
    return cause


@contextmanager
def interruptible(
    handler: Callable[[int, FrameType | None], object] = signal.default_int_handler,
) -> Iterator[None]:
    """A scheduler's SIGTERM stops the run as Ctrl-C does, and so does a SIGINT that was set to be ignored."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, handler))
            # A handler that the caller has set, as a notebook does, is left in place.
            if signal.getsignal(signal.SIGINT) in (signal.SIG_IGN, signal.default_int_handler):
                restore.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))
        yield
