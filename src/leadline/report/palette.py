"""Colours that readers with colour blindness can tell apart, each with a marker for print."""

from collections.abc import Iterable
from itertools import cycle

COLOURS = ("#7b68b5", "#d55e00", "#0a66a3", "#009e73", "#c9a100", "#cc79a7", "#56b4e9", "#444444")
MARKERS = ("s", "^", "o", "D", "v", "P", "X", "*")


def styles(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A colour and a marker for each name, in order of first appearance."""
    return dict(zip(dict.fromkeys(names), cycle(zip(COLOURS, MARKERS, strict=True))))
