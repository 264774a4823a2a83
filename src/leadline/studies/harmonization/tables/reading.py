"""From a file to typed cells. DuckDB parses; of the file, only quoted column names enter its SQL."""

import uuid
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from leadline.core.errors import InputError
from leadline.data.scans import scan_table
from leadline.data.sql import identifier
from leadline.data.tables import match_columns
from leadline.studies.harmonization.schema import Column, ColumnType, TableSchema
from leadline.studies.harmonization.tables.cells import NO_WORD, Cells, Table, Words
from leadline.studies.harmonization.tables.parsing import accepted, is_missing, parsed

BATCH_ROWS = 65_536
# A model's runaway join must not take the scorer's memory with it.
MOST_CANDIDATE_ROWS = 20_000_000
GUESSES: tuple[ColumnType, ...] = ("number", "timestamp", "boolean")


def read_gold(path: Path, schema: TableSchema, *, every_column: bool = False) -> Table:
    """The key and the schema's other columns that the gold has; with `every_column`, its others too."""

    def read(source: _Source) -> Table:
        found = source.find([*schema.key, *schema.columns])
        if lacking := [name for name in schema.key if name not in found]:
            raise InputError(
                f"{path} has no column {', '.join(map(repr, lacking))}, which the key needs. Its columns are "
                f"{', '.join(source.types)}. Name another key with --key, or in the schema."
            )
        if every_column:
            found |= {name: name for name in source.types if name not in found.values()}
        guessed = {name: source.guess(found[name], schema) for name in found if name not in schema.columns}
        return source.read(
            schema.model_copy(update={"columns": schema.columns | guessed}), list(found), Words()
        )

    return _reading(path, read)


def read_candidate(path: Path, gold: Table) -> Table:
    """The gold's columns. One that the file lacks is filled with a text that equals nothing."""
    limit = max(MOST_CANDIDATE_ROWS, 2 * gold.size)
    return _reading(path, lambda source: source.read(gold.schema, list(gold.cells), gold.words, limit))


def read_alone(path: Path, schema: TableSchema) -> Table:
    """The schema's columns that the file has."""
    return _reading(
        path,
        lambda source: source.read(
            schema, list(source.find(list(schema.columns))), Words(), MOST_CANDIDATE_ROWS
        ),
    )


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Kept, since opening one costs more than comparing two small tables."""
    # With one thread DuckDB streams the rows and holds none back.
    return duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})


def _reading(path: Path, read: Callable[["_Source"], Table]) -> Table:
    name = f"file_{uuid.uuid4().hex}"
    with _database().cursor() as connection:
        connection.execute(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false"
        )
        try:
            return scan_table(connection, name, path, lambda: read(_Source(path, connection, name)))
        except InputError:
            # A damaged file may have left the database unusable.
            _database.cache_clear()
            raise


class _Source:
    """A file that is open as a DuckDB view or table."""

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection, relation: str) -> None:
        self._path, self._connection, self._relation = path, connection, relation
        rows = connection.sql(f"FROM {relation}")
        self.types = dict(zip(rows.columns, map(str, rows.types), strict=True))

    def find(self, names: Sequence[str]) -> dict[str, str]:
        return match_columns(self.types, names, self._path)

    def guess(self, name: str, schema: TableSchema) -> Column:
        """The type that reads most of a column's distinct values. A code such as `007` makes it text."""
        numbers = ", ".join(f"{parsed('cell', self.types[name], kind)} AS {kind}_" for kind in GUESSES)
        fits = ", ".join(f"2 * count_if({accepted(f'{kind}_', kind)}) > count(*)" for kind in GUESSES)
        [(padded, whole, *fitting)] = self._connection.sql(rf"""
            WITH cells AS (SELECT DISTINCT {identifier(name)} AS cell FROM {self._relation})
            SELECT bool_or(regexp_matches(cell::VARCHAR, '^0\d+$')), bool_and(number_ = floor(number_)), {fits}
            FROM (SELECT cell, {numbers} FROM cells WHERE NOT {is_missing("cell", schema.missing)})
        """).fetchall()
        kind: ColumnType = next((kind for kind, fit in zip(GUESSES, fitting, strict=True) if fit), "text")
        # With no values to go by, `padded` is None. As a number the column reads "NA" as null.
        return Column(
            type="number"
            if padded is None
            else "text"
            if padded
            else "integer"
            if kind == "number" and whole
            else kind
        )

    def read(self, schema: TableSchema, names: Sequence[str], words: Words, limit: float = np.inf) -> Table:
        found = self.find(names)
        columns = {name: (_Growing(np.float64(np.nan)), _Growing(np.int32(NO_WORD))) for name in found}
        size = 0
        for batch in self._connection.sql(self._query(schema, found)).to_arrow_reader(BATCH_ROWS):
            for place, (numbers, codes) in enumerate(columns.values()):
                numbers.put(size, _numbers(batch.column(2 * place)))
                codes.put(size, _codes(batch.column(2 * place + 1), words))
            size += batch.num_rows
            if size > limit:
                raise InputError(f"{self._path} has more than the limit of {limit:,} rows.")
        read = {
            name: Cells(numbers.finish(size), codes.finish(size))
            for name, (numbers, codes) in columns.items()
        }
        cells = {
            name: read[name] if name in read else Cells.filled(size, words.unmatchable()) for name in names
        }
        return Table(schema, cells, size, tuple(self.types), frozenset(names) - found.keys(), words)

    def _query(self, schema: TableSchema, found: dict[str, str]) -> str:
        """Two results for each column: its numbers, and its texts."""
        inner, outer = [], []
        for place, (name, spelling) in enumerate(found.items()):
            column, cell, number = schema.columns[name], f"cell{place}", f"number{place}"
            inner += [
                f"{identifier(spelling)} AS {cell}",
                f"{parsed(identifier(spelling), self.types[spelling], column.type)} AS {number}",
            ]
            readable = accepted(number, column.type)
            if column.type == "text" and column.vocabulary is None:
                outer += ["NULL", f"nullif({cell}::VARCHAR, '')"]
            else:
                outer += [
                    f"if({readable}, {number}, 'NaN'::DOUBLE)",
                    f"CASE WHEN {readable} THEN NULL WHEN NOT {is_missing(cell, schema.missing)} THEN {cell}::VARCHAR END",
                ]
        return f"SELECT {', '.join(outer) or 1} FROM (SELECT {', '.join(inner) or 1} FROM {self._relation})"


def _numbers(array: Any) -> NDArray[np.float64] | None:
    return None if array.null_count == len(array) else np.from_dlpack(array)


def _codes(array: Any, words: Words) -> NDArray[np.int32] | None:
    if array.null_count == len(array):
        return None
    encoded = array.dictionary_encode(null_encoding="encode")
    codes = [NO_WORD if text is None else words.code(text) for text in encoded.dictionary.to_pylist()]
    return np.array(codes, np.int32).take(np.from_dlpack(encoded.indices))


class _Growing:
    """An array that grows in place, and takes no memory while it holds only its blank value."""

    def __init__(self, blank: np.generic) -> None:
        self._blank = blank
        self._bytes = bytearray()

    def put(self, start: int, values: NDArray[Any] | None) -> None:
        if values is not None:
            self._pad(start)
            self._bytes += values.data

    def finish(self, size: int) -> NDArray[Any]:
        if not self._bytes:
            return np.broadcast_to(self._blank, size)
        self._pad(size)
        return np.frombuffer(self._bytes, self._blank.dtype)

    def _pad(self, size: int) -> None:
        self._bytes += self._blank.tobytes() * (size - len(self._bytes) // self._blank.itemsize)
