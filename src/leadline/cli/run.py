"""`leadline run`."""

from collections.abc import Sequence

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import print_json, print_summary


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
      replay=v1 redo=limit

    Nothing is spent unless max_usd (or LEADLINE_MAX_USD) allows it. It covers the whole sweep.
    """
    exit_unless(run_sweep(overrides, multirun=multirun, as_json=as_json))


def run_sweep(words: Sequence[str], *, multirun: bool, as_json: bool) -> bool:
    """Run, print the results, and return whether every one is complete and valid."""
    from leadline.cli.progress import progress_display

    run = leadline.run(*words, multirun=multirun, display=progress_display)
    if as_json:
        print_json(run.to_json())
    else:
        for evaluation in run.evaluations:
            print_summary(evaluation)
    if run.left:
        click.echo(run.left, err=as_json)
    return run.ok
