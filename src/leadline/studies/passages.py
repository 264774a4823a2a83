"""Finds passages of the gold in any bytes, whatever their case, spacing, quoting, escaping or markup."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from leadline.core.grouping import grouped

SHORTEST = 16
"""Letters and digits. Shorter text could turn up anywhere."""
TELLING = 32
"""A whole query or question of this length does not turn up by chance."""
FEW, SOME, MOST = 3, 0.2, 0.5

_OTHER_BYTES = bytes(code for code in range(256) if not bytes([code]).isalnum())
_ESCAPE = re.compile(rb"\\(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})")
_OFFICE_ESCAPE = re.compile(rb"_x00[01][0-9A-F]_")
_ENTITY = re.compile(rb"&#?\w{2,8};")
_TAG = re.compile(rb"</?[A-Za-z][^<>]*>")
_BOILERPLATE = re.compile(r"\s*(import |from \S+ import |def |class |@)")


class Lines(tuple[str, ...]):
    """The lines of a gold file. Unlike a whole query, a few of them may well stand in another file."""

    @classmethod
    def of(cls, text: str) -> "Lines":
        return cls(line for line in text.splitlines() if not _BOILERPLATE.match(line))


@dataclass(frozen=True)
class Match:
    what: str
    is_copy: bool
    """It holds most of the passages, and more than one."""


class Passages:
    def __init__(self, sets: Mapping[str, Sequence[str]]) -> None:
        plain = {name: {_plain(each.encode(errors="ignore")) for each in sets[name]} for name in sets}
        self._sets = {name: sorted(each for each in plain[name] if len(each) >= SHORTEST) for name in sets}
        self._lines = {name for name in sets if isinstance(sets[name], Lines)}
        # Most files hold no passage's start, which ends the search.
        self._by_start = grouped({each for own in self._sets.values() for each in own}, lambda each: each[:6])

    def identity(self) -> dict[str, list[str]]:
        return {name: [each.decode() for each in own] for name, own in self._sets.items()}

    def matches(self, content: bytes) -> Iterator[Match]:
        """For each set of which this holds more than chance explains."""
        present = {
            each
            for plain in (_readings(content) if self._by_start else ())
            for start, same in self._by_start.items()
            if start in plain
            for each in same
            if each in plain
        }
        for name, passages in self._sets.items():
            found, count = present.intersection(passages), len(passages)
            is_copy = len(found) > 1 and len(found) >= MOST * count
            if name in self._lines:
                tells = len(found) >= max(FEW, SOME * count)
            else:
                tells = any(len(each) >= TELLING or len(found) >= min(FEW, SOME * count) for each in found)
            if is_copy or tells:
                yield Match(f"{len(found)} of the {count} {name}", is_copy)


def _readings(content: bytes) -> Iterator[bytes]:
    """As it stands, and without markup: what looks like a tag may be part of a query, as in `a <b`."""
    yield _plain(content)
    if b"</" in content:
        yield _plain(_TAG.sub(b"", content))


def _plain(content: bytes) -> bytes:
    """ASCII letters and digits alone, which are the same in UTF-8, UTF-16 and Windows-1252."""
    content = _ESCAPE.sub(b"", _OFFICE_ESCAPE.sub(b"", content.replace(b"\0", b"")))
    content = _ENTITY.sub(lambda found: html.unescape(found[0].decode()).encode(), content)
    return content.translate(None, _OTHER_BYTES).lower()
