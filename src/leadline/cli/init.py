"""`leadline init`."""

from pathlib import Path

import click

import leadline
from leadline.cli import options


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--questions",
    type=click.Path(path_type=Path),
    help="Your questions: YAML, JSON, JSON Lines, CSV or xlsx.",
)
@click.option(
    "--release",
    "releases",
    multiple=True,
    metavar="NAME=SOURCE",
    help="A folder, zip, DuckDB or SQLite file, catalog.json or Croissant record. The last is current.",
)
@click.option("--raw", type=click.Path(path_type=Path), help="A folder of the providers' own files.")
@options.held_out
def command(
    folder: Path, questions: Path | None, releases: tuple[str, ...], raw: Path | None, held_out: bool
) -> None:
    """Make a git and DVC project, with the built-in studies or your own data."""
    from leadline.operations.init import named_sources

    leadline.init(folder, questions=questions, releases=named_sources(releases), raw=raw, held_out=held_out)
    click.echo(f"Made {folder}. Go into it, and run `leadline doctor`, then `dvc repro`.")
