"""The ledger that holds one command, with all its sweep's jobs, to `max_usd`."""

import fcntl
import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, Field, ValidationError

from leadline.core.errors import BudgetSpent
from leadline.core.records import Json, require_known_format
from leadline.core.storage.store import Store

LEDGER_FORMAT = 1

log = logging.getLogger(__name__)


class _Entry(BaseModel):
    format: int
    call: str = ""
    usd: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    final: bool = False


@dataclass(frozen=True)
class Spend:
    usd: float = 0.0
    unsettled_calls: int = 0
    """Calls that are in flight or were cut off. The provider may bill more for them than `usd` shows."""


class Ledger:
    """An append-only file of calls. Each is entered before it is made, so that a crash cannot hide it."""

    def __init__(self, path: Path, max_usd: float) -> None:
        self.path = path
        self.max_usd = max_usd
        self._threads = threading.Lock()
        self._read_to = 0
        self._usd = 0.0
        self._unsettled: set[str] = set()

    @classmethod
    def open(cls, store: Store, max_usd: float) -> "Ledger":
        """Start a new ledger in the store."""
        return cls(cls.new_path(store.ledgers), max_usd)

    @staticmethod
    def new_path(folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:8]}.jsonl"

    def enter(self, key: str) -> str:
        call = uuid.uuid4().hex
        with self._locked() as file:
            self._catch_up()
            if self._usd >= self.max_usd:
                raise self._spent()
            _append(file, {"call": call, "trial": key})
        return call

    def settle(self, call: str, usd: float, *, final: bool = True) -> None:
        """Charge a call. If its bill is known only in part, `final=False` leaves it unsettled."""
        with self._locked() as file:
            _append(file, {"call": call, "usd": usd, "final": final})

    def require_funds(self) -> None:
        if self.spend().usd >= self.max_usd:
            raise self._spent()

    def spend(self) -> Spend:
        with self._threads:
            self._catch_up()
            return Spend(self._usd, len(self._unsettled))

    def _spent(self) -> BudgetSpent:
        return BudgetSpent(f"The run's budget of max_usd={self.max_usd:g} is spent.")

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """Twice for each model call, where `filelock` would take a tenth of a run's own CPU time."""
        with self._threads, self.path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield file
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough if another thread has just forked.

    def _catch_up(self) -> None:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self._read_to)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._read_to += len(lines) + len(newline)
        for line in filter(None, lines.split(b"\n")):
            try:
                entry = _Entry.model_validate_json(line)
            except ValidationError:
                # If it is only torn, an entry's call was never made, and a settlement's stays unsettled.
                log.warning("%s has a damaged line, so more may have been spent than it shows.", self.path)
                continue
            require_known_format(self.path, entry.format, LEDGER_FORMAT)
            self._usd += entry.usd
            if entry.final:
                self._unsettled.discard(entry.call)
            else:
                self._unsettled.add(entry.call)


def _append(file: BinaryIO, entry: Json) -> None:
    # The leading newline ends any line that a crash or a full disk left torn.
    file.write(b"\n" + json.dumps({"format": LEDGER_FORMAT, **entry}).encode() + b"\n")
    file.flush()
    os.fsync(file.fileno())


def lifetime_spend(folder: Path) -> Spend:
    spends = [Ledger(path, 0).spend() for path in folder.glob("*.jsonl")]
    return Spend(sum(spend.usd for spend in spends), sum(spend.unsettled_calls for spend in spends))
