"""Says how each file of a release was read, and drafts the `datapackage.json` that settles any doubt."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from leadline.core.storage.project import Project
from leadline.data.releases.local_releases import LocalRelease
from leadline.operations.config.request import Request
from leadline.operations.references import readiness_study
from leadline.studies.readiness.release_tables import ReleaseTables, declare, files_at, files_under_test


def read_tables(
    *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> ReleaseTables:
    """How the release under test is read. Each guess gets a note.

    Args:
        source: A folder or file to read in its place, which needs no project.

    Raises:
        InputError: A file cannot be read in any way, or the release is a catalog.
    """
    with _opened(Request.parse(overrides), source, project) as release:
        return ReleaseTables.of(release)


def declare_readings(
    ids: Sequence[str], *overrides: str, source: Path | str | None = None, project: Path | str = "."
) -> list[Path]:
    """Write readings that a refused question offered into the release's `datapackage.json`.

    Returns:
        The files that were written.

    Raises:
        InputError: No doubt offers one of the ids, or the release is not a folder.
    """
    with _opened(Request.parse(overrides), source, project) as release:
        return declare(release, ids)


def _opened(
    request: Request, source: Path | str | None, project: Path | str
) -> AbstractContextManager[LocalRelease]:
    if source is not None:
        return files_at(Path(source))
    return nullcontext(files_under_test(readiness_study(Project.find(project), request)))
