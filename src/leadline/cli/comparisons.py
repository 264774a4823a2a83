"""Commands that set one thing beside another: compare, history, gate and diff."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import click

import leadline
from leadline.cli import exit_unless, options
from leadline.cli.printing import json_text, print_json, print_table, print_text
from leadline.core.errors import InputError


@click.command("compare")
@options.as_json
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown, as for a pull request.")
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@options.overrides
def compare_command(
    as_json: bool, as_markdown: bool, before: str, after: str, overrides: tuple[str, ...]
) -> None:
    """Compare two revisions, experiments or selections, case by case.

    \b
    A and B are each a git revision, a DVC experiment, an Inspect log, `workspace`,
    or a selection such as release=v1 or model=sonnet-5-5,effort=low.
    Further overrides, such as study=climate, apply to both. It runs nothing.
    """
    from leadline.core.findings import Section
    from leadline.report.comparison import comparison_tables
    from leadline.report.markdown import markdown

    comparison = leadline.compare(before, after, *overrides)
    if as_json:
        print_json(comparison.to_json())
    elif as_markdown:
        section = Section(comparison.after.header.study, list(comparison_tables(comparison)))
        click.echo(markdown(f"{before} → {after}", comparison.warnings, [], [section]), nl=False)
    else:
        for table in comparison_tables(comparison):
            print_table(table)
        print_text("".join(f"\n{warning}" for warning in comparison.warnings))
    exit_unless(comparison.sound)


@click.command("history")
@options.as_json
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: reports/stored/STUDY/history]"
)
@options.overrides
def history_command(as_json: bool, out: Path | None, overrides: tuple[str, ...]) -> None:
    """Show the headline score at every release or skill version, oldest first, and draw it.

    It reads the store and git's commits, so it works in a clone with no data. It runs nothing.
    """
    from leadline.report.confirmations import confirmation_tables
    from leadline.report.history import history_notes, history_table

    history = leadline.history(*overrides)
    if as_json:
        print_json(history.to_json())
    else:
        for table in (history_table(history), *confirmation_tables(history.confirmations)):
            print_table(table)
        print_text("".join(f"\n{note}" for note in history_notes(history)))
    # Scores that could not be read are no reason to buy trials, and a warning has said how to get them.
    if not (history.points or history.warnings):
        click.echo("No version has scores yet. Start with `leadline run`.", err=True)
    elif history.points and (out or not as_json):
        click.echo(f"Figure: {leadline.write_history(history, out=out)}", err=as_json)


@click.command("gate")
@click.option("--accept", is_flag=True, help="Make this run the baseline, and suggest a commit message.")
@click.option("--no-worse", is_flag=True, help="Fail only on a drop, or on an undecided reference.")
@click.option("--stochastic", is_flag=True, help="Fail only on a paired regression beyond noise.")
@click.option("--alpha", type=float, help="The chance of a false alarm under --stochastic.  [default: 0.05]")
@click.option("--higher", multiple=True, metavar="SCORE", help="A score to test, for which higher is better.")
@click.option("--lower", multiple=True, metavar="SCORE", help="A score to test, for which lower is better.")
@click.option("--tolerance", type=float, help="The relative difference that counts as none.  [default: 1e-9]")
@click.option(
    "--baseline", type=click.Path(dir_okay=False, path_type=Path), help="[default: gold/STUDY/baseline.json]"
)
@options.as_json
@options.overrides
def gate_command(
    accept: bool,
    higher: tuple[str, ...],
    lower: tuple[str, ...],
    baseline: Path | None,
    as_json: bool,
    overrides: tuple[str, ...],
    **settings: Any,
) -> None:
    """Run a study's missing trials, and hold every score to the accepted baseline.

    By default any difference fails, better or worse. The output is Markdown, for a pull request. In place of
    overrides, give an Inspect log, or a folder to take its newest.
    """
    from leadline.cli.progress import progress_display
    from leadline.report.gate import verdict_markdown
    from leadline.results.gating import Rules

    rules = {name: value for name, value in settings.items() if value is not None}
    rules["better"] = dict.fromkeys(higher, "higher") | dict.fromkeys(lower, "lower")
    if not accept:
        verdict = leadline.run_gate(*overrides, baseline=baseline, display=progress_display, **rules)
        print_text(json_text(asdict(verdict)) if as_json else verdict_markdown(verdict))
        exit_unless(verdict.passed)
        return
    Rules(**rules)  # Refuses bad flags, though accepting uses none.
    accepted = leadline.accept_gate(*overrides, baseline=baseline, display=progress_display)
    path, message = accepted.baseline, accepted.commit_message
    if as_json:
        print_json({"baseline": str(path), "commit_message": message})
    elif message:
        print_text(f"Wrote {path}. Commit it on its own, with a message such as:\n\n{message}")
    else:
        print_text(f"{path} already holds this run.")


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
def diff_command() -> None:
    """Compare a table or a change-mapping with its gold. Exit status 1 means that they differ."""


@diff_command.command()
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
    from leadline.table_diff.results import describe

    if more_keys and not key:
        raise click.UsageError("Give two files: the gold, then the candidate.")
    columns = [name.strip() for names in key + more_keys for name in names.split(",")]
    comparison = leadline.compare_tables(gold, candidate, key=columns, schema=schema)
    if comparison.unreadable:
        raise InputError(comparison.unreadable)
    click.echo(comparison.model_dump_json(indent=2) if as_json else describe(comparison))
    exit_unless(comparison.equal)


@diff_command.command()
@_two_files
@click.option(
    "--index", type=int, help="Which dataset's entry to compare; by default, the candidate's only one."
)
def mapping(gold: Path, candidate: Path, schema: Path | None, index: int | None, as_json: bool) -> None:
    """Compare one dataset's rules, field by field and by what they do."""
    from leadline.studies.harmonization.mappings.comparison import describe

    comparison = leadline.compare_mappings(gold, candidate, index=index, schema=schema)
    click.echo(comparison.model_dump_json(indent=2) if as_json else describe(comparison))
    exit_unless(comparison.equal)
