"""A report as Markdown, for papers and pull requests."""

import re
from collections.abc import Iterable, Sequence

from leadline.core.findings import Block, Bullets, Collapsed, Figure, Paragraph, Section, Table, Text
from leadline.report.tables import CODE, cell_text

_MARKUP = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)|^[#+-](?=\s)")


def markdown(title: str, alerts: Sequence[str], opening: Iterable[Block], sections: Iterable[Section]) -> str:
    parts = [f"# {escaped(title)}", *(f"> **{_prose(alert)}**" for alert in alerts)]
    parts += map(markdown_block, opening)
    for section in sections:
        parts += [f"## {escaped(section.title)}", *map(markdown_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def markdown_block(block: Block) -> str:
    match block:
        case Paragraph():
            return ("> " if block.quote else "") + _prose(block.text)
        case Bullets():
            return "\n".join(f"- {_prose(item)}" for item in block.items)
        case Collapsed():
            return "\n\n".join([f"### {escaped(block.title)}", *map(markdown_block, block.blocks)])
        case Figure():
            return f"![{escaped(block.name)}](figures/{block.name}.png)\n\n{_prose(block.caption)}"
        case Table(searchable=True):
            return (
                f"{_prose(block.caption)} This table has {len(block.rows):,} rows, and is in the HTML report."
            )
        case Table(rows=[]):
            return _prose(block.caption)
        case Table():
            lines = [block.columns, ["---"] * len(block.columns), *block.rows]
            rows = ["| " + " | ".join(escaped(cell_text(value)) for value in line) + " |" for line in lines]
            return "\n".join([_prose(block.caption), "", *rows])


def _prose(text: Text) -> str:
    """Escaped, but for its commands and keys."""
    text = text if isinstance(text, str) else "".join(map(cell_text, text))
    parts = enumerate(CODE.split(" ".join(text.split())))
    return "".join(f"`{part}`" if place % 2 else _MARKUP.sub(r"\\\g<0>", part) for place, part in parts)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
