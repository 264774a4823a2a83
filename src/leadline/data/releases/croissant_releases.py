"""A release that a Croissant record lists, with a hash of each file."""

import shutil
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from leadline.core.disk.cache import built_folder
from leadline.core.errors import InputError
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_file, hash_text
from leadline.data.catalogs.buckets import CATALOG, is_url
from leadline.data.croissant import RECORD, is_record, listed_files
from leadline.data.text import read_json


def croissant_folder(source: str, cache: Path) -> Path | None:
    """The record's files in a folder, with the record itself. None if the source is no such record."""
    place = urlsplit(source).path if is_url(source) else source
    if not place.endswith((".json", ".jsonld", "/croissant")) or Path(place).name == CATALOG:
        return None
    from leadline.data.downloads import download, has_checksum

    # A record at a URL is fetched once, as it names one version.
    path = (
        download(source, cache / "records" / f"{hash_text(source)}.json", ())
        if is_url(source)
        else Path(source)
    )
    if not is_record(record := read_json(path)):
        return None
    files = list(listed_files(record, source))
    if twice := repeated(name for name, *_ in files):
        raise InputError(f"{source} lists two files named {twice[0]}.")

    def fill(folder: Path) -> None:
        for name, url, checksum in files:
            if is_url(source) or is_url(url):
                file = download(
                    urljoin(source, url), cache / "objects" / checksum.replace(":", "-"), [checksum]
                )
            elif not ((file := path.parent / unquote(url)).is_file() and has_checksum(file, [checksum])):
                raise InputError(f"{file} is missing, or lacks the checksum that {source} gives it.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)
        shutil.copyfile(path, folder / RECORD)

    return built_folder(cache, ["croissant", hash_file(path), files], fill)
