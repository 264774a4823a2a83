"""What a rule does, in the terms of the schema's controlled vocabulary."""

from collections.abc import Collection

from leadline.studies.harmonization.mappings.entries import DECLARED_TYPES, Rule
from leadline.studies.harmonization.schema import MappingSchema
from leadline.table_diff.criteria import printable, quoted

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
