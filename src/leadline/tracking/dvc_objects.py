"""Files by their DVC hash, from DVC's cache or else from any remote."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.records import Frozen
from leadline.data.checksums import has_checksum


class MissingObject(Exception):
    """Neither DVC's cache nor a remote gave this object."""


class PinnedObject(Frozen):
    md5: str
    path: str = ""
    """From the project's folder. A `version_aware` remote keeps a file by its path, and not by its hash."""
    versions: dict[str, str] = {}
    """The file's version on each such remote."""


class DvcObjects:
    def __init__(self, home: Path, project: Path, downloads: Path) -> None:
        self.home = home
        self.prefix = project.relative_to(home).parts
        self.pins: dict[str, PinnedObject] = {}
        self.downloads = downloads
        self.faults: list[str] = []
        self._broken: set[str] = set()

    @cached_property
    def remotes(self) -> list[str]:
        default = self._config["core"].get("remote")
        return sorted(self._config["remote"], key=lambda name: name != default)

    def get(self, md5: str) -> Path:
        cache = Path(self._config["cache"].get("dir") or self.home / ".dvc" / "cache")
        download, checksums = self.downloads / md5, [f"md5:{md5.removesuffix('.dir')}"]
        for path in (cache / "files" / "md5" / md5[:2] / md5[2:], download):
            if has_checksum(path, checksums):
                return path
        for remote in self.remotes:
            self._ask(remote, md5, lambda files, path: files.get_file(path, str(download)))
            if has_checksum(download, checksums):
                return download
        raise MissingObject

    def is_pushed(self, md5: str) -> bool:
        return any(self._ask(remote, md5, lambda files, path: files.exists(path)) for remote in self.remotes)

    def _ask(self, remote: str, md5: str, question: Callable[[Any, str], object]) -> object:
        """What a remote's file system answers about the object's path, or None if it cannot."""
        if remote in self._broken:
            return None
        try:
            place = self._repository.cloud.get_remote(remote)
            if not place.fs.version_aware:
                return question(place.fs, place.odb.oid_to_path(md5))
            if not ((pin := self.pins.get(md5)) and remote in pin.versions):
                return None
            path = place.fs.join(place.path, *self.prefix, pin.path)
            return question(place.fs, place.fs.version_path(path, pin.versions[remote]))
        except FileNotFoundError:
            return None
        except Exception as fault:  # Each kind of remote has its own errors.
            self._broken.add(remote)
            self.faults.append(f"the remote '{remote}' failed ({fault})")
            return None

    @cached_property
    def _config(self) -> Any:
        from dvc.config import Config, ConfigError

        try:
            return Config(str(self.home / ".dvc"))
        except ConfigError as error:
            raise InputError(f"DVC's settings in {self.home / '.dvc'} are not valid: {error}") from None

    @cached_property
    def _repository(self) -> Any:
        from dvc.repo import Repo

        return Repo(str(self.home))
