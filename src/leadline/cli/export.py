"""`leadline export`."""

from pathlib import Path

import click

from leadline.cli import options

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
    from leadline.cli.printing import print_json
    from leadline.core.errors import LeadlineError
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import select
    from leadline.tracking.inspect.extra import require_inspect

    require_inspect()
    from leadline.tracking.inspect.export import export_logs

    paths = export_logs(select(Project.find(), overrides).stored(), out or Path("logs"), held_out=held_out)
    if not paths:
        raise LeadlineError("No stored trial fits, so there is nothing to export. Start with `leadline run`.")
    if as_json:
        print_json(list(map(str, paths)))
    else:
        click.echo("\n".join(map(str, paths)))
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
    from leadline.cli.printing import print_json
    from leadline.core.storage.project import Project
    from leadline.operations.config.selection import select
    from leadline.tracking.archives import export_archive

    trials = export_archive(select(Project.find(), overrides).stored(), out, held_out=held_out)
    if as_json:
        print_json({"path": str(out), "trials": trials})
    else:
        click.echo(f"Wrote {trials:,} trials to {out}")
