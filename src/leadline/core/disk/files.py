"""Writing files so that a crash or a full disk leaves the old content or the new, never half."""

import json
import os
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from leadline.core.disk.scratch import scratch_prefix


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and rename the file written there to `path` if all went well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{scratch_prefix()}{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def copy_files(files: Mapping[str, Path], folder: Path) -> None:
    """Copy each file into the folder, under its relative name."""
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)


def remove_folder(folder: Path) -> None:
    """Remove a folder, also when the code that ran in it took its permissions away."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, names, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in names):
            if not inner.is_symlink():
                inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
