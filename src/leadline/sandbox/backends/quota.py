"""Holds the work folder to its limit, which no unprivileged mount can do."""

import os
import time
from pathlib import Path

from leadline.core.conditions import Limits

MEGABYTE = 2**20
SMALLEST_FILE = 4096


class Quota:
    """The room that one command has. In a full folder it can still read and delete."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder = folder
        self._limits = limits
        self._next_look = 0.0
        allowed, used = limits.workspace_mb * MEGABYTE, folder_size(folder)
        self._ceiling = max(allowed, used)
        self.file_bytes = int(min(limits.file_mb * MEGABYTE, max(0, allowed - used)))

    def breach(self) -> str | None:
        began = time.monotonic()
        if began < self._next_look:
            return None
        size = folder_size(self._folder)
        # A folder of many files is slow to measure, so measuring gets a tenth of the time at most.
        self._next_look = began + 10 * (time.monotonic() - began)
        if size > self._ceiling:
            return f"/workspace is over its limit of {self._limits.workspace_mb} MB. Delete files to go on"
        return None


def folder_size(folder: Path) -> float:
    """Bytes on disk. A folder that cannot be measured could hide anything, so it counts as endless."""
    total = 0
    waiting = [str(folder)]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    total += _size(entry)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return float("inf")
    return total


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return max(SMALLEST_FILE, entry.stat(follow_symlinks=False).st_blocks * 512)
    except FileNotFoundError:
        return 0
