"""The tables and files of kept releases. Each is named by its content, and so is stored once."""

import gzip
import os
import shutil
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import replacing, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.checksums import remembered_hash


class LostObjectError(InputError):
    """No sound copy of a part of a release is on this machine."""


@dataclass(frozen=True)
class Objects:
    store: Path
    """Outside DVC's outputs, as `dvc checkout` and `git clean` remove what is not pinned yet."""
    pinned: Path
    """DVC's copy, which is all that a clone has."""
    cache: Path

    def path(self, name: str) -> Path:
        """A sound copy."""
        copies = [path for path in (self.store / name, self.pinned / name) if path.is_file()]
        if sound := next((path for path in copies if self._is_sound(name, path)), None):
            return sound
        raise LostObjectError(
            f"{copies[0]} is damaged. Fetch it again with `dvc pull --force`"
            if copies
            else f"{self.pinned / name} is missing. Fetch it with `dvc pull`"
        )

    def add(self, name: str, write: Callable[[Path], object]) -> str:
        """`write` is called only if there is no sound copy."""
        try:
            _link(self.path(name), self.store / name)
        except LostObjectError:
            with replacing(self.store / name) as scratch:
                write(scratch)
                if not self._is_sound(name, scratch):
                    raise InputError("The release changed while it was being kept. Run again.") from None
        return name

    def pin(self, names: Collection[str]) -> None:
        """Put them in DVC's copy."""
        for name in names:
            sound, copy = self.path(name), self.pinned / name
            _link(sound, self.store / name)
            if not (copy.is_file() and self._is_sound(name, copy)):
                _link(sound, copy)

    def unpin_all_but(self, names: Collection[str]) -> None:
        """The others move to the store, as another branch may list them."""
        for path in self.pinned.glob("*/*"):
            if (name := path.relative_to(self.pinned).as_posix()) not in names:
                if not (self.store / name).exists():
                    _link(path, self.store / name)
                path.unlink()

    def _is_sound(self, name: str, path: Path) -> bool:
        kind, key = Path(name).parent.name, Path(name).name.partition(".")[0]
        digest = remembered_hash(path, self.cache)
        if kind == "files":
            return digest == key
        if (note := self.cache / "sound" / hash_json([name, digest])).exists():
            return True
        if kind == "readings":
            try:
                is_sound = bool(gzip.decompress(path.read_bytes()))
            except (gzip.BadGzipFile, EOFError, zlib.error):
                return False
        else:
            from leadline.data.releases.databases import is_whole  # It loads DuckDB.

            is_sound = is_whole(path, key)
        if is_sound:
            write_atomically(note, "")
        return is_sound


def _link(source: Path, target: Path) -> None:
    """A hard link where the file system has them, so that the second name takes no room."""
    if not (target.exists() and target.samefile(source)):
        with replacing(target) as scratch:
            try:
                os.link(source.resolve(), scratch)
            except OSError:
                shutil.copyfile(source, scratch)
