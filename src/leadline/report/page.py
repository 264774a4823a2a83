"""A report as one HTML page that needs no other file."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlencode

import jinja2

from leadline.core.findings import TRIALS, Block, Detail, Section, Table, TrialLink, unfolded
from leadline.report.tables import CODE, cell_text

ROWS_AT_ONCE = 100
"""Of a searchable table. A browser lays out only those that are shown."""
ONE_LINE, FEW_WORDS, WHOLE_WORD = 13, 50, 24
"""In characters: the longest cell that never wraps, that wraps only at spaces, and the longest whole word."""


def page(
    title: str,
    alerts: Sequence[str],
    opening: Sequence[Block],
    sections: Sequence[Section],
    images: Mapping[str, Sequence[bytes]],
) -> str:
    """`images` has each figure's SVG, and then the one for narrow screens, which may be empty."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("leadline.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    texts: dict[str, int] = {}  # Trials share their prompts, so the page holds each text once.

    def numbered(detail: Detail) -> str:
        parts = [("", detail.text), *detail.parts] if detail.text else detail.parts
        return " ".join(str(texts.setdefault(text, len(texts))) for part in parts for text in part)

    anchors = _anchors([Section("", opening), *sections])
    pages.filters |= {
        "text": cell_text,
        "code_apart": CODE.split,
        "kind": lambda block: type(block).__name__,
        "numbered": numbered,
        "address": _address,
        "anchor": lambda table: anchors[id(table)],
        "layout": _layout,
    }
    pages.tests["several"] = lambda value: isinstance(value, tuple) and len(value) > 1
    return pages.get_template("page.html.j2").render(
        title=title,
        alerts=alerts,
        sections=sections,
        images={name: [base64.b64encode(svg).decode() for svg in own] for name, own in images.items()},
        opening=opening,
        texts=texts,
        rows_at_once=ROWS_AT_ONCE,
        has_trials="trials" in anchors.values(),
    )


def _anchors(sections: Sequence[Section]) -> dict[int, str]:
    """What the page's address calls each searchable table, by the table's `id`."""
    anchors: dict[int, str] = {}
    for section in sections:
        for block in unfolded(section.blocks):
            if isinstance(block, Table) and block.searchable:
                is_trial_list = section.title == TRIALS and "trials" not in anchors.values()
                anchors[id(block)] = "trials" if is_trial_list else f"table-{len(anchors) + 1}"
    return anchors


def _address(link: TrialLink) -> str:
    return "#trials?" + urlencode(link.filters, doseq=True)


def _layout(table: Table) -> tuple[list[str], int]:
    """Each column's class in the style sheet, and about how many characters wide the table must be."""
    classes, total = [], 0.0
    for place, name in enumerate(table.columns):
        cells = {cell_text(row[place]) for row in table.rows if place < len(row)}
        longest, word = max(map(len, cells), default=0), _longest_word(cells)
        if longest <= ONE_LINE:
            kind, width = "", longest
        elif longest <= FEW_WORDS and word <= WHOLE_WORD:
            kind, width = "words wide" if word > ONE_LINE else "words", max(word, 11)
        else:
            kind, width = "prose", 20
        classes.append(kind)
        total += max(width, 1.15 * _longest_word([name])) + 1.7  # Headings are bold, and cells padded.
    return classes, round(total)


def _longest_word(texts: Iterable[str]) -> int:
    return max((len(word) for text in texts for word in text.split()), default=0)
