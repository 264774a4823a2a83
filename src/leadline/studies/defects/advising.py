"""The steps that every offline advisor takes: search the registry, tell a record's kind, and cite it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from leadline.core.running.workspace import Workspace
from leadline.studies.defects.registry import SEARCH, TERMINOLOGY, Hit, Standard
from leadline.studies.defects.replies import Evidence, Kind, Recommendation, Reply

_ONTOLOGY = re.compile(r"\b(ontology|ontologies|OBO|OWL)\b", re.IGNORECASE)

_VOCABULARY = re.compile(
    r"\b(vocabulary|thesaurus|thesauri|taxonomy|code list|classification|SKOS)\b", re.IGNORECASE
)


def is_for_dates(standard: Standard) -> bool:
    return "8601" in standard.name


def kind_of(standard: Standard) -> Kind:
    if standard.record_type != TERMINOLOGY:
        return "data_format"
    text = f"{standard.name} {standard.description or ''}"
    if _ONTOLOGY.search(text):
        return "ontology"
    return "controlled_vocabulary" if _VOCABULARY.search(text) else "terminology_unclassified"


@dataclass(frozen=True)
class Query:
    text: str
    record_type: str | None = None
    limit: int | None = None


def search(workspace: Workspace, query: Query, limit: int) -> list[Hit] | None:
    """None if the registry refused."""
    result = workspace.call(SEARCH, query=query.text, record_type=query.record_type, limit=limit)
    return None if result.failed else [Hit.model_validate(hit) for hit in json.loads(result.output)]


def success(chosen: Sequence[tuple[Hit, Recommendation]]) -> Reply:
    evidence = {cited.id: Evidence(id=cited.id, hash=hit.hash, content=hit.record) for hit, cited in chosen}
    return Reply(
        status="succeeded",
        recommendations=tuple(cited for _, cited in chosen),
        evidence=tuple(evidence.values()),
    )
