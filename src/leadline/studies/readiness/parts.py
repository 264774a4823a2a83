"""Reads several named values from `name: value`, JSON or `@name[value]`."""

import re
from collections.abc import Iterable, Sequence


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
