"""Says how each file of a release was read, and drafts the `datapackage.json` that settles any doubt."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.disk.files import scratch_folder
from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.croissant import RECORD, write_record
from leadline.data.notes import KINDS, Note
from leadline.data.releases.choices import choices
from leadline.data.releases.contents import is_archive
from leadline.data.releases.croissant_releases import croissant_folder
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.snapshots import KeptRelease
from leadline.data.tables.datapackages import draft
from leadline.data.tables.dialects import TableReading
from leadline.studies.readiness.study import ReadinessStudy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReleaseTables:
    source: Path
    tables: Sequence[TableReading]
    files: Sequence[str]
    """Those that hold no table, and are mounted beside the database."""
    notes: Sequence[Note]
    """The serious ones first."""
    hashes: Mapping[str, str]
    """Of each of the release's files."""
    is_snapshot: bool = False

    @classmethod
    def of(cls, release: LocalRelease) -> "ReleaseTables":
        notes = sorted(dict.fromkeys(release.all_notes), key=lambda each: KINDS.index(each.kind))
        return cls(
            release.source,
            release.readings,
            list(release.others),
            notes,
            release.hashes,
            isinstance(release, KeptRelease),
        )

    def croissant(self) -> dict[str, Any]:
        """A Croissant record of the files. Saved beside them, it is a source for the same release."""
        hashes = {name: digest for name, digest in self.hashes.items() if name != RECORD}
        return write_record(self.source.name, self.tables, hashes, list(filter(is_archive, hashes)))

    def datapackage(self) -> dict[str, Any]:
        """A draft that states how the tables were read."""
        return draft(each for each in self.tables if each.dialect.source not in ("DuckDB", "SQLite"))

    def to_json(self) -> dict[str, Any]:
        tables, notes = (
            [each.model_dump(mode="json") for each in part] for part in (self.tables, self.notes)
        )
        return {"source": str(self.source), "tables": tables, "files": self.files, "notes": notes}


def declare(release: LocalRelease, ids: Sequence[str]) -> list[Path]:
    """Write these readings into the release's `datapackage.json`, and return the files that changed."""
    if rev := release.extract.rev:
        raise InputError(
            f"Release {release.name} is the commit {rev}, which cannot be edited. Run `leadline tables "
            f"{release.source}` with these flags, commit the file, and add that commit as a release."
        )
    if isinstance(release, KeptRelease):
        release = _restored(release)
    offered = {
        choice.id: choice
        for reading in release.readings
        for doubt in reading.doubts
        for choice in choices(release, reading, doubt)
    }
    if unknown := [each for each in ids if each not in offered]:
        raise InputError(
            f"No guess about {release.source} has the reading {some(unknown)}. It may be settled "
            "already: `leadline plan` names those that a reference still rests on."
        )
    return list(dict.fromkeys(offered[each].declare() for each in ids))


def _restored(kept: KeptRelease) -> LocalRelease:
    """A snapshot never changes, so its files are written out to be declared and listed again."""
    folder = kept.cache.parent / "restored" / f"{kept.name}-{kept.digest[:8]}"
    if not folder.exists():
        kept.copy_files(kept.contents, folder)
    command = shlex.join(["leadline", "release", "add", kept.name, str(folder), "--replace"])
    log.warning("Release %s was written out from its snapshot. Now run `%s`.", kept.name, command)
    return LocalRelease(kept.name, folder, kept.cache, quiet=True)


@contextmanager
def files_at(source: Path) -> Iterator[LocalRelease]:
    """A folder or file that belongs to no project."""
    if not source.exists():
        raise InputError(f"{source} does not exist. Check the path.")
    with scratch_folder() as cache:
        yield LocalRelease(source.name, source, cache, quiet=True)


def files_under_test(study: ReadinessStudy) -> LocalRelease:
    """Its source, unless only its snapshot still holds it."""
    extract = study.sources.extract(name := study.config.release)
    if study.sources.snapshot(name):
        kept = study.sources.release(name)
        if isinstance(kept, KeptRelease) and kept.hashes and not kept.files:
            return kept
    place = study.sources.located(name)
    if not (listed := croissant_folder(place, study.project.cache)) and is_catalog(place):
        raise InputError(
            f"Release {study.config.release} is a catalog, whose Parquet files state their own types."
        )
    folder = listed or Path(place)
    return LocalRelease(folder.name, folder, study.project.cache, quiet=True, extract=extract)
