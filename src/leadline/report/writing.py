"""Writes a report's folder: one self-contained page, Markdown, JSON and figure files."""

import base64
import io
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import matplotlib
import matplotlib.figure
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import ConstrainedLayoutEngine

from leadline.core.agents import is_offline
from leadline.core.disk.files import write_atomically, write_json
from leadline.core.evaluations import Evaluation
from leadline.core.findings import (
    Block,
    Bullets,
    Detail,
    Figure,
    Findings,
    Paragraph,
    Section,
    Table,
    TrialLink,
    unfolded,
)
from leadline.report.markdown import markdown
from leadline.report.numbers import report_json
from leadline.report.summary import warnings
from leadline.report.tables import cell_text, contestant_name
from leadline.results.table import ResultsTable

STYLE: Any = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a939b",
    "axes.titlesize": 10.5,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "svg.hashsalt": "leadline",
    # Names come from users, and a dollar sign in one is not mathematics.
    "text.parse_math": False,
}


def render(figure: Figure) -> tuple[bytes, bytes]:
    """The figure as PNG and as SVG."""
    png, svg = io.BytesIO(), io.BytesIO()
    with matplotlib.rc_context(STYLE):
        canvas = matplotlib.figure.Figure(figsize=figure.size, dpi=150)
        FigureCanvasAgg(canvas)
        figure.draw(canvas)
        # A figure that holds its layout engine is drawn twice for each file, so the engine is run by hand.
        ConstrainedLayoutEngine().execute(canvas)
        canvas.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        canvas.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return png.getvalue(), svg.getvalue()


ROWS_AT_ONCE = 100
"""Of a searchable table. A browser lays out only those that are shown."""


def write_report(evaluation: Evaluation, folder: Path, lead: Findings | None = None) -> dict[str, Any]:
    """Return the report's JSON. The sections of `lead` come before the study's own."""
    findings = evaluation.study.findings(evaluation.results)
    lead = lead or Findings("", [])
    sections = [*lead.sections, *findings.sections, *_limitations(evaluation, findings), _grounds(evaluation)]
    figure_files = write_pages(findings.title, warnings(evaluation), sections, folder, findings.result)
    numbers = report_json(evaluation) | findings.data | lead.data
    numbers |= {"sentence": findings.result, "figure_files": figure_files}
    write_json(folder / "report.json", numbers)
    return numbers


def write_pages(
    title: str, alerts: Sequence[str], sections: Sequence[Section], folder: Path, result: str = ""
) -> list[str]:
    """Write `index.html`, `report.md` and `figures/`, and return the PNG files' names."""
    images = {}
    blocks = unfolded(block for section in sections for block in section.blocks)
    for figure in (block for block in blocks if isinstance(block, Figure)):
        png, svg = render(figure)
        write_atomically(folder / "figures" / f"{figure.name}.png", png)
        write_atomically(folder / "figures" / f"{figure.name}.svg", svg)
        images[figure.name] = base64.b64encode(svg).decode()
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

    pages.filters |= {"text": cell_text, "kind": lambda block: type(block).__name__, "numbered": numbered}
    pages.filters["address"] = _address
    page = pages.get_template("page.html.j2").render(
        title=title,
        alerts=alerts,
        sections=sections,
        images=images,
        result=result,
        texts=texts,
        rows_at_once=ROWS_AT_ONCE,
    )
    write_atomically(folder / "index.html", page)
    write_atomically(folder / "report.md", markdown(title, alerts, sections, result))
    return [f"figures/{name}.png" for name in images]


def _address(link: TrialLink) -> str:
    return "#trials?" + urlencode(link.filters, doseq=True)


def _limitations(evaluation: Evaluation, findings: Findings) -> list[Section]:
    items = list(findings.limitations)
    if all(map(is_offline, ResultsTable.of(evaluation).column("role"))):
        items.insert(0, "No model was run. Every agent here is an offline baseline or ceiling.")
    return [Section("Limitations", [Bullets(items)])] if items else []


def _grounds(evaluation: Evaluation) -> Section:
    counts = [
        [
            contestant_name(cell.cell.contestant, cell.effort_sent),
            cell.cell.condition,
            *(cell.counts[name] for name in ("planned", "scored", "limits", "errors", "missing")),
            f"{cell.usage.tokens:,}",
        ]
        for cell in ResultsTable.of(evaluation).cells
    ]
    hashes = {"specification": evaluation.study.spec_hash, **evaluation.hashes}
    blocks: list[Block] = [
        Paragraph(
            "A trial that reaches its own limit of time, turns or money is scored as it stands. An error is "
            "not the agent's fault: it is never scored, and the next run tries it again."
        ),
        Table(
            "Trials behind each figure.",
            ["agent", "condition", "planned", "scored", "of which at a limit", "errors", "not run", "tokens"],
            counts,  # type: ignore[arg-type]
        ),
        Table(
            f"Hashes (SHA-256). Made by Leadline {version('leadline')}.", ["of", "hash"], list(hashes.items())
        ),
    ]
    if evaluation.checks:
        checks = [
            [name, "passed" if each.passed else "FAILED", each.reason]
            for name, each in evaluation.checks.items()
        ]
        blocks.append(Table("Integrity checks.", ["check", "result", "detail"], checks))
    return Section("What this rests on", blocks)
