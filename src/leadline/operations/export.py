"""Writes stored trials as plain files, as Inspect logs, or to MLflow."""

import logging
from pathlib import Path

from leadline.core.errors import InputError, LeadlineError
from leadline.core.storage.project import Project
from leadline.core.storage.store import remembered
from leadline.operations.config.files import choices
from leadline.operations.config.request import Request
from leadline.operations.config.selection import restore_pulled, select
from leadline.operations.tracking import export_versions
from leadline.tracking import archives
from leadline.tracking.inspect.scores import require_inspect
from leadline.tracking.mlflow.export import pages

log = logging.getLogger(__name__)


def export_archive(
    *overrides: str, out: Path | str, project: Path | str = ".", held_out: bool = False
) -> int:
    """Write each trial's code, transcript, result and output files, and return how many trials there were.

    Args:
        out: A .tar.gz file, or a new folder.
        held_out: Also write the trials of held-out cases.

    Raises:
        InputError: The overrides are bad, or `out` cannot be used.
    """
    evaluation = select(Project.find(project), Request.parse(overrides)).stored()
    return archives.export_archive(evaluation, Path(out), held_out=held_out)


def export_inspect(
    *overrides: str, out: Path | str = "logs", project: Path | str = ".", held_out: bool = False
) -> list[Path]:
    """Write an Inspect AI log for each cell, and return their paths.

    Args:
        out: A folder, or an .eval file for one cell.
        held_out: Also write the trials of held-out cases.

    Raises:
        InputError: The overrides are bad, or Inspect is not installed.
        LeadlineError: No stored trial fits.
    """
    require_inspect()
    from leadline.tracking.inspect.export import export_logs

    if paths := export_logs(
        select(Project.find(project), Request.parse(overrides)).stored(), Path(out), held_out=held_out
    ):
        return paths
    raise LeadlineError("No stored trial fits, so there is nothing to export. Start with `leadline run`.")


def update_mlflow(*, project: Path | str = ".") -> dict[str, dict[str, str]]:
    """Bring MLflow up to date with every stored trial, and return each study's pages in it.

    A study whose files are bad is left out with a warning, so that it does not hide the others.

    Raises:
        LeadlineError: No trial is stored, or MLflow cannot be written to.
    """
    found, links = Project.find(project), {}
    for study in choices(found, "study"):
        restore_pulled(found, study)
        if not any(remembered(found.store, study)):
            continue
        log.info("Updating MLflow: study=%s", study)
        try:
            selection = select(found, Request.parse([f"study={study}"]))
        except InputError as error:
            log.warning("study=%s is left out: %s", study, error)
            continue
        if export_versions(selection):
            links[study] = pages(found, study)
    if not links:
        raise LeadlineError("No stored trial fits, so there is nothing to show. Start with `leadline run`.")
    return links
