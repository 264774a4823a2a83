"""The questions file: YAML, JSON, JSON Lines, or a spreadsheet with a row for each question."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    RootModel,
    StringConstraints,
    Tag,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from yaml import SequenceNode

from leadline.core.errors import InputError, validated
from leadline.core.grouping import repeated
from leadline.core.hashing import hash_json
from leadline.core.privacy import held_out_part
from leadline.core.records import Frozen, Json
from leadline.data.text import parse_json_lines, read_text
from leadline.data.yaml_files import as_model, parse_yaml, read_nodes, read_yaml
from leadline.studies.readiness.config import REPLACED
from leadline.studies.readiness.lists import as_array


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _spelled(value: object) -> object:
    """JSON writes some texts as numbers, or as `true` and `false`."""
    if isinstance(value, dict):
        return {key: _spelled(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_spelled, value))
    return json.dumps(value) if isinstance(value, int | float) else value


def _tags(value: object) -> object:
    """`[a, b]` is short for `{a: true, b: true}`."""
    names = [value] if isinstance(value, str) else value
    return {str(each): "true" for each in names} if isinstance(names, list) else names


def _origin(value: str) -> str:
    """A spreadsheet may have given it a capital."""
    kind, colon, model = value.partition(":")
    if not re.fullmatch(r"author|template|model(:.+)?", origin := f"{kind.lower()}{colon}{model}"):
        raise ValueError("write `author`, `template` or `model:NAME`")
    return origin


PartKind = Literal["number", "text", "date", "list", "boolean"]
Kind = Annotated[Literal[PartKind, "parts", "statement", "none"], BeforeValidator(_lower)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Allowance = Annotated[float | None, Field(ge=0, allow_inf_nan=False)]
AUTHOR = "author"
Origin = Annotated[Words, AfterValidator(_origin)]
TOLERANCE_COLUMNS = ("tol_abs", "tol_rel")
DEFAULT = "default"
YAML_SUFFIXES = (".yml", ".yaml", ".json")
JSON_LINES = (".jsonl", ".ndjson")
FORMULA_GUARD = re.compile(r"^'(?=\s*[=+@-])")
NO_TIER = "untiered"
FORMS = {
    "date": "Give the date as YYYY-MM-DD.",
    "list": "Give the whole list as the value, with commas between its items.",
    "boolean": "Answer yes or no.",
    "statement": "Give the value as one statement, on one line.",
}
"""Added to what is asked, so they are in paid keys."""


class Tolerance(Frozen):
    """If both are given, the wider holds."""

    abs: Allowance = None
    rel: Allowance = None

    def __str__(self) -> str:
        parts = [f"{self.abs:g}"] if self.abs else []
        return " or ".join([*parts, f"{100 * self.rel:g}%"] if self.rel else parts) or "0"


OptionalTolerance = Annotated[Tolerance, BeforeValidator(lambda value: {} if value is None else value)]
Spellings = tuple[Words, ...] | dict[str, tuple[Words, ...]]
Published = Annotated[
    Annotated[Words, Tag("one")] | Annotated[tuple[Words, ...], Field(min_length=1), Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list | tuple) else "one"),
]


def _shape(value: object) -> str:
    return "by part" if isinstance(value, dict) else "list" if isinstance(value, list | tuple) else "one"


class Part(Frozen):
    """One of the named values that a question of kind `parts` asks for."""

    kind: Annotated[PartKind, BeforeValidator(_lower)]
    tol: OptionalTolerance = Tolerance()
    unit: Words | None = None
    ordered: bool = False
    also: Spellings = ()


class Mistake(Frozen):
    """A known way to get a question wrong, which `leadline why` looks for."""

    name: Words = Field(description="What went wrong. Questions that share a name are grouped")
    sql: Words = Field(description="Gives the wrong answer, as the question's SQL gives the right one")
    columns: tuple[Annotated[str, StringConstraints(pattern=r"^.+\..+$")], ...] = Field(
        default=(), description="As `table.column`"
    )


class Question(Frozen):
    """Its reference comes from `sql` or `python`, or else is its `answer`."""

    id: Words
    tier: Words = NO_TIER
    kind: Kind
    tol: OptionalTolerance = Tolerance()
    text: Words
    sql: Annotated[
        Annotated[Words, Tag("text")] | Annotated[dict[str, Words], Field(min_length=1), Tag("by release")],
        Discriminator(lambda value: "by release" if isinstance(value, dict) else "text"),
    ] = Field(default="", description="Its first cell is the reference. For kind `none` it must count 0")
    python: Words | None = Field(default=None, description="A script that prints the reference")
    script: str = Field(default="", description="That script's text, which `read_questions` fills in")
    answer: (
        Annotated[
            Annotated[Words, Tag("one")]
            | Annotated[tuple[Words, ...], Field(min_length=1), Tag("list")]
            | Annotated[dict[str, Published], Field(min_length=1), Tag("by part")],
            Discriminator(_shape),
        ]
        | None
    ) = Field(default=None, description="A published value")
    ordered: bool = Field(default=False, description="The order of a list counts")
    also: Spellings = Field(default=(), description="Other accepted spellings: of the reference, or by value")
    unit: Words | None = Field(default=None, description="The reference's unit. It is not added to the text")
    parts: dict[Words, Part] = Field(default={}, description="By name. The SQL gives a column for each")
    tags: Annotated[dict[Words, Words], BeforeValidator(_tags)] = {}
    raw_sql: Words | None = Field(default=None, description="The same over the raw files, as a check")
    mistakes: tuple[Mistake, ...] = Field(default=(), description="They bear on no mark, and are in no hash")
    group: Words | None = Field(default=None, description="Questions that stand or fall together share one")
    origin: Origin = Field(default=AUTHOR, description="Who wrote it: `template`, `model:NAME` or `author`")
    held_out: bool = Field(default=False, description="It shows only in totals, and DVC keeps it")
    follows_release: bool = Field(default=False, description="Each release gives its own reference")
    bare: bool = Field(default=False, description="Ask the text alone, as for kind `none`")
    since: Words | None = Field(default=None, description="The first release that it is asked on")
    until: Words | None = Field(default=None, description="The last")

    @property
    def sql_hash(self) -> str:
        source = [self.kind, self.sql or self.script or [self.answer], self.since, self.until]
        kinds = {name: [part.kind, part.ordered] for name, part in self.parts.items()}
        return hash_json([*source, kinds] if kinds else source)[:12]

    @property
    def prompt(self) -> str:
        if self.bare:
            return self.text
        order = "Their order counts." if self.ordered else ""
        named = "; ".join(f"{name}: <{_part_form(part)}>" for name, part in self.parts.items())
        form = f"Give the value on one line, as `{named}`." if named else FORMS.get(self.kind)
        return " ".join(filter(None, [self.text, form, order]))

    def part(self, name: str) -> "Question":
        """One of its parts, as a question of that part's kind."""
        answer = self.answer.get(name) if isinstance(self.answer, dict) else None
        return self.model_copy(update={**dict(self.parts[name]), "answer": answer, "parts": {}})

    @property
    def marking(self) -> Json:
        more = self.model_dump(
            mode="json", include={"ordered", "also", "unit", "parts"}, exclude_defaults=True
        )
        return {"kind": self.kind, **self.tol.model_dump(), **more}

    @property
    def has_code(self) -> bool:
        return bool(self.sql or self.python)

    @property
    def queries(self) -> list[str]:
        """Its SQL, on any release."""
        return list(self.sql.values() if isinstance(self.sql, dict) else filter(None, [self.sql]))

    def spellings_of(self, reference: str) -> list[str]:
        return [reference, *(self.also.get(reference, ()) if isinstance(self.also, dict) else self.also)]

    @model_validator(mode="after")
    def _has_one_reference(self) -> Self:
        if self.sql and self.python:
            raise ValueError("give `sql` or `python`, not both")
        if not (self.has_code or self.answer or self.kind == "none"):
            raise ValueError("give `sql`, `python` or `answer`, for its reference")
        if bool(self.parts) != (self.kind == "parts"):
            raise ValueError("kind `parts`, and no other, needs `parts`: {mean: {kind: number}, ...}")
        if repeated([name.casefold() for name in self.parts]):
            raise ValueError("the names of its parts must differ by more than their case")
        if self.answer and set(self.answer if isinstance(self.answer, dict) else ()) != set(self.parts):
            raise ValueError("an `answer` names each part when the kind is `parts`, and only then")
        if self.parts and (self.tol != Tolerance() or self.unit):
            raise ValueError("`tol` and `unit` belong to each of its parts")
        if "tier" in self.tags:
            raise ValueError("`tier` is a key of its own. Move it out of `tags`")
        self._check_keys_fit_kind()
        for name in self.parts:
            try:
                self.part(name)._check_keys_fit_kind()
            except ValueError as problem:
                raise ValueError(f"part {name}: {problem}") from None
        return self

    def _check_keys_fit_kind(self) -> None:
        if (self.tol.rel or 0) >= 1:
            raise ValueError(f"its tolerance is {self.tol}, so even 0 is right. A `rel` of 0.05 means 5%")
        if self.unit and self.kind not in ("number", "list"):
            raise ValueError("only a number, or a list of numbers, has a `unit`")
        if self.answer and isinstance(self.answer, tuple) != (self.kind == "list"):
            raise ValueError("an `answer` is a list, such as [a, b], when the kind is `list`, and only then")
        if self.ordered and self.kind != "list":
            raise ValueError("only a list can be `ordered`")
        if self.also and self.kind != "text" and not (self.kind == "list" and isinstance(self.also, dict)):
            raise ValueError("`also` is for a text, or by item for a list: {California: [CA]}")

    @property
    def named_releases(self) -> list[str]:
        by_release = [name for name in self.sql if name != DEFAULT] if isinstance(self.sql, dict) else []
        return list(filter(None, [self.since, self.until, *by_release]))

    def is_asked_on(self, release: str, order: Sequence[str]) -> bool:
        first, last = order.index(self.since or order[0]), order.index(self.until or order[-1])
        return first <= self._place(release, order) <= last

    def _place(self, release: str, order: Sequence[str]) -> int:
        """What a question says of a release holds for the versions that it replaced, unless it names them."""
        successor = REPLACED.sub("", release)
        return order.index(
            successor if successor in order and release not in self.named_releases else release
        )

    def sql_on(self, release: str, order: Sequence[str]) -> str:
        """A release's SQL holds from that release on. Before the first, `default` or else the first holds."""
        if isinstance(self.sql, str):
            return self.sql
        place = self._place(release, order)
        return next(
            self.sql[each] for each in (*order[place::-1], DEFAULT, *order[place:]) if each in self.sql
        )


def _part_form(part: Part) -> str:
    """In paid keys, as `FORMS` is."""
    listed = "list in order, with commas" if part.ordered else "list, with commas"
    return {"date": "YYYY-MM-DD", "boolean": "yes or no", "list": listed}.get(part.kind, part.kind)


class QuestionFile(Frozen):
    release: Words | None = Field(default=None, description="The release that gives the references")
    questions: tuple[Question, ...]


class Stub(Frozen):
    """Stands in git for a question that lies in `held_out/`, so that its absence cannot go unseen."""

    id: Words
    held_out: Literal[True]


def _entry(value: object, handler: ValidatorFunctionWrapHandler) -> object:
    """A union of the two would put a member's name into every error's place."""
    is_stub = isinstance(value, Stub) or (isinstance(value, dict) and value.keys() == {"id", "held_out"})
    return Stub.model_validate(value) if is_stub else handler(value)


_Entry = Annotated[Question, WrapValidator(_entry)]
_Line = RootModel[_Entry]
_Entries = RootModel[Annotated[tuple[_Entry, ...], Field(min_length=1)]]


class _WrittenFile(QuestionFile):
    questions: tuple[_Entry, ...]


class Entries(NamedTuple):
    """A questions file as it is written."""

    release: str | None
    questions: tuple[Question | Stub, ...]


class SheetRow(Frozen):
    """The columns that every spreadsheet of questions has."""

    id: Words
    tier: Words = NO_TIER
    kind: Kind
    tol_abs: Allowance = None
    tol_rel: Allowance = None
    unit: Words | None = None
    parts: Words | None = None

    def question(self, where: str, **more: object) -> Question:
        cells = self.model_dump(include=set(Question.model_fields), exclude_none=True)
        if self.kind == "list" and "answer" in cells:
            cells["answer"] = as_array(cells["answer"]) or cells["answer"].split(";")
        if "parts" in cells:
            cells["parts"] = parse_yaml(cells["parts"], f"{self.id}'s parts")
            if "answer" in cells:
                cells["answer"] = parse_yaml(cells["answer"], f"{self.id}'s answer", as_text=True)
        for key in cells.keys() & {"mistakes", "also"}:
            cells[key] = parse_yaml(cells[key], f"{self.id}'s {key}", as_text=True)
        if cells.get("origin", AUTHOR) != AUTHOR:  # Leadline wrote the row, and kept formulas as text.
            cells |= {
                key: FORMULA_GUARD.sub("", each) for key, each in cells.items() if isinstance(each, str)
            }
        if "tags" in cells:
            pairs = (each.partition("=") for each in cells["tags"].split(";") if each.strip())
            cells["tags"] = {name: value or "true" for name, _, value in pairs}
        return validated(
            Question, {**cells, "tol": {"abs": self.tol_abs, "rel": self.tol_rel}, **more}, where
        )


class QuestionRow(SheetRow):
    text: Words
    sql: Words | None = None
    python: Words | None = None
    answer: Words | None = None
    ordered: bool = False
    raw_sql: Words | None = None
    mistakes: Words | None = None
    also: Words | None = None
    group: Words | None = None
    origin: Origin = AUTHOR
    held_out: bool = False
    follows_release: bool = False
    bare: bool = False
    since: Words | None = None
    until: Words | None = None
    tags: Words | None = None
    release: Words | None = None


def read_questions(path: Path, project: Path | None = None) -> QuestionFile:
    """A script's path starts at the file's folder, or else at `project`."""
    release, entries = read_entries(path)
    questions = tuple(_with_script(each, path, project) for each in _without_stubs(entries, path))
    file = QuestionFile(release=release, questions=questions)
    require_distinct([question.id for question in file.questions], path)
    return file


def require_distinct(ids: Sequence[str], path: Path) -> None:
    if twice := repeated(ids):
        raise InputError(f"{path}: more than one question has the id {', '.join(twice)}.")


def script_path(question: Question, questions: Path, project: Path | None = None) -> Path:
    places = [folder / (question.python or "") for folder in (questions.parent, project) if folder]
    set_aside = [held_out_script(question, questions)] if question.held_out else []
    return next(filter(Path.is_file, [*places, *set_aside]), places[0])


def held_out_script(question: Question, questions: Path) -> Path:
    """Where its script lies once it is set aside. The question still names it as before."""
    inner = [part for part in Path(question.python or "").parts if part not in ("/", "..")]
    return held_out_part(questions).parent.joinpath(*inner)


def is_bare_list(path: Path) -> bool:
    return path.suffix.lower() in YAML_SUFFIXES and isinstance(read_yaml(path), list)


def read_entries(path: Path) -> Entries:
    file = _read(path)
    return Entries(file.release, file.questions)


def _without_stubs(entries: Sequence[Question | Stub], path: Path) -> list[Question]:
    part, wanted = held_out_part(path), [each.id for each in entries if isinstance(each, Stub)]
    kept = read_entries(part).questions if wanted and part.exists() else ()
    require_distinct([each.id for each in kept], part)
    found = {
        each.id: each.model_copy(update={"held_out": True}) for each in kept if isinstance(each, Question)
    }
    if absent := [each for each in wanted if each not in found]:
        raise InputError(
            f"{path} lists held-out questions that {part} does not hold: {', '.join(absent)}. Run `dvc pull`."
        )
    return [found[each.id] if isinstance(each, Stub) else each for each in entries]


def _read(path: Path) -> QuestionFile:
    """Its questions may yet be stubs."""
    if path.suffix.lower() in JSON_LINES:
        lines, written = parse_json_lines(text := read_text(path), path), text.split("\n")
        found = [
            validated(_Line, _with_texts(each, written[line - 1]), f"{path}, line {line},").root
            for line, each in lines.items()
        ]
        return validated(_WrittenFile, {"questions": found}, str(path))
    if path.suffix.lower() not in YAML_SUFFIXES:
        return _from_spreadsheet(path)
    if not isinstance(root := read_nodes(path), SequenceNode):
        return as_model(root, _WrittenFile, path)
    return _WrittenFile(questions=as_model(root, _Entries, path).root)


def _with_texts(entry: object, line: str) -> object:
    if not isinstance(entry, dict):
        return entry
    texts = ("id", "tier", "group", "answer", "tags")
    as_written = json.loads(line, parse_float=str, parse_int=str)  # The release 2026.10 is not 2026.1.
    releases = {key: as_written[key] for key in ("since", "until") if key in entry}
    return {key: _spelled(value) if key in texts else value for key, value in entry.items()} | releases


def _with_script(question: Question, path: Path, project: Path | None) -> Question:
    script = read_text(script_path(question, path, project)) if question.python else ""
    return question.model_copy(update={"script": script})


Row = TypeVar("Row", bound=QuestionRow)


def load_rows(path: Path, row: type[Row]) -> dict[int, Row]:
    from leadline.data.tables.sheets import load_sheet

    return load_sheet(path, row, numbers=TOLERANCE_COLUMNS, mixed=["answer"])


def _from_spreadsheet(path: Path) -> QuestionFile:
    by_line = load_rows(path, QuestionRow)
    rows = by_line.values()
    release, *others = sorted({row.release for row in rows if row.release}) or [""]
    if others:
        raise InputError(f"{path}: the release column names both {release} and {others[0]}. Name one.")
    questions = [row.question(f"{path}, line {line}, id {row.id},") for line, row in by_line.items()]
    return QuestionFile(release=release or None, questions=tuple(questions))
