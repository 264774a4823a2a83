"""A package of raw files in the local folder.

`ID/` holds its files. A fetched one also has `ID.json`, the archive's record, and `ID.lock.json`, its pin.
"""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from leadline.core.conditions import Mount
from leadline.core.errors import InputError, validated
from leadline.core.hashing import files_under, hash_file, hash_json
from leadline.core.private_files import holds_credentials, is_private
from leadline.core.records import Frozen
from leadline.data.text import read_json, read_start

IDENTIFIER = re.compile(r"\w[\w.+@ -]*")
DOI = re.compile(r"(?:doi:\s*|https?://(?:dx\.)?doi\.org/)?(10\.\d{4,9}/\S+)", re.IGNORECASE)
PIN_SUFFIX = ".lock.json"
TABLE_SUFFIXES = (".csv", ".tsv", ".dat")
HEADER_BYTES = 65_536
HEADER_LINES = 10


class PackagePin(Frozen):
    format: Literal[1] = 1
    id: str
    doi: str | None
    files: dict[str, str]
    """Name inside the package's folder to SHA-256."""


def normal_doi(text: object) -> str | None:
    """One spelling for each DOI, which ignores case; None for anything else."""
    found = DOI.fullmatch(text.strip()) if isinstance(text, str) else None
    return f"doi:{found[1].upper()}" if found else None


def read_pin(path: Path) -> PackagePin:
    return validated(PackagePin, read_json(path), path)


@dataclass(frozen=True)
class RawPackage:
    root: Path
    identifier: str

    def __post_init__(self) -> None:
        if not IDENTIFIER.fullmatch(self.identifier):
            raise InputError(
                f"{self.identifier!r} cannot name a package's folder. Use letters, digits and -_."
            )

    @property
    def folder(self) -> Path:
        return self.root / self.identifier

    @property
    def record_path(self) -> Path:
        return self.root / f"{self.identifier}.json"

    @property
    def pin_path(self) -> Path:
        return self.root / f"{self.identifier}{PIN_SUFFIX}"

    @cached_property
    def pin(self) -> PackagePin | None:
        return read_pin(self.pin_path) if self.pin_path.is_file() else None

    @cached_property
    def files(self) -> dict[str, Path]:
        return {name: path for name, path in files_under(self.folder).items() if self._is_shown(name)}

    def _is_shown(self, name: str) -> bool:
        """A hidden file that came from the public archive is part of the package."""
        is_published = self.pin is not None and name in self.pin.files
        return not is_private(name) or (is_published and not holds_credentials(name))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Checked against the pin, if there is one."""
        hashes = {name: hash_file(path) for name, path in self.files.items()}
        differing = self.pin.files.items() ^ hashes.items() if self.pin else ()
        if changed := sorted({name for name, _ in differing if self._is_shown(name)}):
            raise InputError(
                f"{self.folder} differs from {self.pin_path.name} in {', '.join(changed)}. Delete the folder "
                "and fetch it again, or delete the pin to accept the change."
            )
        return hashes

    @property
    def shown(self) -> dict[str, Path]:
        """What an agent sees of it, by path from the root."""
        files = {f"{self.identifier}/{name}": path for name, path in self.files.items()}
        return files | ({self.record_path.name: self.record_path} if self.record_path.is_file() else {})

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        """The header of each delimited text file."""
        tables = {name: path for name, path in self.files.items() if path.suffix.lower() in TABLE_SUFFIXES}
        return {name: header for name, path in tables.items() if (header := _header(path))}


@dataclass(frozen=True)
class AbsentPackage(RawPackage):
    """One that is not on the disk. It can still be an exemplar, as that needs only its headers."""

    last_headers: dict[str, list[str]] | None = None

    @cached_property
    def files(self) -> dict[str, Path]:
        return {}

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {}

    @cached_property
    def columns(self) -> dict[str, list[str]]:
        return self.last_headers or {}


def raw_mount(packages: Sequence[RawPackage], cache: Path) -> Mount:
    """Its digest comes from the hashes that the packages already have, as raw files can be large."""
    hashes = {
        f"{each.identifier}/{name}": digest for each in packages for name, digest in each.hashes.items()
    }
    files = {name: path for each in packages for name, path in each.shown.items()}
    digest = hash_json({name: hashes.get(name) or hash_file(path) for name, path in files.items()})

    def fill(folder: Path) -> None:
        present = Mount.of_files("raw", files, cache)
        if present.digest != digest:
            raise InputError(f"{packages[0].folder} changed after the run was planned. Run it again.")
        present.fill(folder)

    return Mount("raw", digest, cache, fill)


def _header(path: Path) -> list[str]:
    """The first of the widest lines at the top.

    Agents are shown these, so they are in paid keys. A cleverer reader would change them as it improved.
    """
    start = read_start(path, HEADER_BYTES)
    lines = [] if "\0" in start else start.splitlines()[:HEADER_LINES]
    rows = csv.reader(lines, delimiter=max(",;\t", key="".join(lines).count))
    widest: list[str] = max(rows, key=len, default=[])
    return [cell.strip() for cell in widest]
