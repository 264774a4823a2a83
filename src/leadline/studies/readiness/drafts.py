"""Drafted questions, and the file in which they wait until a person accepts them."""

from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import Field

from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.errors import InputError
from leadline.core.records import Frozen, Json, require_known_format
from leadline.core.storage.project import Project
from leadline.data.text import read_text
from leadline.data.yaml_files import load_stored
from leadline.studies.readiness.question_files import append_entries, remove_entries
from leadline.studies.readiness.questions import (
    Origin,
    Question,
    QuestionRow,
    Words,
    load_rows,
    require_distinct,
)
from leadline.tracking.dvc_paths import ignore

VERSION = 1
"""Of the stored format. A file that names none has the first."""
FORMATS = {".yml": "yml", ".yaml": "yml", ".csv": "csv", ".xlsx": "xlsx"}
OTHER_SHEETS = (".ods", ".xls", ".numbers", ".tsv")
"""A person's edits may have been saved as one of these, and must not be passed over."""
HEADING = f"""\
# Drafted questions. Read each, and mend or delete it. Then run `leadline questions accept`.
# `reference` is only shown: accepting runs the SQL again. A draft with `flags` waits until you name it.
format: {VERSION}
questions: []
"""
FIRST_KEYS = ("id", "text", "reference", "flags", "unit", "tol")
"""What a person reads first."""


class Draft(Question):
    origin: Origin = Field(description="It has no default, so that a draft never passes for a person's work")
    reference: str = Field(default="", description="What its SQL gave when it was drafted")
    flags: tuple[Words, ...] = Field(default=(), description="Why it is accepted only by name")

    @classmethod
    def of(cls, question: Question, origin: str, reference: object, flags: Sequence[str] = ()) -> "Draft":
        shown = "" if reference is None else str(reference)
        return cls.model_validate({**dict(question), "origin": origin, "reference": shown, "flags": flags})

    @property
    def question(self) -> Question:
        return Question.model_validate({name: getattr(self, name) for name in Question.model_fields})

    @property
    def entry(self) -> Json:
        entry = self.model_dump(mode="json", exclude_defaults=True, exclude={"script"})
        return {key: entry[key] for key in (*FIRST_KEYS, *entry) if key in entry}


class _Drafts(Frozen):
    format: int = VERSION
    questions: tuple[Draft, ...] | None


class _DraftRow(QuestionRow):
    format: int = 1
    origin: Origin
    reference: Words | None = None
    flags: Words | None = None

    def draft(self, where: str) -> Draft:
        require_known_format(where, self.format, VERSION)
        flags = [line for line in (self.flags or "").splitlines() if line.strip()]
        return Draft.of(self.question(where), self.origin, self.reference, flags)


def drafts_folder(project: Project) -> Path:
    """It is not under `gold/`, where DVC would score the study again for each edit of a draft."""
    return project.root / "drafts"


class DraftsFile:
    """`drafts/STUDY.yml`, `.csv` or `.xlsx`. Git ignores it, since any draft may yet be held out."""

    def __init__(self, project: Project, study: str, file_format: str | None = None) -> None:
        folder, name = drafts_folder(project), file_name(study)
        beside = sorted(each for each in folder.glob("*") if each.stem == name)
        found = [each for each in beside if each.suffix.lower() in (*FORMATS, *OTHER_SHEETS)]
        if len(found) > 1:
            raise InputError(f"Both {found[0]} and {found[1]} hold drafts. Delete the one that is outdated.")
        self.path = found[0] if found else folder / f"{name}.{file_format or 'yml'}"
        self._format = FORMATS.get(self.path.suffix.lower())
        if not self._format:
            raise InputError(f"Drafts cannot be kept in {self.path}. Use yml, csv or xlsx.")
        if file_format not in (None, self._format):
            raise InputError(f"Drafts wait in {self.path}. Accept them first, or leave out --format.")
        self._offered = folder / f".{name}.offered"

    def read(self) -> list[Draft]:
        if not self.path.exists():
            return []
        if self._format == "yml":
            stored = load_stored(self.path, _Drafts)
            drafts = list((stored and stored.questions) or ())
        else:
            from leadline.data.tables.loading import read_numbered_rows  # It loads DuckDB.

            is_emptied = not read_numbered_rows(self.path, list(_DraftRow.model_fields)).by_line
            rows = () if is_emptied else load_rows(self.path, _DraftRow).items()
            drafts = [row.draft(f"{self.path}, line {line}, id {row.id},") for line, row in rows]
        require_distinct([each.id for each in drafts], self.path)
        return drafts

    def offered(self) -> set[str]:
        """The id of every draft so far, so that one which a person deleted does not come back."""
        return set(read_text(self._offered).splitlines()) if self._offered.exists() else set()

    def add(self, drafts: Sequence[Draft]) -> None:
        if not drafts:
            return
        ignore(self.path.parent)
        if self._format == "yml" and not self.path.exists():
            write_atomically(self.path, HEADING)
        append_entries(self.path, [each.entry for each in drafts])
        ids = sorted(self.offered() | {each.id for each in drafts})
        write_atomically(self._offered, "".join(f"{each}\n" for each in ids))

    def remove(self, ids: Collection[str]) -> None:
        if any(each.id not in ids for each in self.read()):
            remove_entries(self.path, ids)
        else:
            self.path.unlink(missing_ok=True)


def waiting_queries(project: Project, study: str) -> list[str]:
    """For the search for leaks. A file that is half edited stops no trial, and is still found as a copy."""
    try:
        return [sql for each in DraftsFile(project, study).read() for sql in each.queries]
    except InputError:
        return []
