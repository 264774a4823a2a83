"""`leadline ui`."""

import logging
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from leadline.core.storage.project import Project

log = logging.getLogger(__name__)


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5050, show_default=True, help="0: any free one."
)
def command(port: int) -> None:
    """Bring MLflow up to date with every stored trial, and serve it on this machine until Ctrl-C."""
    from leadline.core.errors import LeadlineError
    from leadline.core.storage.project import Project
    from leadline.tracking.mlflow.location import Location, without_passwords
    from leadline.tracking.mlflow.server import HOST, free_port, serving

    project = Project.find()
    location = Location.of(project)
    if location.is_server:
        _print_links(without_passwords(location.uri).rstrip("/"), _export_all(project))
        return
    port = free_port(port)
    links, server_log = _export_all(project), project.state / "mlflow-server.log"
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(location, port, server_log) as server:
        _print_links(f"http://{HOST}:{port}", links)
        click.echo("Ctrl-C stops the server.", err=True)
        if server.wait():
            raise LeadlineError(f"MLflow's server stopped. {server_log} says why.")


def _export_all(project: "Project") -> dict[str, dict[str, str]]:
    """Export each study that has results, and return its pages. A broken one does not hide the others."""
    from leadline.core.errors import InputError, LeadlineError
    from leadline.operations.config.selection import select
    from leadline.tracking.mlflow.export import export, pages

    links = {}
    for study, overrides in _stored_studies(project):
        words = " ".join(overrides)
        try:
            evaluation = select(project, overrides).stored()
        except InputError as error:
            log.warning("%s is left out: %s", words, error)
            continue
        if evaluation.results:
            click.echo(f"Updating MLflow: {words}", err=True)
            export(evaluation)
            links[study] = pages(project, study)
    if not links:
        raise LeadlineError("No stored trial fits, so there is nothing to show. Start with `leadline run`.")
    return links


def _stored_studies(project: "Project") -> Iterator[tuple[str, list[str]]]:
    """Each study with trials, and the overrides for each release that it was run on."""
    from leadline.core.storage.cell_notes import remembered
    from leadline.operations.config.composition import choices

    for study in choices(project, "study"):
        releases = {cell.factors.get("release") for cell in remembered(project.store, study)}
        if any(any(folder.glob("*.zip")) for folder in (project.packs(study), project.imported(study))):
            releases.add(None)
        for release in sorted(releases, key=str):
            yield study, [f"study={study}", *([f"release='{release}'"] if release else [])]


def _print_links(address: str, links: dict[str, dict[str, str]]) -> None:
    for study, paths in links.items():
        click.echo(study)
        for page, path in paths.items():
            click.echo(f"  {page:<7}{address}/{path}")
