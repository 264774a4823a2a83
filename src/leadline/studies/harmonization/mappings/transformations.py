"""What a rule does, in the terms of the schema's controlled vocabulary."""

from leadline.studies.harmonization.mappings.entries import DECLARED_TYPES, Rule
from leadline.studies.harmonization.schema import MappingSchema

UNCLASSIFIED = "other"
# Keeps a cue's backtracking short, whatever a model wrote.
PROSE_READ = 2000


def transformation_types(rule: Rule, schema: MappingSchema) -> frozenset[str]:
    """The types that a rule declares, or else those whose cues its prose holds."""
    if declared := declared_types(rule):
        return frozenset(declared)
    prose = [_prose(rule, "transformation"), _prose(rule, "unit_conversion")]
    # "None; the source is in m3/m3, not percent" describes no conversion.
    if prose[1].startswith("none"):
        prose.pop()
    found = {
        name
        for name, term in schema.transformations.items()
        if any(cue.search(text) for cue in term.cues for text in prose)
    }
    found -= {other for name in found for other in schema.transformations[name].overrides}
    if not found and schema.absent and not rule.get("source_pattern") and prose[0] in ("", "none"):
        return frozenset([schema.absent])
    return frozenset(found or [UNCLASSIFIED])


def declared_types(rule: Rule) -> list[str]:
    declared = rule.get(DECLARED_TYPES)
    return [name for name in declared if isinstance(name, str)] if isinstance(declared, list) else []


def _prose(rule: Rule, field: str) -> str:
    text = rule.get(field)
    return " ".join(text[:PROSE_READ].lower().split()) if isinstance(text, str) else ""
