"""What a study says about its results, as plain data. `leadline.report` renders it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from leadline.core.records import Json

if TYPE_CHECKING:
    import matplotlib.figure


TRIALS = "Trials"
"""The title of the section that holds the list of trials."""


@dataclass(frozen=True)
class TrialLink:
    """Opens the list of trials, filtered. It stands in a paragraph, a bullet or a table's cell."""

    label: str
    filters: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """By column of that list, the text that a row must show, or several to choose from.

    The keys `search`, `calls contain` and `calls lack` fill in the list's search boxes.
    """


Text = str | Sequence[str | TrialLink]
"""Pieces are joined as they are, with no space added."""


@dataclass(frozen=True)
class Paragraph:
    """Plain text. Markup in it is shown, not obeyed, but a command or a key in backticks is set as code."""

    text: Text
    quote: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Detail:
    """A table cell that opens to show more, such as a trial's code."""

    label: str
    text: str
    parts: Sequence[tuple[str, str]] = ()
    """More text, each piece under its own title."""


Value = str | int | float | Detail | TrialLink | tuple[str, ...] | None
"""A table's cell. None is shown as n/a. A tuple holds several texts, and a filter finds it by any of them."""


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Value]]
    searchable: bool = False
    filters: Sequence[str] = ()
    """The columns of a searchable table that each get a list of their values to choose from."""

    @classmethod
    def of(cls, caption: str, rows: Sequence[Mapping[str, Any]], *, searchable: bool = False) -> "Table":
        """A table of rows that name their own columns."""
        columns = list(dict.fromkeys(name for row in rows for name in row))
        return cls(caption, columns, [list(map(row.get, columns)) for row in rows], searchable)


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], None]
    size: tuple[float, float] = (10, 4)
    """Inches."""
    narrow_size: tuple[float, float] | None = None
    """It is drawn again at this size for narrow screens. Without one, it shrinks to fit them."""


@dataclass(frozen=True)
class Collapsed:
    """Blocks behind a title, which a click opens. They may be nested."""

    title: str
    blocks: Sequence["Block"]
    opened: bool = False


Block = Paragraph | Bullets | Table | Figure | Collapsed


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    """Every block, with each fold followed by what it holds."""
    for block in blocks:
        yield block
        if isinstance(block, Collapsed):
            yield from unfolded(block.blocks)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """The page shows only its title, until that is clicked."""


@dataclass(frozen=True)
class Findings:
    title: str
    sections: Sequence[Section]
    data: Json = field(default_factory=dict)
    """The study's own numbers, for the report's JSON."""
    limitations: Sequence[str] = ()
    result: str = ""
    """The outcome in a few sentences, for the report's top."""
    opening: Sequence[Block] = ()
    """The rest of the first screen, under the result."""
    keeps_top: bool = False
    """Its result stays first, even where the history has a change to tell."""


@dataclass(frozen=True)
class Check:
    """An integrity check. One failure makes the whole result invalid, whatever its score."""

    passed: bool
    reason: str = ""


Checks = Mapping[str, Check]
