"""`leadline show`."""

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import json_text, print_text


@click.command("show")
@options.held_out
@options.as_json
@click.option("--full", is_flag=True, help="Show every reply, and the tools' whole output.")
@click.argument("trial")
@options.overrides
def command(held_out: bool, as_json: bool, full: bool, trial: str, overrides: tuple[str, ...]) -> None:
    """Show one trial: its prompt, code and answer, and why it scored so.

    TRIAL is the start of a key, as `leadline results` lists it.
    """
    from leadline.operations.show import describe

    found = leadline.show(trial, *overrides, held_out=held_out)
    print_text(json_text(found.to_json()) if as_json else describe(found, full=full))
