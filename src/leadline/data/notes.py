"""What the readers have to say about a user's file: logged at once, or gathered for a whole release."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, get_args

from leadline.core.records import Frozen

Kind = Literal[
    "may be misread",
    "guesses",
    "codes for missing values",
    "columns that stay text",
    "files that are not tables",
    "rows left out",
    "short rows",
    "values interpreted",
    "columns named",
    "encodings",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""The serious ones first."""
SHOWN_OF_A_KIND = 2
Lines = dict[str, Any]
"""A part of a resource in a datapackage.json."""

log = logging.getLogger(__name__)


class Note(Frozen):
    kind: Kind
    text: str


class Doubt(Frozen):
    """A guess at how to read a file. Each reading is the part of a Data Package resource that declares it."""

    text: str
    others: tuple[Lines, ...]
    """The other fair readings."""
    as_read: Lines = {}
    """Empty for a guess at the layout, which the table's own dialect declares."""
    column: str = ""
    """The only column that it bears on, if there is one."""


def not_data(*lines: int) -> Lines:
    """The reading in which these lines are left out."""
    return {"dialect": {"commentRows": list(lines)}}


_gathered: ContextVar[list[Note] | None] = ContextVar("gathered", default=None)
_doubts: ContextVar[list[Doubt] | None] = ContextVar("doubts", default=None)


@contextmanager
def gathering() -> Iterator[list[Note]]:
    """Keep the notes of this thread's readers, in place of logging them."""
    token = _gathered.set(notes := list[Note]())
    try:
        yield notes
    finally:
        _gathered.reset(token)


@contextmanager
def doubts_raised() -> Iterator[list[Doubt]]:
    """The doubts that arise while one table is read."""
    token = _doubts.set(doubts := list[Doubt]())
    try:
        yield doubts
    finally:
        _doubts.reset(token)


def note(kind: Kind, text: str) -> None:
    if (gathered := _gathered.get()) is not None:
        gathered.append(Note(kind=kind, text=text))
    else:
        log.warning("%s", text)


def doubt(text: str, *others: Lines, as_read: Lines | None = None, column: str = "") -> None:
    """Record a guess. Outside a release no reference tests it, so one about a whole file is a warning."""
    if (doubts := _doubts.get()) is not None:
        doubts.append(Doubt(text=text, others=others, as_read=as_read or {}, column=column))
    if _gathered.get() is not None:
        note("guesses", text)
    elif not column:
        log.warning(
            "%s A datapackage.json beside the file settles it: see `leadline tables --describe`.", text
        )


def summary(notes: Iterable[Note]) -> list[str]:
    """A few notes of each kind. A guess is left out: it is raised where it would decide a reference."""
    lines, distinct = [], list(dict.fromkeys(notes))
    for kind in (each for each in KINDS if each != "guesses"):
        texts = [each.text for each in distinct if each.kind == kind]
        if kind != KINDS[0] and (more := len(texts) - SHOWN_OF_A_KIND) > 1:
            texts[SHOWN_OF_A_KIND:] = [f"{more} more notes on {kind}: `leadline tables` lists them."]
        lines += texts
    return lines
