"""Column names: tidying those that a file has, and finding those that a reader expects."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from leadline.core.errors import InputError
from leadline.core.grouping import grouped
from leadline.data.notes import note

INVISIBLE = re.compile("[\ufeff\u200b-\u200f]")


def column_names(header: Sequence[str], filled: Sequence[bool], where: object) -> dict[int, str]:
    """A distinct name for each position. A column with neither a name nor values is left out."""
    written = [" ".join(INVISIBLE.sub("", cell).split()) for cell in header]
    taken = {name.lower() for name in written}
    names: dict[int, str] = {}
    seen = set()
    for position, name in enumerate(written):
        if not name and not filled[position]:
            continue
        if not name or name.lower() in seen:
            cause = f"repeats the name '{name}'" if name else "has no name"
            name = f"{name or 'column'}_{position + 1}"
            while name.lower() in taken:
                name += "_"
            note("columns named", f"{where}: column {position + 1} {cause}, so it is called '{name}'.")
        seen.add(name.lower())
        names[position] = name
    return names


def match_columns(
    found: Iterable[str], expected: Iterable[str], where: object = "The table"
) -> dict[str, str]:
    """From each expected name that is there to its spelling in the file.

    Case and padding do not count, and a space or a hyphen can stand for an underscore.
    """
    spellings = grouped(found, _folded)
    matches = {}
    for name in expected:
        candidates = spellings.get(_folded(name), [])
        if name in candidates:
            matches[name] = name
        elif len(candidates) > 1:
            raise InputError(
                f"{where} has both '{candidates[0]}' and '{candidates[1]}' for '{name}'. Keep one."
            )
        elif candidates:
            matches[name] = candidates[0]
    return matches


def resembles(found: str, expected: str) -> bool:
    """Whether it may be another name for that column: `tolerance` for `tol_abs`, or `repeat` for `rep`."""
    found, stem = _folded(found), expected.partition("_")[0]
    return (len(stem) > 2 and found.startswith(stem)) or SequenceMatcher(None, found, expected).ratio() > 0.8


def header_among(rows: Iterable[Sequence[str]], expected: Sequence[str]) -> int | None:
    """The first of the rows with most of the expected names, if it has two or the only one."""
    if not (wanted := set(map(_folded, expected))):
        return None
    counts = [len(wanted.intersection(map(_folded, cells))) for cells in rows]
    return counts.index(max(counts)) if max(counts) >= min(2, len(wanted)) else None


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
