"""`leadline export`."""

from pathlib import Path

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import json_text

with_held_out = click.option("--held-out", is_flag=True, help="Also write the trials of held-out cases.")


@click.group("export")
def command() -> None:
    """Write a study's stored trials as plain files, or in another tool's format."""


@command.command("inspect")
@click.option(
    "--out", type=click.Path(path_type=Path), help="A folder, or an .eval file for one cell.  [default: logs]"
)
@with_held_out
@options.as_json
@options.overrides
def inspect(out: Path | None, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Write an Inspect AI log for each cell, with transcripts and scores, for `inspect view`."""
    paths = leadline.export_inspect(*overrides, out=out or "logs", held_out=held_out)
    click.echo(json_text(list(map(str, paths))) if as_json else "\n".join(map(str, paths)))
    click.echo(f"Open them with: inspect view --log-dir {paths[0].parent}", err=True)


@command.command("archive")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="A .tar.gz file, or a new folder."
)
@with_held_out
@options.as_json
@options.overrides
def archive(out: Path, held_out: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Write each trial's code, transcript, result and output files.

    Each trial has a folder: <model>_<effort>/<condition>/<case>_r<repeat>/.
    """
    trials = leadline.export_archive(*overrides, out=out, held_out=held_out)
    written = {"path": str(out), "trials": trials}
    click.echo(json_text(written) if as_json else f"Wrote {trials:,} trials to {out}")
