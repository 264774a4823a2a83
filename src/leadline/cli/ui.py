"""`leadline ui`."""

import signal
from contextlib import suppress

import click

import leadline


@click.command("ui")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5050, show_default=True, help="0: any free one."
)
def command(port: int) -> None:
    """Bring MLflow up to date with every stored trial, and serve it on this machine until Ctrl-C."""
    from leadline.core.errors import LeadlineError
    from leadline.core.secrets import without_passwords
    from leadline.core.storage.project import Project
    from leadline.tracking.mlflow.location import Location
    from leadline.tracking.mlflow.server import HOST, free_port, serving

    project = Project.find()
    location = Location.of(project)
    if location.is_server:
        links, address = leadline.update_mlflow(), without_passwords(location.uri).rstrip("/")
        if address.startswith("http"):
            _print_links(address, links)
        else:
            click.echo(f"MLflow at {address} is up to date. Open it from that service's own pages.")
        return
    port = free_port(port)
    links, server_log = leadline.update_mlflow(), project.state / "mlflow-server.log"
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(location, port, server_log) as server:
        _print_links(f"http://{HOST}:{port}", links)
        click.echo("Ctrl-C stops the server.", err=True)
        if server.wait():
            raise LeadlineError(f"MLflow's server stopped. {server_log} says why.")


def _print_links(address: str, links: dict[str, dict[str, str]]) -> None:
    for study, paths in links.items():
        click.echo(study)
        for page, path in paths.items():
            click.echo(f"  {page:<7}{address}/{path}")
