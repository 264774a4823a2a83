"""Runs missing trials, several at once, beside any other process that shares the store."""

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from leadline.core.errors import BudgetSpent
from leadline.core.running.attempts import RunContext
from leadline.core.trials import Trial

POLL_SECONDS = 0.1
GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Job:
    trial: Trial
    labels: Mapping[str, str]
    follows: bool = False
    """It takes an earlier trial's output."""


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

    def run(self, jobs: Sequence[Job], reused: int = 0) -> None:
        """Attempt each job once. If the run is stopped, `bench.stopped_by` says why."""
        self.progress.planned += len(jobs) + reused
        self.progress.reused += reused
        self.bench.store.clear_abandoned_work()
        waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        for job in jobs:
            waiting.put(job)
        # Daemon threads, so that a call that hangs cannot hold up Ctrl-C. The ledger shows it as unsettled.
        workers = [
            threading.Thread(target=self._work, args=(waiting,), daemon=True)
            for _ in range(min(self._concurrency, len(jobs)))
        ]
        try:
            for worker in workers:
                worker.start()
            while not self.bench.stop.is_set() and (alive := [each for each in workers if each.is_alive()]):
                alive[0].join(POLL_SECONDS)
                self._on_progress(self.progress)
        except BaseException as interrupt:  # Ctrl-C, or whatever a scheduler's signal handler raises.
            self.bench.halt(interrupt)
        deadline = time.monotonic() + GRACE_SECONDS
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join(max(0, deadline - time.monotonic()))
        self._on_progress(self.progress)

    def _work(self, waiting: "queue.SimpleQueue[Job]") -> None:
        while not self.bench.stop.is_set():
            try:
                job = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                with self.bench.store.claim(job.trial.key) as won:
                    if won:
                        self._count(self._settle(job))
            except Exception as fault:  # A store that cannot be written would lose every later trial too.
                self.bench.halt(fault)
                return
            if not won:
                # Another process has it. Come back later, in case that one dies.
                waiting.put(job)
                self.bench.stop.wait(POLL_SECONDS)

    def _settle(self, job: Job) -> str:
        agent = job.trial.contestant.agent
        assert agent, "only trials of a configured agent are run"
        if self.bench.store.result(job.trial.key):
            return "reused"
        if agent.costs_money():
            try:
                self.bench.ledger.require_funds()
            except BudgetSpent:
                return "unfunded"
        record = self.bench.attempt(job.trial, agent, job.labels)
        return "failed" if record.outcome.status == "error" else "done"

    def _count(self, ending: str) -> None:
        with self._counting:
            setattr(self.progress, ending, getattr(self.progress, ending) + 1)
