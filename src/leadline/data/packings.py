"""What a file holds once it is unpacked, however it is packed and however deep.

A packing is known by its first bytes, so a name hides nothing. Memory is bounded by `START_BYTES` for each
level, and time by a multiple of the file's size.
"""

import bz2
import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from leadline.core.disk.files import scratch_prefix
from leadline.data.limits import MEGABYTE
from leadline.data.sql import identifier, literal

START_BYTES = 16 * MEGABYTE
"""How much is read of each file, packed file and table."""
DEEPEST = 8
LEAST_ALLOWANCE = 256 * MEGABYTE
LARGEST_RATIO = 200
"""A file may unpack to this many times its size, or to the least allowance."""
MEMBER_BYTES = 4096
"""What opening a packed file counts for, so that empty ones are bounded too."""
BLOCK_BYTES = 64 * 1024
BATCH_ROWS = 256

_UNOPENED = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "RAR", b"\x1f\x9d\x90": "compress (.Z)"}
_DAMAGE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


class Unsearchable(Exception):
    """An agent might unpack the file, but we cannot. The message completes "FILE ..."."""


@dataclass(frozen=True)
class Content:
    within: tuple[str, ...]
    """Its name in each packing, from the outside in. Empty for the file itself, and "" for a compression."""
    start: bytes

    def name(self, file: object) -> str:
        return ", in ".join([*filter(None, reversed(self.within)), str(file)])


def contents(path: Path) -> Iterator[Content]:
    """The file itself, and all that is packed in it. Of a damaged packing, as much as can be read.

    Raises:
        Unsearchable: It is packed in a way that is not read here, too deeply, or too tightly.
    """
    unpacking = _Unpacking(max(LEAST_ALLOWANCE, LARGEST_RATIO * path.stat().st_size))
    with path.open("rb") as file:
        yield from unpacking.walk((), file, path)


class _Unpacking:
    def __init__(self, allowance: int) -> None:
        self._left = allowance

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise Unsearchable(f"unpacks to over {LARGEST_RATIO} times its size")

    def walk(self, within: tuple[str, ...], stream: Any, path: Path | None = None) -> Iterator[Content]:
        if len(within) > DEEPEST:
            raise Unsearchable(f"is packed more than {DEEPEST} levels deep")
        start = _start(iter(partial(stream.read1, BLOCK_BYTES), b""))
        self.spend(MEMBER_BYTES + len(start))
        yield Content(within, start)
        whole = io.BufferedReader(_Resumed(start, stream, self.spend))
        if kind := next((kind for mark, kind in _UNOPENED.items() if start.startswith(mark)), None):
            raise Unsearchable(f"is packed with {kind}")
        with suppress(*_DAMAGE):
            if start[257:262] == b"ustar":
                yield from self._tar(within, whole)
            elif start.startswith(b"PK\x03\x04"):
                with _on_disk(whole, path) as file:
                    yield from self._zip(within, file)
            elif tables := _table_reader(start):
                with _on_disk(whole, path) as file:
                    for name, text in tables(file):
                        self.spend(len(text))
                        yield Content((*within, name), text)
            elif plain := _decompressed(start, whole, within[-1] if within else str(path)):
                yield from self.walk((*within, ""), plain)

    def _tar(self, within: tuple[str, ...], stream: Any) -> Iterator[Content]:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                self.spend(MEMBER_BYTES)
                if member.isfile():
                    yield from self.walk((*within, member.name), archive.extractfile(member))

    def _zip(self, within: tuple[str, ...], path: Path) -> Iterator[Content]:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.is_dir() or member.flag_bits & 1:  # An agent has no password either.
                    continue
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    self.spend(member.file_size)  # zipfile unpacks these without a limit.
                try:
                    with suppress(*_DAMAGE), archive.open(member) as stream:
                        yield from self.walk((*within, member.filename), stream)
                except NotImplementedError:
                    raise Unsearchable(f"is packed with zip's method {member.compress_type}") from None


class _Resumed(io.RawIOBase):
    """A stream whose start has been read already. The rest is paid for as it is read."""

    def __init__(self, start: bytes, rest: Any, spend: Callable[[int], None]) -> None:
        self._start, self._rest, self._spend = io.BytesIO(start), rest, spend

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._start.readinto(buffer):
            return count
        block = self._rest.read(len(buffer))
        self._spend(len(block))
        buffer[: len(block)] = block
        return len(block)


def _start(blocks: Iterable[bytes]) -> bytes:
    """What comes before any damage counts, since `zcat` shows that much too."""
    start = bytearray()
    with suppress(*_DAMAGE):
        for block in blocks:
            start += block
            if len(start) >= START_BYTES:
                break
    return bytes(start)


def _decompressed(start: bytes, stream: Any, name: str) -> Any:
    if start.startswith(b"\x1f\x8b"):
        return gzip.open(stream)
    if start.startswith(b"BZh"):
        return bz2.open(stream)
    if start.startswith((b"\xfd7zXZ\0", b"\x5d\0\0")):
        return lzma.open(stream)
    codec = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}.get(start[:4])
    if codec or name.endswith(".br"):  # Brotli has no mark.
        import pyarrow as pa

        return pa.CompressedInputStream(stream, codec or "brotli")
    return None


@contextmanager
def _on_disk(stream: Any, path: Path | None) -> Iterator[Path]:
    """Zips and tables are read from their ends, so one that is packed is written out first."""
    if path:
        yield path
        return
    with tempfile.NamedTemporaryFile(prefix=scratch_prefix()) as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield Path(copy.name)


def _table_reader(start: bytes) -> Callable[[Path], Iterator[tuple[str, bytes]]] | None:
    """For the formats that compress their text."""
    if start[8:12] == b"DUCK":
        return _duckdb_tables
    return _arrow_table if start.startswith((b"PAR1", b"ARROW1")) else None


def _arrow_table(path: Path) -> Iterator[tuple[str, bytes]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with suppress(pa.ArrowException), pa.OSFile(str(path)) as file:
        if file.read(4) == b"PAR1":
            batches = pq.ParquetFile(file).iter_batches(BATCH_ROWS)
        else:
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        yield "", _text_of(batches)


def _duckdb_tables(path: Path) -> Iterator[tuple[str, bytes]]:
    import duckdb

    with suppress(duckdb.Error), duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute(f"ATTACH {literal(str(path))} AS searched (READ_ONLY)")
        listed = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = 'searched'"
        for schema, table in connection.execute(listed).fetchall():
            rows = connection.sql(f"FROM searched.{identifier(schema)}.{identifier(table)}")
            yield f"the table {table}", _text_of(rows.to_arrow_reader(BATCH_ROWS))


def _text_of(batches: Iterable[Any]) -> bytes:
    """The text in a table's first rows."""
    text, seen = bytearray(), 0
    for batch in batches:
        for column in batch.columns:
            if "string" in str(column.type) or "binary" in str(column.type):
                text += "\n".join(map(str, column.drop_null().to_pylist())).encode()
        seen += batch.nbytes
        if max(seen, len(text)) >= START_BYTES:
            break
    return bytes(text)
