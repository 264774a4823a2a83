"""Where releases are published: the root of a public bucket, or a folder laid out like one."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_text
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
