"""Trials that were paid for elsewhere: in pulled DVC data, other git revisions and DVC experiments."""

import json
import logging
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from weakref import WeakSet

from leadline.core.disk.cache import cached, read_cached, write_cached
from leadline.core.disk.files import scratch_prefix, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_text
from leadline.core.phrases import some
from leadline.core.records import Frozen
from leadline.core.storage.packs import restore_pack
from leadline.core.storage.project import Project
from leadline.core.storage.store import Store
from leadline.data.checksums import has_checksum
from leadline.tracking.commits import SHALLOW, Commits

log = logging.getLogger(__name__)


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


WORKSPACE = "the workspace"
PACKS = PurePosixPath("data/transcripts")
MD5 = re.compile(r"[0-9a-f]{32}(\.dir)?")

_searched: WeakSet[Store] = WeakSet()
"""Each command opens the store once, and may then read many versions of a study from it."""


class _CommittedPins(Frozen):
    history: str
    """The `Commits.digest` that they were read from."""
    pins: dict[str, list[PinnedObject]]


def recover(project: Project, study_name: str, keys: Iterable[str]) -> int:
    """Restore these trials to the store from any study's pack that holds them, and return how many were."""
    wanted = set(keys)
    restored = 0
    for root in dict.fromkeys((project.root, project.home)):
        for pack in sorted((root / PACKS).glob("*/*.zip")):
            if wanted:
                restored += _restore(project, pack, pack, wanted)
    wanted = {key for key in wanted if not project.store.result(key)}
    if not wanted or not (dvc_root := project.dvc_root):
        return restored
    with _pinned_in_git(project, dvc_root) as packs:
        restored += packs.restore(wanted)
        # With no remote, a clone never had the data of past commits, and nothing could be done about it.
        lacking = [where for where in packs.unreachable if where == WORKSPACE or packs.objects.remotes]
        if wanted and lacking:
            _warn(study_name, lacking, packs.objects)
    if wanted and Commits(project.home).is_shallow:
        log.warning("%s Otherwise trials that they paid for are bought again.", SHALLOW)
    return restored


def restore_pushed(project: Project) -> None:
    """Restore every pack that any commit pins, as `dvc pull` brings only those of the last release.

    DVC's cache and the remotes are asked only for the packs that the store has never taken in.
    """
    if project.store in _searched or not (dvc_root := project.dvc_root):
        return
    with _pinned_in_git(project, dvc_root) as packs:
        packs.restore_all()
    _searched.add(project.store)
    if packs.objects.faults:
        log.warning("Trials of earlier commits may be missing, as %s.", "; ".join(packs.objects.faults))


def pushed_keys(project: Project) -> tuple[set[str], bool]:
    """The trials whose packs a DVC remote holds, and whether any commit's pack is in none."""
    if not (dvc_root := project.dvc_root):
        return set(), False
    with _pinned_in_git(project, dvc_root) as packs:
        return packs.pushed()


@contextmanager
def _pinned_in_git(project: Project, dvc_root: Path) -> Iterator["_PinnedPacks"]:
    with tempfile.TemporaryDirectory(prefix=scratch_prefix()) as downloads:
        yield _PinnedPacks(project, DvcObjects(dvc_root, project.home, Path(downloads)))


def _restore(project: Project, pack: Path, where: object, wanted: set[str]) -> int:
    """Restore what the pack holds of `wanted`, and strike it from that set."""
    restored = restore_pack(pack, where, project.store, wanted)
    wanted.difference_update(_keys_in(pack))
    return restored


def _keys_in(pack: Path) -> list[str]:
    with zipfile.ZipFile(pack) as archive:
        return [PurePosixPath(name).stem for name in archive.namelist() if name.startswith("trials/")]


def _packs_in(listing: Path) -> list[str]:
    """The hashes of the packs in DVC's listing of a folder."""
    packs = [entry["md5"] for entry in json.loads(listing.read_bytes()) if entry["relpath"].endswith(".zip")]
    return list(filter(MD5.fullmatch, packs))


def _warn(study_name: str, revisions: list[str], objects: DvcObjects) -> None:
    cause = "; ".join(objects.faults) or ("no remote holds them" if objects.remotes else "there is no remote")
    log.warning(
        "DVC pins trials of '%s' (in %s) that cannot be reached: they are not in DVC's cache, and %s. "
        "If they are the ones you need, running them pays for them again. "
        "Check `dvc remote list`, or run `dvc push` where they were made.",
        *(study_name, some(revisions, 3), cause),
    )


class _PinnedPacks:
    """The packs that any version of `dvc.lock` pins. It reads objects by hash, so it needs no DVC lock."""

    def __init__(self, project: Project, objects: DvcObjects) -> None:
        self.project = project
        self.objects = objects
        self.unreachable: list[str] = []

    def restore(self, wanted: set[str]) -> int:
        restored = 0
        for revision, md5 in self._packs():
            try:
                if wanted.intersection(self._keys(md5)):
                    restored += _restore(self.project, self.objects.get(md5), revision, wanted)
            except (MissingObject, zipfile.BadZipFile):
                self.unreachable.append(revision)
            if not wanted:
                break
        return restored

    def restore_all(self) -> None:
        """The oldest first, so that the newest cells keep their names.

        The store notes the hash of each pack that it has taken in. It deletes nothing, so once is enough.
        """
        for revision, md5 in reversed(list(self._packs())):
            if not (note := self.project.store.root / "restored" / md5).exists():
                with suppress(MissingObject):
                    restore_pack(self.objects.get(md5), revision, self.project.store)
                    write_atomically(note, "")

    def pushed(self) -> tuple[set[str], bool]:
        keys, lacking = set[str](), False
        for _, md5 in self._packs():
            if not self.objects.is_pushed(md5):
                lacking = True
                continue
            with suppress(MissingObject, zipfile.BadZipFile):
                keys.update(self._keys(md5))
        return keys, lacking

    def _packs(self) -> Iterator[tuple[str, str]]:
        seen: set[str] = set()
        for revision, pins in self._pins():
            self.objects.pins |= {pin.md5: pin for pin in pins if pin.versions}
            for md5 in (pin.md5 for pin in pins):
                if md5 in seen:
                    continue
                try:
                    packs = self._listing(md5) if md5.endswith(".dir") else [md5]
                except MissingObject:
                    self.unreachable.append(revision)
                    packs = []
                yield from ((revision, pack) for pack in packs if pack not in seen)
                seen.update([md5, *packs])

    def _pins(self) -> Iterator[tuple[str, list[PinnedObject]]]:
        """Those of every `dvc.lock`, by revision, the newest first. Experiments are git references too."""
        for root in dict.fromkeys((self.project.root, self.project.home)):
            if (lock := root / "dvc.lock").is_file():
                yield WORKSPACE, self._pins_in(lock.read_text(encoding="utf-8", errors="replace"))
        commits, note = Commits(self.project.home, "--all"), self.project.cache / "pins-2" / "committed.json"
        history, known = commits.digest, read_cached(note, _CommittedPins)
        if not known or known.history != history:
            locks = commits.texts(commits.changes("dvc.lock"), "dvc.lock")
            pins = {commit: self._pins_in(text) for commit, text in locks}
            known = write_cached(note, _CommittedPins, _CommittedPins(history=history, pins=pins))
        yield from ((f"commit {commit[:7]}", pins) for commit, pins in known.pins.items())

    def _pins_in(self, lock: str) -> list[PinnedObject]:
        if str(PACKS) not in lock:
            return []
        note = self.project.cache / "pins-2" / f"{hash_text(lock)}.json"
        return cached(note, list[PinnedObject], lambda: _pinned_packs(lock))

    def _listing(self, md5: str) -> list[str]:
        return self._noted(md5, lambda: _packs_in(self.objects.get(md5)))

    def _keys(self, md5: str) -> list[str]:
        return self._noted(md5, lambda: _keys_in(self.objects.get(md5)))

    def _noted(self, digest: str, read: Callable[[], list[str]]) -> list[str]:
        """What an object lists. Its hash names it, so it is read only once."""
        return cached(self.project.cache / "pins-1" / f"{digest}.json", list[str], read)


def _pinned_packs(lock: str) -> list[PinnedObject]:
    import yaml

    try:
        # The base loader keeps a hash that looks like a number as text.
        stages = yaml.load(lock, getattr(yaml, "CBaseLoader", yaml.BaseLoader))["stages"].values()
        outs = [out for stage in stages for out in stage.get("outs", ())]
        pins = [
            pin for out in outs if PurePosixPath(out["path"]).is_relative_to(PACKS) for pin in _pins_of(out)
        ]
        return [pin for pin in pins if MD5.fullmatch(pin.md5)]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError):
        return []  # As when a merge conflict was committed. Its parents are read too.


def _pins_of(out: dict[str, Any]) -> Iterator[PinnedObject]:
    """A push to a `version_aware` remote replaces a folder's hash with a list of its files."""
    yield PinnedObject(md5=out.get("md5", ""))
    for file in out.get("files", ()):
        if file["relpath"].endswith(".zip"):
            versions = {remote: each["version_id"] for remote, each in file.get("cloud", {}).items()}
            yield PinnedObject(md5=file["md5"], path=f"{out['path']}/{file['relpath']}", versions=versions)
