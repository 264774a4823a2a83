"""Loads a local release's files into one database."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

import duckdb

from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.data.checksums import has_checksum
from leadline.data.croissant import RECORD, described_files, read_record
from leadline.data.notes import note
from leadline.data.releases.contents import (
    composed,
    is_sqlite,
    is_unfinished,
    live_parts,
    may_hold_table,
    parted_tables,
    why_no_table,
)
from leadline.data.releases.databases import DEFINITIONS, MACHINE_FAULTS, copy_database
from leadline.data.releases.earlier_loads import EarlierLoads
from leadline.data.sql import file_literal, identifier, unreadable
from leadline.data.tables.datapackages import PACKAGE, listed_parts, read_package, table_name
from leadline.data.tables.delimited import with_declared
from leadline.data.tables.dialects import Dialect, TableReading
from leadline.data.tables.formats import DESCRIPTOR, read_descriptor
from leadline.data.tables.loading import load_parquet, load_table, reading_of, undeclared_codes
from leadline.data.tables.table_files import is_parquet
from leadline.data.tables.workbooks import WORKBOOK, filled_sheets, sheet_names

UNNAMED = "data"
"""The table of a release that is itself a folder of partitions."""


class _ClashError(InputError):
    """Two files have one table's name, and neither is at fault alone."""


@dataclass
class FolderBuild:
    connection: duckdb.DuckDBPyConnection
    source: Path
    files: Mapping[str, Path]
    earlier: EarlierLoads | None = None
    readings: list[TableReading] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    """The files that hold no table."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why a file or a sheet gave no table, by the name that the table would have."""
    faults: list[str] = field(default_factory=list)
    """Those of the causes that are faults, as the file should have been a table."""
    _undescribed: dict[PurePosixPath, InputError] = field(default_factory=dict)
    spelled: Callable[[str], str] = composed
    """Gives the name that a described file has in `files`."""

    def load(self) -> None:
        """One file's fault does not stop the others, as no question may need it."""
        databases = [name for name in self.files if name.endswith(".duckdb")]
        database = databases[0] if len(databases) == 1 else None
        for table, name, load in self._loads(database):
            with self._faults_kept(table, name):
                load()
        if database:
            self._copy(database)
        if plain := [name for name in self.others if table_name(name) not in self.unread]:
            text = f"{self.source}: not named as a table, and mounted beside the database: {some(plain)}."
            note("files that are not tables", text)
        if not (self.readings or self.others or self.faults):
            raise InputError(
                f"{self.source} holds no tables. A release needs CSV, TSV, Parquet or xlsx files."
            )

    @property
    def holds_only_faults(self) -> bool:
        return not self.readings and len(self.faults) >= max(len(self.others), 1)

    @contextmanager
    def _faults_kept(self, table: str, name: str) -> Iterator[None]:
        """The file `name` is mounted as it is, if none of it can be read."""
        try:
            yield
        except InputError as error:
            if _is_of_this_machine(error) or isinstance(error, _ClashError):
                raise  # A full disk must not decide a digest.
            self._fault(table, error)
            if name in self.files:
                self.others.append(name)

    def _fault(self, table: str, error: InputError) -> None:
        self.unread[table] = str(error)
        self.faults.append(str(error))
        note("may be misread", f"The release has no table '{table}': {error}")

    def _loads(self, database: str | None) -> Iterator[tuple[str, str, Callable[[], None]]]:
        """Each table, its file if it has one of its own, and what loads it."""
        declared = self._declared()
        passed = {database, RECORD, *filter(_is_package, self.files)}
        for folder, names in parted_tables(self.files).items():
            table = re.sub(r"(?i)\.parquet$", "", folder).replace("/", "_") or UNNAMED
            passed.update(names)
            yield table, "", partial(self._load_folder, table, folder, names, declared)
        for name in self.files:
            is_log = name.endswith(("-wal", ".wal")) and name[: -len("-wal")] in self.files
            if is_log or name in passed or is_unfinished(name):
                continue
            dialects = declared.get(name, [Dialect()])
            table = dialects[0].name or table_name(name)
            yield (
                table,
                name if dialects[0].inline is None else "",
                partial(self._load_file, table, name, dialects),
            )

    def _declared(self) -> dict[str, list[Dialect]]:
        """By file. A package adds to what an archive's own descriptor states."""
        declared: dict[str, list[Dialect]] = {}
        # A shell makes the file before `leadline tables --croissant` has printed it.
        if (record := self.files.get(RECORD)) and record.stat().st_size:
            described = described_files(read_record(record), record).items()
            declared = {self.spelled(name): [each] for name, each in described}
        archives = [name for name in self.files if PurePosixPath(name).name == DESCRIPTOR]
        for name in (*archives, *filter(_is_package, self.files)):
            folder, read = PurePosixPath(name).parent, read_package if _is_package(name) else read_descriptor
            try:
                files = read(self.files[name])
            except InputError as error:
                self._undescribed[folder] = error
                continue
            for file, dialects in files.items():
                inner, own = self.spelled(str(folder / file)), dialects[0]
                if own.inline is not None:
                    self.files = {**self.files, inner: self.files[name]}
                if inner in self.files:
                    stated = declared.get(inner, [own])[0]
                    is_added = stated.is_stated and not own.is_stated
                    declared[inner] = [with_declared(stated, own)] if is_added else dialects
                elif ":/" not in file:
                    note("may be misread", f"{self.files[name]} describes {file}, which the release lacks.")
        return declared

    def _load_file(self, table: str, name: str, declared: list[Dialect]) -> None:
        path, dialect = self.files[name], declared[0]
        if is_sqlite(path):
            return self._load_sqlite(name)
        is_declared = dialect.is_table or dialect.is_stated or dialect.inline is not None
        if not (is_declared or may_hold_table(name)):
            return self.others.append(name)
        if not is_declared and (cause := why_no_table(name, path, dialect.encoding)):
            self.unread[table] = f"{name} is not a table, as {cause}."
            note("files that are not tables", f"{self.unread[table]} It is mounted beside the database.")
            return self.others.append(name)
        self._require_described(name)
        if dialect.parts:
            return self._load_listed(name, dialect)
        if dialect.checksum and dialect.inline is None:
            _require_checksum(path, dialect.checksum)
        if name.lower().endswith(WORKBOOK):
            return self._load_sheets(name, declared)
        return self._load(table, name, dialect)

    def _require_described(self, name: str) -> None:
        """A guess must not stand in for a description that cannot be read."""
        for folder, error in self._undescribed.items():
            if PurePosixPath(name).is_relative_to(folder):
                raise error

    def _load_listed(self, name: str, dialect: Dialect) -> None:
        """The files that one resource lists are one table, which is loaded at the first of them."""
        parts = listed_parts(name, dialect)
        if lacking := [part for part in parts if part not in self.files]:
            raise InputError(f"{self.source} lacks {lacking[0]}, which its datapackage.json lists.")
        if name == parts[0] and is_parquet(self.files[name]):
            self._load_parts(dialect.name, name, parts, dialect)
        elif name == parts[0]:
            self._load(dialect.name, name, dialect)

    def _load(self, table: str, name: str, dialect: Dialect) -> None:
        self._claim(table, name)
        path = self.files[name]
        read = partial(load_table, self.connection, table, path, dialect=dialect)
        if self.earlier and not dialect.parts:
            self._keep(self.earlier.load(self.connection, table, {name: path}, path, dialect, read), name)
        else:
            self._keep(read(), name)

    def _load_sheets(self, name: str, declared: list[Dialect]) -> None:
        path, earlier = self.files[name], self.earlier
        widths = earlier.finding(filled_sheets, path, dict[str, int]) if earlier else filled_sheets(path)
        by_sheet = {self._sheet(name, each) or next(iter(widths), ""): each for each in declared}
        for sheet in {**widths, **by_sheet}:
            table = table_name(name) + (f"_{sheet}" if len(widths) > 1 else "")
            with self._faults_kept(table, ""):
                self._load(table, name, by_sheet.get(sheet, Dialect()).model_copy(update={"sheet": sheet}))

    def _sheet(self, name: str, dialect: Dialect) -> str | None:
        if dialect.sheet or not (number := dialect.sheet_number):
            return dialect.sheet
        if number > len(sheets := sheet_names(self.files[name])):
            raise InputError(f"{self.files[name]} has no sheet {number}. Correct its `sheetNumber`.")
        return sheets[number - 1]

    def _load_folder(
        self, table: str, folder: str, names: list[str], declared: Mapping[str, list[Dialect]]
    ) -> None:
        self._require_described(names[0])
        if not (parts := live_parts(folder, {name: self.files[name] for name in names})):
            raise InputError(f"{self.source / folder} has no Parquet file that belongs to its table.")
        self._load_parts(table, folder, parts, next(iter(declared.get(parts[0], ())), None))

    def _load_parts(self, table: str, folder: str, parts: list[str], dialect: Dialect | None) -> None:
        self._claim(table, folder)
        paths = [self.files[name] for name in parts]
        # DuckDB would also take columns from folders above the release.
        own = {each.partition("=")[0] for each in PurePosixPath(parts[0]).parts}
        above = {each.partition("=")[0] for each in paths[0].absolute().parts[:-1] if "=" in each} - own
        listing = ", ".join(map(file_literal, paths))
        scan = f"read_parquet([{listing}], hive_partitioning = true, union_by_name = true)"
        scan = f"(SELECT * EXCLUDE ({', '.join(map(identifier, above))}) FROM {scan})" if above else scan
        where = self.source / folder
        read = partial(load_parquet, self.connection, table, scan, where, dialect, first_part=paths[0])
        if self.earlier:
            files = dict(zip(parts, paths, strict=True))
            read = partial(self.earlier.load, self.connection, table, files, where, dialect, read)
        try:
            self._keep(read(), folder)
        except duckdb.Error as error:
            raise unreadable(where, error) from None

    def _load_sqlite(self, name: str) -> None:
        from leadline.data.releases.sqlite_files import load_sqlite  # It loads Arrow.

        for reading in load_sqlite(self.connection, self.files[name], self._fault):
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
            raise _ClashError(f"{self.source}: {clash}. Rename or remove one.")

    def _keep(self, reading: TableReading, name: str, qualified: str | None = None) -> None:
        """`qualified` is the table's name in SQL, for one that may lie in another schema."""
        self.readings.append(reading.model_copy(update={"file": name}))
        table = qualified or identifier(reading.table)
        if reading.dialect.source not in ("DuckDB", "SQLite"):
            return  # Other files' codes are tried for each question.
        for column, kind in reading.types.items():
            if code := ", ".join(undeclared_codes(self.connection, table, column, kind)):
                note(
                    "codes for missing values",
                    f"{name}: column '{column}' holds {code}, which is read as a number. If it stands for no "
                    "value, store NULL in its place.",
                )


def _is_of_this_machine(error: InputError) -> bool:
    cause = error.__context__
    is_of_system = isinstance(cause, OSError) and cause.errno is not None
    return is_of_system or isinstance(cause, MACHINE_FAULTS) or "storage version" in str(error)


def _require_checksum(path: Path, declared: str) -> None:
    checksum = declared if ":" in declared else f"md5:{declared}"
    if checksum.startswith(("md5:", "sha1:", "sha256:", "sha512:")) and not has_checksum(path, [checksum]):
        raise InputError(
            f"{path} lacks the `hash` that its datapackage.json gives. Copy it again, or correct the hash."
        )


def _is_package(name: str) -> bool:
    return PurePosixPath(name).name == PACKAGE
