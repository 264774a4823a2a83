"""`leadline run`."""

import click

from leadline.cli import BAD_RESULT, options


@click.command("run")
@options.multirun
@options.as_json
@options.overrides
def command(multirun: bool, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Run missing trials, score them, and log them to MLflow.

    \b
    Every override is optional:
      study=climate model=sonnet-5-5 effort=low condition=release release=v2
      cases=[R1,A2] repeats=3 max_usd=5 concurrency=16 tracking=off sandbox=auto

    Nothing is spent unless max_usd (or LEADLINE_MAX_USD) allows it. It covers the whole sweep.
    """
    from leadline.operations.run import run_sweep

    if not run_sweep(overrides, multirun=multirun, as_json=as_json):
        raise click.exceptions.Exit(BAD_RESULT)
