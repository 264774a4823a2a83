"""`leadline show`."""

import click

from leadline.cli import options


@click.command("show")
@options.as_json
@click.option("--full", is_flag=True, help="Also show the model's replies and the tools' output.")
@click.argument("trial")
@options.overrides
def command(as_json: bool, full: bool, trial: str, overrides: tuple[str, ...]) -> None:
    """Show one trial: its prompt, code and answer, and why it scored so.

    TRIAL is the start of a key, as `leadline results` lists it.
    """
    from leadline.cli.printing import harmless, print_json
    from leadline.core.storage.project import Project
    from leadline.operations.show import describe, find_trial

    found = find_trial(Project.find(), trial, overrides)
    if as_json:
        print_json(found.to_json())
    else:
        click.echo(harmless(describe(found, full=full)))
