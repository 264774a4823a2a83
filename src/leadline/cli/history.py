"""`leadline history`."""

from pathlib import Path

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text


@click.command("history")
@options.as_json
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/stored/STUDY/history]"
)
@options.overrides
def command(as_json: bool, out: Path | None, overrides: tuple[str, ...]) -> None:
    """Show the headline score at every release or skill version, oldest first, and draw it.

    It reads the store and git's commits, so it works in a clone with no data. It runs nothing.
    """
    from leadline.results.history_views import history_table

    history = leadline.history(*overrides)
    if as_json:
        print_json(history.to_json())
    else:
        print_table(history_table(history))
        print_text("".join(f"\n{warning}" for warning in history.warnings))
    if not history.points:
        click.echo("No version has scores yet. Start with `leadline run`.", err=True)
    elif out or not as_json:
        click.echo(f"Figure: {leadline.write_history(history, out=out)}", err=as_json)
