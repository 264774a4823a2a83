"""Finds the edits that move a value, by making some of them and not others."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import combinations, islice
from typing import TypeVar

from leadline.core.cases import same_value

Item = TypeVar("Item", bound=Hashable)

MOST_TRIES = 200
"""Of sets of edits, for one value."""


def causes(edits: Sequence[Item], value_with: Callable[[frozenset[Item]], object]) -> list[Item]:
    """The fewest edits that give the new value. If several sets do, all of them.

    Edits that undo each other, such as a key that is respelled in two tables, are thus left out.
    """
    value, every = cache(value_with), frozenset(edits)

    def gives_new(some: frozenset[Item]) -> bool:
        return same_value(value(some), value(every))

    def gives_old(some: frozenset[Item]) -> bool:
        return same_value(value(some), value(frozenset()))

    if len(edits) < 2:
        return list(edits)
    moving = [edit for edit in edits if not (gives_old(frozenset([edit])) and gives_new(every - {edit}))]
    for suspects in (moving, edits):
        sets = (combinations(suspects, size) for size in range(1, len(suspects) + 1))
        tries = MOST_TRIES
        for same_size in sets:
            tried = list(map(frozenset, islice(same_size, tries)))
            tries -= len(tried)
            if enough := list(filter(gives_new, tried)):
                needed = [some for some in enough if gives_old(every - some)] or enough
                return [edit for edit in edits if any(edit in some for some in needed)]
    return moving or list(edits)
