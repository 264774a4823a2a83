"""`leadline fetch`."""

from pathlib import Path

import click

ESS_DIVE = "https://api.ess-dive.lbl.gov"


@click.command("fetch")
@click.argument("packages", nargs=-1, required=True)
@click.option(
    "--into", required=True, type=click.Path(file_okay=False, path_type=Path), help="A study's corpus.raw"
)
@click.option("--api", default=ESS_DIVE, show_default=True)
def command(packages: tuple[str, ...], into: Path, api: str) -> None:
    """Fetch ESS-DIVE packages by DOI or identifier, and pin them by hash."""
    from leadline.studies.harmonization.corpus.essdive import find_package

    for name in packages:
        click.echo(find_package(name, into, api).identifier)
