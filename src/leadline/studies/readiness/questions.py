"""The questions file: YAML, or a spreadsheet with a row for each question."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Discriminator, Field, StringConstraints, Tag

from leadline.core.errors import InputError
from leadline.core.grouping import grouped, repeated
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen
from leadline.data.yaml_files import load_yaml

log = logging.getLogger(__name__)


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Kind = Annotated[Literal["number", "text", "none"], BeforeValidator(_lower)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Allowance = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
TOLERANCE_COLUMNS = ("tol_abs", "tol_rel")
DEFAULT = "default"
YAML_SUFFIXES = (".yml", ".yaml", ".json")


class Tolerance(Frozen):
    """If both are given, the wider holds. If neither is, the answer must be exact."""

    abs: Allowance = None
    rel: Allowance = None

    def __str__(self) -> str:
        parts = [f"{self.abs:g}"] if self.abs else []
        return " or ".join([*parts, f"{100 * self.rel:g}%"] if self.rel else parts) or "0"


class Question(Frozen):
    id: Words
    tier: Words
    kind: Kind
    tol: Annotated[Tolerance, BeforeValidator(lambda value: {} if value is None else value)] = Tolerance()
    text: Words
    sql: Annotated[
        Annotated[Words, Tag("text")] | Annotated[dict[str, Words], Field(min_length=1), Tag("by release")],
        Discriminator(lambda value: "by release" if isinstance(value, dict) else "text"),
    ] = Field(description="Its first cell is the reference. For kind `none` it counts, and must give 0")
    raw_sql: Words | None = Field(default=None, description="The same over the raw files, as a check")
    group: Words | None = Field(default=None, description="Questions that stand or fall together share one")
    held_out: bool = Field(default=False, description="Reports show it only in totals")
    follows_release: bool = Field(default=False, description="Each release gives its own reference")
    since: Words | None = Field(default=None, description="The first release that it is asked on")
    until: Words | None = Field(default=None, description="The last")

    @property
    def sql_hash(self) -> str:
        return hash_json([self.kind, self.sql, self.since, self.until])[:12]

    @property
    def named_releases(self) -> list[str]:
        by_release = [name for name in self.sql if name != DEFAULT] if isinstance(self.sql, dict) else []
        return list(filter(None, [self.since, self.until, *by_release]))

    def is_asked_on(self, release: str, order: Sequence[str]) -> bool:
        first, last = order.index(self.since or order[0]), order.index(self.until or order[-1])
        return first <= order.index(release) <= last

    def sql_on(self, release: str, order: Sequence[str]) -> str:
        """A release's SQL holds from that release on. Before the first, `default` or else the first holds."""
        if isinstance(self.sql, str):
            return self.sql
        place = order.index(release)
        return next(
            self.sql[each] for each in (*order[place::-1], DEFAULT, *order[place:]) if each in self.sql
        )


class QuestionFile(Frozen):
    release: Words | None = Field(default=None, description="The release that gives the references")
    questions: tuple[Question, ...] = Field(min_length=1)


class Row(Frozen):
    """The columns that every spreadsheet of questions has."""

    id: Words
    tier: Words
    kind: Kind
    tol_abs: Allowance = None
    tol_rel: Allowance = None

    def question(self, **more: object) -> Question:
        cells = self.model_dump(include=set(Question.model_fields))
        return Question.model_validate({**cells, "tol": {"abs": self.tol_abs, "rel": self.tol_rel}, **more})


class QuestionRow(Row):
    text: Words
    sql: Words
    raw_sql: Words | None = None
    group: Words | None = None
    held_out: bool = False
    follows_release: bool = False
    since: Words | None = None
    until: Words | None = None
    release: Words | None = None


def read_questions(path: Path) -> QuestionFile:
    file = load_yaml(path, QuestionFile) if path.suffix.lower() in YAML_SUFFIXES else _from_spreadsheet(path)
    require_distinct([question.id for question in file.questions], path)
    for alike in grouped(file.questions, lambda each: " ".join(each.text.casefold().split())).values():
        if len(alike) > 1:
            ids = " and ".join(each.id for each in alike)
            log.warning("%s have the same text, so one answer stands for both. Reword or remove one.", ids)
    return file


def require_distinct(ids: Sequence[str], path: Path) -> None:
    if twice := repeated(ids):
        raise InputError(f"{path}: more than one question has the id {', '.join(twice)}.")


def _from_spreadsheet(path: Path) -> QuestionFile:
    from leadline.data.tables.sheets import load_sheet

    rows = load_sheet(path, QuestionRow, numbers=TOLERANCE_COLUMNS).values()
    release, *others = sorted({row.release for row in rows if row.release}) or [""]
    if others:
        raise InputError(f"{path}: the release column names both {release} and {others[0]}. Name one.")
    return QuestionFile(release=release or None, questions=tuple(row.question() for row in rows))
