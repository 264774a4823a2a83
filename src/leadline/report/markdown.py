"""A report as Markdown, for papers and pull requests."""

import re
from collections.abc import Iterable, Sequence

from leadline.core.findings import Block, Bullets, Figure, Fold, Paragraph, Section, Table, Text
from leadline.report.tables import cell_text

_MARKUP = re.compile(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)|^[#+-](?=\s)")


def markdown(title: str, alerts: Sequence[str], opening: Iterable[Block], sections: Iterable[Section]) -> str:
    parts = [f"# {escaped(title)}", *(f"> **{escaped(alert)}**" for alert in alerts)]
    parts += map(markdown_block, opening)
    for section in sections:
        parts += [f"## {escaped(section.title)}", *map(markdown_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def markdown_block(block: Block) -> str:
    match block:
        case Paragraph():
            return ("> " if block.quote else "") + escaped(block.text)
        case Bullets():
            return "\n".join(f"- {escaped(item)}" for item in block.items)
        case Fold():
            return "\n\n".join([f"### {escaped(block.title)}", *map(markdown_block, block.blocks)])
        case Figure():
            return f"![{escaped(block.name)}](figures/{block.name}.png)\n\n{escaped(block.caption)}"
        case Table(searchable=True):
            return (
                f"{escaped(block.caption)} This table has {len(block.rows):,} rows, and is in the HTML "
                "report."
            )
        case Table(rows=[]):
            return escaped(block.caption)
        case Table():
            lines = [block.columns, ["---"] * len(block.columns), *block.rows]
            rows = ["| " + " | ".join(escaped(cell_text(value)) for value in line) + " |" for line in lines]
            return "\n".join([escaped(block.caption), "", *rows])


def escaped(text: Text) -> str:
    text = text if isinstance(text, str) else "".join(map(cell_text, text))
    return _MARKUP.sub(lambda found: "\\" + found[0], " ".join(text.split()))
