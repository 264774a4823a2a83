"""How alike two packages look. It needs no gold, so it can decide on deferral for a new package too."""

import re
from collections.abc import Iterable, Mapping, Sequence

WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|%")


def header_words(columns: Mapping[str, Sequence[str]]) -> frozenset[str]:
    names: Iterable[str] = (name for header in columns.values() for name in header)
    return frozenset(word.lower() for name in names for word in WORD.findall(name))


def similarity(first: frozenset[str], second: frozenset[str]) -> float:
    """The Jaccard index."""
    return len(first & second) / len(first | second) if first or second else 0.0
