"""Finding the files of a release whose catalog does not list them."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode
from xml.etree import ElementTree

from leadline.core.disk.files import replacing
from leadline.core.errors import InputError
from leadline.core.hashing import files_under, hash_text
from leadline.data.catalogs.buckets import Bucket, is_url
from leadline.data.checksums import remembered_hash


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
