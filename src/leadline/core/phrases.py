"""Counts, lists and quotations, as a sentence spells them."""

from collections import Counter
from collections.abc import Iterable

QUOTED_CHARACTERS = 60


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


def printable(line: str) -> str:
    """Spells out control characters, which act on a terminal, and lone surrogates, which cannot be saved."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def quoted(value: object) -> str:
    """Something that a model wrote, made short and free of control characters."""
    return shortened(repr(value), QUOTED_CHARACTERS)
