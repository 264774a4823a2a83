"""`leadline fetch`."""

from pathlib import Path

import click

import leadline
from leadline.operations.fetch import ESS_DIVE


@click.command("fetch")
@click.argument("packages", nargs=-1, required=True)
@click.option(
    "--into", required=True, type=click.Path(file_okay=False, path_type=Path), help="A study's corpus.raw"
)
@click.option("--api", default=ESS_DIVE, show_default=True)
def command(packages: tuple[str, ...], into: Path, api: str) -> None:
    """Fetch ESS-DIVE packages by DOI or identifier, and pin them by hash."""
    for name in packages:  # One at a time, so that each is shown as it arrives.
        click.echo(leadline.fetch(name, into=into, api=api)[0])
