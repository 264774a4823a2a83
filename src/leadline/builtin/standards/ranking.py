"""How the built-in advisor ranks the hits of one search. Its numbers are in a ranking file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from leadline.core.records import Frozen
from leadline.studies.defects.registry import MOST_HITS, Hit, Standard

Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Weights(Frozen):
    lexical: Weight
    subject_overlap: Weight
    status: Weight


@dataclass(frozen=True)
class Ranked:
    hit: Hit
    score: float
    parts: dict[str, float]


class Ranking(Frozen):
    limit: int = Field(gt=0, le=MOST_HITS)
    title_tokens: int = Field(ge=0)
    weights: Weights
    status_weights: dict[str, Weight]
    confidence_floor: Weight
    max_per_kind: int = Field(gt=0)

    def qualifying(self, hits: Sequence[Hit], tags: Sequence[str]) -> list[Ranked]:
        """The hits that are not deprecated and reach the floor, best first."""
        current = [hit for hit in hits if not hit.standard.deprecated]
        best = max((hit.bm25 for hit in current), default=0)
        ranked = [self._ranked(hit, best, tags) for hit in current]
        ranked.sort(key=lambda each: (-each.score, each.hit.standard.id))
        return [each for each in ranked if each.score >= self.confidence_floor]

    def _ranked(self, hit: Hit, best: float, tags: Sequence[str]) -> Ranked:
        """A part with nothing to go on is left out, and the other parts share its weight."""
        found = {
            "lexical": hit.bm25 / best,
            "subject_overlap": _overlap(tags, hit.standard),
            "status": self.status_weights.get(hit.standard.status),
        }
        parts = {name: value for name, value in found.items() if value is not None}
        weights = self.weights.model_dump(include=set(parts))
        total = sum(weights.values())
        score = sum(weights[name] * value for name, value in parts.items()) / total if total else 0.0
        return Ranked(hit, round(score, 9), parts)


def _overlap(tags: Sequence[str], standard: Standard) -> float | None:
    labels = [label.lower() for label in (*standard.subjects, *standard.domains) if label]
    if not (tags and labels):
        return None
    return sum(any(tag in label or label in tag for label in labels) for tag in map(str.lower, tags)) / len(
        tags
    )
