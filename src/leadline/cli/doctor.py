"""`leadline doctor`."""

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import json_text, print_text


@click.command("doctor")
@options.as_json
@options.overrides
def command(as_json: bool, overrides: tuple[str, ...]) -> None:
    """Check the sandbox, keys, data and gold, and print the cure for each failure.

    It checks the studies in params.yaml, or the study and model that the overrides name. It calls no model
    unless you give model=NAME and max_usd. Then it makes one tiny exchange with a tool call, and says what
    worked: key, tools, thinking, caching and price.
    """
    diagnoses = leadline.doctor(*overrides)
    lines = [f"{each.state:<5} {each.subject}: {each.detail}" for each in diagnoses]
    print_text(json_text([vars(each) for each in diagnoses]) if as_json else "\n".join(lines))
    exit_unless(all(each.state != "FAIL" for each in diagnoses))
