"""`leadline report`."""

from pathlib import Path

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_summary


@click.command("report")
@options.as_json
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/stored/STUDY]"
)
@options.overrides
def command(as_json: bool, out: Path | None, overrides: tuple[str, ...]) -> None:
    """Write the study's report on its stored trials, as HTML, Markdown and JSON."""
    report = leadline.write_report(*overrides, out=out)
    if as_json:
        print_json(report.numbers)
    else:
        print_summary(report.evaluation)
    click.echo(f"Report: {report.page}", err=as_json)
    exit_unless(report.evaluation.complete and report.evaluation.valid)
