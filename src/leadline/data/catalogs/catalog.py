"""A release's catalog, and the manifest that is drawn from it: the files and views that a build needs."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated, Literal, TypeVar
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from leadline.core.errors import InputError, validated
from leadline.core.grouping import grouped, repeated
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.data.catalogs.buckets import RELEASES, Bucket, list_files
from leadline.data.text import parse_json

Model = TypeVar("Model", bound=BaseModel)
PLACEHOLDER = re.compile(r"\{\{\s*(.+?)\s*\}\}")
NULL_PARTITIONS = ("NULL", "__HIVE_DEFAULT_PARTITION__")


def _inside_bucket(path: str) -> str:
    if re.search(r"^/|^\w+:|[\\\0]|^$", path) or ".." in PurePosixPath(unquote(path)).parts:
        raise ValueError(f"'{path}' points outside the release")
    return path


BucketPath = Annotated[str, AfterValidator(_inside_bucket)]
Name = Annotated[str, Field(pattern=r"^[^\x00]+$")]


class ParquetPart(Frozen):
    """One Parquet file of a table."""

    path: BucketPath
    checksums: tuple[Annotated[str, Field(pattern=r"^(sha256:[0-9a-f]{64}|md5:[0-9a-f]{32})$")], ...] = Field(
        min_length=1, description="Several, where a catalog lists the path more than once"
    )
    size: int | None = None
    partition: dict[str, str | None] = {}


class Manifest(Frozen):
    format: Literal[1] = 1
    root: str
    version: str
    tables: dict[Name, Annotated[tuple[ParquetPart, ...], Field(min_length=1)]]
    views: dict[Name, str] = Field(description="In an order in which they can be created")

    def digest(self) -> str:
        """Trial keys hold this, so it must never change. Addresses, versions and citations are not in it."""
        return hash_json({"tables": self.part_hashes(), "views": self.views})

    def part_hashes(self) -> dict[str, list[str]]:
        return {
            name: sorted(hash_json([part.checksums, part.partition]) for part in parts)
            for name, parts in self.tables.items()
        }


# The publisher's formats. They gain keys over time, so unknown ones are passed over.


class _Object(BaseModel):
    path: BucketPath
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
    bytes: int | None = None
    partition_by: str | None = None
    partition_value: str | int | None = None


class _Table(BaseModel):
    name: Name
    supplemental: bool = False
    objects: list[_Object] | None = None


class Catalog(BaseModel):
    version: str = ""
    tables: list[_Table]
    views: Annotated[dict[Name, str], BeforeValidator(lambda views: views or {})] = {}


class Retirement(BaseModel):
    to: str | None = None
    reason: str | None = None


class _Version(BaseModel):
    version: str
    retired: Retirement | None = None


class _Versions(BaseModel):
    versions: list[_Version]


def parse(model: type[Model], text: str, where: object) -> Model:
    return validated(model, parse_json(text, where), where)


def published_versions(bucket: Bucket) -> dict[str, Retirement | None]:
    """Newest first. Empty where there is no list, or it cannot be read: a release opens without one."""
    path = f"{RELEASES}/versions.json"
    try:
        listed = parse(_Versions, bucket.text(path) or "", path)
    except InputError:
        return {}
    return {entry.version: entry.retired for entry in listed.versions}


def draw_manifest(catalog: Catalog, bucket: Bucket, path: str) -> tuple[Manifest, list[str]]:
    """The manifest, and notes on what it leaves out."""
    where = bucket.address(path)
    if twice := repeated(table.name.lower() for table in catalog.tables):
        raise InputError(f"{where} lists the table '{twice[0]}' twice. Tell its publisher.")
    tables = {table.name: table for table in catalog.tables if not table.supplemental}
    views = _usable_views(catalog.views, set(tables))
    tables = {name: table for name, table in tables.items() if name not in views}
    if not tables:
        raise InputError(f"{where} lists no tables, other than supplemental ones.")
    parts = {name: _listed_parts(table.objects or []) for name, table in tables.items()}
    if older := [name for name, table in tables.items() if table.objects is None]:
        parts |= _older_parts(bucket, str(PurePosixPath(path).with_name("parquet")), older)
    if empty := [name for name in parts if not parts[name]]:
        raise InputError(f"{where}: no files were found for the table '{empty[0]}'. Choose another version.")
    left_out = {
        "supplemental tables": [table.name for table in catalog.tables if table.supplemental],
        "views that need a table that is not loaded": [name for name in catalog.views if name not in views],
    }
    notes = [
        f"{where}: {kind} are left out: {', '.join(found)}." for kind, found in left_out.items() if found
    ]
    return Manifest(root=bucket.root, version=catalog.version, tables=parts, views=views), notes


def _usable_views(views: dict[str, str], tables: set[str]) -> dict[str, str]:
    """Those whose sources are there, each after its sources. A view replaces the table of its name."""
    usable: dict[str, str] = {}
    sources = tables - views.keys()
    while ready := {
        name: sql
        for name, sql in views.items()
        if name not in usable and set(PLACEHOLDER.findall(sql)) <= sources | usable.keys()
    }:
        usable |= ready
    return usable


def _listed_parts(objects: list[_Object]) -> tuple[ParquetPart, ...]:
    return _without_twin(
        ParquetPart(
            path=path,
            checksums=tuple(sorted({f"sha256:{entry.sha256.lower()}" for entry in entries})),
            size=max(entry.bytes or 0 for entry in entries) or None,
            partition=_declared_partition(entries[0]) or _partition_in(path),
        )
        for path, entries in grouped(objects, lambda entry: entry.path).items()
    )


def _older_parts(bucket: Bucket, folder: str, tables: list[str]) -> dict[str, tuple[ParquetPart, ...]]:
    """The older layout lists no files. They lie beside the catalog, as TABLE.parquet or under TABLE/."""
    return {
        table: _without_twin(
            ParquetPart(path=path, checksums=(checksum,), size=size, partition=_partition_in(path))
            for path, checksum, size in files
        )
        for table, files in list_files(bucket, folder, tables).items()
    }


def _declared_partition(entry: _Object) -> dict[str, str | None]:
    if not entry.partition_by or entry.partition_value is None:
        return {}
    return _partition_in(entry.path) | {entry.partition_by: str(entry.partition_value)}


def _partition_in(path: str) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in PurePosixPath(path).parent.parts if "=" in folder)
    return {unquote(column): None if value in NULL_PARTITIONS else unquote(value) for column, value in pairs}


def _without_twin(parts: Iterable[ParquetPart]) -> tuple[ParquetPart, ...]:
    """A partitioned table can come with one more file that holds all its rows again."""
    every = tuple(parts)
    return tuple(part for part in every if part.partition) or every
