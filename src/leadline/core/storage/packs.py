"""A cell's trials in one file, for DVC to pin and share. `docs/formats.md` describes it."""

import glob
import json
import logging
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from leadline.core.agents import is_offline
from leadline.core.cells import Cell, file_name
from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.disk.files import replacing, scratch_prefix
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import hash_file, hash_json
from leadline.core.records import Record
from leadline.core.results import Result
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store, remember
from leadline.core.storage.suspects import Round, confirming_repeat, keep_round, repeats_of, stored_rounds

_RESULT = re.compile(r"(?:trials|others)/([^/.]*)")
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
)

log = logging.getLogger(__name__)


def write_pack(path: Path, cell: Cell, results: Iterable[Result], store: Store) -> None:
    """The same trials always give the same bytes. Errors are left out, as they will be tried again."""
    records = [
        _timeless(record) if is_offline(stage.trial.contestant.role) else record
        for result in results
        for stage in result.stages
        if stage.record and stage.complete
        for record in (stage.record, *stage.others)
    ]
    write_records(path, [cell], records, store)


def write_records(path: Path, cells: Sequence[Cell], records: Iterable[Record], store: Store) -> None:
    """A pack of these results, with the notes of one or more cells that they may belong to."""
    texts = {}
    for number, cell in enumerate(cells):
        texts[f"cells/{number}.json" if number else "cell.json"] = json.dumps(cell.to_json(), sort_keys=True)
    by_key = grouped(records, lambda record: record.key)
    # Confirming trials are evidence only with the suspects that were fixed before them.
    repeats = set(filter(None, (confirming_repeat(same[0]) for same in by_key.values())))
    for chosen in stored_rounds(store) if repeats else ():
        if not repeats.isdisjoint(repeats_of(chosen.sides)):
            texts[f"suspects/{chosen.name}"] = chosen.model_dump_json()
    for key in sorted(by_key):
        distinct = {record.precedence: record for record in by_key[key]}
        for number, rank in enumerate(sorted(distinct)):
            name = f"others/{key}/{number}.json" if number else f"trials/{key}.json"
            texts[name] = distinct[rank].model_dump_json(exclude_defaults=True)
    digests = {digest for same in by_key.values() for each in same for digest in each.outcome.files.values()}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as pack:
        for name, text in texts.items():
            pack.writestr(_entry(name), text)
        for digest in sorted(digests):
            entry = _entry(f"files/{digest}")
            with store.file(digest).open("rb") as source, pack.open(entry, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)


def restore_packs(project: Project, study: str) -> None:
    """`dvc pull` and `git pull` bring packs, and leave the store to us."""
    others = project.packs(study).parent.glob(f"*/other+{glob.escape(file_name(study))}+*.zip")
    for pack in sorted(
        {*project.packs(study).glob("*.zip"), *project.imported(study).glob("*.zip"), *others}
    ):
        _restore_if_new(pack, project)


@dataclass(frozen=True)
class _Restored:
    """A pack that the store was seen to hold in full."""

    keys: list[str]
    state: str


def _restore_if_new(path: Path, project: Project) -> None:
    """Every release has packs of its own, so one is read again only if it or its trials have changed."""
    store, digest = project.store, hash_file(path)

    def state(keys: list[str]) -> str:
        return hash_json([digest, store.state(keys)])

    note = project.cache / "packs" / f"{hash_json(path.relative_to(project.root).as_posix())}.json"
    if (last := read_cached(note, _Restored)) and last.state == state(last.keys):
        return
    restore_pack(path, path, store)
    with zipfile.ZipFile(path) as pack:
        names = pack.namelist()
    if not any(name.startswith(("files/", "suspects/")) for name in names):  # The state covers neither.
        keys = sorted({found[1] for name in names if (found := _RESULT.match(name))})
        with suppress(OSError):  # A project that cannot be written to can still be read.
            write_cached(note, _Restored, _Restored(keys, state(keys)))


def restore_pack(
    file: Path | IO[bytes], where: object, store: Store, keys: Container[str] | None = None
) -> int:
    """Copy the trials that the store lacks (all, or those in `keys`), and return their number."""
    try:
        with zipfile.ZipFile(file) as pack:
            _require_sound_index(pack)
            notes = ["cell.json", *(name for name in pack.namelist() if name.startswith("cells/"))]
            cells = [Cell.from_json(pack.read(name), where) for name in notes]
            for name in (name for name in pack.namelist() if name.startswith("suspects/")):
                keep_round(store, Round.parse(pack.read(name), where))
            held = {name: found[1] for name in pack.namelist() if (found := _RESULT.match(name))}
            restored = len(
                {
                    key
                    for name, key in held.items()
                    if (keys is None or key in keys) and _restore(pack, name, key, store)
                }
            )
    except DAMAGE as damage:
        raise InputError(f"{where} is damaged ({damage}). Delete it, then run `dvc pull`.") from None
    for cell in cells if restored else ():
        remember(store, cell)
    return restored


def _require_sound_index(pack: zipfile.ZipFile) -> None:
    """A zip's index has no checksum, and a trial that dropped out of it would be bought again."""
    for entry in pack.infolist():
        if entry.comment or entry.header_offset < 0:
            raise ValueError("its index is garbled")
        pack.open(entry).close()  # Compares the name with the entry's own copy of it.


def _restore(pack: zipfile.ZipFile, name: str, key: str, store: Store) -> bool:
    record, stored = Record.model_validate_json(pack.read(name)), store.results(key)
    if (same := next(filter(record.repeats, stored), None)) and all(
        map(store.has_file, same.outcome.files.values())
    ):
        return False
    if not key == record.key == hash_json(record.keyed):
        raise ValueError(f"trial {key} does not match its key")
    for digest in record.outcome.files.values():
        with (
            tempfile.NamedTemporaryFile(prefix=scratch_prefix()) as scratch,
            pack.open(f"files/{digest}") as source,
        ):
            shutil.copyfileobj(source, scratch)
            scratch.flush()
            if store.keep_file(Path(scratch.name)) != digest:
                raise ValueError(f"file {digest} does not match its hash")
    with store.claim(key, wait=True):
        if not any(map(record.repeats, stored := store.results(key))):
            store.add(record)
    if not same and any(each.redo == record.redo for each in stored):
        log.warning("Two clones paid for trial %s. Both results are kept, and the first is scored.", key[:12])
    return True


def _timeless(record: Record) -> Record:
    """Without what differs between machines, so that a fresh clone gives the pinned hash again."""
    steps = tuple(step.model_copy(update={"at": None}) for step in record.outcome.transcript)
    outcome = record.outcome.model_copy(update={"seconds": None, "transcript": steps})
    return record.model_copy(
        update={
            "outcome": outcome,
            "started": None,
            "environment": {"redo": record.redo} if record.redo else {},
            "labels": {},
        }
    )


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # A fixed date, so that the bytes repeat.
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry
