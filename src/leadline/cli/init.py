"""`leadline init`."""

from pathlib import Path

import click


@click.command("init")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--questions", type=click.Path(path_type=Path), help="Your questions: YAML, CSV or xlsx.")
@click.option(
    "--release",
    "releases",
    multiple=True,
    metavar="NAME=SOURCE",
    help="A DuckDB file, a folder of tables, or a catalog.json path or URL. The last one is the current one.",
)
@click.option("--raw", type=click.Path(path_type=Path), help="A folder of the providers' own files.")
def command(folder: Path, questions: Path | None, releases: tuple[str, ...], raw: Path | None) -> None:
    """Make a git and DVC project, with the built-in studies or your own data."""
    from leadline.operations.init import OwnData, make_project

    if (questions or releases or raw) and not (questions and releases):
        raise click.UsageError("A study on your own data needs --questions and at least one --release.")
    make_project(folder, OwnData.parse(questions, releases, raw) if questions else None)
    click.echo(f"Made {folder}. Go into it, and run `leadline doctor`, then `dvc repro`.")
