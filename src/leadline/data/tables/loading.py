"""The one reader of users' tables: CSV, TSV, Parquet and workbooks."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from leadline.core.errors import InputError
from leadline.core.phrases import counted
from leadline.data.notes import doubt, doubts_raised, note
from leadline.data.sql import NUMERIC, file_literal, identifier, literal, parquet_scan, unreadable
from leadline.data.tables.column_types import MISSING_LIST, conversions, respelled_columns
from leadline.data.tables.datapackages import declared_beside
from leadline.data.tables.dialects import DECLARED, GUESSED, Dialect, Field, LeftOut, TableReading
from leadline.data.tables.headers import column_names, match_columns
from leadline.data.tables.table_files import is_parquet, open_table, staged

if TYPE_CHECKING:
    import pyarrow


CODE = r"(-\d?)?9{3,}(\.9+)?|-?99\.9+|-99|-9\.9{2,}|-?(8{4,}|7{4,})|-?3276[78]|65535|-?[\d.]+e\+[23]\d"
"""A run of one digit, a logger's -6999, the end of an integer's range, or a fill value such as 1e+20."""
APART = 1.5
"""A code is this many times as far from zero as the column's other values on that side."""


def doubt_missing_codes(connection: DuckDBPyConnection, reading: TableReading, where: object) -> None:
    """For each column of which nothing says how it writes a missing value."""
    dialect, table = reading.dialect, identifier(reading.table)
    if dialect.states_missing:
        return
    for column, kind in reading.types.items():
        if dialect.fields.get(column, Field()).missing is not None:
            continue
        codes = undeclared_codes(connection, table, column, kind)
        if kind == "VARCHAR" and dialect.source != "Parquet":
            name = identifier(column)
            words = f"SELECT DISTINCT {name} FROM {table} WHERE lower({name}) IN ({MISSING_LIST}) ORDER BY 1"
            codes = [word for (word,) in connection.execute(words).fetchall()]
        if codes:
            as_read, other = (
                {"schema": {"fields": [{"name": column, "missingValues": ["", *dialect.missing, *more]}]}}
                for more in ([], codes)
            )
            text = f"{where}: column '{column}' holds {', '.join(codes)}, which may stand for no value."
            doubt(text, other, as_read=as_read, column=column)


def undeclared_codes(connection: DuckDBPyConnection, table: str, column: str, kind: str) -> list[str]:
    """`table` is SQL. A code lies far outside the column's other values, which -999 among depths does not."""
    if not NUMERIC.fullmatch(kind):
        return []
    name = identifier(column)
    values = f"SELECT DISTINCT {name} AS v FROM {table} WHERE {name} < -9 OR {name} > 60"
    [(codes, least, most)] = connection.execute(f"""
        SELECT list(text ORDER BY v) FILTER (is_code),
            min(v) FILTER (NOT is_code), max(v) FILTER (NOT is_code)
        FROM (SELECT v, regexp_replace(v::VARCHAR, '\\.0+$', '') AS text,
                regexp_full_match(text, '{CODE}') AS is_code FROM ({values}))""").fetchall()
    low, high = APART * min(float(least or 0), 0), APART * max(float(most or 0), 0)
    return [code for code in codes or () if not low <= float(code) <= high]


NO_MEASURE = re.compile(
    r"(?i)\W*(unitless|dimensionless|text|string|number|no|id|code|1|utc|y{2,4}.+|.*:.*)?\W*"
)
"""What headers give as the unit of a label, a date or a time."""
DURATIONS = {"s": "{} * 1000000", "ms": "{} * 1000", "us": "{}", "ns": "{} // 1000"}
"""Each of Arrow's units, in microseconds."""


class NumberedRows(NamedTuple):
    by_line: dict[int, dict[str, str]]
    semicolons: bool


class _Cells(NamedTuple):
    """A file's rows, staged as text."""

    table: str
    names: dict[str, str]
    """The name in the file of each of the table's columns."""
    dialect: Dialect
    """With its fields under those names."""
    left_out: list[LeftOut]


def load_table(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    path: Path,
    *,
    as_text: bool = False,
    dialect: Dialect | None = None,
) -> TableReading:
    """Create or replace the table `name`, in the file's order of rows, and say how it was read.

    With `as_text`, each cell keeps its spelling but for padding, and only an empty cell or a declared code is
    NULL. `dialect` stands in for a `datapackage.json` beside the file.
    """
    try:
        if is_parquet(path):
            return load_parquet(connection, name, parquet_scan(path), path, dialect, as_text=as_text)
        with doubts_raised() as doubts, _cells(connection, path, dialect) as (cells, names, found, left_out):
            values, fields = list(names), found.fields
            if not as_text:
                typed = conversions(connection, cells, names, path, found)
                values = [each.sql for each in typed]
                fields = {column: each.field for column, each in zip(names.values(), typed, strict=True)}
            _create(connection, name, select_as(values, names.values(), cells))
            reading = reading_of(connection, name, found.model_copy(update={"fields": fields}), left_out)
            if not as_text:
                doubt_missing_codes(connection, reading, path)
        return reading.model_copy(update={"doubts": tuple(doubts)})
    except duckdb.Error as error:
        raise unreadable(path, error) from None


def load_parquet(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    scan: str,
    where: Path,
    dialect: Dialect | None,
    *,
    as_text: bool = False,
    first_part: Path | None = None,
) -> TableReading:
    """Parquet keeps its own types, so of `dialect` only the codes for missing values apply."""
    dialect = (dialect or Dialect()).model_copy(update={"source": "Parquet"})
    header = connection.sql(f"FROM {scan}").columns
    durations = _durations(connection, first_part or where)
    names = column_names(header, [True] * len(header), where)
    values = [
        durations.get(column, identifier(column)) + ("::VARCHAR" if as_text else "") for column in header
    ]
    _create(connection, name, select_as(values, names.values(), scan))
    by_sql = {identifier(each): each for each in names.values()}
    _blank_codes(connection, identifier(name), by_sql, dialect, where)
    reading = reading_of(connection, name, dialect)
    with doubts_raised() as doubts:
        doubt_missing_codes(connection, reading, where)
    return reading.model_copy(update={"doubts": tuple(doubts)})


def _durations(connection: duckdb.DuckDBPyConnection, path: Path) -> dict[str, str]:
    """SQL for each column of durations. Parquet stores integers, with their unit in Arrow's schema."""
    stored = f"SELECT decode(value) FROM parquet_kv_metadata({file_literal(path)}) WHERE key = 'ARROW:schema'"
    if not (found := connection.execute(stored).fetchall()):
        return {}
    import pyarrow

    try:
        schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(b64decode(found[0][0])))
    except (pyarrow.ArrowException, OSError, ValueError):
        return {}  # Parquet's own schema is enough to read the file.
    return {
        each.name: f"to_microseconds({DURATIONS[each.type.unit].format(identifier(each.name))})"
        for each in schema
        if pyarrow.types.is_duration(each.type)
    }


def reading_of(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    dialect: Dialect,
    left_out: Iterable[LeftOut] = (),
    schema: str = "main",
) -> TableReading:
    table = connection.sql(f"FROM {identifier(schema)}.{identifier(name)}")
    name = name if schema == "main" else f"{schema}.{name}"
    types = dict(zip(table.columns, map(str, table.types), strict=True))
    in_order = tuple(sorted(left_out, key=lambda each: each.first))
    return TableReading(table=name, rows=len(table), types=types, dialect=dialect, left_out=in_order)


def load_respelled(
    connection: duckdb.DuckDBPyConnection, name: str, path: Path, texts: Sequence[str]
) -> None:
    """As text, with numbers and dates in their plain spelling. The columns in `texts` stay as written."""
    with _cells(connection, path, None) as (cells, names, dialect, _):
        kept = match_columns(names.values(), texts, path).values()
        others = {sql: column for sql, column in names.items() if column not in kept}
        respelled = respelled_columns(connection, cells, others, path, dialect)
        values = {sql: sql for sql in names} | dict(zip(others, respelled, strict=True))
        _create(connection, name, select_as(values.values(), names.values(), cells))


def read_table(path: Path, *, as_text: bool = False) -> "pyarrow.Table":
    with duckdb.connect() as connection:
        load_table(connection, "file", path, as_text=as_text)
        return connection.table("file").to_arrow_table()


def read_rows(path: Path) -> list[dict[str, str]]:
    """Rows of text, with "" for an empty cell."""
    return list(read_numbered_rows(path).by_line.values())


def read_numbered_rows(path: Path, expected: Sequence[str] = ()) -> NumberedRows:
    """The same by the line on which each row starts. Columns that match an expected name get that name."""
    if is_parquet(path):
        table = read_table(path, as_text=True)
        header, semicolons = table.column_names, False
        rows = {n: [cell or "" for cell in row.values()] for n, row in enumerate(table.to_pylist(), start=1)}
    else:
        with open_table(path, expected) as file:
            header, rows, semicolons = file.layout.header, dict(file.layout.rows), file.separator == ";"
    filled = [any(cells[position] for cells in rows.values()) for position in range(len(header))]
    names = column_names(header, filled, path)
    renamed = {found: name for name, found in match_columns(names.values(), expected, path).items()}
    by_line = {
        line: {renamed.get(name, name): cells[position] for position, name in names.items()}
        for line, cells in rows.items()
    }
    return NumberedRows(by_line, semicolons)


@contextmanager
def _cells(connection: duckdb.DuckDBPyConnection, path: Path, declared: Dialect | None) -> Iterator[_Cells]:
    declared = declared or declared_beside(path) or Dialect()
    with open_table(path, dialect=declared) as file, staged(connection, file) as cells:
        header, dialect = file.layout.header, file.layout.dialect
        header = _fill_defaults(connection, cells, header, dialect)
        [filled] = connection.execute(f"SELECT count(COLUMNS(*)) > 0 FROM {cells}").fetchall()
        by_position = column_names(header, filled, path)
        own_names = _field_names(header, by_position, dialect, path)
        unknown = [name for name in declared.fields if name not in (*own_names.values(), *header)]
        if unknown and _fit_in_order(declared, by_position, own_names):
            note("columns named", f"{path}: its columns take the names of its declared fields, in order.")
            by_position = dict(zip(by_position, declared.fields, strict=True))
            own_names = {name: name for name in declared.fields}
        elif unknown:
            raise InputError(
                f"{path} has no column '{unknown[0]}', which its datapackage.json declares. Its columns are "
                f"{', '.join(by_position.values())}. Correct the name, or `headerRows`."
            )
        fields = {name: dialect.fields[own] for name, own in own_names.items()}
        dialect = dialect.model_copy(update={"fields": fields})
        names = {f"c{at}": column for at, column in by_position.items()}
        _blank_codes(connection, cells, names, dialect, path)
        if dialect.source not in (GUESSED, DECLARED):
            dialect = dialect.model_copy(
                update={"fields": fields | _measures(connection, cells, names, dialect)}
            )
        yield _Cells(cells, names, dialect, file.layout.body.left_out if file.layout.body else [])


def _fit_in_order(declared: Dialect, names: Mapping[int, str], own_names: Mapping[str, str]) -> bool:
    """Whether there is a field for each column, and none of them has the name of another column."""
    if not declared.fields_in_order or len(declared.fields) != len(names):
        return False
    return all(
        own_names.get(name, own) == own for name, own in zip(names.values(), declared.fields, strict=True)
    )


def _fill_defaults(
    connection: duckdb.DuckDBPyConnection, table: str, header: list[str], dialect: Dialect
) -> list[str]:
    """The header, with each column that only a default gives."""
    header = list(header)
    for position, name, value in dialect.defaults:
        if position is None or position >= len(header):
            position = len(header)
            header.append(name)
            connection.execute(f"ALTER TABLE {table} ADD COLUMN c{position} VARCHAR")
        connection.execute(f"UPDATE {table} SET c{position} = ? WHERE c{position} IS NULL", [value])
    return header


def _measures(
    connection: duckdb.DuckDBPyConnection, table: str, names: Mapping[str, str], dialect: Dialect
) -> dict[str, Field]:
    """A column to which its format gives a unit is numbers, even with leading zeros or with only codes."""
    typed = {}
    for sql, name in names.items():
        field = dialect.fields.get(name, Field())
        if field.type or not (field.missing if not field.unit else not NO_MEASURE.fullmatch(field.unit)):
            continue
        [(count, is_padded, are_numbers, has_points)] = connection.execute(rf"""
            SELECT count({sql}), bool_or(regexp_matches({sql}, '^-?0\d')),
                bool_and(regexp_full_match({sql}, '[-+]?\d{{1,15}}(\.\d*)?')), bool_or(contains({sql}, '.'))
            FROM {table}""").fetchall()
        if (is_padded and are_numbers) or (not count and (field.missing or dialect.missing)):
            typed[name] = field.model_copy(
                update={"type": "number" if has_points or not count else "integer"}
            )
    return typed


def _field_names(header: list[str], names: Mapping[int, str], dialect: Dialect, path: Path) -> dict[str, str]:
    """Each column's key in `dialect.fields`: its tidied name, its name as written, or a near spelling."""
    spelled = {found: name for name, found in match_columns(names.values(), dialect.fields, path).items()}
    return {
        name: fitting[0]
        for at, name in names.items()
        if (fitting := [key for key in (name, header[at], spelled.get(name, name)) if key in dialect.fields])
    }


def _blank_codes(
    connection: duckdb.DuckDBPyConnection, table: str, names: Mapping[str, str], dialect: Dialect, where: Path
) -> None:
    """A code that is a number matches in any spelling: `-999` is also `-999.00`."""
    count = 0
    for sql, name in names.items():
        own = dialect.fields.get(name, Field()).missing
        if codes := list(map(literal, filter(None, dialect.missing if own is None else own))):
            number = f"TRY_CAST(replace({sql}::VARCHAR, ',', '.') AS DOUBLE)"
            numbers = ", ".join(f"TRY_CAST({code} AS DOUBLE)" for code in codes)
            is_code = f"{sql}::VARCHAR IN ({', '.join(codes)}) OR {number} IN ({numbers})"
            count += connection.execute(f"UPDATE {table} SET {sql} = NULL WHERE {is_code}").fetchall()[0][0]
    if count:
        blanked = f"{where}: {counted(count, 'cell')} with a code for a missing value, read as NULL."
        note("values interpreted", blanked)


def select_as(values: Iterable[str], names: Iterable[str], source: str) -> str:
    """A query that gives each of these expressions its name."""
    columns = ", ".join(f"{value} AS {identifier(as_)}" for value, as_ in zip(values, names, strict=True))
    return f"SELECT {columns} FROM {source}"


def _create(connection: duckdb.DuckDBPyConnection, name: str, query: str) -> None:
    connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS {query}")
