"""A release on this machine: a database, a zip, or a folder of tables and other files."""

import logging
import shutil
from functools import cached_property
from pathlib import Path
from typing import Literal

from leadline.core.disk.cache import is_intact, read_cached, take_inventory, write_cached
from leadline.core.disk.files import copy_files, locked, replacing
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_json, hash_source
from leadline.core.records import Frozen
from leadline.data.checksums import remembered_hash
from leadline.data.croissant import RECORD
from leadline.data.notes import Note, gathering, summary
from leadline.data.releases.contents import clear_except, source_files, unpacked
from leadline.data.releases.extracts import WHOLE, Extract, excluding
from leadline.data.tables.dialects import TableReading

log = logging.getLogger(__name__)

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
        inputs = [self.hashes, quiet, code, extract.exclude]
        self.memo = cache / "releases" / f"{hash_json(inputs)}.json"
        memo = read_cached(self.memo, _Memo) or self._read_once()
        self.digest, self.tables, self.others = memo.digest, memo.tables, memo.others
        self.unread, self.pointers = memo.unread, memo.pointers
        self.readings, self.all_notes, self.notes = memo.readings, memo.notes, tuple(summary(memo.notes))

    def build(self, database: Path) -> None:
        if not is_intact(self._database(self.digest)) and self._read_once().digest != self.digest:
            raise self._changed()
        with replacing(database) as scratch:
            shutil.copyfile(self._database(self.digest), scratch)

    def copy_others(self, folder: Path) -> None:
        copy_files({name: self.contents[name] for name in self.others}, folder)
        if any(hash_file(folder / name) != digest for name, digest in self.others.items()):
            raise self._changed()

    def pin(self, folder: Path) -> None:
        if self.source.resolve() == folder.resolve():
            return
        clear_except(folder, self.files, source=self.source)
        for name, path in self.files.items():
            copy = folder / name
            if not copy.is_file() or remembered_hash(copy, self.cache) != self.hashes[name]:
                with replacing(copy) as scratch:
                    shutil.copyfile(path, scratch)
                    if hash_file(scratch) != self.hashes[name]:
                        raise self._changed()

    @cached_property
    def contents(self) -> dict[str, Path]:
        files, is_excluded = unpacked(self.files, self.cache).items(), excluding(self.extract.exclude)
        return {name: path for name, path in files if not is_excluded(name)}

    def _database(self, digest: str) -> Path:
        return self.cache / "releases" / f"{digest}.duckdb"

    def _current_hashes(self) -> dict[str, str]:
        return {name: remembered_hash(path, self.cache) for name, path in self.files.items()}

    def _changed(self) -> InputError:
        return InputError(f"Release '{self.name}' changed while it was in use ({self.source}). Run again.")

    def _read_once(self) -> _Memo:
        self.memo.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.memo.with_suffix(".lock")):
            memo = read_cached(self.memo, _Memo)
            if not memo or not is_intact(self._database(memo.digest)):
                memo = write_cached(self.memo, _Memo, self._read())
                for line in () if self._quiet else summary(memo.notes):
                    log.warning("%s", line)
        return memo

    def _read(self) -> _Memo:
        from leadline.data.releases.databases import in_oldest_storage

        return in_oldest_storage(self._read_into)

    def _read_into(self, storage: str) -> _Memo:
        from leadline.data.releases.databases import content_hashes, new_database
        from leadline.data.releases.earlier_loads import EarlierLoads
        from leadline.data.releases.folder_builds import FolderBuild

        earlier = EarlierLoads(self.cache, self._reader)
        built = self.memo.with_suffix(".built")
        with (
            gathering() as notes,
            new_database(built, storage) as connection,
        ):
            build = FolderBuild(connection, self.source, self.contents, earlier)
            build.load()
            if build.holds_only_faults and not self._quiet:
                raise InputError.listing(f"No file of {self.source} can be read", build.faults)
            digest, tables = content_hashes(connection)
            others = {name: remembered_hash(self.contents[name], self.cache) for name in build.others}
            if self._current_hashes() != self.hashes:
                raise self._changed()
        digest = hash_json([digest, others]) if others else digest
        built.replace(self._database(digest))
        take_inventory(self._database(digest))
        return _Memo(
            digest=digest,
            notes=tuple(notes),
            tables=tables,
            readings=tuple(build.readings),
            others=others,
            unread=build.unread,
            pointers=earlier.pointers,
        )
