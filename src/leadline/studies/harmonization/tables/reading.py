"""From a file to typed cells. DuckDB parses; of the file, only quoted column names enter its SQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from leadline.core.errors import InputError
from leadline.data.sql import identifier, literal
from leadline.data.tables import load_table, match_columns
from leadline.studies.harmonization.schema import Column, ColumnType, TableSchema
from leadline.studies.harmonization.tables.cells import NO_WORD, Cells, Table, Words

BATCH_ROWS = 122_880
GUESSES: tuple[ColumnType, ...] = ("integer", "number", "timestamp", "boolean")


@dataclass(frozen=True)
class Source:
    """A file that is open as the relation `source`."""

    path: Path
    connection: duckdb.DuckDBPyConnection
    types: dict[str, str]

    def guess_column(self, name: str, missing: Sequence[str]) -> Column:
        """The narrowest type that reads all of a column. A code such as `007` makes it text."""
        text = f"{identifier(name)}::VARCHAR"
        fits = [f"bool_and({_number(kind, 'cell')} IS NOT NULL)" for kind in GUESSES]
        fits.append(r"bool_or(regexp_matches(cell, '^0\d+$'))")
        cells = f"(SELECT DISTINCT {text} AS cell FROM source WHERE NOT {_is_missing(text, missing)})"
        *fitting, padded = self.connection.sql(f"SELECT {', '.join(fits)} FROM {cells}").fetchall()[0]
        kinds = [kind for kind, fit in zip(GUESSES, fitting, strict=True) if fit and not padded]
        return Column(type=kinds[0] if kinds else "text")

    def read(self, schema: TableSchema, names: Sequence[str], words: Words) -> Table:
        """The named columns. One that the file lacks is filled with a text that equals nothing."""
        found = match_columns(self.types, names)
        parts = [part for name in found for part in self._parts(found[name], schema.columns[name], schema)]
        columns = {name: _Collector(words) for name in found}
        size = 0
        query = self.connection.sql(f"SELECT {', '.join(parts) or 'NULL'} FROM source")
        for batch in query.to_arrow_reader(BATCH_ROWS):
            size += batch.num_rows
            for place, collector in enumerate(columns.values()):
                collector.add(batch.column(2 * place), batch.column(2 * place + 1))
        cells = {
            name: columns.pop(name).finish(size) if name in found else Cells.filled(size, words.unmatchable())
            for name in names
        }
        return Table(schema, cells, size, tuple(self.types), frozenset(names) - found.keys(), words)

    def _parts(self, name: str, column: Column, schema: TableSchema) -> tuple[str, str]:
        """SQL for a column's numbers, and for its texts."""
        text = f"{identifier(name)}::VARCHAR"
        if column.type == "text" and column.vocabulary is None:
            return "NULL", f"nullif({text}, '')"
        number = "NULL" if column.type == "text" else _number(column.type, text)
        return (
            number,
            f"CASE WHEN {number} IS NULL AND NOT {_is_missing(text, schema.missing)} THEN {text} END",
        )


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        load_table(connection, "source", path, as_text=True)
        relation = connection.table("source")
        yield Source(path, connection, dict(zip(relation.columns, map(str, relation.types), strict=True)))


def read_gold(path: Path, schema: TableSchema, *, every_column: bool = False) -> Table:
    """The key and the schema's other columns that the gold has; with `every_column`, its others too."""
    with open_source(path) as source:
        found = match_columns(source.types, [*schema.key, *schema.columns])
        if lacking := [name for name in schema.key if name not in found]:
            raise InputError(
                f"{path} has no column {', '.join(lacking)}, which the key needs. Its columns are "
                f"{', '.join(source.types)}. Name another key with --key, or in the schema."
            )
        if every_column:
            found |= {name: name for name in source.types if name not in found.values()}
        guessed = {
            name: source.guess_column(spelling, schema.missing)
            for name, spelling in found.items()
            if name not in schema.columns
        }
        schema = schema.model_copy(update={"columns": schema.columns | guessed})
        return source.read(schema, list(found), Words())


def read_candidate(path: Path, gold: Table) -> Table:
    with open_source(path) as source:
        return source.read(gold.schema, list(gold.cells), gold.words)


def _number(kind: ColumnType, text: str) -> str:
    if kind == "timestamp":
        return f"epoch_us(try_cast({text} AS TIMESTAMPTZ))::DOUBLE"
    if kind == "boolean":
        return f"try_cast({text} AS BOOLEAN)::DOUBLE"
    number = f"try_cast({text} AS DOUBLE)"
    whole = f" AND {number} = floor({number})" if kind == "integer" else ""
    return f"CASE WHEN isfinite({number}){whole} THEN {number} END"


def _is_missing(text: str, missing: Sequence[str]) -> str:
    return f"lower(trim({text})) IN ({', '.join(literal(word.lower()) for word in ('', *missing))})"


class _Collector:
    """Gathers one column's batches, and keeps nothing for a batch of nulls."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._size = 0
        self._numbers: dict[int, Any] = {}
        self._codes: dict[int, Any] = {}

    def add(self, numbers: Any, texts: Any) -> None:
        if numbers.null_count < len(numbers):
            self._numbers[self._size] = numbers.to_numpy(zero_copy_only=False)
        if texts.null_count < len(texts):
            encoded = texts.dictionary_encode(null_encoding="encode")
            codes = [
                NO_WORD if text is None else self._words.code(text) for text in encoded.dictionary.to_pylist()
            ]
            self._codes[self._size] = np.array(codes, np.int32)[encoded.indices.to_numpy()]
        self._size += len(numbers)

    def finish(self, size: int) -> Cells:
        nulls = Cells.filled(size)
        return Cells(_laid_over(nulls.numbers, self._numbers), _laid_over(nulls.words, self._codes))


def _laid_over(nulls: Any, batches: dict[int, Any]) -> Any:
    whole = nulls.copy() if batches else nulls
    for start, batch in batches.items():
        whole[start : start + len(batch)] = batch
    return whole
