"""From a file to typed cells. Of the file, only quoted column names enter the SQL."""

import unicodedata
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv
from numpy.typing import NDArray

from leadline.core.errors import InputError
from leadline.data.sql import identifier
from leadline.data.tables.headers import match_columns
from leadline.data.tables.scans import SCAN_ERRORS, BareRows, scan_table
from leadline.data.tables.spellings import LOCAL_VALUE, PADDING
from leadline.data.tables.table_files import is_parquet
from leadline.table_diff.parsing import as_number, bare_readings, is_missing, spelling, unreadable
from leadline.table_diff.schema import ColumnSpec, ColumnType, TableSchema
from leadline.table_diff.values import (
    NO_WORD,
    Cells,
    GrowingArray,
    Mask,
    TypedTable,
    Words,
    close,
    from_arrow,
)

BATCH_ROWS = 65_536
# A model's runaway join must not take the scorer's memory with it.
MOST_CANDIDATE_ROWS = 20_000_000
ROWS_TO_GUESS = 10_000
GUESSES: tuple[ColumnType, ...] = ("number", "timestamp", "boolean")
STRICT_FILE = "a UTF-8 table with commas, whose first line names each column once"

Found = TypeVar("Found")
Arrays = tuple[dict[str, NDArray[Any]], int]
"""Each column's numbers or codes of text, and the number of rows."""


class StrictSchema(TableSchema):
    """Holds a candidate to the schema's own forms, for a task in which producing them is the work.

    The file must be UTF-8 with commas and the exact column names in its first line, and its cells must have
    `STRICT_FORMS`. The gold is read as leniently as ever.
    """


def read_gold(
    path: Path, schema: TableSchema, *, every_column: bool = False, keeps_empty: bool = False
) -> TypedTable:
    """The key and the schema's other columns that the gold has; with `every_column`, its others too."""

    def read(source: _Source) -> TypedTable:
        found = source.find([*schema.key, *schema.columns])
        if lacking := [name for name in schema.key if name not in found]:
            raise InputError(
                f"{path} has no column {', '.join(map(repr, lacking))}, which the key needs. Its columns are "
                f"{', '.join(source.types)}. Name another key with --key, or in the schema."
            )
        if every_column:
            found |= {name: name for name in source.types if name not in found.values()}
        guessed = {
            name: source.guess(found[name], schema.missing) for name in found if name not in schema.columns
        }
        return source.read(
            schema.model_copy(update={"columns": schema.columns | guessed}),
            list(found),
            Words(keeps_empty=keeps_empty),
        )

    return _reading(path, schema, read)


def read_candidate(path: Path, gold: TypedTable) -> TypedTable:
    """The gold's columns. One that the file lacks is filled with a text that equals nothing."""
    limit = max(MOST_CANDIDATE_ROWS, 2 * gold.size)
    reading = _strict_reading if isinstance(gold.schema, StrictSchema) else _reading
    return reading(
        path, gold.schema, lambda source: source.read(gold.schema, list(gold.cells), gold.words, limit)
    )


def merged_keys(path: Path, schema: TableSchema, names: Sequence[str]) -> set[str]:
    """Those of these key columns in which the file has two spellings that their type would take for one."""
    return _scanning(path, (), lambda source: {name for name in names if source.merges(name, schema)}, False)


def read_alone(path: Path, schema: TableSchema) -> TypedTable:
    """The schema's columns that the file has."""
    reading = _strict_reading if isinstance(schema, StrictSchema) else _reading
    return reading(
        path,
        schema,
        lambda source: source.read(
            schema, list(source.find(list(schema.columns))), Words(), MOST_CANDIDATE_ROWS
        ),
    )


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Kept, since opening one costs more than comparing two small tables."""
    # With one thread DuckDB streams the rows and holds none back.
    return duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})


def _reading(path: Path, schema: TableSchema, read: Callable[["_Source"], TypedTable]) -> TypedTable:
    """The first rows may not show that a column has local spellings. A cell that is left unread does."""
    texts = [name for name, column in schema.columns.items() if column.type == "text"]
    table = _scanning(path, texts, read, False)
    is_local = any(LOCAL_VALUE.fullmatch(table.words.texts[code]) for code in _unread(table))
    return _scanning(path, texts, read, True) if is_local and not is_parquet(path) else table


def _strict_reading(path: Path, _: TableSchema, read: Callable[["_Source"], TypedTable]) -> TypedTable:
    with _cursor() as connection:
        try:
            return read(_StrictSource(path, connection))
        except (*SCAN_ERRORS, ValueError):
            raise InputError(f"{path} is not {STRICT_FILE}.") from None


def _cursor() -> duckdb.DuckDBPyConnection:
    settings = "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false"
    return _database().cursor().execute(settings)


def _unread(table: TypedTable) -> Iterable[int]:
    for name, cells in table.cells.items():
        if table.schema.columns[name].type != "text" and cells.has_words:
            yield from np.unique(cells.words)[:ROWS_TO_GUESS]


def _scanning(path: Path, texts: Sequence[str], read: Callable[["_Source"], Found], respell: bool) -> Found:
    name = f"file_{uuid.uuid4().hex}"
    with _cursor() as connection:
        try:
            return scan_table(
                connection,
                name,
                path,
                lambda bare: read(_Source(path, connection, name, bare)),
                texts,
                respell=respell,
            )
        except InputError:
            # A damaged file may have left the database unusable.
            _database.cache_clear()
            raise


class _Source:
    """A file that is open as a DuckDB view or table."""

    def __init__(
        self, path: Path, connection: duckdb.DuckDBPyConnection, relation: str, bare: BareRows | None
    ) -> None:
        self._path, self._connection, self._relation, self._bare = path, connection, relation, bare
        rows = connection.sql(f"FROM {relation}")
        self.types = dict(zip(rows.columns, map(str, rows.types), strict=True))

    def find(self, names: Sequence[str]) -> dict[str, str]:
        return match_columns(self.types, names, self._path)

    def guess(self, name: str, missing: Sequence[str]) -> ColumnSpec:
        """The first type that reads most of a column's first values. A code such as `007` makes it text."""
        cell = identifier(name)
        readings = ", ".join(as_number(cell, self.types[name], kind, missing) for kind in GUESSES)
        sample = (
            f"SELECT {cell} FROM {self._relation} WHERE NOT {is_missing(cell, missing)} LIMIT {ROWS_TO_GUESS}"
        )
        query = rf"SELECT regexp_matches({cell}::VARCHAR, '^0\d+$')::DOUBLE, {readings} FROM ({sample})"
        padded, *readings_found = (
            np.array(self._connection.sql(query).fetchall()).reshape(-1, 1 + len(GUESSES)).T
        )
        for kind, numbers in zip(GUESSES, readings_found, strict=True):
            if not padded.any() and 2 * unreadable(numbers, kind).sum() <= len(numbers):
                whole = kind == "number" and len(numbers) and (numbers == np.floor(numbers)).all()
                return ColumnSpec(type="integer" if whole else kind)
        return ColumnSpec(type="text")

    def merges(self, name: str, schema: TableSchema) -> bool:
        if not (own := self.find([name]).get(name)):
            return False
        number = as_number(
            cell := identifier(own), self.types[own], schema.columns[name].type, schema.missing
        )
        distinct = f"SELECT {number} AS n FROM (SELECT DISTINCT {cell} FROM {self._relation})"
        numbers = np.sort(self._connection.sql(distinct).fetchnumpy()["n"])
        numbers = numbers[np.isfinite(numbers)]
        return bool(close(numbers[1:], numbers[:-1], schema.tolerance_of(name)).any())

    def read(
        self, schema: TableSchema, names: Sequence[str], words: Words, limit: float = np.inf
    ) -> TypedTable:
        found = self.find(names)
        arrays, size = self._arrays(found, schema, words, limit)

        def cells(name: str) -> Cells:
            if name not in found:
                return Cells.filled(size, words.unmatchable())
            kind, read, nulls = schema.columns[name].type, arrays.pop(name), Cells.filled(size)
            if kind == "text":
                return Cells(nulls.numbers, read)
            if (unread := unreadable(read, kind)).any():
                return Cells(np.where(unread, np.nan, read), self._texts(found[name], unread, words))
            return Cells(read, nulls.words)

        lacking = frozenset(names) - found.keys()
        return TypedTable(
            schema, {name: cells(name) for name in names}, size, tuple(self.types), lacking, words
        )

    def _arrays(self, found: dict[str, str], schema: TableSchema, words: Words, limit: float) -> Arrays:
        """By Arrow if it can read the whole file, and otherwise by DuckDB."""
        columns = {name: schema.columns[name] for name in found}

        def gather(batches: Iterable[list[Any]]) -> Arrays:
            growing = {
                name: GrowingArray(np.int32 if column.type == "text" else np.float64)
                for name, column in columns.items()
            }
            size = 0
            for batch in batches:
                for name, array in zip(columns, batch, strict=False):
                    growing[name].extend(_in_numpy(array, columns[name], schema.missing, words))
                size += len(batch[0])
                if size > limit:
                    raise InputError(f"{self._path} has more than the limit of {limit:,} rows.")
            return {name: array.finished() for name, array in growing.items()}, size

        if self._bare:
            positions = {name: position for position, name in enumerate(self.types)}
            wanted = [(positions[found[name]], columns[name].type) for name in found]
            for batches in bare_readings(self._bare, wanted, schema.missing):
                with suppress(pyarrow.ArrowInvalid):
                    return gather(batches)
        values = [self._value(found[name], columns[name], schema.missing) for name in found]
        return gather(batch.columns for batch in self._batches(values or ["NULL"]))

    def _value(self, name: str, column: ColumnSpec, missing: Sequence[str]) -> str:
        if column.type == "text":
            return f"{identifier(name)}::VARCHAR"
        return as_number(identifier(name), self.types[name], column.type, missing)

    def _texts(self, name: str, wanted: Mask, words: Words) -> NDArray[np.int32]:
        """Goes through the file again for some cells' spelling, which few columns need."""
        codes = np.full(len(wanted), NO_WORD, np.int32)
        start = 0
        for batch in self._batches([spelling(identifier(name))]):
            rows = np.flatnonzero(wanted[start : start + batch.num_rows])
            codes[start + rows] = _codes(batch.column(0).take(rows), words)
            start += batch.num_rows
        return codes

    def _batches(self, values: Sequence[str]) -> Any:
        query = f"SELECT {', '.join(values)} FROM {self._relation}"
        return self._connection.sql(query).to_arrow_reader(BATCH_ROWS)


class _StrictSource(_Source):
    """A plain CSV file, of which nothing is guessed. Only padding and empty rows are left out."""

    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self._path, self._connection, self._bare = path, connection, None
        header = self._open().schema.names
        self.types = dict.fromkeys(header, "VARCHAR")
        if len({name.lower() for name in header}) < len(header):
            raise ValueError("a column is named twice")

    def find(self, names: Sequence[str]) -> dict[str, str]:
        return {name: name for name in names if name in self.types}

    def _value(self, name: str, column: ColumnSpec, missing: Sequence[str]) -> str:
        cell = identifier(name)
        return (
            cell if column.type == "text" else as_number(cell, "VARCHAR", column.type, missing, strict=True)
        )

    def _batches(self, values: Sequence[str]) -> Any:
        query = f"SELECT {', '.join(values)} FROM batch WHERE concat(*COLUMNS(*)) != ''"
        for batch in self._open(dict.fromkeys(self.types, pyarrow.string())):
            # DuckDB trims many times more slowly.
            trimmed = [pyarrow.compute.utf8_trim(column, PADDING) for column in batch.columns]
            self._connection.register("batch", pyarrow.table(trimmed, list(self.types)))
            yield from self._connection.sql(query).to_arrow_reader(BATCH_ROWS)

    def _open(self, types: dict[str, Any] | None = None) -> Any:
        return pyarrow.csv.open_csv(
            pyarrow.OSFile(bytes(self._path)),
            pyarrow.csv.ReadOptions(use_threads=False),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=types),
        )


def _in_numpy(array: Any, column: ColumnSpec, missing: Sequence[str], words: Words) -> NDArray[Any]:
    if column.type != "text":
        return from_arrow(array)
    # NA may be a site's name, but it is no word of a vocabulary.
    return _codes(array, words, {*words.nulls, *map(str.lower, () if column.vocabulary is None else missing)})


def _codes(texts: Any, words: Words, nulls: Collection[str] = ()) -> NDArray[np.int32]:
    encoded = texts.dictionary_encode(null_encoding="encode")
    # macOS stores an accent apart from its letter.
    codes = [
        NO_WORD if text is None or text.lower() in nulls else words.code(unicodedata.normalize("NFC", text))
        for text in encoded.dictionary.to_pylist()
    ]
    return np.array(codes, np.int32).take(from_arrow(encoded.indices))
