"""The folder in which DVC keeps a release."""

from collections.abc import Container
from pathlib import Path

from leadline.core.errors import InputError


def clear_except(folder: Path, names: Container[str], source: Path) -> None:
    """Make the folder, and remove from it what an earlier pin left. The release's source is never touched."""
    if source.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{source} lies in {folder}, where Leadline writes its own copy. Move it out.")
    folder.mkdir(parents=True, exist_ok=True)
    for entry in sorted(folder.rglob("*"), reverse=True):
        if entry.is_symlink() or not entry.is_dir():
            if entry.relative_to(folder).as_posix() not in names:
                entry.unlink()
        elif not any(entry.iterdir()):
            entry.rmdir()
