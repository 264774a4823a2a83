"""Packages of raw files: in the local folder, or fetched from ESS-DIVE by DOI or identifier.

`ID/` holds its files. A fetched one also has `ID.json`, the archive's record, and `ID.lock.json`, its pin.
"""

import csv
import logging
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, Field

from leadline.core.conditions import Mount
from leadline.core.disk.files import locked, remove_folder, write_atomically, write_json
from leadline.core.errors import InputError, validated
from leadline.core.hashing import IGNORED_NAMES, files_under, hash_file, hash_json, hash_text
from leadline.core.privacy import holds_credentials, is_private
from leadline.core.records import Frozen
from leadline.data import limits
from leadline.data.text import decode, parse_json, read_json, read_start, too_large

log = logging.getLogger(__name__)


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


KIB = 1024


class Distribution(BaseModel):
    name: str
    url: str = Field(alias="contentUrl", pattern=r"^https?://")
    kib: float | None = Field(default=None, alias="contentSize")


class Description(BaseModel):
    doi: str | None = Field(default=None, alias="@id")
    distribution: list[Distribution] = Field(min_length=1)


class PackageListing(BaseModel):
    """The part of a reply to `GET /packages/{id}` that fetching needs."""

    id: str
    dataset: Description


def find_package(name: str, root: Path, api: str | None) -> RawPackage:
    doi = normal_doi(name)
    package = _pinned_version(doi, root) if doi else RawPackage(root, name)
    if package and package.folder.is_dir():
        if not package.hashes:
            raise InputError(f"{package.folder} is empty. Put the package's files there, or delete it.")
        return package
    if api is None:
        raise InputError(
            f"The package {name} is not in {root}. Put its files there, in a folder named by its identifier, "
            f"or run: leadline fetch {name} --into {root}"
        )
    root.mkdir(parents=True, exist_ok=True)
    with locked(root / ".fetching.lock"):
        return _fetch(package, doi or name, root, api)


def _pinned_version(doi: str, root: Path) -> RawPackage | None:
    """One DOI spans many versions. The one that was fetched first stays in use."""
    pins = [path for path in sorted(root.glob(f"*{PIN_SUFFIX}")) if read_pin(path).doi == doi]
    names = [path.name.removesuffix(PIN_SUFFIX) for path in pins]
    if len(names) > 1:
        raise InputError(f"{root} has several versions of {doi}. Name one of {', '.join(names)}.")
    return RawPackage(root, names[0]) if names else None


def _fetch(package: RawPackage | None, name: str, root: Path, api: str) -> RawPackage:
    from leadline.data.downloads import fetch_bytes

    # Some mappings write an identifier's hyphens as underscores.
    wanted = package.identifier.replace("_", "-") if package else name
    url = f"{api.rstrip('/')}/packages/{quote(wanted, safe='')}"
    reply = fetch_bytes(url)
    record = validated(PackageListing, parse_json(decode(reply, url), url), f"The reply from {url}")
    if package and record.id not in (wanted, package.identifier):
        raise InputError(f"{url} answers with another version, {record.id}. Name that one, if it will do.")
    package = package or RawPackage(root, record.id)
    scratch = root / f".{package.identifier}.part"
    remove_folder(scratch / "files")  # Downloads that were cut off lie beside it, and are resumed.
    if present := package.folder.is_dir():
        hashes = package.hashes  # It was named by its DOI, and had been put here by its identifier.
    else:
        hashes = {file.name: _download(file, scratch, package) for file in _files(record, url)}
        # A pin from before zips were unpacked lists them packed, and paid trials' keys rest on that.
        if not (package.pin and hashes == package.pin.files):
            hashes = _unpack_zips(scratch / "files", hashes)
    if package.pin and hashes != package.pin.files:
        raise InputError(f"{url} lists other files than {package.pin_path}. Delete the pin to accept them.")
    write_json(
        package.pin_path,
        PackagePin(id=record.id, doi=normal_doi(record.dataset.doi), files=hashes).model_dump(),
    )
    if not present:
        # The agent is shown the record, so replacing it would make paid trials stale.
        if not package.record_path.exists():
            write_atomically(package.record_path, reply)
        (scratch / "files").rename(package.folder)
        remove_folder(scratch)
        log.info("Fetched %s: %s files.", package.identifier, len(hashes))
    return RawPackage(root, package.identifier)


def _files(record: PackageListing, url: str) -> list[Distribution]:
    names = [file.name for file in record.dataset.distribution]
    for name in names:
        path = PurePosixPath(name)
        plain = path.parts and str(path) == name and name.isprintable()
        if not plain or path.is_absolute() or ".." in path.parts or names.count(name) > 1:
            raise InputError(
                f"{url} lists the file {name!r} twice, or outside its package. Fetch it by hand."
            )
    return [file for file in record.dataset.distribution if IGNORED_NAMES.isdisjoint(file.name.split("/"))]


def _download(file: Distribution, scratch: Path, package: RawPackage) -> str:
    from leadline.data.downloads import download

    pinned = package.pin.files.get(file.name) if package.pin else None
    part = download(file.url, scratch / hash_text(file.url), [f"sha256:{pinned}"] if pinned else [])
    # The archive gives no checksum, so only the size can show that an error page came in the file's place.
    size = part.stat().st_size
    if file.kib is not None and not math.isclose(size, file.kib * KIB, rel_tol=0.01, abs_tol=KIB / 2):
        part.unlink()
        raise InputError(f"{file.url} gave {size:,} bytes, not {file.kib * KIB:,.0f}. Fetch it again later.")
    target = scratch / "files" / file.name
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    target.hardlink_to(part)
    return hash_file(target)


def _unpack_zips(folder: Path, hashes: dict[str, str]) -> dict[str, str]:
    """Put each zip's files beside it, under their own paths, and return the hashes of all files."""
    for name in (name for name in hashes if name.lower().endswith(".zip")):
        try:
            with zipfile.ZipFile(folder / name) as archive:
                members = [each for each in archive.infolist() if not each.filename.startswith("__MACOSX/")]
                if sum(each.file_size for each in members) > limits.TABLE_BYTES:
                    raise too_large(f"Unpacked, {name}", limits.TABLE_BYTES)
                place = (folder / name).parent
                if any((place / each.filename).is_file() for each in members):
                    place /= Path(name).stem  # So that it overwrites none of the package's other files.
                archive.extractall(place, members)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            log.warning("%s is left packed, as it cannot be read: %s.", name, error)
    return {name: hash_file(path) for name, path in files_under(folder).items()}
