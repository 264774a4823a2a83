"""Draws a report's figures, in one style and to the same bytes each time."""

import io
from typing import Any

import matplotlib
import matplotlib.figure
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.layout_engine import ConstrainedLayoutEngine

from leadline.core.findings import Figure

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
