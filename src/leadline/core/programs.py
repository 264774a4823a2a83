"""Hashes installed software, such as a virtual environment, so that two installations of it agree."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from leadline.core.disk.cache import cached
from leadline.core.hashing import IGNORED_NAMES, hash_file, hash_json
from leadline.core.storage.project import Project

INSTALLERS_NOTES = ("pyvenv.cfg", "*.dist-info/*", "conda-meta/*", "bin/activate*", "bin/Activate.ps1")
LARGEST_SCRIPT_BYTES = 2**20


def hash_programs(project: Project, programs: Iterable[Path], left_out: Iterable[Path] = ()) -> str | None:
    """None if they hold no file but those left out. Files are read again only after one has changed."""
    skipped = [project.path(each).resolve() for each in left_out]
    folders = [project.path(each).resolve() for each in programs]
    hashes = [
        _hash_folder(each, files, project) for each in folders if (files := list(_files(each, skipped)))
    ]
    return hash_json(hashes) if hashes else None


def _hash_folder(folder: Path, files: Sequence[Path], project: Project) -> str:
    states = [
        (str(file), (stat := file.lstat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files
    ]

    def read() -> str:
        return hash_json({file.relative_to(folder).as_posix(): _content(file, folder) for file in files})

    return cached(project.cache / "programs" / hash_json([str(folder), states]), str, read)


def _files(path: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    """Links are not followed, since the sandbox does not show what they lead out to."""
    if path.name in IGNORED_NAMES or any(map(path.is_relative_to, skipped)):
        return
    if path.is_symlink():
        yield path
    elif not os.access(path, os.R_OK):
        return
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            yield from _files(entry, skipped)
    elif path.is_file() and not any(map(path.match, INSTALLERS_NOTES)):
        yield path


def _content(file: Path, folder: Path) -> str:
    if file.is_symlink():
        target = file.readlink()
        return target.name if target.is_absolute() else str(target)
    if file.stat().st_size > LARGEST_SCRIPT_BYTES:
        return hash_file(file)
    # An installer writes the folder's own path into scripts.
    return hashlib.sha256(file.read_bytes().replace(bytes(folder), b"").replace(b"\r\n", b"\n")).hexdigest()
