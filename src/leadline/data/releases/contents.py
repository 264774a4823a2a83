"""A release's files: which hold tables, and which are parts of one."""

import re
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from leadline.core.disk.cache import built_folder
from leadline.core.disk.files import scratch_prefix
from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.core.hashing import files_under
from leadline.data import limits
from leadline.data.checksums import remembered_hash
from leadline.data.croissant import RECORD, containers, read_record
from leadline.data.releases.extracts import excluding
from leadline.data.text import parse_json_lines, read_start, read_text, too_large

TABLE_FILE = re.compile(r".+(\.(csv|tsv|tab|txt|dat)(\.gz)?|\.parquet|\.pq|\.xls[xm]?)", re.IGNORECASE)
MAYBE_PROSE = re.compile(r".*\.(txt|dat)(\.gz)?", re.IGNORECASE)
OWN_FORMAT = re.compile(r".+\.(rdb|ict|na|sb)(\.gz)?", re.IGNORECASE)
"""Suffixes of table formats. Other kinds of file have them too, so the content decides."""
DOCUMENT = re.compile(r"(read_?me|licen[cs]e|notice|notes|changelog|citation).*\.txt", re.IGNORECASE)
PINNED_DATABASE = "release.duckdb"
SQLITE_MARK = b"SQLite format 3\0"
DUCKDB_MARK = b"DUCK"
OTHER_TOOLS = re.compile(r"\.(?!z(array|attrs|group|metadata)$).*|~\$.*|__MACOSX|.*\.dvc|.*-shm")
"""Hidden and lock files. Those of Zarr are part of its data."""


def source_files(source: Path, exclude: Sequence[str] = ()) -> dict[str, Path]:
    """A release's files, by the names that DVC's copy gives them."""
    if source.is_dir():
        files, is_excluded = files_under(source).items(), excluding(exclude)
        return {name: path for name, path in files if not (_belongs_to_a_tool(name) or is_excluded(name))}
    is_database = not TABLE_FILE.fullmatch(source.name) and _starts(source, DUCKDB_MARK, 8)
    if is_database or source.suffix == ".duckdb":  # A damaged database is refused as one.
        return _with_log(PINNED_DATABASE, source, ".wal")
    return _with_log(source.name, source, "-wal")


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, which must not change a table's name."""
    return unicodedata.normalize("NFC", name)


def unpacked(
    files: Mapping[str, Path], cache: Path, spelled: Callable[[str], str] = composed
) -> dict[str, Path]:
    """With each zip's files in its place, and those of each tar whose files a Croissant record describes."""
    found: dict[str, Path] = {}
    record = files.get(RECORD)
    holders = containers(read_record(record), record) if record and record.stat().st_size else ()
    for name, path in files.items():
        is_packed = is_archive(name) or (name in holders and tarfile.is_tarfile(path))
        for inner, file in _members(name, path, cache) if is_packed else [(name, path)]:
            if found.setdefault(spelled(inner), file) != file:
                raise InputError(f"{path}: a zip holds {inner}, and so does its folder. Remove one.")
    return found


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip") and not name.lower().endswith(".zarr.zip")


def is_sqlite(path: Path) -> bool:
    return _starts(path, SQLITE_MARK)


def may_hold_table(name: str) -> bool:
    """Going by its name alone."""
    is_other = DOCUMENT.fullmatch(PurePosixPath(name).name) or ".zarr/" in name
    return not is_other and bool(TABLE_FILE.fullmatch(name) or OWN_FORMAT.fullmatch(name))


def why_no_table(name: str, path: Path, encoding: str | None = None) -> str | None:
    """For a file that may hold one. None if it is for the table reader."""
    from leadline.data.tables.delimited import holds_table, write_utf8
    from leadline.data.tables.formats import lacks_names

    if not (MAYBE_PROSE.fullmatch(name) or OWN_FORMAT.fullmatch(name)):
        return None
    with tempfile.NamedTemporaryFile(prefix=scratch_prefix()) as scratch:
        try:
            write_utf8(path, utf8 := Path(scratch.name), encoding)
        except InputError as error:  # A `.dat` file may be binary.
            return str(error).replace(str(path), "it").rstrip(".")
        try:
            if holds_table(utf8):
                return None
        except InputError:
            return None  # The reader names the fault in its format's header.
        if lacks_names(read_start(utf8, limits.MEGABYTE).splitlines()):
            return (
                "no line names each of its columns. In a datapackage.json, list its `fields`, and give "
                '`"header": false`, `"delimiter": " "` and its `commentChar` or `commentRows`'
            )
    return "it has no even columns. If it is one, give its `delimiter` and `headerRows` in a datapackage.json"


def _members(name: str, path: Path, cache: Path) -> Iterator[tuple[str, Path]]:
    def require_room(size: int) -> None:
        if size > limits.TABLE_BYTES:
            raise too_large(f"Unpacked, {path}", limits.TABLE_BYTES)

    def fill(folder: Path) -> None:
        try:
            if is_archive(name):
                with zipfile.ZipFile(path) as archive:
                    require_room(sum(each.file_size for each in archive.infolist()))
                    archive.extractall(folder)
            else:
                with tarfile.open(path) as tar:
                    require_room(sum(each.size for each in tar))
                    tar.extractall(folder, [each for each in tar if each.isfile()], filter="data")
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, RuntimeError, EOFError) as error:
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


PARQUET = (".parquet", ".pq")
DELTA_LOG = "_delta_log"


def parted_tables(names: Collection[str]) -> dict[str, list[str]]:
    """All the files under each folder that is one table, such as `casts` for `casts/year=2024/0.parquet`."""
    logged = {name.partition(f"{DELTA_LOG}/")[0] for name in names if DELTA_LOG in name.split("/")[:-1]}

    def table(name: str) -> str | None:
        folders = PurePosixPath(name).parts[:-1]
        for depth, folder in enumerate([*folders, ""]):
            if "=" in folder or "".join(f"{each}/" for each in folders[:depth]) in logged:
                return "/".join(folders[:depth])
            if folder.lower().endswith(".parquet"):
                return "/".join(folders[: depth + 1])
        return None

    found = grouped((name for name in names if not is_unfinished(name)), table)
    return {
        folder: inside
        for folder, inside in found.items()
        if folder is not None and any(name.lower().endswith(PARQUET) for name in inside)
    }


def is_unfinished(name: str) -> bool:
    """Whether it is what a Spark job wrote and never committed."""
    return bool(re.search(r"(^|/)_temporary/\d+/", name))


def live_parts(folder: str, files: Mapping[str, Path]) -> list[str]:
    """Of a table's files, those that hold its rows. A folder such as `_staging` is the writer's own."""
    inner = {PurePosixPath(name).relative_to(folder): name for name in files}
    if any(path.parts[0] == DELTA_LOG for path in inner):
        return _logged_parts(PurePosixPath(folder), files)
    return [
        name
        for path, name in inner.items()
        if name.lower().endswith(PARQUET)
        and not any(each.startswith("_") and "=" not in each for each in path.parts[:-1])
    ]


def _logged_parts(folder: PurePosixPath, files: Mapping[str, Path]) -> list[str]:
    """Those that Delta Lake's log has added and not removed."""

    def refusal(cause: str) -> InputError:
        return InputError(f"The Delta table '{folder}' {cause}. Export it as plain Parquet.")

    commits = sorted(name for name in files if re.search(rf"{DELTA_LOG}/\d{{20}}\.json$", name))
    if not commits or [int(PurePosixPath(name).stem) for name in commits] != list(range(len(commits))):
        raise refusal("has a log that lacks some commits")
    live = set[str]()
    for name in commits:
        try:
            for action in parse_json_lines(read_text(files[name]), files[name]).values():
                settings = action.get("metaData", {}).get("configuration") or {}
                is_mapped = settings.get("delta.columnMapping.mode", "none") != "none"
                if is_mapped or action.get("add", {}).get("deletionVector"):
                    raise refusal("has column mapping or deletion vectors, which are not read")
                if "add" in action:
                    live.add(str(folder / unquote(action["add"]["path"])))
                elif "remove" in action:
                    live.discard(str(folder / unquote(action["remove"]["path"])))
        except (AttributeError, KeyError, TypeError):
            raise refusal(f"has a damaged commit, {name}") from None
    if lacking := sorted(live - files.keys()):
        raise refusal(f"lacks {lacking[0]}, which its log lists")
    return [name for name in files if name in live]
