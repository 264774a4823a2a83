"""`leadline blind`."""

from pathlib import Path

import click

import leadline
from leadline.cli import options


@click.group("blind")
def command() -> None:
    """Phase B of a harmonization study: seal the agent's work, and brief a person."""


@command.command()
@options.overrides
def seal(overrides: tuple[str, ...]) -> None:
    """Record the hash of each stored output, before its reference exists."""
    count, seals = leadline.seal_outputs(*overrides)
    click.echo(f"Sealed {count} new outputs in {seals}. Commit and push it, to date them.")


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.overrides
def packet(folder: Path, overrides: tuple[str, ...]) -> None:
    """Write what a person needs to harmonize the new packages, and none of the agent's work."""
    packages, references = leadline.write_packet(folder, *overrides)
    click.echo(f"{folder} holds {', '.join(packages)}. Put the folders of its return/ in {references}.")
