"""DVC's copy of a corpus, which stands in where the original is missing."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from leadline.core.disk.files import remove_folder
from leadline.core.hashing import files_under
from leadline.core.storage.origins import note_origin, was_pinned_from
from leadline.core.storage.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """Where one part of a corpus lies."""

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
            files = files_under(self.path).values() if self.path.is_dir() else [self.path]
        remove_folder(target.parent)
        for file in files:
            copy = target / file.relative_to(self.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        if self.origin:
            note_origin(folder, self.part, self.origin)
