"""What `leadline confirm` fixed before it bought its evidence. `docs/formats.md` describes the files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import Field

from leadline.core.disk.files import locked, write_atomically
from leadline.core.errors import InputError
from leadline.core.hashing import hash_json
from leadline.core.records import Frozen, Record, require_readable
from leadline.core.storage.store import Store

FORMAT = 1
FIRST_REPEAT = 1_000_000
"""Confirming trials have repeat numbers from here up, which no run asks for."""
MOST_PAIRS = 1000
"""For one case."""


class StoredSuspect(Frozen):
    case: str
    keys: tuple[str, str] = Field(description="Of each side's first repeat. Other keys make another case")
    lower: Literal[0, 1] = Field(description="The side that is suspected of being worse")
    share: float = Field(gt=0, lt=1, description="Its part of the error rate")


class Round(Frozen):
    """The suspects that one command added for two sides. It never changes."""

    format: Literal[1] = 1
    sides: tuple[str, str] = Field(description="A hash of each, in sorted order")
    chosen: float = Field(description="Unix time")
    suspects: tuple[StoredSuspect, ...]

    @classmethod
    def parse(cls, text: bytes, where: object) -> "Round":
        require_readable(where, content := json.loads(text), FORMAT)
        return cls.model_validate(content)

    @property
    def name(self) -> str:
        return f"{hash_json(self.model_dump(mode='json'))}.json"


def repeats_of(sides: tuple[str, str]) -> range:
    """The repeat number of each pair. Two sides have their own, so no trial is evidence twice."""
    start = FIRST_REPEAT + int(hash_json(sorted(sides)), 16) % 1_000_000 * MOST_PAIRS
    return range(start, start + MOST_PAIRS)


def confirming_repeat(record: Record) -> int | None:
    """None for a trial of an ordinary run."""
    repeat = record.keyed.get("repeat")
    return repeat if isinstance(repeat, int) and repeat >= FIRST_REPEAT else None


def keep_round(store: Store, chosen: Round) -> None:
    if not (path := _folder(store) / chosen.name).exists():
        write_atomically(path, chosen.model_dump_json() + "\n")


def stored_rounds(store: Store) -> list[Round]:
    """Oldest first."""
    return sorted(map(_read, _folder(store).glob("*.json")), key=lambda each: (each.chosen, each.name))


@contextmanager
def choosing(store: Store) -> Iterator[None]:
    """Keeps two commands from handing out the same part of the error rate."""
    with locked(_folder(store) / "lock"):
        yield


def _read(path: Path) -> Round:
    """A damaged file is not passed over, as its suspects would get a second try."""
    try:
        if (found := Round.parse(path.read_bytes(), path)).name == path.name:
            return found
    except ValueError:
        pass
    raise InputError(f"{path} is damaged. Restore it from a backup, or delete it and run `dvc pull`.")


def _folder(store: Store) -> Path:
    return store.root / "suspects"
