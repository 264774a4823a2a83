"""Packages by DOI or identifier: from the local folder first, then from the ESS-DIVE Dataset API."""

import logging
import math
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from pydantic import BaseModel, Field

from leadline.core.disk.files import remove_folder, write_atomically, write_json
from leadline.core.disk.locks import locked
from leadline.core.errors import InputError, validated
from leadline.core.hashing import IGNORED_NAMES, files_under, hash_file, hash_text
from leadline.data import limits
from leadline.data.text import decode, parse_json, too_large
from leadline.studies.harmonization.corpus.packages import (
    PIN_SUFFIX,
    PackagePin,
    RawPackage,
    normal_doi,
    read_pin,
)

KIB = 1024

log = logging.getLogger(__name__)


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
