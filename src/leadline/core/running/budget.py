"""The ledger that holds one command, with all its processes, to `max_usd`."""

import json
import logging
import math
import os
import socket
import threading
import time
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import psutil
from pydantic import BaseModel, Field, ValidationError

from leadline.core.disk.files import locked
from leadline.core.errors import BudgetSpent, InputError, RunStopped
from leadline.core.hashing import hash_json
from leadline.core.records import require_known_format
from leadline.core.storage.store import Store

log = logging.getLogger(__name__)


LOCAL_LOCKS = {"localflock", "nolock", "local_lock=flock", "local_lock=all"}
"""The mount options of Lustre and NFS under which `flock` succeeds, but binds one machine only."""


class Presence:
    """Each process holds a lock in one folder for as long as it lives, also across a cluster's machines."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = ""

    def name(self) -> str:
        if not self._name:
            name, held = uuid.uuid4().hex[:12], ExitStack()
            held.enter_context(locked(self._folder / name))
            weakref.finalize(self, _leave, held, self._folder / name)
            self._name = name
        return self._name

    def is_live(self, name: str) -> bool:
        if name == self._name or not (name.isalnum() and (self._folder / name).exists()):
            return bool(name) and name == self._name
        with locked(self._folder / name, wait=False) as free:
            return not free


def _leave(held: ExitStack, path: Path) -> None:
    with suppress(OSError):
        held.close()
        path.unlink()


def require_shared_locks(folder: Path) -> None:
    mounts = [
        each for each in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(each.mountpoint)
    ]
    # Of two mounts at one place, as under an automounter, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    if mount and (options := LOCAL_LOCKS.intersection(mount.opts.split(","))):
        raise InputError(
            f"{mount.mountpoint} is mounted with {min(options)}, so jobs on two nodes could buy the same "
            "trial or pass max_usd. Move the project to a file system with shared locks, or run one job."
        )


def pipeline_name() -> str | None:
    """A name for the DVC command that this process is a stage of, which all its stages share."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents() if "DVC_STAGE" in os.environ else ():
            if "DVC_STAGE" not in parent.environ():
                started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(parent.create_time()))
                return f"{started}-dvc-{hash_json([socket.gethostname(), parent.pid])[:8]}"
    return None


LEDGER_FORMAT = 1
POLL_SECONDS = 0.02
NOISE = 1e-9

Admission = Literal["start", "wait", "never"]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Entry(BaseModel):
    format: int
    call: str = ""
    usd: Dollars = 0.0
    final: bool = False
    trial: str = ""
    by: str = ""
    """The process that made it."""
    reserved: Dollars | None = None
    stated: bool = False
    """`reserved` is the call's worst case, and not a guess from earlier calls."""
    hold: Dollars | None = None
    """What a trial that starts is expected to cost. 0 ends its hold."""


@dataclass(frozen=True)
class Spend:
    usd: float = 0.0
    unsettled_calls: int = 0
    """Calls that are in flight or were cut off. The provider may bill more for them than `usd` shows."""


class Ledger:
    """An append-only file of calls. Each one's worst case is reserved before it is made."""

    def __init__(self, path: Path, max_usd: float) -> None:
        self.path = path
        self.max_usd = max_usd
        self.needed_usd = 0.0
        """The `max_usd` that the first call or trial to be refused would have needed."""
        self._threads = threading.RLock()
        self._read_to: dict[Path, int] = {}
        self._usd = 0.0
        self._unsettled: dict[str, float] = {}
        """By call, what the provider may still bill."""
        self._in_flight: dict[str, _Entry] = {}
        self._holds: dict[tuple[str, str], float] = {}
        """By process and trial. They are not spending, so they have a file of their own."""
        self._holds_path = path.with_suffix(".holds")
        self._closed_path = path.with_suffix(".closed")
        self._abandoned_path = path.with_suffix(".abandoned")
        self._spent_on: dict[tuple[str, str], float] = defaultdict(float)
        self._least_reserved = {True: 0.0, False: 0.0}
        """The costliest call that passed its reservation, by whether it had a worst case."""
        self._worst_call = 0.0
        self._callers: dict[str, int] = {}
        self._presence = Presence(path.parent / "live")

    @classmethod
    def open(cls, store: Store, max_usd: float) -> "Ledger":
        """Start a new ledger in the store, or join that of the `dvc repro` that this process is part of."""
        if pipeline := pipeline_name():
            return cls(store.ledgers / f"{pipeline}.jsonl", max_usd)
        return cls(cls.new_path(store.ledgers), max_usd)

    @staticmethod
    def new_path(folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:8]}.jsonl"

    def enter(
        self, key: str, worst_usd: float | None = None, wait: Callable[[float], object] = time.sleep
    ) -> str:
        """Reserve a call's worst case, and wait while calls in flight may still free room for it.

        A call with no worst case reserves as much as the costliest such call so far, and is refused only once
        the budget is spent.

        Raises:
            BudgetSpent: There is no room, and none will be freed.
            RunStopped: The command that launched this job was interrupted.
        """
        call, stated = uuid.uuid4().hex, worst_usd is not None
        while True:
            with self._locked():
                if self._closed_path.exists():
                    raise RunStopped("The run was stopped.")
                reserved = max(worst_usd or 0, self._least_reserved[stated])
                others = [
                    each for each in self._live_calls() if self._callers.get(each) != threading.get_ident()
                ]
                freeable = sum(self._unsettled[each] for each in others)
                committed = self._usd + sum(self._unsettled.values())
                if committed - freeable + (reserved if stated else 2 * NOISE) > self.max_usd + NOISE:
                    raise self._spent(committed - freeable + reserved)
                if not others or committed + reserved <= self.max_usd + NOISE:
                    self._callers[call] = threading.get_ident()
                    entry = {"call": call, "trial": key, "reserved": reserved, "stated": stated}
                    self._append({**entry, "by": self._presence.name()})
                    break
            wait(POLL_SECONDS)
        # Only a reservation must outlast a power cut: a lost settlement leaves its call unsettled.
        with self.path.open("ab", buffering=0) as file:
            os.fsync(file.fileno())
        return call

    def settle(self, call: str, usd: float, *, final: bool = True) -> None:
        """Charge a call. With `final=False` its bill is known only in part, and the rest stays reserved."""
        with self._locked():
            self._append({"call": call, "usd": usd, "final": final})

    def hold(
        self, key: str, usd: float, *, beside: float = 0, worst_call: float = 0, alone: float | None = None
    ) -> Admission:
        """Set aside what a trial is expected to cost, if the money left would finish it and those under way.

        Args:
            beside: What must be left for the trials that it will be paired with.
            worst_call: Room for the reservation of its last call.
            alone: What is enough in place of `usd` and `beside`, if no other trial is under way.
        """
        with self._locked():
            live = set(self._live_calls())
            lost = sum(owed for call, owed in self._unsettled.items() if call not in live)
            held = [
                max(whole - self._spent_on[own], 0)
                for own, whole in self._holds.items()
                if self._presence.is_live(own[0])
            ]
            wanted = usd + beside if held or alone is None else alone
            needed = self._usd + lost + sum(held) + wanted + max(worst_call, self._worst_call)
            if needed <= self.max_usd + NOISE and self._usd + lost < self.max_usd:
                self._append({"trial": key, "hold": max(usd, NOISE), "by": self._presence.name()})
                return "start"
            if held:
                return "wait"
            self.needed_usd = self.needed_usd or needed
            return "never"

    def release(self, key: str) -> None:
        """End this process's hold for a trial."""
        with self._locked():
            self._append({"trial": key, "hold": 0, "by": self._presence.name()})

    def calls_in_flight(self, *, own: bool = False) -> int:
        """Those of every live process, or of this one alone."""
        with self._threads:
            self._catch_up()
            return len(self._callers if own else self._live_calls())

    def close(self) -> None:
        """Refuse every further call, in whichever process."""
        with self._locked():
            self._closed_path.touch()

    def abandon(self) -> None:
        """Tell every process to wait no longer for its calls in flight."""
        self._abandoned_path.touch()

    @property
    def is_abandoned(self) -> bool:
        return self._abandoned_path.exists()

    def spend(self) -> Spend:
        with self._threads:
            self._catch_up()
            return Spend(self._usd, len(self._unsettled))

    def _spent(self, needed: float) -> BudgetSpent:
        self.needed_usd = self.needed_usd or needed
        cure = f" Its next call needs max_usd={rounded_up(needed):g}." if needed > self.max_usd else ""
        return BudgetSpent(f"The run's budget of max_usd={self.max_usd:g} is spent.{cure}")

    def _live_calls(self) -> list[str]:
        """A dead process's calls are never settled, so their reservations are never freed."""
        makers = {by for by in {each.by for each in self._in_flight.values()} if self._presence.is_live(by)}
        return [call for call, each in self._in_flight.items() if each.by in makers]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._threads, locked(self.path):
            self._catch_up()
            yield

    def _append(self, entry: Mapping[str, object]) -> None:
        with (self._holds_path if "hold" in entry else self.path).open("ab", buffering=2**12) as file:
            # The leading newline ends any line that a crash or a full disk left torn.
            file.write(b"\n" + json.dumps({"format": LEDGER_FORMAT, **entry}).encode() + b"\n")

    def _catch_up(self) -> None:
        for path in (self.path, self._holds_path):
            with suppress(FileNotFoundError):
                self._read(path)

    def _read(self, path: Path) -> None:
        start, descriptor = self._read_to.get(path, 0), os.open(path, os.O_RDONLY)
        try:
            news = os.pread(descriptor, max(0, os.fstat(descriptor).st_size - start), start)
        finally:
            os.close(descriptor)
        lines, newline, _ = news.rpartition(b"\n")
        self._read_to[path] = start + len(lines) + len(newline)
        for line in filter(None, lines.split(b"\n")):
            try:
                entry = _Entry.model_validate_json(line)
            except ValidationError:
                # If it is only torn, an entry's call was never made, and a settlement's stays unsettled.
                log.warning("%s has a damaged line, so more may have been spent than it shows.", self.path)
                continue
            require_known_format(self.path, entry.format, LEDGER_FORMAT)
            self._take(entry)

    def _take(self, entry: _Entry) -> None:
        if entry.hold:
            self._holds[entry.by, entry.trial] = entry.hold
        elif entry.hold is not None:
            self._holds.pop((entry.by, entry.trial), None)
        elif entry.trial:
            self._in_flight[entry.call], self._unsettled[entry.call] = entry, entry.reserved or 0
            self._worst_call = (
                max(self._worst_call, entry.reserved or 0) if entry.stated else self._worst_call
            )
        else:
            self._charge(entry)

    def _charge(self, bill: _Entry) -> None:
        self._usd += bill.usd
        self._callers.pop(bill.call, None)
        owed = self._unsettled.pop(bill.call, 0) - bill.usd
        if not bill.final:
            self._unsettled[bill.call] = max(owed, 0)
        if call := self._in_flight.pop(bill.call, None):
            if owed < 0:
                self._least_reserved[call.stated] = max(self._least_reserved[call.stated], bill.usd)
            self._spent_on[call.by, call.trial] += bill.usd


def rounded_up(usd: float) -> float:
    return math.ceil(100 * usd - NOISE) / 100


def lifetime_spend(folder: Path) -> Spend:
    spends = [Ledger(path, 0).spend() for path in folder.glob("*.jsonl")]
    return Spend(sum(spend.usd for spend in spends), sum(spend.unsettled_calls for spend in spends))
