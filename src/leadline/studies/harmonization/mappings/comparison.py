"""Agreement between two change-mappings: to the letter, and in what they say is done."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from leadline.core.records import Frozen
from leadline.studies.harmonization.mappings.entries import (
    RULE_FIELDS,
    Entry,
    as_entry,
    is_excluded,
    rules_of,
    top_level_fields,
)
from leadline.studies.harmonization.mappings.transformations import transformation_types
from leadline.studies.harmonization.mappings.validation import mapping_problems
from leadline.studies.harmonization.schema import Schema

Count = tuple[int, int]


class CategoryTypes(Frozen):
    gold: tuple[str, ...]
    candidate: tuple[str, ...]


class SemanticScores(Frozen):
    """Over pairs of category and transformation type."""

    precision: float
    recall: float
    f1: float
    types: dict[str, CategoryTypes]


class MappingComparison(Frozen):
    version: Literal[1] = 1
    equal: bool
    exact: dict[str, Count] = Field(description="Rule field to matches, out of the gold's rules")
    top_level: dict[str, bool]
    categories: Count = Field(description="The gold's categories that the candidate has, out of all")
    missing_categories: tuple[str, ...]
    extra_categories: tuple[str, ...]
    same_decision: bool = Field(description="Both exclude the dataset, or neither does")
    semantic: SemanticScores | None = Field(
        description="None if the gold has no rules that do anything, or the schema has no types"
    )
    problems: tuple[str, ...] = Field(description="Where the candidate departs from the format")


def compare_mappings(gold: Entry, candidate: object, schema: Schema) -> MappingComparison:
    """Compare two entries, as parsed from JSON. The candidate may be anything that a model wrote."""
    candidate = as_entry(candidate)
    ours, theirs = rules_of(gold), rules_of(candidate)
    pairs = [
        (rule, theirs.get(category, {}).get(name))
        for category, patterns in ours.items()
        for name, rule in patterns.items()
    ]
    exact = {
        field: (
            sum(other is not None and other.get(field) == rule.get(field) for rule, other in pairs),
            len(pairs),
        )
        for field in RULE_FIELDS
    }
    top_level = {
        field: bool(candidate) and gold.get(field) == candidate.get(field)
        for field in top_level_fields(schema.file_fields)
    }
    same_decision = bool(candidate) and is_excluded(gold) == is_excluded(candidate)
    same_rules = all(matches == len(pairs) for matches, _ in exact.values())
    no_more_rules = sum(map(len, theirs.values())) == len(pairs)
    semantic = _semantic(steps_of(gold, schema), steps_of(candidate, schema))
    return MappingComparison(
        equal=same_decision and all(top_level.values()) and same_rules and no_more_rules,
        exact=exact,
        top_level=top_level,
        categories=(len(ours.keys() & theirs.keys()), len(ours)),
        missing_categories=tuple(category for category in ours if category not in theirs),
        extra_categories=tuple(category for category in theirs if category not in ours),
        same_decision=same_decision,
        semantic=semantic if schema.mapping.transformations else None,
        problems=tuple(mapping_problems(candidate, schema.file_fields)),
    )


def steps_of(entry: Entry, schema: Schema) -> set[tuple[str, str]]:
    """Pairs of category and type. A rule that says "not in the source" counts as much as no rule."""
    return {
        (category, kind)
        for category, patterns in rules_of(entry).items()
        for rule in patterns.values()
        for kind in transformation_types(rule, schema.mapping)
        if kind != schema.mapping.absent
    }


def _semantic(gold: set[tuple[str, str]], candidate: set[tuple[str, str]]) -> SemanticScores | None:
    if not gold:
        return None
    shared = len(gold & candidate)
    return SemanticScores(
        precision=shared / len(candidate) if candidate else 0.0,
        recall=shared / len(gold),
        f1=2 * shared / (len(gold) + len(candidate)),
        types={
            category: CategoryTypes(gold=_types(gold, category), candidate=_types(candidate, category))
            for category, _ in sorted(gold | candidate)
        },
    )


def _types(steps: Iterable[tuple[str, str]], category: str) -> tuple[str, ...]:
    return tuple(sorted(kind for name, kind in steps if name == category))
