"""A release on this machine: a database, a zip, or a folder of tables and other files."""

import logging
import os
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from leadline.core.disk.cache import hold, is_intact, read_cached, take_inventory, write_cached
from leadline.core.disk.files import copy_files, locked, remove_folder, replacing
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json, hash_source
from leadline.core.records import Frozen
from leadline.data.checksums import remembered_hash
from leadline.data.croissant import RECORD
from leadline.data.notes import Note, gathering, summary
from leadline.data.releases.contents import composed, source_files, unpacked
from leadline.data.releases.extracts import WHOLE, Extract, excluding
from leadline.data.tables.dialects import TableReading

if TYPE_CHECKING:
    from leadline.data.releases.folder_builds import FolderBuild

log = logging.getLogger(__name__)

DATABASE = "read.duckdb"
READERS = Path(__file__).parents[1]
"""The package that reads tables. An edit to it makes a release be read again."""


class _Memo(Frozen):
    format: Literal[2] = 2
    digest: str
    notes: tuple[Note, ...]
    tables: dict[str, str]
    readings: tuple[TableReading, ...]
    others: dict[str, str]
    unread: dict[str, str]
    pointers: dict[str, Path]
    part_keys: dict[str, str]


class LocalRelease:
    """Read once into a database in the cache. The digest and every build come from that database."""

    def __init__(
        self, name: str, source: Path, cache: Path, *, quiet: bool = False, extract: Extract = WHOLE
    ) -> None:
        """`quiet` logs no notes."""
        self.name, self.source, self.cache = name, source, cache
        self._quiet, self.extract = quiet, extract
        self.files = source_files(
            extract.checkout(source, cache) if extract.commit else source, extract.exclude
        )
        self.hashes, self.record = self._current_hashes(), self.files.get(RECORD)
        code = [hash_source(path) for path in sorted(READERS.rglob("*.py"))]
        self._reader = hash_json(code)
        inputs = [self.hashes, quiet, code, extract.exclude, type(self).__name__]
        self.memo = cache / "releases" / f"{hash_json(inputs)}.json"
        if not (memo := read_cached(self.memo, _Memo)):
            with self._locked():
                memo = self._read_once()
        self.digest, self.tables, self.others = memo.digest, memo.tables, memo.others
        self.unread, self.pointers, self.part_keys = memo.unread, memo.pointers, memo.part_keys
        self.readings, self.all_notes, self.notes = memo.readings, memo.notes, tuple(summary(memo.notes))

    def build(self, database: Path) -> None:
        with self._locked(), replacing(database) as scratch:
            if self._read_once().digest != self.digest:
                raise self._changed()
            shutil.copyfile(self._folder / DATABASE, scratch)

    def copy_others(self, folder: Path) -> None:
        copy_files({name: self.contents[name] for name in self.others}, folder)
        if any(hash_file(folder / name) != digest for name, digest in self.others.items()):
            raise self._changed()

    def hand_over(self, parts: Mapping[str, Path]) -> None:
        """A snapshot now holds each table in one of these files, so later releases take it from there."""
        for table, pointer in self.pointers.items():
            write_cached(self.cache / pointer, Path, Path(os.path.relpath(parts[table], self.cache)))
        with self._locked():
            remove_folder(self._folder)

    @cached_property
    def contents(self) -> dict[str, Path]:
        files, is_excluded = (
            unpacked(self.files, self.cache, self._spelled).items(),
            excluding(self.extract.exclude),
        )
        return {name: path for name, path in files if not is_excluded(name)}

    @cached_property
    def _folder(self) -> Path:
        """That of the database. Only the last few stay, as a source may change every night."""
        hold(folder := self.memo.with_suffix(""), self)
        return folder

    @staticmethod
    def _spelled(name: str) -> str:
        return composed(name)

    def _builder(self) -> type["FolderBuild"]:
        """`upgrade` replaces this and `_spelled`, to read a source as its stored trials saw it."""
        from leadline.data.releases.folder_builds import FolderBuild

        return FolderBuild

    def _current_hashes(self) -> dict[str, str]:
        return {name: remembered_hash(path, self.cache) for name, path in self.files.items()}

    def _changed(self) -> InputError:
        return InputError(f"Release '{self.name}' changed while it was in use ({self.source}). Run again.")

    def _locked(self) -> AbstractContextManager[bool]:
        return locked(self._folder.with_suffix(".lock"))

    def _read_once(self) -> _Memo:
        memo = read_cached(self.memo, _Memo)
        if not memo or not is_intact(self._folder):
            from leadline.data.releases.databases import in_oldest_storage  # It loads DuckDB.

            memo = write_cached(self.memo, _Memo, in_oldest_storage(self._read_into))
            for line in () if self._quiet else summary(memo.notes):
                log.warning("%s", line)
        return memo

    def _read_into(self, storage: str) -> _Memo:
        from leadline.data.releases.databases import content_hashes, new_database
        from leadline.data.releases.earlier_loads import EarlierLoads

        earlier = EarlierLoads(self.cache, self._reader)
        with (
            gathering() as notes,
            new_database(self._folder / DATABASE, storage) as connection,
        ):
            build = self._builder()(connection, self.source, self.contents, earlier, spelled=self._spelled)
            build.load()
            if build.holds_only_faults and not self._quiet:
                raise InputError.listing(f"No file of {self.source} can be read", build.faults)
            digest, tables = content_hashes(connection, earlier.sums)
            others = {name: remembered_hash(self.contents[name], self.cache) for name in build.others}
            if self._current_hashes() != self.hashes:
                raise self._changed()
        digest = hash_json([digest, others]) if others else digest
        take_inventory(self._folder)
        return _Memo(
            digest=digest,
            notes=tuple(notes),
            tables=tables,
            readings=tuple(build.readings),
            others=others,
            unread=build.unread,
            pointers=earlier.pointers,
            part_keys=earlier.part_keys,
        )
