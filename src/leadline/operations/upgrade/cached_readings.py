"""Releases as an earlier Leadline read them, which its cache may still hold."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from leadline.core.disk.cache import read_cached
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.data.checksums import remembered_hash
from leadline.data.croissant import RECORD
from leadline.data.releases.contents import source_files, unpacked
from leadline.data.releases.extracts import WHOLE
from leadline.data.releases.local_releases import LocalRelease
from leadline.data.releases.opening import source_hashes
from leadline.data.tables.dialects import TableReading

READER_CODE = Path(__file__).with_name("reader_c4e19ba.txt")
"""The hashes of that release's reader. With those of a source's files, they named a reading in its cache."""


class _OldMemo(BaseModel):
    digest: str
    tables: dict[str, str]
    readings: tuple[TableReading, ...] = ()
    others: dict[str, str] = {}


class CachedReading(LocalRelease):
    """`hashes` is empty unless it is known which files were read."""

    def __init__(self, name: str, memo: _OldMemo, cache: Path) -> None:
        self.name, self.cache = name, cache
        self.digest, self.tables, self.others = memo.digest, memo.tables, memo.others
        self.readings, self.source = memo.readings, cache / "releases" / f"{memo.digest}.duckdb"
        self.files, self.hashes, self.unread, self.all_notes, self.notes = {}, {}, {}, (), ()
        self.record, self.part_keys, self.extract = None, {}, WHOLE

    def gather(self, sources: Iterable[Path], mount: str, scratch: Path) -> bool:
        """Find the files that are no tables, in the sources or a trial's mount. False if a part is lost."""
        import duckdb

        from leadline.data.releases.databases import OFFLINE, content_hashes

        found = {remembered_hash(path, self.cache): path for path in self._places(sources, mount, scratch)}
        self.files |= {name: found[digest] for name, digest in self.others.items() if digest in found}
        try:
            with duckdb.connect(self.source, read_only=True, config=OFFLINE) as connection:
                digest, _ = content_hashes(connection.execute("SET TimeZone = 'UTC'"))
        except duckdb.Error:
            return False
        is_whole = self.digest == (hash_json([digest, self.others]) if self.others else digest)
        return is_whole and self.others.keys() <= self.files.keys()

    def build(self, database: Path) -> None:
        shutil.copyfile(self.source, database)

    def hand_over(self, parts: Mapping[str, Path]) -> None:
        """The database stays, as another study may list the same release."""

    @cached_property
    def contents(self) -> dict[str, Path]:
        return self.files

    def _places(self, sources: Iterable[Path], mount: str, scratch: Path) -> Iterator[Path]:
        for source in sources if self.others else ():
            with suppress(InputError):
                yield from unpacked(source_files(source), self.cache).values()
        for folder in self.cache.glob(f"mount*/{mount}*/"):
            yield from (folder / name for name in self.others if (folder / name).is_file())
            if (digest := self.others.get("README.md")) and (folder / "README.md").is_file():
                text = (folder / "README.md").read_bytes()  # The release's own follows Leadline's.
                while text and hashlib.sha256(text).hexdigest() != digest:
                    text = text.partition(b"\n")[2]
                (scratch / digest).write_bytes(text)
                yield scratch / digest


def cached_readings(name: str, sources: Iterable[Path], cache: Path) -> Iterator[CachedReading]:
    """Every reading in the cache: first those of these sources as they now are, then the latest."""
    code = READER_CODE.read_text(encoding="utf-8").split()
    for source in sources:
        hashes = source_hashes(str(source), cache)
        named = hash_json([hashes, [], 2, False, code])  # No file left out, `reader: 2`, and not lenient.
        if memo := read_cached(cache / "releases" / f"{named}.json", _OldMemo):
            reading = CachedReading(name, memo, cache)
            reading.hashes, reading.record = hashes, source_files(source).get(RECORD)
            reading.files = {RECORD: reading.record} if reading.record else {}
            yield reading
    for path in sorted(cache.glob("releases/*.json"), key=lambda path: -path.stat().st_mtime_ns):
        if memo := read_cached(path, _OldMemo):
            yield CachedReading(name, memo, cache)
