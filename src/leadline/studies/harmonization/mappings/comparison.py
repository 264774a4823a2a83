"""Whether a change-mapping keeps to the format, and how far two of them agree."""

from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from pydantic import Field

from leadline.core.phrases import printable, quoted
from leadline.core.records import Frozen
from leadline.studies.harmonization.mappings.entries import (
    DECLARED_TYPES,
    FILE_FIELDS,
    RULE_FIELDS,
    RULES,
    Entry,
    Rule,
    as_entry,
    is_excluded,
    is_rule,
    rules_of,
    top_level_fields,
)
from leadline.studies.harmonization.schema import MappingSchema, Schema

UNCLASSIFIED = "unclassified"
# Keeps a cue's backtracking short, whatever a model wrote.
PROSE_READ = 2000


def transformation_types(rule: Rule, schema: MappingSchema) -> frozenset[str]:
    """The types that a rule declares, or else those whose cues its prose holds."""
    if declared := declared_types(rule):
        return _without_redundant(declared, schema)
    prose = [_prose(rule, "transformation"), _prose(rule, "unit_conversion")]
    # "None; the source is in m3/m3, not percent" describes no conversion.
    if prose[1].startswith("none"):
        prose.pop()
    found = {
        name
        for name, term in schema.transformations.items()
        if any(cue.search(text) for cue in term.cues for text in prose)
    }
    if not found and schema.absent and not rule.get("source_pattern") and prose[0] in ("", "none"):
        return frozenset([schema.absent])
    # Two rules that fit no type agree only if their words do.
    return _without_redundant(found or [f"{UNCLASSIFIED} {quoted(prose[0])}"], schema)


def _without_redundant(types: Collection[str], schema: MappingSchema) -> frozenset[str]:
    terms = (term for name, term in schema.transformations.items() if name in types)
    return frozenset(types).difference(*(term.overrides for term in terms))


def declared_types(rule: Rule) -> list[str]:
    declared = rule.get(DECLARED_TYPES)
    return (
        [printable(name) for name in declared if isinstance(name, str)] if isinstance(declared, list) else []
    )


def _prose(rule: Rule, field: str) -> str:
    text = rule.get(field)
    return " ".join(text[:PROSE_READ].lower().split()) if isinstance(text, str) else ""


# Field to its types, and their name in a message. A list must hold texts.
TEXT, TEXT_OR_NULL = ((str,), "text"), ((str, type(None)), "text or null")
TEXTS_OR_NULL = ((list, type(None)), "a list of texts, or null")
Forms = dict[str, tuple[tuple[type, ...], str]]
ENTRY_FORMS: Forms = {
    "index": ((int,), "a whole number"),
    "dataset_identifier": TEXT,
    "doi": TEXT_OR_NULL,
    "archive_repository": TEXT,
    RULES: ((dict, str), "an object of rules, or the reason for exclusion"),
}
RULE_FORMS: Forms = {
    "destination_variable": TEXT,
    "source_pattern": TEXT_OR_NULL,
    "source_files": TEXTS_OR_NULL,
    "transformation": TEXT_OR_NULL,
    "unit_conversion": TEXT_OR_NULL,
    DECLARED_TYPES: TEXTS_OR_NULL,
}


def mapping_problems(entry: object, file_fields: Collection[str] = FILE_FIELDS) -> list[str]:
    """Each way in which an entry departs from the format. The scorers still read what is unambiguous."""
    if not isinstance(entry, dict):
        return ["the mapping must be a JSON object"]
    forms = ENTRY_FORMS | dict.fromkeys(file_fields, TEXTS_OR_NULL)
    problems = list(_field_problems(entry, forms, (*top_level_fields(file_fields), RULES), ""))
    if entry.get(RULES) in ({}, ""):
        problems.append(f"{RULES} is empty")
    for category, patterns in as_entry(entry.get(RULES)).items():
        if not as_entry(patterns) or not all(map(is_rule, patterns.values())):
            problems.append(f"{quoted(category)} must hold rules under pattern_1, pattern_2 and so on")
    for category, rules in rules_of(entry).items():
        for name, rule in rules.items():
            problems += _field_problems(rule, RULE_FORMS, RULE_FIELDS, f"{quoted(f'{category}.{name}')}: ")
    return problems


def _field_problems(fields: Entry, forms: Forms, required: Collection[str], place: str) -> Iterator[str]:
    yield from (f"{place}{name} is missing" for name in required if name not in fields)
    for name, value in fields.items():
        if name not in forms:
            yield f"{place}{quoted(name)} is not a known field"
        elif type(value) not in forms[name][0] or (isinstance(value, list) and not _all_text(value)):
            yield f"{place}{name} must be {forms[name][1]}"


def _all_text(values: list[object]) -> bool:
    return all(isinstance(value, str) for value in values)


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


def describe(comparison: MappingComparison) -> str:
    top_level = comparison.top_level
    counts = {
        **comparison.exact,
        "categories": comparison.categories,
        "top-level fields": (sum(top_level.values()), len(top_level)),
    }
    lists = {
        "Top-level fields that differ": [field for field, same in top_level.items() if not same],
        "Categories that the candidate lacks": comparison.missing_categories,
        "Categories that the gold lacks": comparison.extra_categories,
    }
    lines = [f"The mappings {'are equal' if comparison.equal else 'differ'}."]
    if not comparison.same_decision:
        lines.append("One excludes the dataset and the other does not.")
    lines += ["", "Exact matches", *(f"  {name:22}{same}/{total}" for name, (same, total) in counts.items())]
    lines += [f"{heading}: {', '.join(names)}" for heading, names in lists.items() if names]
    if comparison.semantic:
        lines += _semantic_lines(comparison.semantic)
    lines += [f"Format: {problem}" for problem in comparison.problems]
    return "\n".join(map(printable, lines))


def _semantic_lines(scores: SemanticScores) -> Iterator[str]:
    yield ""
    yield "Transformation types"
    yield f"  precision {scores.precision:.3f}, recall {scores.recall:.3f}, F1 {scores.f1:.3f}"
    for category, types in scores.types.items():
        if types.gold != types.candidate:
            gold, candidate = (", ".join(names) or "nothing" for names in (types.gold, types.candidate))
            yield f"  {category}: the gold has {gold}; the candidate has {candidate}"
