"""A release that a catalog describes. Its digest needs only the catalog; its tables come when it is built."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.catalogs.buckets import (
    CATALOG,
    IN_LAYOUT,
    POINTER,
    RELEASES,
    Bucket,
    cached_object,
    is_url,
    locate_catalog,
)
from leadline.data.catalogs.catalog import (
    Catalog,
    Manifest,
    ParquetPart,
    draw_manifest,
    parse,
    published_versions,
)
from leadline.data.checksums import has_checksum
from leadline.data.tables.dialects import TableReading
from leadline.data.text import read_text

log = logging.getLogger(__name__)


class CatalogRelease:
    def __init__(self, name: str, source: str, cache: Path) -> None:
        self.name, self.cache = name, cache
        self.notes: tuple[str, ...] = ()
        self.readings: tuple[TableReading, ...] = ()
        self.record: Path | None = None
        self.others: dict[str, str] = {}
        self.unread: dict[str, str] = {}
        # An earlier Leadline gave DVC a copy of the catalog and its tables, from which `upgrade` reads.
        pointer = Path(source) if source.endswith(POINTER) else Path(source, POINTER)
        self._pinned = pointer.parent.resolve() if not is_url(source) and pointer.is_file() else None
        if self._pinned:
            self.manifest = parse(Manifest, read_text(pointer), pointer)
            self.bucket = Bucket(self.manifest.root, cache)
        else:
            self.bucket, path = locate_catalog(source, cache)
            self.manifest = self._open(path)
        self.digest = self.manifest.digest()
        self.tables = {name: hash_json(parts) for name, parts in self.manifest.part_hashes().items()}

    def build(self, database: Path) -> None:
        from leadline.data.releases.catalog_builds import build_database

        for note in self.notes:
            log.warning("%s", note)
        build_database(database, self.manifest, self._files())

    def copy_others(self, folder: Path) -> None:
        """A catalog lists tables alone."""

    def _files(self) -> dict[str, Path]:
        if self._pinned:
            copies = [(part, self._pinned / _copy_name(part)) for part in _parts(self.manifest)]
            if all(has_checksum(copy, part.checksums) for part, copy in copies):
                return {part.path: copy for part, copy in copies}
        try:
            return self._download() if is_url(self.bucket.root) else self._verify()
        except InputError:
            self._refuse_if_retired(self.manifest.version)
            raise

    def _open(self, path: str) -> Manifest:
        where = self.bucket.address(path)
        version = found["version"] if (found := IN_LAYOUT.fullmatch(f"/{path}")) else ""
        try:
            text = self.bucket.text(path)
            if text is None:
                known = ", ".join(list(published_versions(self.bucket))[:10])
                cure = f"The latest versions are: {known}." if known else "Check the address."
                raise InputError(f"Release '{self.name}': there is no {where}. {cure}")
            catalog = parse(Catalog, text, where)
            catalog.version = version or catalog.version
            manifest, notes = draw_manifest(catalog, self.bucket, path)
        except InputError:
            self._refuse_if_retired(version)
            raise
        self.notes = tuple(notes)
        # A retired version whose files are still at hand goes on working.
        if not all(self._file(part).is_file() for part in _parts(manifest)):
            self._refuse_if_retired(version)
        return manifest

    def _refuse_if_retired(self, version: str) -> None:
        if version and (retired := published_versions(self.bucket).get(version)):
            reason = f" ({retired.reason})" if retired.reason else ""
            substitute = retired.to or "latest"
            raise InputError(
                f"Release '{self.name}': version {version} is retired{reason}, and its tables are gone. "
                f"Use {substitute}: {self.bucket.address(f'{RELEASES}/{substitute}/{CATALOG}')}"
            ) from None

    def _file(self, part: ParquetPart) -> Path:
        if is_url(self.bucket.root):
            several = f"any:{hash_json(part.checksums)}"
            return cached_object(self.cache, several if part.checksums[1:] else part.checksums[0])
        return Path(self.bucket.address(part.path))

    def _verify(self) -> dict[str, Path]:
        for part in _parts(self.manifest):
            file = self._file(part)
            if not file.is_file():
                raise InputError(f"Release '{self.name}': {file} is missing. Copy the release again.")
            if not has_checksum(file, part.checksums):
                cause = f"is damaged: it lacks the checksum {part.checksums[0]}"
                raise InputError(f"Release '{self.name}': {file} {cause}. Copy it again.")
        return {part.path: self._file(part) for part in _parts(self.manifest)}

    def _download(self) -> dict[str, Path]:
        from leadline.data.downloads import download

        parts = _parts(self.manifest)
        missing = [part for part in parts if not self._file(part).is_file()]
        files = {}
        with _progress(self.name, missing) as report:
            for part in parts:
                url, progress = self.bucket.address(part.path), partial(report, part)
                files[part.path] = download(url, self._file(part), part.checksums, part.size, progress)
        return files


def _copy_name(part: ParquetPart) -> str:
    return f"{hash_json(part.checksums)[:32]}.parquet"


def _parts(manifest: Manifest) -> list[ParquetPart]:
    return [part for parts in manifest.tables.values() for part in parts]


@contextmanager
def _progress(name: str, parts: list[ParquetPart]) -> Iterator[Callable[[ParquetPart, int], None]]:
    """One bar on standard error for all the files. Yields a function to tell how much of one is done."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    total = sum(part.size or 0 for part in parts)
    console = Console(stderr=True, markup=False, highlight=False, quiet=not parts)
    console.print(f"Release '{name}': downloading {len(parts)} files, {total / 1e6:,.1f} MB")
    done: dict[str, int] = {}
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, redirect_stdout=False, disable=not parts) as bar:
        task = bar.add_task(name, total=total or None)

        def report(part: ParquetPart, size: int) -> None:
            bar.advance(task, size - done.get(part.path, 0))
            done[part.path] = size

        yield report
