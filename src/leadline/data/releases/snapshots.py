"""A release as it was when it was listed: a small manifest, and the objects that it names."""

import gzip
import shutil
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import copy_files, scratch_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, require_readable
from leadline.data.checksums import remembered_hash
from leadline.data.croissant import RECORD
from leadline.data.notes import Note, summary
from leadline.data.releases.extracts import WHOLE, Extract
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.objects import Objects
from leadline.data.releases.opening import Release
from leadline.data.tables.dialects import TableReading
from leadline.data.text import read_json


def _inside(name: str) -> str:
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
        raise ValueError("lies outside the release")
    return name


FileName = Annotated[str, AfterValidator(_inside)]
ObjectName = Annotated[str, Field(pattern=r"^[a-z]+/[0-9a-f]{64}(\.[^/]*)?$")]


class Stored(Frozen):
    """The names of a release's objects."""

    definitions: ObjectName
    reading: ObjectName
    tables: dict[str, ObjectName]
    files: dict[FileName, ObjectName]

    def names(self) -> set[str]:
        return {self.definitions, self.reading, *self.tables.values(), *self.files.values()}


class Snapshot(Frozen):
    """The manifest, which git tracks."""

    format: Literal[1]
    digest: str
    tables: dict[str, str]
    others: dict[FileName, str]
    files: dict[str, str]
    """The hash of each file of the source, which tells without reading it whether it has changed."""
    stored: Stored
    extract: Extract = WHOLE

    @classmethod
    def read(cls, path: Path) -> "Snapshot":
        require_readable(path, content := read_json(path), 1)
        try:
            return cls.model_validate(content)
        except ValidationError:
            raise InputError(f"{path} is damaged. Restore it with `git checkout`.") from None


class _Reading(Frozen):
    """What the reader said of the source."""

    notes: tuple[str, ...]
    all_notes: tuple[Note, ...]
    readings: tuple[TableReading, ...]
    unread: dict[str, str]


def take_snapshot(release: Release, objects: Objects) -> Snapshot:
    from leadline.data.releases.database_parts import split  # It loads DuckDB.

    local = release if isinstance(release, LocalRelease) else None
    objects.cache.mkdir(parents=True, exist_ok=True)
    with scratch_folder(objects.cache) as folder:
        release.build(folder / "whole.duckdb")
        definitions, tables = split(
            folder / "whole.duckdb", release.tables, local.part_keys if local else {}, objects
        )
    if local:
        local.hand_over({table: objects.store / name for table, name in tables.items()})
    reading = _Reading(
        notes=() if local else release.notes,
        all_notes=local.all_notes if local else (),
        readings=release.readings,
        unread=release.unread,
    )
    hashes = local.hashes if local else {}
    # Notes name the source's path, so the object is not named by its bytes.
    key = hash_json([release.digest, hashes])
    packed = gzip.compress(reading.model_dump_json(exclude_defaults=True).encode(), mtime=0)
    stored = Stored(
        definitions=definitions,
        reading=objects.add(f"readings/{key}.json.gz", lambda path: path.write_bytes(packed)),
        tables=tables,
        files=dict(_stored_files(local, objects)) if local else {},
    )
    return Snapshot(
        format=1,
        digest=release.digest,
        tables=release.tables,
        others=release.others,
        files=hashes,
        stored=stored,
        extract=local.extract if local else WHOLE,
    )


def _stored_files(release: LocalRelease, objects: Objects) -> Iterable[tuple[str, str]]:
    """The tables' own files are needed only to try another reading of one."""
    has_guess = any(reading.doubts for reading in release.readings)
    for name, path in release.contents.items():
        if has_guess or name in release.others or name == RECORD:
            digest = (
                release.others.get(name) or release.hashes.get(name) or remembered_hash(path, objects.cache)
            )
            yield (
                name,
                objects.add(f"files/{digest}{PurePosixPath(name).suffix}", partial(shutil.copyfile, path)),
            )


class KeptRelease(LocalRelease):
    """Opened from its snapshot. It reads nothing of `source`, which only messages name."""

    def __init__(self, name: str, source: Path, snapshot: Snapshot, objects: Objects) -> None:
        self.name, self.source, self.cache = name, source, objects.cache
        self._stored, self._objects = snapshot.stored, objects
        self.digest, self.tables, self.others = snapshot.digest, snapshot.tables, snapshot.others
        self.files, self.hashes, self.extract = {}, snapshot.files, snapshot.extract
        self.memo = self.cache / "releases" / Path(snapshot.stored.reading).name
        said = _Reading.model_validate_json(gzip.decompress(self._path(snapshot.stored.reading).read_bytes()))
        self.readings, self.unread, self.all_notes = said.readings, said.unread, said.all_notes
        self.notes = (*said.notes, *summary(said.all_notes))
        self.record = self._path(record) if (record := snapshot.stored.files.get(RECORD)) else None

    def build(self, database: Path) -> None:
        from leadline.data.releases.database_parts import join  # It loads DuckDB.

        tables = {table: self._path(name) for table, name in self._stored.tables.items()}
        join(database, self._path(self._stored.definitions), tables)

    def copy_others(self, folder: Path) -> None:
        self.copy_files(self.others, folder)

    def copy_files(self, names: Iterable[str], folder: Path) -> None:
        copy_files({name: self._path(self._stored.files[name]) for name in names}, folder)

    @cached_property
    def contents(self) -> dict[str, Path]:
        """Under their own names, as a reader goes by those."""
        files = self._stored.files
        folder = built_folder(self.cache, ["kept", files], partial(self.copy_files, files))
        return {name: folder / name for name in files}

    def _path(self, name: str) -> Path:
        return self._objects.path(name)
