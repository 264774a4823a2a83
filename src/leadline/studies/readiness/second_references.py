"""`gold/STUDY/second_references.yml`: other authors' code for the questions, which must agree with them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from leadline.core.cells import file_name
from leadline.core.disk.files import write_atomically
from leadline.core.privacy import held_out_part
from leadline.core.records import Frozen
from leadline.core.storage.project import Project
from leadline.data.yaml_files import load_stored, yaml_text
from leadline.studies.readiness.questions import Question, Words

FORMAT = 1
HEADING = "# Other authors' code for the questions. `leadline import` adds to this file.\n"


class SecondReference(Frozen):
    case: Words
    by: Words = Field(description="Its author")
    sql: Words | None = None
    script: Words | None = Field(default=None, description="Python that prints the value")

    @model_validator(mode="after")
    def _has_one_code(self) -> Self:
        if bool(self.sql) == bool(self.script):
            raise ValueError("give either `sql` or `script`")
        return self

    @property
    def code(self) -> str:
        return self.sql or self.script or ""

    @property
    def is_raw(self) -> bool:
        """It runs on the raw files, and cannot see the release."""
        return "/data/raw" in self.code

    @property
    def label(self) -> str:
        return f"{self.by} ({'SQL' if self.sql else 'Python'}{', raw files' if self.is_raw else ''})"

    def in_place_of(self, question: Question) -> Question:
        """The question with this code as its own, so that it is run and checked as any reference is."""
        code = {"sql": self.sql or "", "python": self.script and self.by, "script": self.script or ""}
        return question.model_copy(update=code)


class SecondReferences(Frozen):
    format: int = FORMAT
    references: tuple[SecondReference, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "SecondReferences":
        """With its held-out part."""
        parts = filter(None, (load_stored(each, cls) for each in (path, held_out_part(path))))
        return cls(references=tuple(dict.fromkeys(each for part in parts for each in part.references)))

    def write(self, path: Path) -> None:
        references = [each.model_dump(exclude_defaults=True) for each in self.references]
        write_atomically(path, HEADING + yaml_text({"format": FORMAT, "references": references}))

    def with_added(self, new: Iterable[SecondReference]) -> "SecondReferences":
        """An author's new code replaces their earlier code of the same sort for that question."""
        latest = {(each.case, each.label): each for each in new}
        kept = (each for each in self.references if (each.case, each.label) not in latest)
        return SecondReferences(references=(*kept, *latest.values()))

    def only(self, keep: Callable[[str], bool]) -> "SecondReferences":
        return SecondReferences(references=tuple(each for each in self.references if keep(each.case)))

    def covers(self, case: str) -> bool:
        return any(each.case == case for each in self.references)


def second_references_path(project: Project, study: str) -> Path:
    return project.path(Path("gold", file_name(study), "second_references.yml"))
