"""Writes a report's folder: one self-contained page, Markdown, JSON and figure files."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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
    Figure,
    Findings,
    Paragraph,
    Section,
    Table,
    unfolded,
)
from leadline.report.citation import citation
from leadline.report.declaration import condition_of
from leadline.report.markdown import markdown
from leadline.report.numbers import report_json
from leadline.report.page import page
from leadline.report.summary import warnings
from leadline.report.tables import contestant_name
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


def render(figure: Figure) -> tuple[bytes, bytes, bytes]:
    """The figure as PNG, as SVG, and as SVG for a narrow screen if it has a size for one."""
    png, svg, narrow = io.BytesIO(), io.BytesIO(), io.BytesIO()
    timeless = {"Date": None, "Creator": None}
    with matplotlib.rc_context(STYLE):
        canvas = _drawn(figure, figure.size)
        canvas.savefig(png, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3})
        canvas.savefig(svg, format="svg", metadata=timeless)
        if figure.narrow_size:
            _drawn(figure, figure.narrow_size).savefig(narrow, format="svg", metadata=timeless)
    return png.getvalue(), svg.getvalue(), narrow.getvalue()


def _drawn(figure: Figure, size: tuple[float, float]) -> matplotlib.figure.Figure:
    canvas = matplotlib.figure.Figure(figsize=size, dpi=150)
    FigureCanvasAgg(canvas)
    figure.draw(canvas)
    # A figure that holds its layout engine is drawn twice for each file, so the engine is run by hand.
    ConstrainedLayoutEngine(h_pad=0.08).execute(canvas)
    return canvas


def write_report(
    evaluation: Evaluation, folder: Path, lead: Findings | None = None, *, pinned: bool = False
) -> dict[str, Any]:
    """Return the report's JSON. What `lead` holds comes before the study's own.

    A `pinned` report is one of DVC's outputs, so it is the same on every day and at every commit.
    """
    findings = evaluation.study.findings(evaluation.results)
    lead = lead or Findings("", [])
    own = [*findings.sections, *_limitations(evaluation, findings)]
    own += [citation(evaluation, pinned=pinned), _grounds(evaluation)]
    if lead.result and findings.keeps_top:
        lead = replace(lead, result="", opening=[Paragraph(lead.result), *lead.opening])
    if lead.result and findings.result:
        own[0] = replace(own[0], blocks=[Paragraph(findings.result), *own[0].blocks])
    figure_files = write_pages(
        findings.title,
        warnings(evaluation),
        [*lead.sections, *own],
        folder,
        lead.result or findings.result,
        [*lead.opening, *findings.opening],
    )
    numbers = report_json(evaluation) | findings.data | lead.data
    numbers |= {"sentence": f"{lead.result} {findings.result}".strip(), "figure_files": figure_files}
    write_json(folder / "report.json", numbers)
    return numbers


def write_pages(
    title: str,
    alerts: Sequence[str],
    sections: Sequence[Section],
    folder: Path,
    result: str = "",
    opening: Sequence[Block] = (),
) -> list[str]:
    """Write `index.html`, `report.md` and `figures/`, and return the PNG files' names."""
    images = {}
    opening = [Paragraph(result, quote=True), *opening] if result else opening
    blocks = unfolded([*opening, *(block for section in sections for block in section.blocks)])
    for figure in (block for block in blocks if isinstance(block, Figure)):
        png, svg, narrow = render(figure)
        write_atomically(folder / "figures" / f"{figure.name}.png", png)
        write_atomically(folder / "figures" / f"{figure.name}.svg", svg)
        images[figure.name] = svg, narrow
    write_atomically(folder / "index.html", page(title, alerts, opening, sections, images))
    write_atomically(folder / "report.md", markdown(title, alerts, opening, sections))
    return [f"figures/{name}.png" for name in images]


def _limitations(evaluation: Evaluation, findings: Findings) -> list[Section]:
    items = list(findings.limitations)
    if all(map(is_offline, ResultsTable.of(evaluation).column("role"))):
        items.insert(0, "No model was run. Every agent here is an offline baseline or ceiling.")
    return [Section("Limitations", [Bullets(items)])] if items else []


def _grounds(evaluation: Evaluation) -> Section:
    counts = [
        [
            contestant_name(cell.cell.contestant, cell.effort_sent),
            condition_of(cell),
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
        Table("Hashes (SHA-256).", ["of", "hash"], list(hashes.items())),
    ]
    if evaluation.checks:
        checks = [
            [name, "passed" if each.passed else "FAILED", each.reason]
            for name, each in evaluation.checks.items()
        ]
        blocks.append(Table("Integrity checks.", ["check", "result", "detail"], checks))
    return Section("What this rests on", blocks, folded=True)
