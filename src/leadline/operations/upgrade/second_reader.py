"""Reads a release as `reader: 2` did, for a project whose cache no longer holds that reading.

That reader took no table from an `.xls` file, and left an accent in a name apart from its letter.
"""

from pathlib import Path

from leadline.data.releases.contents import composed
from leadline.data.releases.folder_builds import FolderBuild
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.tables.dialects import Dialect


class _SecondBuild(FolderBuild):
    def _load_file(self, table: str, name: str, declared: list[Dialect]) -> None:
        if _is_xls(name):
            return self.others.append(name)
        return super()._load_file(table, name, declared)


class SecondReading(LocalRelease):
    def __init__(self, name: str, source: Path, cache: Path) -> None:
        super().__init__(name, source, cache, quiet=True)

    @staticmethod
    def _spelled(name: str) -> str:
        return name

    def _builder(self) -> type[FolderBuild]:
        return _SecondBuild


def is_read_otherwise(name: str) -> bool:
    """Whether today's reader treats a file of this name in another way."""
    return _is_xls(name) or composed(name) != name


def _is_xls(name: str) -> bool:
    return name.lower().endswith(".xls")
