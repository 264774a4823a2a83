"""Reads answers that hold several values: the items of a list, or named parts."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

LONGEST_LIST = 50_000
"""Characters."""
MOST_ITEMS = 500
_BULLET = re.compile(r"^(?:[*•]|\d{1,3}[.)])\s+")
_SEPARATOR = re.compile(r";|,\s|(?<!\d),|,(?!\d)")
_LAST = re.compile(r"(?:^|\s)(?:and|&)\s")


def as_text(value: object) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def list_text(items: Sequence[object]) -> str:
    """A list as references and score sheets keep it."""
    return json.dumps(list(map(as_text, items)), ensure_ascii=False)


def as_literal(text: str, kind: type) -> Any:
    """The list or dict that the text spells in JSON or Python, as JSON would hold it. Otherwise None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            if isinstance(found := parse(text.strip()), kind):
                return json.loads(json.dumps(found))
    return None


def as_array(text: str) -> list[str] | None:
    """The items of a JSON array or a Python list."""
    items = as_literal(text.strip().removesuffix("."), list)
    return None if items is None else list(map(as_text, items))


def read_list(lines: Sequence[str], known: Sequence[str] = ()) -> list[str]:
    """From an array, lines, or commas with a final "and". A `known` item may hold a comma or "and" itself."""
    for text in ("\n".join(lines), *lines[:1]):
        if text.startswith("[") and (items := as_array(text)) is not None:
            return items
    lines = [_BULLET.sub("", line) for line in lines if line not in "[]" and not line.endswith(":")]
    whole = [
        each for each in sorted(known, key=len, reverse=True) if _SEPARATOR.search(each) or _LAST.search(each)
    ]
    split = [_split(line, whole) for line in lines]
    # Under a line of several items, the rest is a remark.
    if split and len(split[0]) > 1 and not lines[0].endswith(","):
        return split[0]
    return [item for each in split for item in each]


def paired_count(given: Sequence[str], wanted: Sequence[str], same: Callable[[str, str], bool]) -> int:
    """The most items that can be paired one to one. With a tolerance, an item may fit several."""
    fits = [[at for at, other in enumerate(wanted) if same(item, other)] for item in given]
    partner: dict[int, int] = {}

    def place(item: int, tried: set[int]) -> bool:
        for at in sorted(set(fits[item]) - tried, key=partner.__contains__):
            tried.add(at)
            if at not in partner or place(partner[at], tried):
                partner[at] = item
                return True
        return False

    return sum(place(item, set()) for item in range(len(given)))


def _split(line: str, whole: Sequence[str]) -> list[str]:
    line = re.sub(r"^[\[({](.*)[\])}]\.?$", r"\1", line) if line.count(line[:1]) == 1 else line
    kept = "|".join([*map(re.escape, whole), r"\([^()]*\)"])
    masked = re.sub(kept, lambda found: "_" * len(found[0]), line, flags=re.IGNORECASE)
    # `1,234, 2,345` has two items, and `1,2,3` has three.
    cuts = list(_SEPARATOR.finditer(masked)) or (
        [] if _LAST.search(masked) else list(re.finditer(",", masked))
    )
    cuts += list(_LAST.finditer(masked, cuts[-1].end() - 1 if cuts else 0))[-1:]
    edges = [0, *(edge for cut in cuts for edge in cut.span()), len(line)]
    items = (line[start:end].strip(" \"'") for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [item for item in items if item]


def one_line(lines: Sequence[str]) -> str:
    """The answer as score sheets and rulings keep it."""
    return (" " if lines[0].startswith("{") else "; ").join(lines)


def read_parts(answer: str, names: Iterable[str]) -> tuple[str, dict[str, list[str]]]:
    """What stands before the first name, and every value that each name is given."""
    ordered = sorted(names, key=len, reverse=True)
    spelled = ("[ _-]*".join(map(re.escape, re.split("[ _-]+", name))) for name in ordered)
    keys = re.compile(rf"(?i)(?<!\w)@?(?:{'|'.join(f'({each})' for each in spelled)})[\"']? ?(?:[:=]|(?=\[))")
    found = list(keys.finditer(answer))
    starts = [*(each.start() for each in found), len(answer)]
    values: dict[str, list[str]] = {name: [] for name in ordered}
    for key, end in zip(found, starts[1:], strict=True):
        value = re.sub(r"(?:[ ,;]and |[;,] ?(?:[*•]|\d+[.)]) )$", "", answer[key.end() : end])
        value = value.strip(" ,;\"'}")
        if key[0].startswith("@"):
            value = re.sub(r"^\[(.*)\]\.?$", r"\1", value).strip(" \"'")
        # Names that differ only in case, such as r and R, keep their own values.
        written = key[key.lastindex or 0]
        values[written if written in values else ordered[(key.lastindex or 1) - 1]].append(value)
    return re.sub(r"^(?:[*•]|1[.)]) ", "", answer[: starts[0]]).strip(" {\"';"), values
