"""Checks a file against its checksum, and remembers a large file's hash while the file is untouched."""

import hashlib
import time
from collections.abc import Collection
from pathlib import Path

from leadline.core.disk.cache import cached
from leadline.core.errors import InputError
from leadline.core.hashing import hash_file, hash_text

# Some file systems keep times to two seconds, so a younger file could change and look the same.
SETTLED_SECONDS = 3
SMALL_BYTES = 2**20


def has_checksum(path: Path, checksums: Collection[str]) -> bool:
    """Whether the file exists and has one of these, such as `md5:HEX`. With none given, any file does."""

    def matches(checksum: str) -> bool:
        algorithm, _, digest = checksum.partition(":")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
        return found.hexdigest() == digest

    return path.is_file() and (not checksums or any(map(matches, checksums)))


def remembered_hash(path: Path, cache: Path) -> str:
    try:
        status = path.stat()
        if status.st_size < SMALL_BYTES or time.time() - status.st_ctime < SETTLED_SECONDS:
            return hash_file(path)
        state = f"{path.resolve()} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return cached(cache / "hashes" / hash_text(ascii(state)), str, lambda: hash_file(path))
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from None
