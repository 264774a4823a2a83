"""Reading a change-mapping: what is unambiguous is kept, and the rest is listed as problems."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from leadline.core.errors import InputError
from leadline.core.phrases import printable
from leadline.data.text import read_json
from leadline.studies.harmonization.curation import SOIL_FILE_FIELDS

RULES = "harmonization_mappings"
FILE_FIELDS = SOIL_FILE_FIELDS
RULE_FIELDS = ("destination_variable", "unit_conversion", "source_files", "source_pattern", "transformation")
DECLARED_TYPES = "transformation_types"

Entry = Mapping[str, Any]
Rule = Mapping[str, Any]


def read_entry(path: Path, index: int | None = None) -> Entry:
    """One dataset's entry, from a file that holds one entry or a list of them."""
    content = read_json(path)
    entries = content if isinstance(content, list) else [content]
    if not entries or not all(isinstance(entry, dict) and RULES in entry for entry in entries):
        raise InputError(
            f"{path} is not a change-mapping: it must hold an object with `{RULES}`, or a list of them."
        )
    chosen: list[Entry] = [
        entry for entry in entries if index is None or str(entry.get("index")) in (str(index), f"{index}.0")
    ]
    if not chosen and len(entries) == 1 and entries[0].get("index") is None:
        chosen = entries
    if len(chosen) == 1:
        return chosen[0]
    indexes = ", ".join(str(entry.get("index")) for entry in entries)
    if index is None:
        raise InputError(f"{path} holds several entries. Choose one with --index: {indexes}.")
    raise InputError(
        f"{path} must hold one entry with index {index}, and holds {len(chosen)}. It has: {indexes}."
    )


def top_level_fields(file_fields: Iterable[str]) -> tuple[str, ...]:
    return ("index", "dataset_identifier", "doi", "archive_repository", *file_fields)


def as_entry(value: object) -> Entry:
    return value if isinstance(value, Mapping) else {}


def is_excluded(entry: Entry) -> bool:
    """An excluded dataset has its reason in place of rules."""
    return isinstance(entry.get(RULES), str)


def is_unmapped(entry: Entry) -> bool:
    """A gold entry has null in place of rules if its dataset was published with no change-mapping."""
    return RULES in entry and entry[RULES] is None


def rules_of(entry: Entry) -> dict[str, dict[str, Rule]]:
    """Category to pattern name to rule. Anything that is not a rule is passed over."""
    found = {
        printable(category): dict(_patterns(value)) for category, value in as_entry(entry.get(RULES)).items()
    }
    return {category: patterns for category, patterns in found.items() if patterns}


def is_rule(value: object) -> bool:
    return any(field in as_entry(value) for field in RULE_FIELDS)


def _patterns(value: Any) -> Iterator[tuple[str, Rule]]:
    """Besides the usual form: a bare rule, a list of rules, or an extra level named `patterns`."""
    value = as_entry(value).get("patterns", value)
    if is_rule(value):
        value = [value]
    if isinstance(value, list):
        value = {f"pattern_{number}": rule for number, rule in enumerate(value, 1)}
    return ((name, rule) for name, rule in as_entry(value).items() if is_rule(rule))
