"""`leadline release`."""

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text
from leadline.cli.references import print_moves


@click.group("release")
def command() -> None:
    """Add a data release to a study."""


@command.command("add")
@options.held_out
@options.as_json
@click.argument("name")
@click.argument("source")
@options.overrides
def add(held_out: bool, as_json: bool, name: str, source: str, overrides: tuple[str, ...]) -> None:
    """List a release after the others, make it the one under test, and say what it moves.

    SOURCE is a folder, a zip, a DuckDB or SQLite file, a catalog.json or a Croissant record.
    """
    from leadline.results.explain.explanations import changes_table

    added = leadline.add_release(name, source, *overrides, held_out=held_out)
    if as_json:
        print_json(added.to_json())
        return
    print_text(f"{name} follows {added.previous}, and is now the release under test.")
    print_table(changes_table(added.tables))
    print_moves(added.references, overrides)
