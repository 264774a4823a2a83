"""The record of every attempt, and notes of the cells that were asked for."""

import hashlib
import json
import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from leadline.core.cells import Cell, file_name
from leadline.core.conditions import Mount
from leadline.core.disk.files import (
    copy_files,
    locked,
    remove_folder,
    replacing,
    write_atomically,
    write_json,
)
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json
from leadline.core.records import STORE_FORMAT, Json, Record, Step, StoredSteps, require_known_format

log = logging.getLogger(__name__)


RESULT = "result.jsonl"
LONG_RECORD_BYTES = 16_000


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.ledgers = root / "ledgers"
        self._work = root / "work"

    def result(self, key: str) -> Record | None:
        """The attempt that is scored: one that finished or reached a limit. No attempt ever changes."""
        return next(iter(self.results(key)), None)

    def results(self, key: str) -> list[Record]:
        """The scored attempt, then any that a redo replaced or that another clone also paid for."""
        found = list(filter(None, (self._read(path, key) for path in self._files(key, "result"))))
        last_price = {record.precedence: record.repriced for record in sorted(found, key=_pricing)}
        current = [record for record in found if record.repriced == last_price[record.precedence]]
        return sorted(current, key=lambda record: record.precedence)

    def latest(self, key: str) -> Record | None:
        """The result, or else the last attempt that ended in an error."""
        return self.result(key) or self.last_error(key)

    def last_error(self, key: str) -> Record | None:
        return next(
            filter(None, (self._read(path, key) for path in reversed(self._files(key, "error")))), None
        )

    def keys(self, prefix: str = "") -> list[str]:
        return sorted(path.name for path in self.root.glob(f"trials/{prefix[:2]}*/{prefix}*"))

    def state(self, keys: Iterable[str]) -> str:
        """A hash of these trials' attempts. It is far quicker than parsing them."""
        found = {}
        for key in keys:
            for path in self._files(key, ("result", "error")):
                with suppress(FileNotFoundError):  # A damaged one may just have been set aside.
                    found[f"{key}/{path.name}"] = hashlib.sha256(path.read_bytes()).hexdigest()
        return hash_json(found)

    def damaged(self) -> list[Path]:
        paths = {key: self.folder(key) / RESULT for key in self.keys()}
        return [path for key, path in paths.items() if path.exists() and not self.result(key)]

    def folder(self, key: str) -> Path:
        return self.root / "trials" / key[:2] / key

    @contextmanager
    def claim(self, key: str, *, wait: bool = False) -> Iterator[bool]:
        """Hold the key's lock, and yield whether it was won. The system frees it if the process dies."""
        with locked(self.folder(key) / "lock", wait=wait) as won:
            yield won

    @contextmanager
    def attempt(
        self, key: str, *, redo: int = 0, afresh: bool = False
    ) -> Iterator[tuple[Path, Callable[[Step], None]]]:
        """Yield an empty work folder, and a function that saves each step. Needs the key's lock.

        `afresh` marks the steps of earlier attempts as no use to go on from.
        """
        work = self._work / f"{key}.{uuid.uuid4().hex[:8]}"
        work.mkdir(parents=True)
        try:
            with self._next(key, "steps").open("x", encoding="utf-8", buffering=1) as journal:

                def save_step(step: Step) -> None:
                    journal.write(step.model_dump_json(exclude_defaults=True) + "\n")

                journal.write(json.dumps({"format": STORE_FORMAT, "redo": redo, "afresh": afresh}) + "\n")
                yield work, save_step
        finally:
            remove_folder(work)

    def save(self, record: Record) -> None:
        """Add an attempt, unless the trial has a result that it is not a redo of. Needs the key's lock."""
        stored = self.result(record.key)
        if record.outcome.status == "error" or not stored or stored.redo < record.redo:
            self.add(record)

    def add(self, record: Record) -> None:
        """Add an attempt beside any others. Needs the key's lock."""
        self._clear_torn_writes(record.key)
        if not record.is_result:
            path = self._next(record.key, "error")
        elif self.result(record.key):
            path = self._next(record.key, "result")
        elif (path := self.folder(record.key) / RESULT).exists():
            path.rename(self._next(record.key, "damaged"))
        body = record.model_dump_json(exclude_defaults=True).encode()
        header = json.dumps({"format": STORE_FORMAT, "sha256": hashlib.sha256(body).hexdigest()})
        write_atomically(path, header.encode() + b"\n" + body + b"\n")

    def partial_transcript(self, key: str) -> list[Step]:
        """The steps of the last attempt, which survive even if it was killed."""
        return next((_journal(path)[1] for path in reversed(self._files(key, "steps"))), [])

    def paid_steps(self, key: str, redo: int = 0) -> list[Step]:
        """The steps of the attempt that got furthest, which the next one can go on from."""
        last = self.result(key) if redo else None
        furthest = list(last.outcome.transcript) if last and last.is_reopened else []
        for header, steps in map(_journal, self._files(key, "steps")):
            if header.get("redo", 0) == redo and (header.get("afresh") or _reach(steps) >= _reach(furthest)):
                furthest = steps
        return furthest

    def clear_abandoned_work(self) -> None:
        for folder in self._work.glob("*.*"):
            with self.claim(folder.stem) as abandoned:
                if abandoned:
                    self._clear_torn_writes(folder.stem)
                    remove_folder(folder)

    def keep_file(self, source: Path) -> str:
        digest = hash_file(source)
        if not self.has_file(digest):
            with replacing(self._file_path(digest)) as scratch:
                shutil.copyfile(source, scratch)
        return digest

    def has_file(self, digest: str) -> bool:
        path = self._file_path(digest)
        return path.is_file() and hash_file(path) == digest

    def file(self, digest: str) -> Path:
        """An output file, checked against its hash."""
        if not self.has_file(digest):
            raise InputError(
                f"{self._file_path(digest)}, a trial's output, is missing or has changed. "
                "Restore it from a backup, or with `dvc pull`."
            )
        return self._file_path(digest)

    def mount(self, name: str, files: Mapping[str, str], cache: Path) -> Mount:
        """One trial's output files (name to sha256) as another's mount."""

        def copy(folder: Path) -> None:
            copy_files({relative: self.file(digest) for relative, digest in files.items()}, folder)

        return Mount(name, hash_json(dict(files)), cache, copy)

    def _clear_torn_writes(self, key: str) -> None:
        for scratch in self.folder(key).glob(".*.part"):
            scratch.unlink()

    def _file_path(self, digest: str) -> Path:
        return self.root / "files" / digest[:2] / digest

    def _files(self, key: str, kind: str | tuple[str, ...]) -> list[Path]:
        # Every planned trial is looked up, and making a Path takes longer than listing its folder.
        folder = f"{self.root}/trials/{key[:2]}/{key}"
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208
        except FileNotFoundError:
            return []
        return [Path(folder, name) for name in names if name.startswith(kind) and name.endswith(".jsonl")]

    def _next(self, key: str, kind: str) -> Path:
        numbers = [int(path.stem.split("-")[1]) for path in self._files(key, f"{kind}-")]
        return self.folder(key) / f"{kind}-{max(numbers, default=0) + 1:04}.jsonl"

    def _read(self, path: Path, key: str) -> Record | None:
        """A long transcript is left on the disk, so that one that nobody reads takes no memory."""
        record = self._read_whole(path, key)
        if not record or path.stat().st_size < LONG_RECORD_BYTES:
            return record
        _ = record.outcome.answered_by  # Cached now, so that the transcript need not be read again for it.
        steps = StoredSteps(partial(self._transcript, path, key), len(record.outcome.transcript))
        return record.model_copy(update={"outcome": record.outcome.model_copy(update={"transcript": steps})})

    def _transcript(self, path: Path, key: str) -> tuple[Step, ...]:
        if not (record := self._read_whole(path, key)):
            raise InputError(f"{path} has gone or changed since it was read. Run the command again.")
        return record.outcome.transcript

    def _read_whole(self, path: Path, key: str) -> Record | None:
        try:
            first_line, _, body = path.read_bytes().partition(b"\n")
            header = json.loads(first_line)
            require_known_format(path, header["format"], STORE_FORMAT)
            if hashlib.sha256(body.rstrip(b"\n")).hexdigest() == header["sha256"]:
                record = Record.model_validate_json(body)
                if record.key == key:
                    return record
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            pass
        log.warning("%s is damaged, and does not count as done. It is kept for inspection.", path)
        return None


def _pricing(record: Record) -> int:
    return record.repriced


def _journal(path: Path) -> tuple[Json, list[Step]]:
    header: Json = {}
    steps = []
    first, *lines = path.read_bytes().split(b"\n")
    with suppress(ValueError, TypeError):  # A kill may have torn the last line.
        header = dict(json.loads(first))
        for line in lines:
            steps.append(Step.model_validate_json(line))
    return header, steps


def _reach(steps: Sequence[Step]) -> int:
    return sum(step.kind != "note" for step in steps)


def remember(store: Store, cell: Cell) -> None:
    """Note that this cell was asked for, so that its trials can be found without its configuration."""
    stored = cell.to_json()
    write_json(path := _folder(store, cell.study) / f"{hash_json(stored)}.json", stored)
    with suppress(PermissionError):  # In a shared store, another user may just have replaced it.
        os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's clock is too coarse to order notes.


def remembered(store: Store, study: str) -> Iterator[Cell]:
    """Every cell that was asked for, the latest first."""
    for path in sorted(_folder(store, study).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        try:
            yield Cell.from_json(path.read_bytes(), path)
        except (ValueError, KeyError, TypeError, AttributeError):
            log.warning("%s is damaged. Its trials are safe: repeat their `leadline run` to list them.", path)


def remembered_studies(store: Store) -> list[str]:
    return sorted(folder.name for folder in store.root.glob("cells/*/"))


def _folder(store: Store, study: str) -> Path:
    return store.root / "cells" / file_name(study)
