"""The folder in which DVC keeps a release."""

from collections.abc import Container
from pathlib import Path

from leadline.core.disk.files import remove_folder
from leadline.core.errors import InputError


def clear_except(folder: Path, names: Container[str], source: Path) -> None:
    """Make the folder, and remove from it what an earlier pin left. The release's source is never touched."""
    if source.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{source} lies in {folder}, where Leadline writes its own copy. Move it out.")
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            remove_folder(entry)
        elif entry.name not in names:
            entry.unlink()
