"""Which of a local release's files hold tables, and which are mounted as they are."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from leadline.core.disk.cache import built_folder
from leadline.core.disk.scratch import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.hashing import files_under
from leadline.data import limits
from leadline.data.checksums import remembered_hash
from leadline.data.text import too_large

TABLE_FILE = re.compile(r".+(\.(csv|tsv|tab|txt|dat)(\.gz)?|\.parquet|\.pq|\.xls[xm])", re.IGNORECASE)
MAYBE_PROSE = re.compile(r".*\.(txt|dat)(\.gz)?", re.IGNORECASE)
OWN_FORMAT = re.compile(r".+\.(rdb|ict|na|sb)(\.gz)?", re.IGNORECASE)
"""Suffixes of table formats. Other kinds of file have them too, so the content decides."""
DOCUMENT = re.compile(r"(read_?me|licen[cs]e|notice|notes|changelog|citation).*\.txt", re.IGNORECASE)
PINNED_DATABASE = "release.duckdb"
SQLITE_MARK = b"SQLite format 3\0"
DUCKDB_MARK = b"DUCK"
OTHER_TOOLS = re.compile(r"\.(?!z(array|attrs|group|metadata)$).*|~\$.*|__MACOSX|.*\.dvc|.*-shm")
"""Hidden and lock files. Those of Zarr are part of its data."""


def source_files(source: Path) -> dict[str, Path]:
    """A release's files, by the names that DVC's copy gives them."""
    if source.is_dir():
        return {name: path for name, path in files_under(source).items() if not _belongs_to_a_tool(name)}
    is_database = not TABLE_FILE.fullmatch(source.name) and _starts(source, DUCKDB_MARK, 8)
    if is_database or source.suffix == ".duckdb":  # A damaged database is refused as one.
        return _with_log(PINNED_DATABASE, source, ".wal")
    return _with_log(source.name, source, "-wal")


def unpacked(files: Mapping[str, Path], cache: Path) -> dict[str, Path]:
    """With each zip's files in its place."""
    found: dict[str, Path] = {}
    for name, path in files.items():
        for inner, file in _members(name, path, cache) if is_archive(name) else [(name, path)]:
            if found.setdefault(inner, file) != file:
                raise InputError(f"{path}: a zip holds {inner}, and so does its folder. Remove one.")
    return found


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip") and not name.lower().endswith(".zarr.zip")


def is_sqlite(path: Path) -> bool:
    return _starts(path, SQLITE_MARK)


def holds_rows(name: str, path: Path) -> bool:
    """Whether the file is one for the table reader."""
    from leadline.data.tables.delimited import holds_table, write_utf8

    own_name = PurePosixPath(name).name
    if DOCUMENT.fullmatch(own_name) or ".zarr/" in name:
        return False
    if not (MAYBE_PROSE.fullmatch(name) or OWN_FORMAT.fullmatch(name)):
        return bool(TABLE_FILE.fullmatch(name))
    with tempfile.NamedTemporaryFile(prefix=scratch_prefix()) as utf8:
        try:
            write_utf8(path, Path(utf8.name))
        except InputError:
            return False  # A `.dat` file may be binary.
        return holds_table(Path(utf8.name))


def partitioned_table(name: str) -> str | None:
    """The folder of a Parquet table that is stored in parts, such as `casts/year=2024/0.parquet`."""
    folders = PurePosixPath(name).parts[:-1]
    for depth, folder in enumerate(folders):
        if "=" in folder or folder.lower().endswith(".parquet"):
            return "/".join(folders[: depth + ("=" not in folder)])
    return None


def _members(name: str, path: Path, cache: Path) -> Iterator[tuple[str, Path]]:
    def fill(folder: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(each.file_size for each in archive.infolist()) > limits.TABLE_BYTES:
                    raise too_large(f"Unpacked, {path}", limits.TABLE_BYTES)
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(
                f"{path} cannot be unpacked ({error}). Copy it again, or unpack it yourself."
            ) from None

    folder = built_folder(cache, ["zip", remembered_hash(path, cache)], fill)
    files = {inner: file for inner, file in files_under(folder).items() if not _belongs_to_a_tool(inner)}
    # The folder that was zipped is often named after the version, which no table's name should hold.
    tops = {inner.rpartition("/")[0].partition("/")[0] for inner in files}
    is_data = any(re.search(r"=|\.(zarr|parquet)$", each) for each in tops)
    top = f"{tops.pop()}/" if len(tops) == 1 and not is_data else ""
    for inner, file in files.items():
        yield str(PurePosixPath(name).parent / inner.removeprefix(top)), file


def _belongs_to_a_tool(name: str) -> bool:
    return any(map(OTHER_TOOLS.fullmatch, name.split("/")))


def _with_log(name: str, database: Path, suffix: str) -> dict[str, Path]:
    # The latest changes can lie in the write-ahead log alone.
    wal = Path(f"{database}{suffix}")
    return {name: database} | ({f"{name}{suffix}": wal} if wal.is_file() else {})


def _starts(path: Path, mark: bytes, offset: int = 0) -> bool:
    with path.open("rb") as file:
        return file.read(offset + len(mark))[offset:] == mark
