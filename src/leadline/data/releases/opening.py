"""A data release: a DuckDB file, a folder of tables, or a published catalog."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from leadline.core.errors import InputError
from leadline.data.catalogs.buckets import is_catalog, is_url
from leadline.data.checksums import remembered_hash
from leadline.data.releases.extracts import WHOLE, Extract
from leadline.data.tables.dialects import TableReading


class Release(Protocol):
    name: str
    digest: str
    """The hash of what an agent would see, wherever the source lies and however it was saved."""
    tables: dict[str, str]
    """A hash of each table. Tables with one hash are equal; others may be."""
    notes: tuple[str, ...]
    """What was left out or interpreted. A local release logs these only when it is first read."""
    readings: tuple[TableReading, ...]
    """How each table was read from its file. A catalog has none."""
    others: dict[str, str]
    """The hash of each file that is no table, by its path in the release."""
    unread: dict[str, str]
    """Why a file gave no table, by the name that the table would have."""
    record: Path | None
    """The team's own Croissant record of it."""

    def copy_others(self, folder: Path) -> None: ...

    def build(self, database: Path) -> None:
        """Write the release as one DuckDB file that needs no other."""


def open_release(name: str, source: str, cache: Path, extract: Extract = WHOLE) -> Release:
    """`source` is an absolute path or a URL. No table of a catalog is downloaded until it is built."""
    if "://" in source and not is_url(source):
        raise InputError(f"Release '{name}': {source} is not a path or an http(s) address.")
    if extract.commit and is_catalog(source):
        raise InputError(
            f"--rev takes a folder or a file of data, and {source} is a catalog. Leave out --rev."
        )
    if is_catalog(source):
        from leadline.data.releases.croissant_releases import croissant_folder

        if folder := croissant_folder(source, cache):
            source = str(folder)
    if is_catalog(source):
        from leadline.data.releases.catalog_releases import CatalogRelease

        return CatalogRelease(name, source, cache)
    if not (extract.commit or Path(source).exists()):
        raise InputError(f"Release '{name}': {source} does not exist. Check the path.")
    from leadline.data.releases.local_releases import LocalRelease

    return LocalRelease(name, Path(source), cache, extract=extract)


def source_hashes(source: str, cache: Path, exclude: Sequence[str] = ()) -> dict[str, str]:
    """The hash of each of a source's files, none of which is read as a table. A catalog has none."""
    from leadline.data.releases.contents import source_files
    from leadline.data.releases.croissant_releases import croissant_folder

    if not (folder := croissant_folder(source, cache) if is_catalog(source) else Path(source)):
        return {}
    return {name: remembered_hash(path, cache) for name, path in source_files(folder, exclude).items()}
