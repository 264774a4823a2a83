"""A cell's trials in one file, for DVC to pin and share. `docs/formats.md` describes it."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterable
from pathlib import Path
from typing import IO

from leadline.core.agents import is_offline
from leadline.core.cells import Cell
from leadline.core.disk.files import replacing
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.core.records import Record
from leadline.core.results import Result
from leadline.core.storage.cell_notes import remember
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store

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


def write_pack(path: Path, cell: Cell, results: Iterable[Result], store: Store) -> None:
    """The same trials always give the same bytes. Errors are left out, as they will be tried again."""
    records = {
        stage.record.key: _timeless(stage.record) if is_offline(stage.trial.contestant.role) else stage.record
        for result in results
        for stage in result.stages
        if stage.record and stage.complete
    }
    digests = {digest for record in records.values() for digest in record.outcome.files.values()}
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as pack:
        pack.writestr(_entry("cell.json"), json.dumps(cell.to_json(), sort_keys=True))
        for key in sorted(records):
            pack.writestr(_entry(f"trials/{key}.json"), records[key].model_dump_json(exclude_defaults=True))
        for digest in sorted(digests):
            entry = _entry(f"files/{digest}")
            with store.file(digest).open("rb") as source, pack.open(entry, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)


def restore_packs(project: Project, study: str) -> None:
    """`dvc pull` and `git pull` bring packs, and leave the store to us."""
    for pack in sorted([*project.packs(study).glob("*.zip"), *project.imported(study).glob("*.zip")]):
        restore_pack(pack, pack, project.store)


def restore_pack(
    file: Path | IO[bytes], where: object, store: Store, keys: Container[str] | None = None
) -> int:
    """Copy the trials that the store lacks (all, or those in `keys`), and return their number."""
    try:
        with zipfile.ZipFile(file) as pack:
            _require_sound_index(pack)
            cell = Cell.from_json(pack.read("cell.json"), where)
            held = [Path(name).stem for name in pack.namelist() if name.startswith("trials/")]
            restored = sum(_restore(pack, key, store) for key in held if keys is None or key in keys)
    except DAMAGE as damage:
        raise InputError(f"{where} is damaged ({damage}). Delete it, then run `dvc pull`.") from None
    if restored:
        remember(store, cell)
    return restored


def _require_sound_index(pack: zipfile.ZipFile) -> None:
    """A zip's index has no checksum, and a trial that dropped out of it would be bought again."""
    for entry in pack.infolist():
        if entry.comment or entry.header_offset < 0:
            raise ValueError("its index is garbled")
        pack.open(entry).close()  # Compares the name with the entry's own copy of it.


def _restore(pack: zipfile.ZipFile, key: str, store: Store) -> bool:
    stored = store.result(key)
    if stored and all(store.has_file(digest) for digest in stored.outcome.files.values()):
        return False
    record = Record.model_validate_json(pack.read(f"trials/{key}.json"))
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
        store.save(record)
    return True


def _timeless(record: Record) -> Record:
    """Without what differs between machines, so that a fresh clone gives the pinned hash again."""
    steps = tuple(step.model_copy(update={"at": None}) for step in record.outcome.transcript)
    outcome = record.outcome.model_copy(update={"seconds": None, "transcript": steps})
    return record.model_copy(update={"outcome": outcome, "started": None, "environment": {}, "labels": {}})


def _entry(name: str) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)  # Dated 1980, whenever it is written.
    entry.compress_type = zipfile.ZIP_DEFLATED
    return entry
