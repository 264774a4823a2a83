"""Spares the reader a file that it has read in the same way before, by taking its table from a snapshot."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from leadline.core.disk.cache import read_cached, write_cached
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.data.checksums import remembered_hash
from leadline.data.notes import Note, gathering, note
from leadline.data.sql import identifier, literal
from leadline.data.tables.dialects import Dialect, TableReading
from leadline.data.tables.loading import load_table


class _Said(Frozen):
    reading: TableReading
    notes: list[Note]


@dataclass(frozen=True)
class EarlierLoads:
    cache: Path
    reader: str
    """A hash of the reader's code."""
    pointers: dict[str, Path] = field(default_factory=dict)
    """For each table, the file in which a snapshot is to note where it stored the rows.

    Both paths start at the cache, as a project may move.
    """

    def load(
        self, connection: duckdb.DuckDBPyConnection, table: str, path: Path, dialect: Dialect
    ) -> TableReading:
        # Notes name the file's path, so that is in the key.
        key = hash_json([self.reader, table, str(path), remembered_hash(path, self.cache), repr(dialect)])
        memo = self.cache / "loads" / f"{key}.json"
        pointer = memo.with_suffix(".rows")
        self.pointers[table] = pointer.relative_to(self.cache)
        said, part = read_cached(memo, _Said), read_cached(pointer, Path)
        notes = list[Note]()
        try:
            if said and part and _copied(connection, table, self.cache / part):
                reading, notes = said.reading, said.notes
            else:
                with gathering() as notes:
                    reading = load_table(connection, table, path, dialect=dialect)
                write_cached(memo, _Said, _Said(reading=reading, notes=notes))
        finally:
            for each in notes:
                note(each.kind, each.text)
        return reading


def _copied(connection: duckdb.DuckDBPyConnection, table: str, part: Path) -> bool:
    """False if the stored rows are gone or damaged."""
    copied = False
    with suppress(duckdb.Error):
        connection.execute(f"ATTACH {literal(part)} AS earlier (READ_ONLY, TYPE duckdb)")
        connection.execute(f"CREATE TABLE {identifier(table)} AS FROM earlier.{identifier(part.stem)}")
        copied = True
    connection.execute("DETACH DATABASE IF EXISTS earlier")
    return copied
