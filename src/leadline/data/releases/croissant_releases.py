"""A release that a Croissant record lists, with a hash of each file."""

from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import copy_files
from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_file, hash_text
from leadline.data.catalogs.buckets import CATALOG, cached_object, is_url
from leadline.data.checksums import has_checksum
from leadline.data.croissant import RECORD, is_record, listed_files
from leadline.data.text import read_json


def croissant_folder(source: str, cache: Path) -> Path | None:
    """The record's files in a folder, with the record itself. None if the source is no such record."""
    place = urlsplit(source).path if is_url(source) else source
    if not place.endswith((".json", ".jsonld", "/croissant")) or Path(place).name == CATALOG:
        return None
    from leadline.data.downloads import download

    path = Path(source)
    if is_url(source):  # It is fetched once, as it names one version.
        path = download(source, cache / "records" / f"{hash_text(source)}.json", ())
    if not is_record(record := read_json(path)):
        return None
    files = list(listed_files(record, source))
    if twice := repeated(name for name, *_ in files):
        raise InputError(f"{source} lists two files named {twice[0]}.")

    def checked(url: str, checksum: str) -> Path:
        if is_url(source) or is_url(url):
            return download(urljoin(source, url), cached_object(cache, checksum), [checksum])
        if not has_checksum(file := path.parent / unquote(url), [checksum]):
            raise InputError(f"{file} is missing, or lacks the checksum that {source} gives it.")
        return file

    def fill(folder: Path) -> None:
        copy_files({name: checked(url, checksum) for name, url, checksum in files} | {RECORD: path}, folder)

    return built_folder(cache, ["croissant", hash_file(path), files], fill)
