"""Notes of the cells that were asked for, by which their trials are found without their configuration."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from leadline.core.cells import Cell, file_name
from leadline.core.disk.files import write_json
from leadline.core.hashing import hash_json
from leadline.core.storage.store import Store

log = logging.getLogger(__name__)


def remember(store: Store, cell: Cell) -> None:
    """Note that this cell was asked for, so that its trials can be found without its configuration."""
    stored = cell.to_json()
    write_json(path := _folder(store, cell.study) / f"{hash_json(stored)}.json", stored)
    with suppress(PermissionError):  # In a shared store, another user may just have replaced it.
        os.utime(path, ns=(time.time_ns(),) * 2)  # The file system's clock is too coarse to order notes.


def remembered(store: Store, study: str) -> Iterator[Cell]:
    """Every cell that was asked for, the latest first."""
    for path in sorted(_folder(store, study).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        try:
            yield Cell.from_json(path.read_bytes(), path)
        except (ValueError, KeyError, TypeError, AttributeError):
            log.warning("%s is damaged. Its trials are safe: repeat their `leadline run` to list them.", path)


def remembered_studies(store: Store) -> list[str]:
    return sorted(folder.name for folder in store.root.glob("cells/*/"))


def _folder(store: Store, study: str) -> Path:
    return store.root / "cells" / file_name(study)
