"""The order in which trials start, and whether the money left allows the next one."""

import threading
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from leadline.core.hashing import hash_json
from leadline.core.records import STORED_REPLY, Record
from leadline.core.running.budget import Admission, Ledger
from leadline.core.running.workspace import ReusableSteps
from leadline.core.storage.store import Store
from leadline.core.trials import Trial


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
    def pairing(self) -> tuple[int, str]:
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
        self._waiting = deque(sorted(jobs, key=lambda job: (True, *job.pairing) if job.is_paid else (False,)))
        self._store, self._ledger, self._costs = store, ledger, costs
        self._lock = threading.Lock()
        self._pairing: tuple[int, str] | None = None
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
        if job.pairing != self._pairing and not job.follows:
            paired = takewhile(lambda other: other.pairing == job.pairing, islice(self._waiting, 1, None))
            partners = sum(self._expected(other) or 0 for other in paired)
        admission = self._ledger.hold(
            trial.key,
            trial.condition.limits.usd if expected is None else expected,
            beside=partners,
            worst_call=trial.contestant.agent.worst_call_usd(trial.task),
            # With no cost to go by, one trial is always tried. So is a run's first, without its partners.
            alone=0 if expected is None else expected if self._pairing is None else None,
        )
        self._closed |= admission == "never"
        self._pairing = job.pairing if admission == "start" else self._pairing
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
