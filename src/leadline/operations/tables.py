"""Says how each file of a release was read, and drafts the `datapackage.json` that settles any doubt."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.phrases import some
from leadline.core.storage.project import Project
from leadline.data.catalogs.buckets import is_catalog
from leadline.data.croissant import RECORD, write_record
from leadline.data.notes import KINDS, Note
from leadline.data.releases.choices import choices
from leadline.data.releases.contents import is_archive
from leadline.data.releases.croissant_releases import croissant_folder
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.tables.datapackages import draft
from leadline.data.tables.dialects import TableReading
from leadline.operations.references import readiness_study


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


def read_tables(
    *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> ReleaseTables:
    """How the release under test is read. Each guess gets a note.

    Args:
        source: A folder or file to read in its place, which needs no project.

    Raises:
        InputError: A file cannot be read in any way, or the release is a catalog.
    """
    with _opened(overrides, source, project) as release:
        notes = sorted(dict.fromkeys(release.all_notes), key=lambda each: KINDS.index(each.kind))
        return ReleaseTables(release.source, release.readings, list(release.others), notes, release.hashes)


def declare_readings(
    ids: Sequence[str], *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> list[Path]:
    """Write readings that a refused question offered into the release's `datapackage.json`.

    Returns:
        The files that were written.

    Raises:
        InputError: No doubt offers one of the ids, or the release is not a folder.
    """
    with _opened(overrides, source, project) as release:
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


@contextmanager
def _opened(
    overrides: Sequence[str], source: Path | str | None, project: Path | str
) -> Iterator[LocalRelease]:
    if source is not None:
        if not Path(source).exists():
            raise InputError(f"{source} does not exist. Check the path.")
        with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as cache:
            yield LocalRelease(Path(source).name, Path(source), Path(cache), quiet=True)
        return
    study = readiness_study(found := Project.find(project), overrides)
    place = study.sources.located(study.config.release)
    if not (listed := croissant_folder(place, found.cache)) and is_catalog(place):
        raise InputError(
            f"Release {study.config.release} is a catalog, whose Parquet files state their own types."
        )
    folder = listed or Path(place)
    yield LocalRelease(folder.name, folder, found.cache, quiet=True)
