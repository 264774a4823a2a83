"""Whether a change-mapping keeps to the format."""

from collections.abc import Collection, Iterator

from leadline.studies.harmonization.mappings.entries import (
    DECLARED_TYPES,
    FILE_FIELDS,
    RULE_FIELDS,
    RULES,
    Entry,
    as_entry,
    is_rule,
    rules_of,
    top_level_fields,
)
from leadline.table_diff.criteria import quoted

# Field to its types, and their name in a message. A list must hold texts.
TEXT, TEXT_OR_NULL = ((str,), "text"), ((str, type(None)), "text or null")
TEXTS_OR_NULL = ((list, type(None)), "a list of texts, or null")
Forms = dict[str, tuple[tuple[type, ...], str]]
ENTRY_FORMS: Forms = {
    "index": ((int,), "a whole number"),
    "dataset_identifier": TEXT,
    "doi": TEXT_OR_NULL,
    "archive_repository": TEXT,
    **dict.fromkeys(FILE_FIELDS, TEXTS_OR_NULL),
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
    forms = {name: form for name, form in ENTRY_FORMS.items() if name not in FILE_FIELDS}
    forms |= dict.fromkeys(file_fields, TEXTS_OR_NULL)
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
