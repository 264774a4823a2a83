"""`leadline explain`."""

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text


@click.command("explain")
@options.as_json
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@options.overrides
def command(as_json: bool, before: str, after: str, overrides: tuple[str, ...]) -> None:
    """Show what changed in each table, and which change moved each reference.

    A and B are as for `leadline compare`, such as release=v1 release=v2. It needs no model and no trial.
    """
    explanation = leadline.explain(before, after, *overrides)
    if as_json:
        print_json(explanation.to_json())
        return
    for table in explanation.as_tables():
        print_table(table)
    print_text("".join(f"\n{warning}" for warning in explanation.warnings))
