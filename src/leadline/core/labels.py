"""The labels of skills and servers, such as `1.0+11b7796a`: a version that the user gave, and a hash."""

import re
from collections.abc import Iterable, Mapping

Labels = Mapping[str, str]
"""By the name of each skill and server."""
UNVERSIONED = "unversioned"
NONE = "none"
"""Stands for the version of a skill that a condition lacks."""


def without_hash(label: str) -> str:
    """The label of a server with no version is only a hash."""
    return re.sub(r"(^|\+)[0-9a-f]{8}$", "", label) or UNVERSIONED


def shortest(labels: Labels, others: Iterable[Labels]) -> dict[str, str]:
    """Each label without its hash, unless one of the others would then read the same."""
    known = {item for each in others for item in each.items()} - labels.items()
    taken = {(name, without_hash(label)) for name, label in known}
    return {
        name: label if (name, without_hash(label)) in taken else without_hash(label)
        for name, label in labels.items()
    }


def version_numbers(labels: Labels) -> list[int]:
    """A sort key that puts 1.9 before 1.10."""
    versions = " ".join(label.rpartition("+")[0] for label in labels.values())
    return list(map(int, re.findall(r"\d+", versions)))


def versioned(condition: str, labels: Labels) -> str:
    return f"{condition}@{'_'.join(labels.values()) or NONE}"


def is_versioned_name(typed: str, condition: str, labels: Labels) -> bool:
    """Whether a word such as `skilled@1.0` names the condition at these labels. Any hash may be left out."""
    either = (f"({re.escape(label)}|{re.escape(without_hash(label))})" for label in labels.values())
    return bool(re.fullmatch(f"{re.escape(condition)}@{'_'.join(either) or NONE}", typed))
