"""Reads a release as `reader: 1` did, for a project whose cache no longer holds that reading.

That reader took only the tables at the top of a folder, one sheet of each workbook, and no types or
descriptions from a package. Today's reading of the same folder can have another digest, and so other keys.
"""

import json
import re
import tempfile
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from leadline.core.disk.files import copy_files
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.data.releases.contents import DOCUMENT, MAYBE_PROSE, source_files
from leadline.data.sql import identifier
from leadline.data.tables.datapackages import PACKAGE
from leadline.operations.upgrade.second_reader import SecondReading, is_read_otherwise

FIRST_TABLE_FILE = re.compile(r".+(\.(csv|tsv|tab|txt|dat)(\.gz)?|\.parquet|\.pq|\.xls[xm])", re.IGNORECASE)
READ_ALIKE = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".duckdb")


def first_readings(source: Path, scratch: Path, cache: Path) -> Iterator[Path]:
    """Each database that the first reader may have made of the source, built under `scratch`."""
    for files in _first_files(source) if _may_be_read_otherwise(source) else ():
        if _build(files, database := Path(tempfile.mkdtemp(dir=scratch), "first.duckdb"), cache):
            yield database


def _may_be_read_otherwise(source: Path) -> bool:
    names = list(source_files(source))
    has_stray_database = len(names) > 1 and any(name.endswith(".duckdb") for name in names)
    return has_stray_database or any(
        "/" in name or is_read_otherwise(name) or not name.lower().endswith(READ_ALIKE) for name in names
    )


def _first_files(source: Path) -> Iterator[dict[str, Path]]:
    """The files that the first reader may have taken. It found fewer tables in `.txt` and `.dat` files."""
    top = {name: path for name, path in source_files(source).items() if "/" not in name}
    tables = [name for name in top if FIRST_TABLE_FILE.fullmatch(name) and not DOCUMENT.fullmatch(name)]
    for names in dict.fromkeys([tuple(tables), tuple(filterfalse(MAYBE_PROSE.fullmatch, tables))]):
        if names:
            yield {name: top[name] for name in (*names, PACKAGE) if name in top}
        elif databases := {name: top[name] for name in top if name.endswith((".duckdb", ".duckdb.wal"))}:
            yield databases


def _build(files: dict[str, Path], database: Path, cache: Path) -> bool:
    """Read the files as the first reader did. False if they give no table."""
    import duckdb

    copy_files(files, folder := database.with_name("files"))
    if PACKAGE in files:
        (folder / PACKAGE).write_text(_without_types(files[PACKAGE]), encoding="utf-8")
    try:
        (release := SecondReading(database.stem, folder, cache)).build(database)
    except InputError:
        return False
    workbooks = grouped((each for each in release.readings if each.dialect.sheet), lambda each: each.file)
    with duckdb.connect(database) as connection:
        for sheets in (each for each in workbooks.values() if len(each) > 1):
            # The first sheet with several columns was read, and had the workbook's name.
            first = max(sheets, key=lambda each: len(each.types) > 1)
            for other in (each for each in sheets if each is not first):
                connection.execute(f"DROP TABLE {identifier(other.table)}")
            table = first.table.removesuffix(f"_{first.dialect.sheet}")
            connection.execute(f"ALTER TABLE {identifier(first.table)} RENAME TO {identifier(table)}")
    return True


def _without_types(package: Path) -> str:
    """Of a column, only its codes for missing values were taken. A faulty package was passed over."""
    try:
        content = json.loads(package.read_bytes())
        for resource in content["resources"]:
            resource.pop("hash", None)
            if isinstance(schema := resource.get("schema"), dict):
                schema["fields"] = [
                    {key: field[key] for key in ("name", "missingValues") if key in field}
                    for field in schema.get("fields", ())
                ]
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""
    return json.dumps(content)
