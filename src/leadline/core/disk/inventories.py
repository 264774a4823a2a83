"""Notices when cached data has been cut short, edited or purged, before an agent is paid to read it."""

import json
from pathlib import Path

from leadline.core.disk.files import write_json


def take_inventory(path: Path) -> None:
    """Note the size and time of a file, or of each file in a folder. Hashing would slow every trial."""
    files = [each for each in path.rglob("*") if each.is_file()] if path.is_dir() else [path]
    write_json(_inventory(path), {str(file.relative_to(path)): _state(file) for file in files})


def is_intact(path: Path) -> bool:
    try:
        listed = json.loads(_inventory(path).read_bytes())
        return path.exists() and all(_state(path / name) == state for name, state in listed.items())
    except (OSError, ValueError, AttributeError):
        return False


def _inventory(path: Path) -> Path:
    return path.with_name(f"{path.name}.inventory")


def _state(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]
