"""The two rules for held-out cases: when their content may be shown, and where their gold lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

FOLDER = "held_out"
WITHHELD = "it is held out, so only --held-out shows more, as in `leadline results --held-out`"
"""Stands for a message that might quote a held-out case."""

_is_revealed = ContextVar("is_revealed", default=False)


class _MayBeHeldOut(Protocol):
    @property
    def held_out(self) -> bool: ...


def is_hidden(case: _MayBeHeldOut) -> bool:
    """Whether this case's text, code, reference and answers must stay out of what is printed or returned."""
    return case.held_out and not _is_revealed.get()


@contextmanager
def revealing(held_out: bool) -> Iterator[None]:
    """Within this block nothing is hidden, if the user has asked for that with `--held-out`."""
    token = _is_revealed.set(held_out)
    try:
        yield
    finally:
        _is_revealed.reset(token)


def held_out_part(path: Path) -> Path:
    """The file that holds the held-out entries of a gold file."""
    return path.parent / FOLDER / path.name
