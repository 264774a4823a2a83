"""What the readers have to say about a user's file: logged at once, or gathered for a whole release."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

from leadline.core.errors import InputError
from leadline.core.records import Frozen

Kind = Literal[
    "may be misread",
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
DESCRIBE = "`leadline tables --describe` drafts that file."

log = logging.getLogger(__name__)


class Note(Frozen):
    kind: Kind
    text: str


_gathered: ContextVar[tuple[list[Note], bool] | None] = ContextVar("gathered", default=None)


@contextmanager
def gathering(*, refuse_doubts: bool = False) -> Iterator[list[Note]]:
    """Keep the notes of this thread's readers, in place of logging them."""
    token = _gathered.set((notes := list[Note](), refuse_doubts))
    try:
        yield notes
    finally:
        _gathered.reset(token)


def note(kind: Kind, text: str) -> None:
    if gathered := _gathered.get():
        gathered[0].append(Note(kind=kind, text=text))
    else:
        log.warning("%s", text)


def doubt(text: str, cure: str) -> None:
    """A file has two readings. `cure` is what to put in a datapackage.json.

    Raises:
        InputError: The notes are gathered with `refuse_doubts`.
    """
    text = f"{text} Settle it in a datapackage.json beside the file: {cure}. {DESCRIBE}"
    if (gathered := _gathered.get()) and gathered[1]:
        raise InputError(text)
    note("may be misread", text)


def summary(notes: Iterable[Note]) -> list[str]:
    """Every doubt, and a few notes of each other kind."""
    lines, distinct = [], list(dict.fromkeys(notes))
    for kind in KINDS:
        texts = [each.text for each in distinct if each.kind == kind]
        if kind != KINDS[0] and (more := len(texts) - SHOWN_OF_A_KIND) > 1:
            texts[SHOWN_OF_A_KIND:] = [f"{more} more notes on {kind}: `leadline tables` lists them."]
        lines += texts
    return lines
