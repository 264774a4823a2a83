"""Files by their DVC hash, from DVC's cache or else from any remote."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.data.checksums import has_checksum


class Unreachable(Exception):
    """Neither DVC's cache nor a remote gave this object."""


class DvcObjects:
    def __init__(self, home: Path, downloads: Path) -> None:
        self.home = home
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
            self._ask(remote, lambda database: database.fs.get_file(database.oid_to_path(md5), str(download)))
            if has_checksum(download, checksums):
                return download
        raise Unreachable

    def is_pushed(self, md5: str) -> bool:
        return any(self._ask(remote, lambda database: database.exists(md5)) for remote in self.remotes)

    def _ask(self, remote: str, question: Callable[[Any], object]) -> object:
        """What a remote's object database answers, or None if it cannot."""
        try:
            return None if remote in self._broken else question(self._repository.cloud.get_remote_odb(remote))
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
