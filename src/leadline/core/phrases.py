"""Counts and lists, as a sentence spells them."""

from collections import Counter
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def some(items: Iterable[str], most: int = 8) -> str:
    """A list that is cut short, and names nothing twice."""
    names = list(dict.fromkeys(items))
    return listed(names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"])


def uneven_repeats(cases: Iterable[str]) -> str | None:
    """A warning to follow a cell's name, if its cases have unequal numbers of trials. Takes an id a trial."""
    counts = Counter(cases).values()
    if len(set(counts)) < 2:
        return None
    return f"has uneven repeats, from {min(counts)} to {max(counts)}. Each case weighs the same."
