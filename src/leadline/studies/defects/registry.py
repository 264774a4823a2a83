"""A snapshot of a standards registry in FAIRsharing's format, and the tool that searches it."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from leadline.core.conditions import Mount, Tool, ToolResult
from leadline.core.disk.files import write_atomically, write_json
from leadline.core.errors import InputError, validation_problems
from leadline.core.hashing import hash_json, hash_text
from leadline.core.records import Frozen, Json
from leadline.core.running.workspace import Workspace
from leadline.data.text import parse_json_lines, read_text

SEARCH = "search_registry"
SEARCH_VERSION = 1
"""In every key. Raise it if a query would get other hits than before."""
MOST_HITS = 50
TERMINOLOGY, FORMAT = "terminology_artefact", "model_and_format"
STOP_WORDS = frozenset(
    {"the", "a", "an", "of", "and", "or", "for", "to", "in", "on", "with", "by", "from", "at", "as"}
    | {"is", "are", "be", "this", "that", "these", "those", "its", "it"}
)


def tokens(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z0-9]{2,}", text.lower()) if word not in STOP_WORDS]


def record_hash(content: Json) -> str:
    """Short enough for a model to copy."""
    return hash_json(content)[:16]


class Standard(BaseModel):
    """The keys of a record that are read here. Any others are kept in its content."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(alias="fairsharing_id", min_length=1)
    name: str
    abbreviation: str | None = None
    record_type: str
    status: Literal["ready", "in_development", "uncertain", "deprecated"]
    description: str | None = None
    subjects: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()

    @field_validator("status", mode="before")
    @classmethod
    def _lower_case(cls, status: object) -> str:
        return str(status).strip().lower().replace(" ", "_")

    @property
    def deprecated(self) -> bool:
        return self.status == "deprecated"

    @property
    def title(self) -> str:
        short = self.abbreviation
        return f"{self.name} ({short})" if short and short not in self.name else self.name

    @property
    def words(self) -> list[str]:
        parts = (self.name, self.abbreviation, self.description, *self.subjects, *self.domains)
        return tokens(" ".join(filter(None, parts)))


class Hit(Frozen):
    hash: str
    bm25: float
    record: Json

    @cached_property
    def standard(self) -> Standard:
        return Standard.model_validate(self.record)


class Registry:
    def __init__(self, path: Path) -> None:
        self._text = read_text(path)
        self.digest = hash_text(self._text)
        self.standards: dict[str, Standard] = {}
        self._contents: dict[str, Json] = {}
        for number, content in parse_json_lines(self._text, path).items():
            self._add(content, f"{path}, line {number}")
        if not any(standard.words for standard in self.standards.values()):
            raise InputError(f"{path} holds no records. Write one JSON object on each line.")
        self.hashes = {key: record_hash(content) for key, content in self._contents.items()}

    def _add(self, content: Json, where: str) -> None:
        try:
            standard = Standard.model_validate(content)
        except ValidationError as error:
            raise InputError.invalid(where, error) from None
        if standard.id in self.standards:
            raise InputError(f"{where}: the id {standard.id} is repeated. Keep one record.")
        self.standards[standard.id], self._contents[standard.id] = standard, content

    @cached_property
    def _index(self) -> Any:
        from rank_bm25 import BM25Okapi

        return BM25Okapi([standard.words for standard in self.standards.values()])

    def search(self, query: str, record_type: str | None, limit: int) -> list[Hit]:
        # Rounded, as the last digits of a logarithm differ between machines.
        scores = (round(float(score), 9) for score in self._index.get_scores(tokens(query)))
        found = [
            (score, standard.id)
            for score, standard in zip(scores, self.standards.values(), strict=True)
            if score > 0 and record_type in (None, standard.record_type)
        ]
        found.sort(key=lambda each: (-each[0], each[1]))
        return [
            Hit(hash=self.hashes[key], bm25=score, record=self._contents[key]) for score, key in found[:limit]
        ]

    def mount(self, cache: Path) -> Mount:
        def fill(folder: Path) -> None:
            write_atomically(folder / "snapshot.jsonl", self._text)
            write_json(folder / "hashes.json", self.hashes)

        return Mount("registry", hash_json(["registry", self.digest]), cache, fill)


class _Query(Frozen):
    query: str
    record_type: str | None = None
    limit: int = Field(default=10, gt=0, le=MOST_HITS)


class SearchRegistry(Tool):
    name = SEARCH
    description = (
        "Search the registry of standards by keyword. It returns a JSON list of hits, best first, each with "
        "the record and the hash to cite it by."
    )
    parameters = {
        "type": "object",
        "properties": {
            "query": {"type": "string"},
            "record_type": {"type": "string", "description": f"Such as {TERMINOLOGY} or {FORMAT}."},
            "limit": {"type": "integer", "minimum": 1, "maximum": MOST_HITS},
        },
        "required": ["query"],
        "additionalProperties": False,
    }

    def __init__(self, registry: Registry | None) -> None:
        """With no registry, every search is refused."""
        self._registry = registry

    def identity(self) -> Json:
        snapshot = self._registry.digest if self._registry else None
        return {**super().identity(), "snapshot": snapshot, "version": SEARCH_VERSION}

    def run(self, arguments: Json, workspace: Workspace) -> ToolResult:
        if self._registry is None:
            return ToolResult(output="The registry is unavailable.", failed=True)
        try:
            asked = _Query.model_validate(arguments)
        except ValidationError as error:
            return ToolResult(output="; ".join(validation_problems(error)), failed=True)
        hits = self._registry.search(asked.query, asked.record_type, asked.limit)
        return ToolResult(
            output=json.dumps([hit.model_dump() for hit in hits]),
            details={"retrieved": {hit.standard.id: hit.hash for hit in hits}},
        )
