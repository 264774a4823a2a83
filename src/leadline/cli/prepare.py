"""`leadline prepare`."""

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_table


@click.command("prepare")
@options.as_json
@click.option(
    "--restore", is_flag=True, help="Build the sets again from the seed, and replace any that changed."
)
@options.overrides
def command(as_json: bool, restore: bool, overrides: tuple[str, ...]) -> None:
    """Freeze or verify a holdout study's private sets, and show the record. No reasoner runs."""
    from leadline.studies.holdout.report.sections import sets_table

    prepared = leadline.prepare(*overrides, restore=restore)
    if as_json:
        print_json(prepared.to_json())
    else:
        click.echo("\n".join(f"{name}: {value}" for name, value in prepared.facts.items()))
        print_table(sets_table(prepared.sets))
    for problem in prepared.problems:
        click.echo(f"INVALID: {problem}", err=as_json)
    exit_unless(not prepared.problems)
