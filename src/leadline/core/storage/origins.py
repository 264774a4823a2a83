"""DVC's copy of a study's data, which stands in where the original is missing.

Each copy records its source path, so that it is used only when that same path is missing.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import copy_files, remove_folder, write_atomically
from leadline.core.privacy import shown_files
from leadline.core.storage.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """Where one part of a study's data lies: at its own path, or else in DVC's copy."""

    part: str
    origin: str | None
    """As the study's file writes it. None for what is generated, which is never missing."""
    path: Path

    @classmethod
    def find(cls, part: str, origin: str, project: Project, study: str) -> "Place":
        path, pinned = project.path(origin), project.pinned(study)
        copy = pinned / part / path.name
        if not path.exists() and copy.exists() and was_pinned_from(pinned, part, origin):
            log.info("%s is not on this machine, so DVC's pinned copy of it is used.", path)
            path = copy
        return cls(part, None if path.is_relative_to(project.cache) else origin, path)

    def pin(self, folder: Path, files: Iterable[Path] | None = None) -> None:
        """Copy it, or these files of it, and leave nothing of an earlier copy."""
        target = folder / self.part / self.path.name
        if self.path.resolve() == target.resolve():
            return
        if files is None:
            files = shown_files(self.path).values() if self.path.is_dir() else [self.path]
        remove_folder(target.parent)
        copy_files({str(file.relative_to(self.path.parent)): file for file in files}, target.parent)
        if self.origin:
            note_origin(folder, self.part, self.origin)


def note_origin(pinned: Path, part: str, origin: str | None) -> None:
    """`origin` is the path as the study's file writes it, or None for generated data."""
    if origin is None:
        _note(pinned, part).unlink(missing_ok=True)
    else:
        write_atomically(_note(pinned, part), origin)


def was_pinned_from(pinned: Path, part: str, origin: str) -> bool:
    note = _note(pinned, part)
    return note.is_file() and note.read_bytes() == origin.encode()


def _note(pinned: Path, part: str) -> Path:
    return pinned / "origins" / part
