"""Loads a local release's files into one database."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import duckdb

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.phrases import some
from leadline.data.croissant import RECORD, described_files, read_record
from leadline.data.notes import note
from leadline.data.releases.contents import holds_rows, is_sqlite, partitioned_table
from leadline.data.releases.databases import DEFINITIONS, copy_database
from leadline.data.sql import file_literal, first_line, identifier
from leadline.data.tables.datapackages import PACKAGE, read_package, table_name
from leadline.data.tables.dialects import Dialect, TableReading
from leadline.data.tables.loading import load_parquet, load_table, reading_of
from leadline.data.tables.missing_codes import undeclared_code
from leadline.data.tables.workbooks import WORKBOOK, filled_sheets

PARQUET = (".parquet", ".pq")
UNNAMED = "data"
"""The table of a release that is itself a folder of partitions."""


@dataclass
class FolderBuild:
    connection: duckdb.DuckDBPyConnection
    source: Path
    files: Mapping[str, Path]
    readings: list[TableReading] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """The files that hold no table."""

    def load(self) -> None:
        """Raises InputError with every file that is refused, so that they can be mended in one go."""
        databases = [name for name in self.files if name.endswith(".duckdb")]
        database = databases[0] if len(databases) == 1 else None
        problems = []
        for load in self._loads(database):
            try:
                load()
            except InputError as error:
                problems.append(str(error))
        if problems:
            heading = f"{self.source} has files that cannot be read"
            raise InputError(problems[0]) if len(problems) == 1 else InputError.listing(heading, problems)
        if database:
            self._copy(database)
        if self.others:
            note(
                "files that are not tables",
                f"{self.source}: not a table, and mounted beside the database: {some(self.others)}.",
            )
        if not (self.readings or self.others):
            raise InputError(
                f"{self.source} holds no tables. A release needs CSV, TSV, Parquet or xlsx files."
            )

    def _loads(self, database: str | None) -> Iterator[Callable[[], None]]:
        declared = self._declared()
        parted = grouped(self.files, partitioned_table)
        folders = {
            folder: parts
            for folder, names in parted.items()
            if folder is not None and (parts := [name for name in names if name.lower().endswith(PARQUET)])
        }
        for folder, parts in folders.items():
            yield partial(self._load_parts, folder, parts, next(iter(declared.get(parts[0], ())), None))
        for name, path in self.files.items():
            is_log = name.endswith(("-wal", ".wal")) and name[: -len("-wal")] in self.files
            is_about_others = is_log or name == RECORD or _is_package(name)
            if is_about_others or name == database or partitioned_table(name) in folders:
                continue
            has_fields = any(each.fields for each in declared.get(name, ()))
            if is_sqlite(path):
                yield partial(self._load_sqlite, name)
            elif name.lower().endswith(WORKBOOK):
                yield partial(self._load_sheets, name, declared.get(name, []))
            elif has_fields or holds_rows(name, path):
                yield partial(self._load, table_name(name), name, declared.get(name, [Dialect()])[0])
            else:
                self.others.append(name)

    def _declared(self) -> dict[str, list[Dialect]]:
        declared: dict[str, list[Dialect]] = {}
        # A shell makes the file before `leadline tables --croissant` has printed it.
        if (record := self.files.get(RECORD)) and record.stat().st_size:
            declared = {name: [each] for name, each in described_files(read_record(record), record).items()}
        for name in filter(_is_package, self.files):
            for file, dialects in read_package(self.files[name]).items():
                if (inner := str(PurePosixPath(name).parent / file)) in self.files:
                    declared[inner] = dialects
                elif ":/" not in file:
                    note("may be misread", f"{self.files[name]} describes {file}, which the release lacks.")
        return declared

    def _load(self, table: str, name: str, dialect: Dialect) -> None:
        self._claim(table, name)
        self._keep(load_table(self.connection, table, self.files[name], dialect=dialect), name)

    def _load_sheets(self, name: str, declared: list[Dialect]) -> None:
        widths = filled_sheets(self.files[name])
        by_sheet = {each.sheet or next(iter(widths), ""): each for each in declared}
        for sheet in {**widths, **by_sheet}:
            table = table_name(name) + (f"_{sheet}" if len(widths) > 1 else "")
            try:
                self._load(table, name, by_sheet.get(sheet, Dialect()).model_copy(update={"sheet": sheet}))
            except InputError as error:
                if widths.get(sheet) != 1 or len(widths) == 1:
                    raise
                note("files that are not tables", f"{error} That sheet has one column, and is left out.")

    def _load_parts(self, folder: str, parts: list[str], dialect: Dialect | None) -> None:
        table = re.sub(r"(?i)\.parquet$", "", folder).replace("/", "_") or UNNAMED
        self._claim(table, folder)
        paths = [self.files[name] for name in parts]
        # DuckDB would also take columns from folders above the release.
        own = {each.partition("=")[0] for each in PurePosixPath(parts[0]).parts}
        above = {each.partition("=")[0] for each in paths[0].absolute().parts[:-1] if "=" in each} - own
        listing = ", ".join(map(file_literal, paths))
        scan = f"read_parquet([{listing}], hive_partitioning = true, union_by_name = true)"
        scan = f"(SELECT * EXCLUDE ({', '.join(map(identifier, above))}) FROM {scan})" if above else scan
        where = self.source / folder
        try:
            self._keep(load_parquet(self.connection, table, scan, where, dialect), folder)
        except duckdb.Error as error:
            raise InputError(f"{where} cannot be read as a table: {first_line(error)}.") from None

    def _load_sqlite(self, name: str) -> None:
        from leadline.data.releases.sqlite_files import load_sqlite  # It loads Arrow.

        for reading in load_sqlite(self.connection, self.files[name]):
            self._keep(reading, name)

    def _copy(self, name: str) -> None:
        loaded = {each.table for each in self.readings}
        copy_database(self.connection, self.files[name])
        for schema, table, _ in self.connection.execute(DEFINITIONS["tables"]).fetchall():
            if schema != "main" or table not in loaded:
                reading = reading_of(self.connection, table, Dialect(source="DuckDB"), schema=schema)
                self._keep(reading, name, f"{identifier(schema)}.{identifier(table)}")

    def _claim(self, table: str, name: str) -> None:
        if other := next((each for each in self.readings if each.table.lower() == table.lower()), None):
            clash = f"{other.file} and {name} would both be the table '{table}'"
            raise InputError(f"{self.source}: {clash}. Rename or remove one.")

    def _keep(self, reading: TableReading, name: str, qualified: str | None = None) -> None:
        """`qualified` is the table's name in SQL, for one that may lie in another schema."""
        self.readings.append(reading.model_copy(update={"file": name}))
        table = qualified or identifier(reading.table)
        for column, kind in reading.types.items():
            if code := undeclared_code(self.connection, table, column, kind):
                note(
                    "codes for missing values",
                    f"{name}: column '{column}' holds {code}, which is read as a number. If it stands for no "
                    "value, list it under `missingValues` in a datapackage.json.",
                )


def _is_package(name: str) -> bool:
    return PurePosixPath(name).name == PACKAGE
