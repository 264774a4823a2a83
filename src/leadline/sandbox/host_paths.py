"""Makes `/data` and `/workspace` work for back ends that cannot mount anything."""

import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leadline.core.conditions import Mount
from leadline.core.disk.files import remove_folder, scratch_prefix
from leadline.core.hashing import hash_json
from leadline.sandbox.libraries import link_or_copy

PLAIN_PATH = re.compile(r"[\w/.+-]+", re.ASCII)
NAME_ENDS = r"(?![\w-]|\.\w)"


@dataclass(frozen=True)
class Translation:
    """Rewrites a command's text for the host, and its output back."""

    outward: Mapping[str, str]
    """From a regular expression for what the agent writes, to the host's spelling."""
    inward: Mapping[str, str]

    def showing(self, places: Mapping[Path, str]) -> "Translation":
        """Also rewrite these paths in output."""
        return Translation(
            self.outward, {**self.inward, **{str(path): name for path, name in places.items()}}
        )

    def to_host(self, text: str) -> str:
        # Not the tail of another path, such as ./data, "$HOME"/data or https://example.org/data.
        starts = r"""(?:(?<![\w.~*})/-])(?<![A-Z_})]")|(?<=\\[nt])|(?<=://)|(?<=:-))"""
        pattern = f"{starts}(?:{'|'.join(f'({each})' for each in self.outward)})"
        spellings = list(self.outward.values())
        return re.sub(pattern, lambda found: spellings[(found.lastindex or 1) - 1], text)

    def from_host(self, output: bytes) -> bytes:
        for host in sorted(self.inward, key=len, reverse=True):
            output = output.replace(os.fsencode(host), self.inward[host].encode())
        return output


class HostPaths:
    """Stand-ins that need no quoting, and last as long as the sandbox so that a saved script still runs."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._links: Path | None = None
        self._in_use: dict[str, Mount] = {}

    def data_folder(self, mounts: Sequence[Mount]) -> Path:
        """The mounts side by side, as hard links: `find` and `ls` treat a symbolic link differently."""

        def fill(folder: Path) -> None:
            (folder / "data").mkdir()
            for mount in mounts:
                shutil.copytree(mount.folder(), folder / "data" / mount.name, copy_function=link_or_copy)

        digest = hash_json({"side by side": {mount.name: mount.digest for mount in mounts}})
        together = Mount("data", digest, self._cache, fill, any(mount.evictable for mount in mounts))
        return self._in_use.setdefault(digest, together).folder() / "data"

    def plain(self, path: Path) -> Path:
        if PLAIN_PATH.fullmatch(str(path)):
            return path
        if PLAIN_PATH.fullmatch(path.name):
            return self._link(path.parent) / path.name
        return self._link(path)

    @property
    def links(self) -> Path:
        with self._lock:
            if self._links is None:
                self._links = short_folder()
                weakref.finalize(self, remove_folder, self._links)
            return self._links

    def _link(self, path: Path) -> Path:
        link = self.links / hash_json(str(path))[:16]
        with suppress(FileExistsError):
            link.symlink_to(path)
        return link

    def translation(self, data: Path, folder: Path, ports: Mapping[int, int]) -> Translation:
        names = "|".join(re.escape(path.name) for path in data.iterdir()) or "(?!)"
        outward = {
            rf"/data(?=/(?:{names}){NAME_ENDS}|/?(?![\w./-]))": str(self.plain(data)),
            rf"/workspace{NAME_ENDS}": str(self.plain(folder)),
        }
        inward = {str(path): "/data" for path in (data, self.plain(data))}
        inward |= {str(path): "/workspace" for path in (folder, self.plain(folder))}
        for inside, host in ports.items():
            outward[rf"(?:127\.0\.0\.1|localhost):{inside}(?!\d)"] = f"127.0.0.1:{host}"
            inward[f"127.0.0.1:{host}"] = f"127.0.0.1:{inside}"
        return Translation(outward, inward)


def short_folder() -> Path:
    """A new private folder whose path needs no quoting and leaves room for a socket's name."""
    usual = tempfile.gettempdir()
    fits = len(usual) < 40 and PLAIN_PATH.fullmatch(usual)
    return Path(tempfile.mkdtemp(prefix=scratch_prefix(), dir=usual if fits else "/tmp")).resolve()
