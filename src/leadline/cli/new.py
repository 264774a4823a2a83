"""`leadline new`."""

import click

import leadline


@click.command("new")
@click.argument("kind")
@click.argument("name")
def command(kind: str, name: str) -> None:
    """Add a small working study to the project.

    KIND is readiness, harmonization, holdout, defects or custom.
    """
    made = leadline.new_study(kind, name)
    click.echo(f"Added study={name}, on synthetic data. Try `leadline run study={name}` or `dvc repro`.")
    click.echo("To make it your own, replace:")
    width = max(map(len, made.to_replace))
    for file, content in made.to_replace.items():
        click.echo(f"  {file:{width}}  {content}")
