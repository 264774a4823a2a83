"""Spares the reader a file that it has read in the same way before, by taking its table from a snapshot."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import duckdb

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.data.checksums import remembered_hash
from leadline.data.notes import Note, gathering, note
from leadline.data.releases.databases import row_sums
from leadline.data.sql import identifier, literal
from leadline.data.tables.dialects import Dialect, TableReading

T = TypeVar("T")


class _Said(Frozen):
    reading: TableReading
    notes: list[Note]
    sums: tuple[int, ...]
    where: str
    """The path that the notes and doubts name."""

    def moved_to(self, where: Path) -> "_Said":
        def moved(each: Frozen, text: str) -> Frozen:
            return each.model_copy(update={"text": text.replace(self.where, str(where))})

        doubts = tuple(moved(each, each.text) for each in self.reading.doubts)
        notes = [moved(each, each.text) for each in self.notes]
        return self.model_copy(
            update={"reading": self.reading.model_copy(update={"doubts": doubts}), "notes": notes}
        )


@dataclass(frozen=True)
class EarlierLoads:
    cache: Path
    reader: str
    """A hash of the reader's code."""
    pointers: dict[str, Path] = field(default_factory=dict)
    """For each table, the file in which a snapshot is to note where it stored the rows.

    Both paths start at the cache, as a project may move.
    """
    sums: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The `row_sums` of each table that was loaded."""
    part_keys: dict[str, str] = field(default_factory=dict)
    """For each table that came from a snapshot, the key under which it is stored."""

    def load(
        self,
        connection: duckdb.DuckDBPyConnection,
        table: str,
        files: Mapping[str, Path],
        where: Path,
        dialect: Dialect | None,
        read: Callable[[], TableReading],
    ) -> TableReading:
        """`read` makes the table of `files`, which are given by their names in the release."""
        memo = self._memo(files, table, repr(dialect))
        pointer = memo.with_suffix(".rows")
        said, part = read_cached(memo, _Said), read_cached(pointer, Path)
        notes = list[Note]()
        try:
            if said and part and _copied(connection, table, self.cache / part):
                said = said.moved_to(where)
                notes, self.part_keys[table] = said.notes, part.stem
            else:
                with gathering() as notes:
                    reading = read()
                sums = row_sums(connection, "main", table)
                said = _Said(reading=reading, notes=notes, sums=sums, where=str(where))
                if memo == self._memo(files, table, repr(dialect)):  # Or a file changed as it was read.
                    write_cached(memo, _Said, said)
        finally:
            for each in notes:
                note(each.kind, each.text)
        self.pointers[table], self.sums[table] = pointer.relative_to(self.cache), said.sums
        return said.reading

    def finding(self, look: Callable[[Path], T], path: Path, kind: type[T]) -> T:
        """What `look` finds in a file, which it opens only if the bytes are new."""
        memo = self._memo({path.name: path}, look.__name__)
        if (found := read_cached(memo, kind)) is None:
            found = look(path)
            if memo == self._memo({path.name: path}, look.__name__):
                write_cached(memo, kind, found)
        return found

    def _memo(self, files: Mapping[str, Path], *more: str) -> Path:
        hashes = [(name, remembered_hash(path, self.cache)) for name, path in files.items()]
        return self.cache / "loads" / f"{hash_json([self.reader, duckdb.__version__, hashes, more])}.json"


def _copied(connection: duckdb.DuckDBPyConnection, table: str, part: Path) -> bool:
    """False if the stored rows are gone or damaged."""
    copied = False
    with suppress(duckdb.Error):
        connection.execute(f"ATTACH {literal(part)} AS earlier (READ_ONLY, TYPE duckdb)")
        connection.execute(f"CREATE TABLE {identifier(table)} AS FROM earlier.{identifier(part.stem)}")
        copied = True
    connection.execute("DETACH DATABASE IF EXISTS earlier")
    return copied
