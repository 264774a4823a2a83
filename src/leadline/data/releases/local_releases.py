"""A release on this machine: a DuckDB file, or a folder with a table in each file."""

import logging
import pkgutil
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.disk.files import replacing
from leadline.core.disk.inventories import is_intact, take_inventory
from leadline.core.disk.locks import locked
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.hashing import IGNORED_NAMES, hash_file, hash_json, hash_source
from leadline.core.records import Frozen
from leadline.data.checksums import remembered_hash
from leadline.data.releases.pins import clear_except

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)

TABLE_FILE = re.compile(r".+(\.(csv|tsv|tab|txt|dat)(\.gz)?|\.parquet|\.pq|\.xls[xm])", re.IGNORECASE)
MAYBE_PROSE = re.compile(r".*\.(txt|dat)(\.gz)?", re.IGNORECASE)
DOCUMENT = re.compile(r"(read_?me|licen[cs]e|notice|notes|changelog|citation).*\.txt", re.IGNORECASE)
PINNED_DATABASE = "release.duckdb"
READERS = Path(__file__).parents[1]
"""The package that reads tables. An edit to it makes a release be read again."""


class _Memo(Frozen):
    format: Literal[1] = 1
    digest: str
    notes: tuple[str, ...]
    tables: dict[str, str]


class LocalRelease:
    """Read once into a database in the cache. The digest and every build come from that database."""

    def __init__(self, name: str, source: Path, cache: Path) -> None:
        self.name, self.source, self.cache = name, source, cache
        self.files, self.skipped = _source_files(source)
        self.hashes = self._current_hashes()
        reader = [hash_source(path) for path in sorted(READERS.rglob("*.py"))]
        self.memo = cache / "releases" / f"{hash_json([self.hashes, self.skipped, reader])}.json"
        memo = read_cached(self.memo, _Memo) or self._read_once()
        self.digest, self.notes, self.tables = memo.digest, memo.notes, memo.tables

    def build(self, database: Path) -> None:
        if not is_intact(self._database(self.digest)) and self._read_once().digest != self.digest:
            raise self._changed()
        with replacing(database) as scratch:
            shutil.copyfile(self._database(self.digest), scratch)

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
        return memo

    def _read(self) -> _Memo:
        from leadline.data.releases.databases import content_hashes, copy_database, new_database

        built = self.memo.with_suffix(".built")
        with _collecting_notes() as notes, new_database(built) as connection:
            for name in self.skipped:
                _note_skipped(self.source / name)
            if PINNED_DATABASE in self.files:
                copy_database(connection, self.files[PINNED_DATABASE])
            else:
                _load_tables(connection, self.source, list(self.files.values()))
            digest, tables = content_hashes(connection)
            if self._current_hashes() != self.hashes:
                raise self._changed()
        built.replace(self._database(digest))
        take_inventory(self._database(digest))
        return _Memo(digest=digest, notes=tuple(notes), tables=tables)


def _source_files(source: Path) -> tuple[dict[str, Path], list[str]]:
    """The files that make up a release, by their names in a pin, and the names of those that do not."""
    if not source.is_dir():
        return ({source.name: source} if TABLE_FILE.fullmatch(source.name) else _database_files(source)), []
    entries = [
        entry
        for entry in sorted(source.iterdir())
        if entry.name not in IGNORED_NAMES and not entry.name.startswith((".", "~$"))
    ]
    files = {
        entry.name: entry
        for entry in entries
        if TABLE_FILE.fullmatch(entry.name) and not DOCUMENT.fullmatch(entry.name) and not entry.is_dir()
    }
    databases = [entry for entry in entries if entry.suffix == ".duckdb"]
    if not files and len(databases) == 1:
        files = _database_files(databases[0])
    return files, [entry.name for entry in entries if entry not in files.values()]


def _database_files(database: Path) -> dict[str, Path]:
    # The latest changes can lie in the write-ahead log alone.
    wal = Path(f"{database}.wal")
    return {PINNED_DATABASE: database} | ({f"{PINNED_DATABASE}.wal": wal} if wal.is_file() else {})


def _load_tables(connection: "DuckDBPyConnection", source: Path, files: list[Path]) -> None:
    from leadline.data.tables.loading import load_table

    tables: dict[str, Path] = {}
    for path in files:
        if _is_prose(path):
            _note_skipped(path)
        elif (other := tables.setdefault(_stem(path).lower(), path)) != path:
            raise InputError(
                f"{source}: {other.name} and {path.name} would both be the table '{_stem(path)}'. "
                "Rename or remove one."
            )
    if not tables:
        raise InputError(f"{source} holds no tables. A release needs CSV, TSV, Parquet or xlsx files.")
    for path in tables.values():
        load_table(connection, _stem(path), path)


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _is_prose(path: Path) -> bool:
    from leadline.data.tables.delimited import is_table, write_utf8

    if not MAYBE_PROSE.fullmatch(path.name):
        return False
    with tempfile.NamedTemporaryFile(prefix=scratch_prefix()) as utf8:
        write_utf8(path, Path(utf8.name))
        return not is_table(Path(utf8.name))


def _note_skipped(path: Path) -> None:
    kind = "a folder" if path.is_dir() else "not a CSV, TSV, Parquet or xlsx table"
    log.warning("%s is %s, and is left out of the release.", path, kind)


@contextmanager
def _collecting_notes() -> Iterator[list[str]]:
    notes: list[str] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            notes.append(record.getMessage())
        return True

    # Filters rather than a handler, which would silence the notes where no logging is set up.
    modules = pkgutil.walk_packages([str(READERS)], "leadline.data.")
    loggers = [logging.getLogger(module.name) for module in modules]
    for logger in loggers:
        logger.addFilter(keep)
    try:
        yield notes
    finally:
        for logger in loggers:
            logger.removeFilter(keep)
