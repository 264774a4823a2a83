"""A dataset's gold location table, with each site once."""

import csv
from pathlib import Path

from leadline.core.disk.cache import built_folder
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file
from leadline.data.tables.loading import read_numbered_rows
from leadline.studies.harmonization.programs import LOCATIONS
from leadline.table_diff.schema import TableSchema

OWNER_COLUMN = "source_dataset_id"


def rows_of_dataset(merged: Path, identifier: str, cache: Path) -> Path | None:
    def fill(folder: Path) -> None:
        read = read_numbered_rows(merged, [OWNER_COLUMN])
        rows = list(read.by_line.values())
        if not rows or OWNER_COLUMN not in rows[0]:
            raise InputError(f"{merged} needs rows with a column {OWNER_COLUMN}, to tell whose each site is.")
        if own := [row for row in rows if row[OWNER_COLUMN] == identifier]:
            _write(own, folder, read.semicolons)

    path = built_folder(cache, ["locations", hash_file(merged), identifier], fill) / LOCATIONS
    return path if path.exists() else None


def without_repeats(table: Path, schema: TableSchema, cache: Path) -> Path:
    """Gold code may list a site once for each sensor. An agent that lists it once lacks nothing."""

    def fill(folder: Path) -> None:
        read = read_numbered_rows(table, list(schema.columns))
        rows = read.by_line.values()
        distinct = {tuple(map(row.get, schema.columns)): row for row in rows}
        if len(distinct) < len(rows):
            _write(list(distinct.values()), folder, read.semicolons)

    path = built_folder(cache, ["sites", hash_file(table), list(schema.columns)], fill) / LOCATIONS
    return path if path.exists() else table


def _write(rows: list[dict[str, str]], folder: Path, semicolons: bool) -> None:
    with (folder / LOCATIONS).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";" if semicolons else ",")
        writer.writeheader()
        writer.writerows(rows)
