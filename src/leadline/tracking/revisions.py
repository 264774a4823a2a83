"""Trials that were paid for elsewhere: in pulled DVC data, other git revisions and DVC experiments."""

import hashlib
import io
import json
import logging
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from leadline.core.disk.cache import cached
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.git import git, git_text
from leadline.core.hashing import hash_text
from leadline.core.storage.packs import restore_pack
from leadline.core.storage.project import Project

WORKSPACE = "the workspace"
MD5 = re.compile(r"[0-9a-f]{32}(\.dir)?")

log = logging.getLogger(__name__)


def recover(project: Project, study_name: str, keys: Iterable[str]) -> int:
    """Restore these trials to the store from any pack that holds them, and return how many were."""
    wanted = set(keys)
    folder = project.packs(study_name).relative_to(project.root)
    restored = 0
    for root in dict.fromkeys((project.root, project.home)):
        for pack in sorted((root / folder).glob("*.zip")):
            if wanted:
                restored += _restore(project, pack, pack, wanted)
    wanted = {key for key in wanted if not project.store.result(key)}
    if not wanted or not (project.home / ".dvc").is_dir():
        return restored
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as scratch:
        history = _History(project, PurePosixPath(folder), _Objects(project.home, Path(scratch)))
        restored += history.restore(wanted)
        # With no remote, a clone never had the data of past commits, and nothing could be done about it.
        lacking = [where for where in history.unreachable if where == WORKSPACE or history.objects.remotes]
        if wanted and lacking:
            _warn(study_name, lacking, history.objects)
    return restored


def _restore(project: Project, pack: Path, where: object, wanted: set[str]) -> int:
    """Restore what the pack holds of `wanted`, and strike it from that set."""
    restored = restore_pack(pack, where, project.store, wanted)
    wanted.difference_update(_keys_in(pack))
    return restored


def _keys_in(pack: Path) -> list[str]:
    with zipfile.ZipFile(pack) as archive:
        return [PurePosixPath(name).stem for name in archive.namelist() if name.startswith("trials/")]


def _warn(study_name: str, revisions: list[str], objects: "_Objects") -> None:
    names = list(dict.fromkeys(revisions))
    shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    cause = "; ".join(objects.faults) or ("no remote holds them" if objects.remotes else "there is no remote")
    log.warning(
        "DVC pins trials of '%s' (in %s) that cannot be reached: they are not in DVC's cache, and %s. "
        "If they are the ones you need, running them pays for them again. "
        "Check `dvc remote list`, or run `dvc push` where they were made.",
        *(study_name, shown, cause),
    )


class _Unreachable(Exception):
    """Neither DVC's cache nor a remote gave this object."""


class _History:
    """The packs that any version of `dvc.lock` pins. It reads objects by hash, so it needs no DVC lock."""

    def __init__(self, project: Project, folder: PurePosixPath, objects: "_Objects") -> None:
        self.project = project
        self.folder = folder
        self.objects = objects
        self.unreachable: list[str] = []

    def restore(self, wanted: set[str]) -> int:
        restored = 0
        for revision, md5 in self._packs():
            try:
                if wanted.intersection(self._noted(md5, lambda md5: _keys_in(self.objects.get(md5)))):
                    restored += _restore(self.project, self.objects.get(md5), revision, wanted)
            except (_Unreachable, zipfile.BadZipFile):
                self.unreachable.append(revision)
            if not wanted:
                break
        return restored

    def _packs(self) -> Iterator[tuple[str, str]]:
        seen: set[str] = set()
        for revision, lock in _locks(self.project):
            for md5 in self._pins(lock):
                if md5 in seen:
                    continue
                try:
                    packs = self._noted(md5, self._listing) if md5.endswith(".dir") else [md5]
                except _Unreachable:
                    self.unreachable.append(revision)
                    packs = []
                yield from ((revision, pack) for pack in packs if pack not in seen)
                seen.update([md5, *packs])

    def _pins(self, lock: str) -> list[str]:
        if str(self.folder) not in lock:
            return []
        return self._noted(hash_text(f"{self.folder}\n{lock}"), lambda _: _pinned_under(self.folder, lock))

    def _listing(self, md5: str) -> list[str]:
        entries = json.loads(self.objects.get(md5).read_bytes())
        packs = [entry["md5"] for entry in entries if entry["relpath"].endswith(".zip")]
        return list(filter(MD5.fullmatch, packs))

    def _noted(self, digest: str, read: Callable[[str], list[str]]) -> list[str]:
        """What an object lists. Its hash names it, so it is read only once."""
        return cached(self.project.cache / "pins-1" / f"{digest}.json", list[str], lambda: read(digest))


def _locks(project: Project) -> Iterator[tuple[str, str]]:
    """Every `dvc.lock` with its revision, the newest first. Experiments are git references too."""
    for root in dict.fromkeys((project.root, project.home)):
        if (root / "dvc.lock").is_file():
            yield WORKSPACE, (root / "dvc.lock").read_text(encoding="utf-8", errors="replace")
    commits = (git_text(project.home, "rev-list", "--all", "--full-history", "--", "dvc.lock") or "").split()
    if not commits:
        return
    asked = "".join(f"{commit}:./dvc.lock\n" for commit in commits)
    replies = io.BytesIO(git(project.home, "cat-file", "--batch", stdin=asked).stdout)
    for commit in commits:
        if header := re.fullmatch(rb"\w+ blob (\d+)\n", replies.readline()):
            yield f"commit {commit[:7]}", replies.read(int(header[1]) + 1).decode(errors="replace")


def _pinned_under(folder: PurePosixPath, lock: str) -> list[str]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        # The base loader keeps a hash that looks like a number as text.
        stages = YAML(typ="base").load(lock)["stages"].values()
        outs = [out for stage in stages for out in stage.get("outs", ())]
        pins = [out.get("md5", "") for out in outs if PurePosixPath(out["path"]).is_relative_to(folder)]
        return list(filter(MD5.fullmatch, pins))
    except (YAMLError, KeyError, TypeError, AttributeError):
        return []  # As when a merge conflict was committed. Its parents are read too.


class _Objects:
    """Files by their DVC hash, from DVC's cache or else from any remote."""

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
        download = self.downloads / md5
        for path in (cache / "files" / "md5" / md5[:2] / md5[2:], download):
            if _matches(path, md5):
                return path
        for remote in self.remotes:
            if remote not in self._broken and self._fetch(remote, md5, download):
                return download
        raise _Unreachable

    def _fetch(self, remote: str, md5: str, target: Path) -> bool:
        try:
            database = self._repository.cloud.get_remote_odb(remote)
            database.fs.get_file(database.oid_to_path(md5), str(target))
        except FileNotFoundError:
            return False
        except Exception as fault:  # Each kind of remote has its own errors.
            self._broken.add(remote)
            self.faults.append(f"the remote '{remote}' failed ({fault})")
            return False
        return _matches(target, md5)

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


def _matches(path: Path, md5: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == md5.removesuffix(".dir")
