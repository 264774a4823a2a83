"""`leadline diff`: compares a table or a change-mapping with its gold. Needs no project."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

import leadline
from leadline.cli import exit_unless
from leadline.core.errors import InputError

Command = TypeVar("Command", bound=Callable[..., None])
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _two_files(function: Command) -> Command:
    for decorate in (
        click.option("--json", "as_json", is_flag=True, help="Print JSON alone."),
        click.option("--schema", type=FILE, help="A target schema, in place of the one for soil moisture."),
        click.argument("candidate", type=FILE),
        click.argument("gold", type=FILE),
    ):
        function = decorate(function)
    return function


@click.group("diff")
def command() -> None:
    """Compare a table or a change-mapping with its gold. Exit status 1 means that they differ."""


@command.command()
@_two_files
@click.argument("more_keys", nargs=-1, metavar="")
@click.option("--key", multiple=True, metavar="COLUMN[,COLUMN...]", help="The columns that identify a row.")
def table(
    gold: Path,
    candidate: Path,
    schema: Path | None,
    key: tuple[str, ...],
    more_keys: tuple[str, ...],
    as_json: bool,
) -> None:
    """Match rows by key, score rows and cells, and say why the tables differ."""
    from leadline.table_diff.wording import describe

    if more_keys and not key:
        raise click.UsageError("Give two files: the gold, then the candidate.")
    columns = [name.strip() for names in key + more_keys for name in names.split(",")]
    comparison = leadline.compare_tables(gold, candidate, key=columns, schema=schema)
    if comparison.unreadable:
        raise InputError(comparison.unreadable)
    click.echo(comparison.model_dump_json(indent=2) if as_json else describe(comparison))
    exit_unless(comparison.equal)


@command.command()
@_two_files
@click.option(
    "--index", type=int, help="Which dataset's entry to compare; by default, the candidate's only one."
)
def mapping(gold: Path, candidate: Path, schema: Path | None, index: int | None, as_json: bool) -> None:
    """Compare one dataset's rules, field by field and by what they do."""
    from leadline.studies.harmonization.mappings.wording import describe

    comparison = leadline.compare_mappings(gold, candidate, index=index, schema=schema)
    click.echo(comparison.model_dump_json(indent=2) if as_json else describe(comparison))
    exit_unless(comparison.equal)
