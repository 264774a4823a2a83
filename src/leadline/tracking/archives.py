"""A study's trials as plain files, to publish beside a paper. `docs/calcofi.md` describes the layout."""

import gzip
import io
import json
import logging
import shutil
import tarfile
import uuid
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from leadline.core.cells import file_name
from leadline.core.disk.files import remove_folder, replacing
from leadline.core.errors import InputError, LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.records import Json, Record
from leadline.core.results import Result
from leadline.core.storage.store import Store
from leadline.results.listing import listed_rows
from leadline.results.table import ResultsTable
from leadline.sandbox.actions import code_listing
from leadline.tracking.imported import TAR_SUFFIXES, TRANSCRIPT_MARK

ARCHIVE_FORMAT = 1
OTHER_PACKINGS = (".zip", ".tar", ".gz", ".bz2", ".xz", ".zst", ".7z")
LONGEST_NAME = 200
"""In bytes. File systems take 255, and a name may get a suffix."""

Entry = tuple[PurePosixPath, str | Path]
"""A place in the archive, with its text or the file to copy there."""

log = logging.getLogger(__name__)


def export_archive(evaluation: Evaluation, out: Path, *, held_out: bool = False) -> int:
    """Write all of `out` or none of it, and return the number of trial folders."""
    stored = ResultsTable.of(evaluation).keep([bool(result.records) for result in evaluation.results])
    shown = stored if held_out else stored.where(held_out=False)
    if hidden := len(stored) - len(shown):
        log.info("%d trials of held-out cases are left out. --held-out exports them too.", hidden)
    if not shown:
        cure = "" if hidden else " Start with `leadline run`."
        raise LeadlineError(f"No stored trial fits, so there is nothing to export.{cure}")
    write = _write_tar if out.name.lower().endswith(TAR_SUFFIXES) else _write_folder
    try:
        write(out, _entries(evaluation, shown, hidden))
    except OSError as fault:
        raise InputError(f"Cannot write {out}: {fault.strerror}. Choose another --out.") from None
    return len(shown)


def _entries(evaluation: Evaluation, table: ResultsTable, hidden: int) -> Iterator[Entry]:
    study, names = evaluation.study, _Names()
    summary = {
        "format": ARCHIVE_FORMAT,
        "study": study.config.name,
        "kind": study.config.kind,
        "factors": study.factors(),
        "hashes": evaluation.hashes,
        "checks": {name: check.passed for name, check in evaluation.checks.items()},
        "trials": len(table),
        "held_out_left_out": hidden,
    }
    yield PurePosixPath("archive.json"), _json(summary)
    for own in table.cells:
        cell = own.cell
        config = PurePosixPath(_short_name(f"{cell.contestant.model}_{cell.contestant.effort}"))
        folder = names.unused(config, cell.condition)
        for result, row in zip(own.results, listed_rows(own), strict=True):
            place = names.unused(folder, result.case.id, f"_r{result.trial.repeat}")
            yield from _result_entries(place, result, row, study.project.store)


def _result_entries(place: PurePosixPath, result: Result, row: Json, store: Store) -> Iterator[Entry]:
    scored = {
        "role": result.cell.contestant.role,
        "result": row,
        "grade": result.grade.model_dump(mode="json"),
    }
    for number, stage in enumerate(result.stages, start=1):
        if stage.record and number == 1:
            yield from _trial_entries(place, stage.record, scored, store)
        elif stage.record:
            later = place / _short_name(f"{number}-{stage.trial.stage or 'trial'}")
            yield from _trial_entries(later, stage.record, {}, store)


def _trial_entries(
    place: PurePosixPath, record: Record, scored: dict[str, Any], store: Store
) -> Iterator[Entry]:
    steps = (step.model_dump_json(exclude_defaults=True) for step in record.outcome.transcript)
    facts = record.model_dump(mode="json", exclude={"outcome": {"transcript"}})
    yield place / "code.md", code_listing(record.outcome, imported=record.imported)
    yield place / "transcript.jsonl", "\n".join([json.dumps({TRANSCRIPT_MARK: ARCHIVE_FORMAT}), *steps, ""])
    yield place / "result.json", _json({"format": ARCHIVE_FORMAT, **scored, **facts})
    for name, digest in sorted(record.outcome.files.items()):
        # Windows' rules find the parts between slashes of either kind.
        if (path := PureWindowsPath(name)).root or ".." in path.parts or not path.parts:
            raise InputError(
                f"Trial {record.key} has an output named {name!r}, which would lie outside its folder. "
                "Leave its case out with cases=."
            )
        yield place / "files" / name, store.file(digest)


class _Names:
    """Ids such as a/b and a-b, or A and a on macOS, would otherwise share a folder."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def unused(self, parent: PurePosixPath, text: str, suffix: str = "") -> PurePosixPath:
        marks = (f"~{number}" if number > 1 else "" for number in count(1))
        paths = (parent / f"{_short_name(text)}{mark}{suffix}" for mark in marks)
        path = next(path for path in paths if str(path).casefold() not in self._taken)
        self._taken.add(str(path).casefold())
        return path


def _short_name(text: str) -> str:
    return file_name(text).encode()[:LONGEST_NAME].decode(errors="ignore")


def _json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def _write_tar(out: Path, entries: Iterable[Entry]) -> None:
    """It holds no date or owner, so the same trials give the same bytes."""
    with (
        replacing(out) as scratch,
        scratch.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path, content in entries:
            with content.open("rb") if isinstance(content, Path) else io.BytesIO(content.encode()) as source:
                member = tarfile.TarInfo(str(path))
                member.size = source.seek(0, io.SEEK_END)
                source.seek(0)
                tar.addfile(member, source)


def _write_folder(out: Path, entries: Iterable[Entry]) -> None:
    if out.suffix.lower() in OTHER_PACKINGS:
        raise InputError(f"--out {out}: an archive is a folder, or a file that ends in .tar.gz.")
    # Adding to an earlier export could publish its held-out trials.
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Name a new one, or a .tar.gz file.")
    out = out.resolve()
    scratch = out.with_name(f".{uuid.uuid4().hex}.part")
    try:
        for path, content in entries:
            (target := scratch / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, target)
            else:
                target.write_bytes(content.encode())
        scratch.replace(out)
    finally:
        remove_folder(scratch)
