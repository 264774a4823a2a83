"""Writes the report on a study's stored trials."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leadline.core.errors import LeadlineError
from leadline.core.evaluations import Evaluation
from leadline.core.storage.project import Project
from leadline.operations.config.request import Request
from leadline.operations.config.selection import select
from leadline.operations.history import history_of
from leadline.operations.scored_versions import stored_scores
from leadline.report import writing
from leadline.report.story import story_findings


@dataclass(frozen=True)
class Report:
    page: Path
    """`index.html`. The Markdown, JSON and figures lie beside it."""
    evaluation: Evaluation
    numbers: dict[str, Any] = field(repr=False)
    """What `report.json` holds."""


def write_report(*overrides: str, project: Path | str = ".", out: Path | str | None = None) -> Report:
    """Write the study's report as HTML, Markdown and JSON.

    Args:
        out: The folder, by default the project's `reports/stored/STUDY`.

    Raises:
        InputError: The overrides, the configuration, the data or the gold are bad.
        LeadlineError: No stored trial fits.
    """
    found, request = Project.find(project), Request.parse(overrides)
    selection = select(found, request)
    evaluation = selection.stored()
    if not evaluation.results:
        raise LeadlineError("No stored trial fits, so there is nothing to report. Start with `leadline run`.")
    folder = Path(out or found.root / "reports" / "stored" / evaluation.study.config.name)
    history = history_of(evaluation.study, stored_scores(selection, evaluation), request)
    lead = story_findings(evaluation, history)
    return Report(folder / "index.html", evaluation, writing.write_report(evaluation, folder, lead))
