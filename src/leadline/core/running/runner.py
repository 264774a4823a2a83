"""Runs missing trials, several at once, beside any other process that shares the store."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from leadline.core.phrases import counted
from leadline.core.running.attempts import RunContext
from leadline.core.running.queues import Costs, Job, JobQueue, is_done

POLL_SECONDS = 0.1
GRACE_SECONDS = 3.0

log = logging.getLogger(__name__)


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
