"""Runs missing trials in order, several at once, for as long as the money lasts."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from leadline.core.hashing import hash_json
from leadline.core.phrases import counted
from leadline.core.records import STORED_REPLY, Record
from leadline.core.running.attempts import RunContext
from leadline.core.running.budget import Admission, Ledger
from leadline.core.running.workspace import ReusableSteps
from leadline.core.storage.store import Store
from leadline.core.trials import Trial

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    trial: Trial
    labels: Mapping[str, str]
    follows: bool = False
    """It takes an earlier trial's output."""
    redo: int = 0
    """How many of the trial's results it is to replace."""
    replay: ReusableSteps | None = None

    @cached_property
    def is_paid(self) -> bool:
        return self.trial.is_paid

    @cached_property
    def pair_key(self) -> tuple[int, str]:
        """Equal for trials that are compared with each other. The hash puts the cases in random order."""
        return self.trial.repeat, hash_json(self.trial.case.id)


class Costs:
    """What finished trials have cost, by agent, tools and stage."""

    def __init__(self) -> None:
        self._counted: set[str] = set()
        self._totals: dict[str, tuple[float, int]] = {}
        self._lock = threading.Lock()

    def add(self, trial: Trial, record: Record) -> None:
        with self._lock:
            if (
                record.outcome.status != "error"
                and record.outcome.usage.usd
                and record.key not in self._counted
            ):
                self._counted.add(record.key)
                usd, count = self._totals.get(_kind(trial), (0, 0))
                self._totals[_kind(trial)] = usd + record.outcome.usage.usd, count + 1

    def expected(self, trial: Trial) -> float | None:
        usd, count = self._totals.get(_kind(trial), (0, 0))
        return usd / count if count else None


def _kind(trial: Trial) -> str:
    condition = trial.condition
    reach = [[tool.name for tool in condition.tools], [mount.name for mount in condition.mounts]]
    return repr([trial.contestant.identity, trial.stage, reach])


class JobQueue:
    """Free trials go first. Paid ones go case by case across the cells, so that what is bought can be paired.

    Once a paid trial does not fit, no later one starts, or the cheap cells would run ahead of the others.
    """

    def __init__(self, jobs: Iterable[Job], store: Store, ledger: Ledger, costs: Costs) -> None:
        self._waiting = deque(
            sorted(jobs, key=lambda job: (True, *job.pair_key) if job.is_paid else (False,))
        )
        self._store, self._ledger, self._costs = store, ledger, costs
        self._lock = threading.Lock()
        self._pair_key: tuple[int, str] | None = None
        """That of the last paid trial to start."""
        self._closed = False

    def take(self) -> tuple[Job, Admission] | None:
        """The next job, which stays next if it has to wait. One that starts has a hold in the ledger."""
        with self._lock:
            if not self._waiting:
                return None
            admission = self._admit(job := self._waiting[0])
            if admission != "wait":
                self._waiting.popleft()
            return job, admission

    def put(self, job: Job, *, first: bool = False) -> None:
        with self._lock:
            (self._waiting.appendleft if first else self._waiting.append)(job)

    def _admit(self, job: Job) -> Admission:
        trial = job.trial
        if not job.is_paid or job.replay or is_done(job, self._store):
            return "start"
        if self._closed and not job.follows:
            return "never"
        assert trial.contestant.agent
        expected, partners = self._expected(job), 0.0
        if job.pair_key != self._pair_key and not job.follows:
            paired = takewhile(lambda other: other.pair_key == job.pair_key, islice(self._waiting, 1, None))
            partners = sum(self._expected(other) or 0 for other in paired)
        admission = self._ledger.hold(
            trial.key,
            trial.condition.limits.usd if expected is None else expected,
            beside=partners,
            worst_call=trial.contestant.agent.worst_call_usd(trial.task),
            # With no cost to go by, one trial is always tried. So is a run's first, without its partners.
            alone=0 if expected is None else expected if self._pair_key is None else None,
        )
        self._closed |= admission == "never"
        self._pair_key = job.pair_key if admission == "start" else self._pair_key
        return admission

    def _expected(self, job: Job) -> float | None:
        if (whole := self._costs.expected(job.trial)) is None:
            return None
        steps = self._store.paid_steps(job.trial.key, job.redo)
        return max(
            whole - sum(step.usage.usd for step in steps if step.usage and STORED_REPLY in step.details), 0
        )


def is_done(job: Job, store: Store) -> bool:
    result = store.result(job.trial.key)
    return result is not None and result.redo >= job.redo


POLL_SECONDS = 0.1
GRACE_SECONDS = 3.0


def note_awaited(calls: int) -> None:
    log.warning(
        "Stopping. Waiting for %s in flight, to keep what is paid for. Ctrl-C now stops at once.",
        counted(calls, "model call"),
    )


@dataclass
class Progress:
    planned: int = 0
    done: int = 0
    reused: int = 0
    failed: int = 0
    unfunded: int = 0
    """Not started, as the budget was spent."""

    @property
    def settled(self) -> int:
        return self.done + self.reused + self.failed + self.unfunded


class Runner:
    def __init__(
        self,
        bench: RunContext,
        concurrency: int,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        self.bench = bench
        self.progress = Progress()
        self._concurrency = concurrency
        self._on_progress = on_progress
        self._counting = threading.Lock()
        self.costs = Costs()
        self.followers: Callable[[Job], Sequence[Job]] = lambda job: ()
        """Gives the trials that may start as soon as this one has ended."""

    def run(self, jobs: Sequence[Job], reused: int = 0) -> None:
        """Attempt each job once. If the run is stopped, `bench.stopped_by` says why."""
        self.progress.planned += len(jobs) + reused
        self.progress.reused += reused
        self.bench.store.clear_abandoned_work()
        waiting = JobQueue(jobs, self.bench.store, self.bench.ledger, self.costs)
        # Not `Thread.join`: if that is interrupted, a thread that still runs can count as ended.
        working: list[threading.Event] = []
        try:
            for _ in range(min(self._concurrency, len(jobs))):
                working.append(ended := threading.Event())
                # A daemon, so that a call that hangs cannot hold up a second Ctrl-C.
                threading.Thread(target=self._work, args=(waiting, ended), daemon=True).start()
            while not self.bench.stop.is_set() and self._wait_a_moment(working):
                pass
        except BaseException as interrupt:  # Ctrl-C, or whatever a scheduler's signal handler raises.
            self.bench.halt(interrupt)
        try:
            self._await_replies(working)
        except KeyboardInterrupt as interrupt:
            self.bench.stopped_by = interrupt
        finally:
            self.bench.awaits_replies = False
        deadline = time.monotonic() + GRACE_SECONDS
        for ended in working:
            ended.wait(max(0, deadline - time.monotonic()))
        self._on_progress(self.progress)

    def _wait_a_moment(self, working: Sequence[threading.Event]) -> bool:
        """False once every worker has ended."""
        if not (busy := [ended for ended in working if not ended.is_set()]):
            return False
        busy[0].wait(POLL_SECONDS)
        self._on_progress(self.progress)
        return True

    def _await_replies(self, working: Sequence[threading.Event]) -> None:
        ledger = self.bench.ledger
        if self.bench.awaits_replies and (count := ledger.calls_in_flight(own=True)):
            note_awaited(count)
            while ledger.calls_in_flight(own=True) and not ledger.is_abandoned:
                if not self._wait_a_moment(working):
                    return

    def _work(self, waiting: JobQueue, ended: threading.Event) -> None:
        try:
            while not self.bench.stop.is_set() and (taken := waiting.take()):
                job, admission = taken
                if admission == "never":
                    self._count("unfunded")
                elif admission == "wait" or not self._try(job, waiting):
                    self.bench.stop.wait(POLL_SECONDS)
        except Exception as fault:  # A store that cannot be written would lose every later trial too.
            self.bench.halt(fault)
        finally:
            ended.set()

    def _try(self, job: Job, waiting: JobQueue) -> bool:
        """False if another process has the trial. It is then tried again later, in case that one dies."""
        try:
            with self.bench.store.claim(job.trial.key) as won:
                if not won:
                    waiting.put(job)
                    return False
                self._count(self._settle(job))
            with self._counting:
                followers = self.followers(job)
                self.progress.planned += len(followers)
            for follower in followers:
                waiting.put(follower, first=True)
            return True
        finally:
            if job.is_paid:
                self.bench.ledger.release(job.trial.key)

    def _settle(self, job: Job) -> str:
        agent = job.trial.contestant.agent
        assert agent, "only trials of a configured agent are run"
        if is_done(job, self.bench.store):
            return "reused"
        record = self.bench.attempt(job.trial, agent, job.labels, redo=job.redo, replay=job.replay)
        self.costs.add(job.trial, record)
        return "failed" if record.outcome.status == "error" else "done"

    def _count(self, ending: str) -> None:
        with self._counting:
            setattr(self.progress, ending, getattr(self.progress, ending) + 1)
