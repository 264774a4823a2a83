"""Where releases are published, and how their files are listed."""

import logging
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from leadline.core.disk.files import replacing, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_text
from leadline.data.checksums import remembered_hash
from leadline.data.text import decode, read_text

log = logging.getLogger(__name__)


RELEASES = "ducklake/releases"
CATALOG = "catalog.json"
POINTER = "catalog-pin.json"
LATEST = "latest"
IN_LAYOUT = re.compile(rf"(?P<root>.*)/{RELEASES}(/(?P<version>[^/]+)(/{re.escape(CATALOG)})?)?")


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_catalog(source: str) -> bool:
    if is_url(source) or source.endswith(".json") or IN_LAYOUT.fullmatch(source.rstrip("/")):
        return True
    return any(Path(source, sign).exists() for sign in (CATALOG, POINTER, RELEASES))


@dataclass(frozen=True)
class Bucket:
    root: str
    cache: Path

    def address(self, path: str) -> str:
        return f"{self.root}/{quote(path, safe='/=') if is_url(self.root) else path}"

    def text(self, path: str) -> str | None:
        """A small file, or None if it is not there."""
        address = self.address(path)
        if is_url(address):
            return self.remote_text(address)
        return read_text(Path(address)) if Path(address).is_file() else None

    def remote_text(self, url: str) -> str | None:
        """The server's current text, since a catalog can be revised. Offline, the text last fetched."""
        from leadline.data.downloads import NotFound, ServerUnreachable, fetch_bytes

        copy = self.cache / "catalogs" / hash_text(url)
        try:
            content = fetch_bytes(url)
        except (NotFound, ServerUnreachable) as error:
            if copy.is_file():
                log.warning("%s The copy fetched earlier is used.", error)
                return read_text(copy)
            if isinstance(error, NotFound):
                return None
            raise
        if not copy.is_file() or copy.read_bytes() != content:
            write_atomically(copy, content)
        return decode(content, url)


def locate_catalog(source: str, cache: Path) -> tuple[Bucket, str]:
    """The bucket, and the catalog's path in it. A source that names no version means the latest."""
    source = source.rstrip("/")
    if found := IN_LAYOUT.fullmatch(source):
        bucket, version = Bucket(found["root"], cache), found["version"] or LATEST
    elif source.endswith(".json"):
        root, _, name = source.rpartition("/")
        return Bucket(root, cache), name
    elif not is_url(source) and Path(source, CATALOG).is_file():
        return Bucket(source, cache), CATALOG
    else:
        bucket, version = Bucket(source, cache), LATEST
    if version in (LATEST, f"{LATEST}.txt", "versions.json"):
        version = _latest(bucket)
    return bucket, f"{RELEASES}/{version}/{CATALOG}"


def _latest(bucket: Bucket) -> str:
    path = f"{RELEASES}/{LATEST}.txt"
    version = (bucket.text(path) or "").strip().partition("\n")[0].strip()
    if not re.fullmatch(r"\w[\w.+-]*", version):
        raise InputError(
            f"{bucket.address(path)} is missing or names no version. Give the address of a {CATALOG}."
        )
    return version


class Listed(NamedTuple):
    path: str
    checksum: str
    size: int


def list_files(bucket: Bucket, folder: str, tables: list[str]) -> dict[str, list[Listed]]:
    tags = dict(_remote_tags(bucket, folder)) if is_url(bucket.root) else _local_tags(bucket, folder)
    if not tags and is_url(bucket.root):
        return {table: [_hashed(bucket, f"{folder}/{table}.parquet")] for table in tables}
    return {
        table: [
            tags[path] or _hashed(bucket, path)
            for path in sorted(tags)
            if path == f"{folder}/{table}.parquet"
            or (path.startswith(f"{folder}/{table}/") and path.endswith(".parquet"))
        ]
        for table in tables
    }


def cached_object(cache: Path, checksum: str) -> Path:
    """Named by content: releases share it, and nothing in a catalog decides where it is written."""
    return cache / "objects" / checksum.replace(":", "-")


def _local_tags(bucket: Bucket, folder: str) -> dict[str, Listed | None]:
    local = Path(bucket.address(folder))
    return {f"{folder}/{name}": None for name in (files_under(local) if local.is_dir() else ())}


def _remote_tags(bucket: Bucket, folder: str) -> Iterator[tuple[str, Listed | None]]:
    """An S3-style listing, in which a file's ETag is its MD5 unless it was uploaded in pieces."""
    marker = ""
    while True:
        query = urlencode({"prefix": f"{folder}/", "marker": marker})
        try:
            page = ElementTree.fromstring(bucket.remote_text(f"{bucket.root}?{query}") or "")
        except ElementTree.ParseError:
            if marker:
                raise InputError(f"{bucket.root} broke off its list of files. Run again.") from None
            return
        last = marker
        for entry in page.iterfind("{*}Contents"):
            last, size = entry.findtext("{*}Key", ""), entry.findtext("{*}Size", "")
            tag = entry.findtext("{*}ETag", "").strip('"').lower()
            is_md5 = len(tag) == 32 and not tag.strip("0123456789abcdef") and size.isdecimal()
            yield last, Listed(last, f"md5:{tag}", int(size)) if is_md5 else None
        if page.findtext("{*}IsTruncated") != "true" or last <= marker:
            return
        marker = last


def _hashed(bucket: Bucket, path: str) -> Listed:
    """Where nobody states a file's checksum, only its content can tell: a remote one is fetched, once."""
    file = Path(bucket.address(path))
    if is_url(bucket.root):
        from leadline.data.downloads import NotFound, download

        url = bucket.address(path)
        try:
            file = download(url, cached_object(bucket.cache, f"url:{hash_text(url)}"), ())
        except NotFound:
            raise InputError(
                f"{url} is not there, and the server does not list its files. Choose a later version."
            ) from None
    checksum = f"sha256:{remembered_hash(file, bucket.cache)}"
    if is_url(bucket.root) and not (shared := cached_object(bucket.cache, checksum)).exists():
        with replacing(shared) as scratch:
            shutil.copyfile(file, scratch)
    return Listed(path, checksum, file.stat().st_size)
